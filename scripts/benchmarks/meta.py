"""Meta-analysis of made-up trials, with every figure computed and the prior's mixture fitted."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from harness import (
    BFCOX,
    WORK_DIRECTORY,
    Row,
    measure_peak_memory,
    measure_process,
    measure_r_seconds,
    measure_seconds,
)

import bfcox

R_PEERS = {
    "bayesmeta": """bayesmeta(d$log_hr, d$se, mu.prior.mean = 0, mu.prior.sd = 1,
        tau.prior = function(tau) dhalfnormal(tau, scale = 0.5))""",
    "RBesT": """automixfit(gMAP(cbind(log_hr, se) ~ 1 | id, data = d, family = gaussian,
        beta.prior = 1, tau.dist = "HalfNormal", tau.prior = 0.5))""",
}


def simulate_published_results(trials: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    se = rng.uniform(0.08, 0.4, trials)
    log_hr = rng.normal(-0.2, np.hypot(se, 0.15))
    return pd.DataFrame({"id": range(trials), "log_hr": log_hr, "se": se})


def simulate_patients(trials: int, size: int = 200) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    trial = np.arange(trials).repeat(size)
    arm = np.arange(len(trial)) % 2
    time = rng.exponential(np.exp(-arm * rng.normal(-0.2, 0.15, trials)[trial]))
    return pd.DataFrame({"trial": trial, "arm": arm, "time": time.clip(max=1), "event": time < 1})


def run_full_meta_analysis(table: pd.DataFrame) -> object:
    return bfcox.meta(table).to_dict()


def run_benchmarks() -> Iterator[Row]:
    run_full_meta_analysis(simulate_published_results(2))  # imports are not timed, in R either
    path = WORK_DIRECTORY / "trials.csv"
    for trials in 4, 26:
        table = simulate_published_results(trials)
        table.to_csv(path, index=False)
        call = partial(run_full_meta_analysis, table)
        job, seconds, size = (
            f"meta, {trials} published results",
            measure_seconds(call),
            measure_peak_memory(call),
        )
        for peer, code in R_PEERS.items():
            peer_seconds = measure_r_seconds(peer, f'd <- read.csv("{path.as_posix()}")', code)
            yield Row(job, seconds, size, peer, peer_seconds, target=50)

    simulate_published_results(1000).assign(year=1980 + np.arange(1000) % 45).to_csv(
        path, index=False
    )
    command = [*BFCOX, "meta", path, "-o", "prior.json"]
    yield Row(
        "`bfcox meta`, 1,000 published results of 45 years", *measure_process(*command, repeats=1)
    )
    simulate_patients(1000).to_csv(path, index=False)
    command += ["--trial", "trial", "--time", "time", "--event", "event", "--arm", "arm"]
    yield Row("`bfcox meta`, 1,000 trials of 200 patients", *measure_process(*command, repeats=1))
