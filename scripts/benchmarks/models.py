"""`describe` against R's survival, and `fit` against JAGS."""

import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from harness import (
    BFCOX,
    SHARED,
    WORK_DIRECTORY,
    Row,
    has_r_peer,
    measure_peak_memory,
    measure_process,
    measure_r_seconds,
    measure_seconds,
)

import bfcox
from bfcox.cox.classical.absolute import estimate_absolute_effects
from bfcox.cox.classical.concordance import compute_concordance
from bfcox.cox.classical.kaplan_meier import kaplan_meier
from bfcox.cox.classical.regression import cox_regression
from bfcox.cox.likelihood.risk_sets import build_risk_sets

_OPTIONS = {"time": "time", "event": "event", "arm": "arm", "covariates": "x1,x2,x3,x4"}
_R_CURVES = "survfit(Surv(time, event) ~ arm, d); survdiff(Surv(time, event) ~ arm, d)"
_R_COX = "cox.zph(coxph(Surv(time, event) ~ arm + x1 + x2 + x3 + x4, d, x = TRUE))"
_R_CONCORDANCE = "concordance(Surv(time, event) ~ x1, d, reverse = TRUE)"

# The counting-process model with a frailty, under the priors of the BUGS examples.
_JAGS = """
    library(rjags); d <- read.csv("freireich.csv")
    grid <- c(sort(unique(d$weeks[d$relapse == 1])), max(d$weeks)); steps <- head(grid, -1)
    model <- "model {
      for (k in 1:K) {
        jump[k] ~ dgamma(0.001 * 0.1 * width[k], 0.001)
        for (i in 1:N) {
          died[i, k] ~ dpois(exposed[i, k] * jump[k] * exp(beta * z[i] + frailty[pair[i]]))
        }
      }
      for (g in 1:max(pair)) { frailty[g] ~ dnorm(0, precision) }
      precision ~ dgamma(0.001, 0.001); sigma <- 1 / sqrt(precision); beta ~ dnorm(0, 1e-6)
    }"
    data <- list(
      N = nrow(d), K = length(steps), width = diff(grid), z = (d$arm == "placebo") - 0.5,
      pair = d$pair, exposed = 1 * outer(d$weeks, steps, ">="),
      died = d$relapse * outer(d$weeks, steps, "==")
    )
    begin <- Sys.time()
    start <- list(beta = 0, precision = 1, jump = rep(0.1, length(steps)),
                  .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
    chain <- jags.model(textConnection(model), data, start, quiet = TRUE)
    draws <- coda.samples(chain, "sigma", 40000, progress.bar = "none")
    cat("\\n", as.numeric(Sys.time() - begin, units = "secs") / effectiveSize(draws))"""


def run_benchmarks() -> Iterator[Row]:
    for rows in (200, 100_000):
        yield from _measure_describe(rows)
    for rows in (100_000, 1_000_000):
        yield from _measure_absolute_risks(rows)
    yield _measure_leukaemia_frailty()
    yield from _measure_fits()


def _simulate_trial(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=["x1", "x2", "x3", "x4"])
    frame["arm"] = np.arange(rows) % 2
    event_time = rng.exponential(500 / np.exp(0.5 * frame.x1 - 0.3 * frame.arm))
    return frame.assign(
        time=np.ceil(np.minimum(event_time, 900)), event=(event_time < 900).astype(int)
    )


def _measure_describe(rows: int) -> Iterator[Row]:
    frame, file = _simulate_trial(rows), WORK_DIRECTORY / "describe.csv"
    frame.to_csv(file, index=False)
    table, setup = bfcox.Trial(frame, **_OPTIONS).table, "d <- read.csv('describe.csv')"
    everything = f"{_R_CURVES}; {_R_COX}"
    jobs = [
        ("describe", partial(bfcox.describe, frame, **_OPTIONS), everything),
        ("its Kaplan-Meier and log-rank", partial(kaplan_meier, table), _R_CURVES),
        ("its Cox model, C and hazards test", partial(cox_regression, table), _R_COX),
        (
            "its Harrell's C",
            lambda: compute_concordance(build_risk_sets(table), frame.x1.to_numpy()),
            _R_CONCORDANCE,
        ),
    ]
    for job, call, r_code in jobs:
        peer_seconds = measure_r_seconds("survival", setup, r_code)
        yield Row(
            f"{job}, {rows:,} rows",
            measure_seconds(call),
            measure_peak_memory(call),
            "R survival",
            peer_seconds,
        )

    flags = [part for name, value in _OPTIONS.items() for part in (f"--{name}", value)]
    script = f"library(survival); {setup}; {everything}"
    peer_seconds = measure_process("Rscript", "-e", script)[0] if has_r_peer("survival") else None
    measurement = measure_process(*BFCOX, "describe", file, *flags)
    yield Row(f"bfcox describe, {rows:,} rows", *measurement, "Rscript with survival", peer_seconds)


