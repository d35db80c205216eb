"""Adjusted and frailty models: the built-in sampler against CmdStan.

The comparisons with Stan count processor time, child processes included, since
Stan runs four chains at once. Compiling is left out.
"""

import resource
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    BFCOX,
    WORK_DIRECTORY,
    Row,
    measure_peak_memory,
    measure_process,
    measure_seconds,
)
from trials import COLUMNS, FLAGS, load_stroke_trial, save_trial

import bfcox
from bfcox.api.options.analysis import HypothesisOptions, SamplingOptions
from bfcox.api.resolve.analysis import resolve_hypotheses, resolve_model
from bfcox.evidence.bridge.posteriors import sample_evidence
from bfcox.models.posterior import RegressionPosterior, sample_posterior
from bfcox.sampling.diagnostics import ess_bulk
from bfcox.sampling.stan.runner import run_chains
from bfcox.sampling.stan.toolchain import compile_program

_SEEDS = 8
LOOPING = Path(__file__).with_name("looping.stan")
LUNG = {"time": "time", "event": "status", "event_value": 2}
OTHERS = "age,ph.ecog,ph.karno,pat.karno,meal.cal,wt.loss"


def run_benchmarks() -> Iterator[Row]:
    compile_program("survival")
    yield _measure_adjusted_bayes_factor()
    yield from _measure_frailty_draws()
    yield from _measure_trial_sizes()
    yield from _measure_group_counts()


def _measure_adjusted_bayes_factor() -> Row:
    """Time the built-in sampler at the error that Stan's default run reaches with each seed."""
    lung = bfcox.example("lung").dropna()
    table = bfcox.Trial(lung, arm="sex", control=1, covariates=OTHERS, **LUNG).table

    def compute_errors(sampler: str, targets: list[float]) -> list[float]:
        analyse = partial(
            sample_evidence, table, [bfcox.prior()], resolve_hypotheses(HypothesisOptions())
        )
        return [
            analyse(
                resolve_model(SamplingOptions(sampler=sampler, seed=seed)),
                ties="breslow",
                target_error=target,
            )[0].error
            for seed, target in enumerate(targets)
        ]

    stan_seconds, reached = _measure_cpu_time(
        lambda: compute_errors("stan", [0.01] * _SEEDS), repeats=1
    )
    bfcox_seconds, _ = _measure_cpu_time(lambda: compute_errors("builtin", reached))
    bfcox_seconds, stan_seconds = bfcox_seconds / _SEEDS, stan_seconds / _SEEDS
    job = f"adjusted Bayes factor, lung, error {statistics.mean(reached):.4f} (CPU)"
    return Row(
        job,
        bfcox_seconds,
        peer="CmdStan with bridge sampling",
        peer_seconds=stan_seconds,
        target=30,
    )


def _measure_frailty_draws() -> Iterator[Row]:
    """Seconds for 1,000 effective draws of the slowest of the coefficients and the frailty SD."""
    lung = bfcox.example("lung").dropna()
    table = bfcox.Trial(lung, covariates=f"sex,{OTHERS}", frailty="inst", **LUNG).table
    x, _ = table.build_design_matrix()
    data = {"N": len(x), "P": x.shape[1], "X": (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)}
    data |= {"G": table.group.max() + 1, "group": table.group + 1}
    data |= {"event": table.event.astype(int), "time": table.time}
    compile_program(LOOPING)
    seconds, looped = _measure_cpu_time(
        lambda: run_chains(LOOPING, data, seed=1, iter_warmup=500, iter_sampling=1000), repeats=1
    )
    min_ess = min(map(ess_bulk, looped.select_scalars(["coefficients", "frailty_sd"]).values()))
    for sampler, target in (("stan", 30), ("builtin", 1000)):
        bfcox_seconds, posterior = _measure_cpu_time(
            lambda sampler=sampler: sample_posterior(
                table,
                bfcox.prior(),
                resolve_model(SamplingOptions(sampler=sampler)),
                ties="breslow",
            )
        )
        yield Row(
            f"1,000 effective draws, lung with frailty, {sampler} sampler (CPU)",
            1000 * bfcox_seconds / _compute_min_ess(posterior),
            peer="Stan looping over risk sets",
            peer_seconds=1000 * seconds / min_ess,
            target=target,
        )


def _measure_trial_sizes() -> Iterator[Row]:
    """Made-up trials with 20 covariates, through the API and as a whole process."""
    names = [f"x{number}" for number in range(20)]
    for rows in (2000, 20_000):
        rng = np.random.default_rng(rows)
        trial = pd.DataFrame(rng.normal(size=(rows, 20)), columns=names)
        trial["arm"] = np.arange(rows) % 2
        failure = rng.exponential(np.exp(0.2 * trial.sum(axis=1)))
        trial = trial.assign(time=np.minimum(failure, 1.5), event=1 * (failure < 1.5))

        def call(trial: pd.DataFrame = trial) -> object:
            return bfcox.bayes_factor(
                trial, time="time", event="event", arm="arm", covariates=names
            )

        yield Row(
            f"bayes_factor, {rows:,} rows, 20 covariates",
            measure_seconds(call),
            measure_peak_memory(call),
        )
    trial.to_csv(WORK_DIRECTORY / "adjusted.csv", index=False)
    flags = [*FLAGS, "--covariates", ",".join(names)]
    yield Row(
        "bfcox test, 20,000 rows, 20 covariates",
        *measure_process(*BFCOX, "test", "adjusted.csv", *flags),
    )
    if (real := load_stroke_trial()) is not None:
        adjusted = partial(bfcox.bayes_factor, real, **COLUMNS, covariates="age,sex,conscious")
        yield Row(
            "bayes_factor, stroke trial, 3 covariates",
            measure_seconds(adjusted),
            measure_peak_memory(adjusted),
        )


def _measure_group_counts() -> Iterator[Row]:
    """`bfcox test` with 3 covariates on made-up trials, whose frailties have an SD of 0.5."""
    for rows, groups in ((20_000, 0), (20_000, 200), (20_000, 2000), (2000, 1000)):
        rng = np.random.default_rng([rows, groups])
        trial = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "y", "z"])
        trial["arm"] = np.arange(rows) % 2
        eta = 0.1 * trial.sum(axis=1)
        flags = [*FLAGS, "--covariates", "x,y,z"]
        job = f"bfcox test, {rows:,} rows, 3 covariates"
        if groups:
            trial["site"] = np.arange(rows) * groups // rows
            eta += rng.normal(0, 0.5, groups)[trial["site"]]
            flags += ["--frailty", "site"]
            job += f", {groups:,} frailty groups"
        failure = rng.exponential(np.exp(-eta))
        trial = trial.assign(time=np.minimum(failure, 1.5), event=1 * (failure < 1.5))
        yield Row(job, *measure_process(*BFCOX, "test", save_trial(trial), *flags))


def _compute_min_ess(posterior: RegressionPosterior) -> float:
    return min(map(ess_bulk, [posterior.frailty_sd, *np.moveaxis(posterior.coefficients, -1, 0)]))


def _measure_cpu_time[Outcome](
    call: Callable[[], Outcome], repeats: int = 3
) -> tuple[float, Outcome]:
    """Median seconds of this process and its children, and what the call returned."""

    def get_cpu_seconds() -> float:
        scopes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, scopes))

    times = []
    for _ in range(repeats):
        begin = get_cpu_seconds()
        outcome = call()
        times.append(get_cpu_seconds() - begin)
    return statistics.median(times), outcome
