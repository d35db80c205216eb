"""Monitoring, sensitivity, design and the report."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from harness import (
    BFCOX,
    WORK_DIRECTORY,
    Row,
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

COVARIATES = ["age", "sex", "score"]
DESIGN = {"n": 600, "accrual": 24, "median": 12, "hr": 1, "every": 40, "max_events": 400}
DESIGN_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in DESIGN.items()]
RPACT_DESIGN = 'plan <- getDesignGroupSequential(kMax = 10, typeOfDesign = "asOF")'
RPACT_RUN = """getSimulationSurvival(plan, plannedEvents = seq(40, 400, 40), accrualTime = c(0, 24),
    maxNumberOfSubjects = 600, median2 = 12, hazardRatio = 1, directionUpper = FALSE,
    maxNumberOfIterations = 10000, seed = 1)"""
LRSTAT_RUN = """lrsim(kMax = 10, criticalValues = rep(3, 10), plannedEvents = seq(40, 400, 40),
    accrualIntensity = 25, accrualDuration = 24, lambda1 = log(2) / 12, lambda2 = log(2) / 12,
    maxNumberOfIterations = 10000, seed = 1)"""


def measure_monitoring(
    job: str, trial: pd.DataFrame, target: float = 2, **options: Any
) -> Iterator[Row]:
    """Time `monitor` against refitting coxph at each of the same looks."""
    call = partial(bfcox.monitor, trial, **COLUMNS, **options)
    looks = [look for look in call().looks if look.events > 2]
    cut = "k <- d[1:at, ]"
    if "enrolled" in options:
        cut = """k <- d[d$entry <= at, ]; k$event <- k$event * (k$entry + k$time <= at)
            k$time <- pmin(k$time, at - k$entry)"""
    look_times = ",\n".join(str(look.n if look.date is None else look.date) for look in looks)
    covariates = options.get("covariates", [])
    strata = [options["strata"]] if "strata" in options else []
    terms = ["arm", *covariates, *(f"strata({column})" for column in strata)]
    formula = "Surv(time, event) ~ " + " + ".join(terms)
    used = trial[["time", "event", "arm", "entry", *covariates, *strata]]
    setup = f'd <- read.csv("{save_trial(used)}")'
    loop = f"for (at in c({look_times})) {{ {cut}; suppressWarnings(FIT) }}"
    seconds = measure_seconds(call)
    peer = measure_r_seconds("survival", setup, loop.replace("FIT", f"coxph({formula}, k)"))
    yield Row(
        f"`monitor`, {job}",
        seconds,
        measure_peak_memory(call),
        "R coxph at each look",
        peer,
        target,
    )
    bare = build_coxph_fit_call(["arm", *covariates], options.get("strata"), "k")
    peer = measure_r_seconds("survival", setup, loop.replace("FIT", bare))
    yield Row("the same", seconds, None, "R coxph.fit at each look", peer)


def run_benchmarks() -> Iterator[Row]:
    trial = simulate_trial(1062)
    one, bare = measure_monitoring("1,062 patients one by one", trial, target=20, shuffle=False)
    yield from (one, bare)
    priors = [f"normal(0, {width})" for width in np.geomspace(0.05, 3, 50)]
    many = partial(bfcox.monitor, trial, **COLUMNS, prior=priors)
    yield Row(
        "the same with 50 priors (at most 3 times one)",
        measure_seconds(many, 2),
        measure_peak_memory(many),
        "one prior",
        one.seconds,
        1 / 3,
    )
    yield from measure_monitoring(
        "1,062 patients, at every event date", trial, 20, enrolled="entry"
    )
    adjusted = {"enrolled": "entry", "covariates": COVARIATES}
    yield from measure_monitoring("3 covariates, at every event", trial, **adjusted)
    if (real := load_stroke_trial()) is not None:
        yield from measure_monitoring("stroke trial, at every event date", real, enrolled="entry")

    sensitivity = partial(bfcox.sensitivity, trial, **COLUMNS)
    yield Row(
        "`sensitivity`, 1,062 rows", measure_seconds(sensitivity), measure_peak_memory(sensitivity)
    )
    calendar = [save_trial(trial), *FLAGS, "--enrolled", "entry"]
    for command in (
        ["monitor"],
        ["sensitivity", "--across-looks"],
        ["report"],
        ["report", "--open"],
    ):
        yield Row(
            f"`bfcox {' '.join(command)}`, 1,062 rows",
            *measure_process(*BFCOX, *command, *calendar),
        )

    report = [*BFCOX, "report", save_trial(simulate_trial(20_000)), *FLAGS]
    for job, flags in (
        ("3 covariates", ["--covariates", ",".join(COVARIATES)]),
        ("3 covariates and dates", ["--covariates", ",".join(COVARIATES), "--enrolled", "entry"]),
        ("a frailty of 200 groups", ["--frailty", "centre"]),
    ):
        yield Row(f"`bfcox report`, 20,000 rows, {job}", *measure_process(*report, *flags))

    yield from measure_logging(trial)
    yield from measure_simulation()
    yield Row("`bfcox demo`", *measure_process(*BFCOX, "demo"))


def measure_logging(trial: pd.DataFrame) -> Iterator[Row]:
    """Time logging a look under a spending plan, and predicting the rest of the trial."""
    plan = {**COLUMNS, "enrolled": "entry", "alternative": "less", "spending": "obrien-fleming"}
    plan |= {"alpha": 0.025, "looks": [300, 600], "n": len(trial), "accrual": 60, "version": 2}
    (WORK_DIRECTORY / "plan.toml").write_text(tomli_w.dumps(plan))
    meeting = [save_trial(trial), "--plan", "plan.toml", "--log", "looks.json", "--cutoff", 42]
    yield Row(
        "`bfcox monitor --log`, 1,062 rows",
        *measure_process(*BFCOX, "monitor", *meeting, repeats=1),
    )
    yield Row(
        "`bfcox design` from those data, 10,000 runs", *measure_process(*BFCOX, "design", *meeting)
    )


def measure_simulation() -> Iterator[Row]:
    peer = measure_r_seconds("rpact", RPACT_DESIGN, RPACT_RUN)
    faster_peer = measure_r_seconds("lrstat", "", LRSTAT_RUN)
    for cores, workers in (("one core", 1), ("all cores", os.cpu_count())):
        design = partial(bfcox.design, **DESIGN, alternative="less", workers=workers)
        seconds = measure_seconds(design, 5)
        yield Row(
            f"`design`, 10,000 runs, {cores}",
            seconds,
            measure_peak_memory(design),
            "rpact",
            peer,
            8,
        )
        yield Row("the same", seconds, None, "lrstat", faster_peer)
    command = [*BFCOX, "design", *DESIGN_FLAGS, "--alternative", "less"]
    yield Row("`bfcox design`, 10,000 runs", *measure_process(*command), "rpact", peer, 4)
    yield Row(
        "`bfcox design`, 100,000 runs", *measure_process(*command, "--runs", 100_000, repeats=1)
    )
    richer = {**DESIGN, "every": 100, "stratum_hrs": [1, 2], "covariate_hr": 1.8, "workers": 1}
    adjusted = partial(bfcox.design, **richer, alternative="less", runs=2000)
    yield Row(
        "`design`, 2,000 runs with strata and a covariate",
        measure_seconds(adjusted),
        measure_peak_memory(adjusted),
    )