def _measure_absolute_risks(rows: int) -> Iterator[Row]:
    frame = _simulate_trial(rows)
    frame["status"] = frame.event * (1 + (frame.x2 > 0.5))
    frame.to_csv(WORK_DIRECTORY / "absolute.csv", index=False)
    setup = "d <- read.csv('absolute.csv')"
    means = "summary(survfit(Surv(time, event) ~ arm, d), times = 600, rmean = 600)"
    risks = "timepoints(cuminc(d$time, d$status, d$arm), 600)"
    contrast = "rmst2(d$time, d$event, d$arm, 600)"
    for job, columns, package, r_code in (
        ("restricted means and risks", {"event": "event"}, "survival", means),
        ("restricted means and risks", {"event": "event"}, "survRM2", contrast),
        (
            "cumulative incidences",
            {"event": "status", "event_value": 1, "competing": 2},
            "cmprsk",
            risks,
        ),
    ):
        table = bfcox.Trial(frame, time="time", arm="arm", **columns).table
        arms = {"0": ~table.arm, "1": table.arm}
        call = partial(
            estimate_absolute_effects, table, arms, 600, "time", column="arm", are_arms=True
        )
        peer_seconds = measure_r_seconds(package, setup, r_code)
        yield Row(
            f"{job}, {rows:,} rows",
            measure_seconds(call),
            measure_peak_memory(call),
            f"R {package}",
            peer_seconds,
        )


def _measure_leukaemia_frailty() -> Row:
    frame = bfcox.example("freireich")
    frame.to_csv(WORK_DIRECTORY / "freireich.csv", index=False)
    call = partial(
        bfcox.fit,
        frame,
        time="weeks",
        event="relapse",
        arm="arm",
        control="6-MP",
        model="gamma-process",
        prior="normal(0, 1000)",
        frailty="pair",
        frailty_prior="gamma(0.001, 0.001)",
        baseline_rate=0.1,
    )
    per_draw = measure_seconds(call) / call().parameters["frailty_sd"].ess
    peer_seconds = None
    if has_r_peer("rjags"):
        (script := WORK_DIRECTORY / "peer.R").write_text(_JAGS)
        printed = subprocess.run(
            ["Rscript", script], capture_output=True, check=True, cwd=WORK_DIRECTORY
        )
        peer_seconds = 1000 * float(printed.stdout.split()[-1])
    job = "fit LeukFr, per 1,000 effective draws of sigma"
    return Row(job, 1000 * per_draw, measure_peak_memory(call), "JAGS", peer_seconds, target=10)


def _measure_fits() -> Iterator[Row]:
    for rows in (200, 20_000):
        for model in ("cox", "weibull"):
            call = partial(bfcox.fit, _simulate_trial(rows), **_OPTIONS, model=model)
            yield Row(
                f"fit {model}, {rows:,} rows", measure_seconds(call), measure_peak_memory(call)
            )
    if (directory := SHARED / "data/survival/worked_examples").is_dir():
        bfcox.setup_stan()
        command = [*BFCOX, "fit", directory / "covid_yan375_patients.csv", "--model", "joint"]
        command += ["--id", "patient", "--time", "followup", "--event", "died", "--visit", "day"]
        command += ["--marker-file", directory / "covid_yan375_daily.csv"]
        command += ["--markers", "ldh,lymphocyte_pct,hscrp"]
        yield Row("bfcox fit joint, 375 COVID-19 patients", *measure_process(*command, repeats=1))
