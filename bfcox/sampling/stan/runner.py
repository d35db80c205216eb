"""NUTS sampling of a Stan program, with convergence checks and retries."""

import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import cmdstanpy
lazy import psutil

from bfcox.base.errors import EstimationError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.diagnostics import MIN_ESS, check_convergence, ess_bulk
from bfcox.sampling.draws import CHAIN_COUNT
from bfcox.sampling.stan.toolchain import Program, compile_program, use_runtime_libraries

_MAX_RUNS = 4
_MAX_GROWTH = 5
_RETRY_ADAPT_DELTAS = (0.97, 0.995)


@dataclass(frozen=True)
class StanDraws:
    """A program's non-empty variables, each shaped (chains, draws, *its dimensions)."""

    variables: Mapping[str, Floats]
    log_density: Floats
    divergences: int

    def select_scalars(self, names: Sequence[str]) -> dict[str, Floats]:
        """The chains of each element of the variables in `names`, keyed as in beta[2]."""
        elements = {}
        for name in filter(self.variables.__contains__, names):
            values = self.variables[name]
            for index in np.ndindex(values.shape[2:]):
                label = f"{name}{[position + 1 for position in index]}" if index else name
                elements[label] = values[(slice(None), slice(None), *index)]
        return elements

    def append_draws(self, other: StanDraws) -> StanDraws:
        variables = {
            name: np.concatenate([values, other.variables[name]], axis=1)
            for name, values in self.variables.items()
        }
        log_density = np.hstack([self.log_density, other.log_density])
        return StanDraws(variables, log_density, self.divergences + other.divergences)


def sample_until_converged(
    program: Program,
    data: Mapping[str, Any],
    *,
    checked: Sequence[str] | Callable[[StanDraws], Mapping[str, Floats]],
    seed: int,
    draws: int = 1000,
    warmup: int = 500,
    min_ess: float = MIN_ESS,
    adapt_delta: float = 0.9,
    advice: str = "Try tighter priors or fewer covariates.",
    **settings: Any,
) -> StanDraws:
    """Draws with no divergence, whose `checked` quantities pass R-hat and have `min_ess`.

    `checked` names variables, or computes named chains from the draws. After divergences the run
    is repeated with smaller steps; with too few effective draws, a further run is added to it.
    After four runs it is an EstimationError that ends with `advice`. `draws` and `warmup` count
    per chain; `settings` go to `run_chains`.
    """
    accumulated = None
    for attempt in range(_MAX_RUNS):
        run = run_chains(
            program,
            data,
            seed=[seed, attempt],
            iter_sampling=draws,
            iter_warmup=warmup,
            adapt_delta=adapt_delta,
            **settings,
        )
        if run.divergences:
            failures, accumulated = [f"{run.divergences} transitions diverged"], None
            if adapt_delta >= _RETRY_ADAPT_DELTAS[-1]:
                break
            adapt_delta = next(level for level in _RETRY_ADAPT_DELTAS if level > adapt_delta)
            continue
        accumulated = run if accumulated is None else accumulated.append_draws(run)
        chains_by_name = (
            checked(accumulated) if callable(checked) else accumulated.select_scalars(checked)
        )
        if not (failures := check_convergence(chains_by_name, min_ess)):
            return accumulated
        shortfall = min_ess / max(1, min(map(ess_bulk, chains_by_name.values())))
        growth = np.clip(1.25 * shortfall - 1, 0.5, _MAX_GROWTH)
        draws = int(accumulated.log_density.shape[1] * growth)
        if shortfall > _MAX_GROWTH**2:  # more draws would only take long to fail
            break
    raise EstimationError(f"Stan's chains did not converge: {'; '.join(failures)}. {advice}")


def run_chains(
    program: Program,
    data: Mapping[str, Any],
    *,
    seed: int | Sequence[int],
    omit: Collection[str] = (),
    sig_figs: int = 17,
    **settings: Any,
) -> StanDraws:
    """One unchecked run of four chains. The same seed gives the same draws.

    The variables in `omit` are not read back. `settings` go to cmdstanpy's `sample`.
    """
    executable = compile_program(program)
    # cmdstanpy's progress bars write to standard output too, which is kept for results.
    with (
        use_runtime_libraries(executable),
        cmdstanpy.disable_logging(),
        redirect_stdout(sys.stderr),
        tempfile.TemporaryDirectory(prefix="bfcox-") as temporary_directory,
    ):
        try:
            fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
                data,
                chains=CHAIN_COUNT,
                parallel_chains=CHAIN_COUNT,  # a queued chain would start even after Ctrl-C
                seed=int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1),
                sig_figs=sig_figs,
                output_dir=temporary_directory,
                show_progress=sys.stderr.isatty(),
                **settings,
            )
        except KeyboardInterrupt:
            _stop_chains(temporary_directory)
            raise
        except (RuntimeError, ValueError) as error:  # the second: output cut short by a full disk
            cause = str(error).partition("Command and output files")[0].strip()
            raise EstimationError(f"Stan could not sample. {cause[:600]}") from error
        available = {**fit.metadata.method_vars, **fit.metadata.stan_vars}
        requested = {name: variable for name, variable in available.items() if name not in omit}
        variables = _read_variables(fit.csv_files, requested)
    sampler = {name: variables.pop(name) for name in fit.metadata.method_vars}
    return StanDraws(variables, sampler["lp__"], int(sampler["divergent__"].sum()))


def _stop_chains(directory: str) -> None:
    """Terminate chains writing to `directory`: cmdstanpy leaves them running, and waits at exit."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(directory in argument for argument in child.cmdline()):
                child.terminate()


def read_stan_csv(file: Path, columns: Sequence[int] | None = None) -> Floats:
    """The rows of numbers in a file that CmdStan wrote: all columns, or those named."""
    with file.open(encoding="utf-8", errors="replace") as lines:
        rows = (line for line in lines if not line.startswith(("#", "lp__")))
        return np.loadtxt(rows, delimiter=",", usecols=columns, ndmin=2)


def _read_variables(files: Sequence[str], requested: Mapping[str, Any]) -> dict[str, Floats]:
    """Only these variables' columns: cmdstanpy would hold every latent value in memory."""
    columns = [column for variable in requested.values() for column in variable.columns()]
    chains = [read_stan_csv(Path(file), columns) for file in files]
    ends = np.cumsum([len(variable.columns()) for variable in requested.values()])
    parts = np.split(np.array(chains), ends[:-1], axis=2)
    return {
        name: part.reshape((*part.shape[:2], *variable.dimensions), order="F")
        for (name, variable), part in zip(requested.items(), parts, strict=True)
    }
