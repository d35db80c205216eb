"""Effects that change with time."""

from collections.abc import Iterator
from functools import partial

from harness import Row, measure_peak_memory, measure_r_seconds, measure_seconds
from trials import COLUMNS, save_trial, simulate_trial

import bfcox

SPLIT_AND_FIT = (
    'parts <- survSplit(Surv(time, event) ~ arm, d, cut = c({}), episode = "period");'
    "coxph(Surv(tstart, time, event) ~ arm:strata(period), parts)"
)


def run_benchmarks() -> Iterator[Row]:
    for rows, changes, covariates in (
        (1062, "10", None),
        (1062, "3,6,9,12,15,18", None),
        (1062, "10", "age,score"),
        (1062, "3,6,9,12,15,18", "age,score"),
        (10**5, "10", None),
        (10**5, "3,6,9,12,15,18", None),
        (10**6, "10", None),
    ):
        trial = simulate_trial(rows)
        constant = partial(bfcox.bayes_factor, trial, **COLUMNS, covariates=covariates)
        averaged = partial(constant, shape="averaged", changes=changes)
        job = f"averaged shapes, {rows:,} rows, changes at {changes}"
        if covariates:
            job += ", 2 covariates"
        seconds = measure_seconds(averaged)
        yield Row(
            job,
            seconds,
            measure_peak_memory(averaged),
            "a constant effect",
            measure_seconds(constant),
            1 / 3,
        )
        if rows == 10**5:
            setup = f'd <- read.csv("{save_trial(trial)}")'
            peer = measure_r_seconds("survival", setup, SPLIT_AND_FIT.format(changes))
            yield Row(job, seconds, None, "R survSplit and coxph", peer)
