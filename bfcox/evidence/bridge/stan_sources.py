"""A user's Stan model as draws and a log density, both on Stan's unconstrained scale."""

import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import cmdstanpy

from bfcox.base.errors import EstimationError, InputError
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.evidence.bridge.marginal import LogDensity
from bfcox.io.text import read_text
from bfcox.sampling.stan.bridgestan_source import find_source
from bfcox.sampling.stan.log_density import evaluate_log_density
from bfcox.sampling.stan.runner import read_stan_csv
from bfcox.sampling.stan.toolchain import (
    compile_program,
    find_included_files,
    use_runtime_libraries,
)

DrawsAndDensity = tuple[Floats, LogDensity]

_STRINGS_AND_COMMENTS = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_DROPS_CONSTANTS = re.compile(r"~|_lup[dm]f\b")


def unconstrain_stan_model(
    draws: Any, model: Any, data: Any, rng: np.random.Generator
) -> DrawsAndDensity:
    """`draws` is a cmdstanpy fit, or an array (chains, draws, parameters) for a StanModel."""
    is_fit = hasattr(draws, "stan_variables")
    if is_fit:
        _check_fit(draws)
    if hasattr(model, "param_unconstrain"):
        return _unconstrain_with_bridgestan(draws, model)
    if not is_fit:
        raise InputError("Array draws need a log density: a function or a bridgestan.StanModel.")
    source = model if isinstance(model, str | os.PathLike) else getattr(model, "stan_file", None)
    if source is None or not (program := Path(source)).is_file():
        raise InputError(
            "With a fit, the log density is its Stan file, or a CmdStanModel made from that file."
        )
    if data is None and (file := draws.config.model_dump().get("data", {}).get("file")):
        if not Path(file).is_file():
            raise InputError("cmdstanpy does not keep a fit's data. Pass it again as `data`.")
        data = file
    files = [program.name, *find_included_files(program.name, program.parent, set())]
    code = "".join(
        _STRINGS_AND_COMMENTS.sub(" ", read_text(program.parent / name)) for name in files
    )
    if _DROPS_CONSTANTS.search(code) and find_source() is None:
        raise InputError(
            f"{program.name} uses ~ or _lupdf, for which CmdStan drops constants that a marginal"
            " likelihood needs. Write each density as `target += ..._lpdf(...)`, or run"
            " `bfcox setup-stan --bridgestan`."
        )
    executable = Path(getattr(model, "exe_file", None) or compile_program(program))
    density = partial(evaluate_log_density, program, data, executable=executable)
    return _read_unconstrained_draws(draws, executable, data, rng), density


def _check_fit(fit: Any) -> None:
    divergences = getattr(fit, "divergences", None)
    if divergences is None:
        raise InputError("The fit must come from cmdstanpy's `sample`, with its default algorithm.")
    if divergences.any():
        raise EstimationError(
            f"{divergences.sum()} transitions of the fit diverged. Raise adapt_delta, or"
            " reparameterise the model."
        )


def _unconstrain_with_bridgestan(draws: Any, model: Any) -> DrawsAndDensity:
    names = model.param_names()
    if hasattr(draws, "stan_variables"):
        columns = [re.sub(r"[\[,]", ".", name).replace("]", "") for name in draws.column_names]
        if not set(names) <= set(columns):
            raise InputError("The fit and the StanModel are of different programs or data.")
        draws = draws.draws().swapaxes(0, 1)[..., [columns.index(name) for name in names]]
    if draws.shape[-1] != len(names):
        raise InputError(
            f"The model has {len(names)} parameters; the draws have {draws.shape[-1]}."
        )
    try:
        unconstrained_draws = np.array(
            [[model.param_unconstrain(row.copy()) for row in chain] for chain in draws]
        )
    except RuntimeError as error:
        raise InputError(
            f"A draw breaks the model's constraints (if by rounding, use sig_figs=17): {error}"
        ) from None

    def evaluate_point(point: Floats) -> float:
        try:
            return float(model.log_density(point.copy(), propto=False))
        except RuntimeError:  # Stan rejects the point
            return -np.inf

    return unconstrained_draws, lambda points: np.array([evaluate_point(point) for point in points])


def _read_unconstrained_draws(
    fit: Any, executable: Path, data: Any, rng: np.random.Generator
) -> Floats:
    """Unconstrained draws from diagnostic files, since CmdStan cannot unconstrain a given draw."""
    with tempfile.TemporaryDirectory(prefix="bfcox-") as temporary_directory:
        if not (fit.diagnostic_files and all(map(os.path.isfile, fit.diagnostic_files))):
            fit = _continue_chains(
                fit, executable, data, int(rng.integers(2**31)), temporary_directory
            )
            _check_fit(fit)
        files = [read_stan_csv(Path(file)) for file in fit.diagnostic_files]
    # After the sampler's own columns come the positions, the momenta and the gradients.
    tables = np.array(files)[:, -fit.num_draws_sampling :, len(fit.metadata.method_vars) :]
    return tables[..., : tables.shape[-1] // 3]


def _continue_chains(
    fit: Any, executable: Path, data: Any, seed: int, output_directory: str
) -> Any:
    """Continue the chains for the same number of draws, with their adapted step size and metric.

    Stan rejects an initial value that violates a constraint after rounding, as a simplex may. The
    chains then restart with a warm-up.
    """
    variables = fit.metadata.stan_vars.items()
    last_draws = [
        {name: variable.extract_reshape(last_draw) for name, variable in variables}
        for last_draw in fit.draws()[-1]
    ]
    starts: list[dict[str, Any]] = [
        {"inits": last_draws, "iter_warmup": 0, "adapt_engaged": False},
        {"adapt_delta": 0.95},
    ]
    for start in starts:
        try:
            with use_runtime_libraries(executable), cmdstanpy.disable_logging():
                return cmdstanpy.CmdStanModel(exe_file=executable).sample(
                    data,
                    chains=fit.chains,
                    seed=seed,
                    iter_sampling=fit.num_draws_sampling * fit.thin,
                    thin=fit.thin,
                    step_size=list(fit.step_size),
                    metric=fit.metric_type,
                    inv_metric=None if fit.inv_metric is None else list(fit.inv_metric),
                    save_diagnostics=True,
                    output_dir=output_directory,
                    show_progress=False,
                    **start,
                )
        except RuntimeError as error:
            cause = str(error).partition("Command and output files")[0].strip()
    raise EstimationError(
        "Stan could not continue the fit's chains. Check `data`, or sample with"
        f" save_diagnostics=True. {cause[:400]}"
    )
