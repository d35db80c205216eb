"""The exact Bayes factor, beside a point estimate alone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from harness import (
    BFCOX,
    PEER_PYTHON,
    Row,
    has_python_peer,
    has_r_peer,
    measure_peak_memory,
    measure_process,
    measure_r_seconds,
    measure_seconds,
)
from trials import (
    COLUMNS,
    FLAGS,
    build_coxph_fit_call,
    load_stroke_trial,
    save_trial,
    simulate_trial,
)

import bfcox

LIFELINES = (
    "import sys, pandas, lifelines; trial = pandas.read_csv(sys.argv[1])[['time', 'event', 'arm']];"
    "lifelines.CoxPHFitter().fit(trial, 'time', 'event').print_summary()"
)


def measure_in_memory(
    job: str, trial: pd.DataFrame, target: float = 2, **options: Any
) -> Iterator[Row]:
    call = partial(bfcox.bayes_factor, trial, **COLUMNS, **options)
    strata = options.get("strata")
    formula = "Surv(time, event) ~ arm" + (f" + strata({strata})" if strata else "")
    used = trial[[*COLUMNS, "site"]].assign(site=pd.factorize(trial.site)[0])
    peer = partial(measure_r_seconds, "survival", f'd <- read.csv("{save_trial(used)}")')
    seconds, job = measure_seconds(call), f"`bayes_factor`, {job}"
    yield Row(
        job, seconds, measure_peak_memory(call), "R coxph", peer(f"coxph({formula}, d)"), target
    )
    yield Row(
        "the same", seconds, None, "R coxph.fit", peer(build_coxph_fit_call(["arm"], strata, "d"))
    )


def run_benchmarks() -> Iterator[Row]:
    small, large = simulate_trial(1062), simulate_trial(10**6)
    yield from measure_in_memory("1,062 rows", small)
    yield from measure_in_memory("1,062 rows, 300 strata", small, strata="site")
    if (real := load_stroke_trial()) is not None:
        yield from measure_in_memory("stroke trial, 19,433 rows", real)
    yield from measure_in_memory("a million rows", large, target=10)

    for name, trial in (("1,062 rows", small), ("a million rows", large)):
        path, repeats = save_trial(trial), 7 if trial is small else 1
        measurement = measure_process(*BFCOX, "test", path, *FLAGS, repeats=repeats)
        script = f'library(survival); coxph(Surv(time, event) ~ arm, read.csv("{path}"))'
        peer = (
            measure_process("Rscript", "-e", script, repeats=repeats)[0]
            if has_r_peer("survival")
            else None
        )
        yield Row(f"`bfcox test`, CSV of {name}", *measurement, "R script", peer)
        if trial is small and has_python_peer("lifelines"):  # it takes over a minute on the other
            peer = measure_process(PEER_PYTHON, "-c", LIFELINES, path, repeats=3)[0]
            yield Row("the same", measurement[0], None, "lifelines script", peer)

    published = partial(bfcox.bayes_factor, hr=1.29, ci=(1.12, 1.49), events=(352, 399))
    yield Row(
        "`bayes_factor`, a published result",
        measure_seconds(published),
        measure_peak_memory(published),
    )
    yield Row("`bfcox --help`", *measure_process(*BFCOX, "--help"))
