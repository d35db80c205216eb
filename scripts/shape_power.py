"""The power of the averaged Bayes factor beside the log-rank test and MaxCombo, by simulation.

Usage: python scripts/shape_power.py [RUNS]

Each made-up trial enrols 600 patients evenly over 24 months, has a control median of 12 months,
and is analysed once, at 400 events. Every test is one-sided, and rejects in 2.5% of twice RUNS
trials with no effect. Also counted: how often proportional hazards are wrongly said to fail.
"""

import sys

import numpy as np
import pandas as pd

import bfcox
from bfcox.api.options.analysis import AnalysisOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.cox.likelihood.counting import RiskCounts, count_at_risk
from bfcox.evidence.curves.patients import build_two_group_curve
from bfcox.evidence.inference import compute_log_bayes_factors

PATIENTS, EVENTS, ACCRUAL, HAZARD, ALPHA = 600, 400, 24, np.log(2) / 12, 0.025
TRUE_EFFECTS = {  # the hazard ratio before and after a month
    "HR 0.75": (0.75, 0.75, 0),
    "1, then 0.65 from month 4": (1, 0.65, 4),
    "1, then 0.55 from month 8": (1, 0.55, 8),
    "0.65, then 1 from month 8": (0.65, 1, 8),
}
BAYES_FACTORS = {
    "constant": {},
    "averaged 2,4,...,24": {"shape": "averaged", "changes": range(2, 25, 2)},
    "averaged 2,4,...,12": {"shape": "averaged", "changes": range(2, 13, 2)},
    "averaged 4,8": {"shape": "averaged", "changes": (4, 8)},
}
_BATCH_SIZE = 250


def draw_risk_counts(
    rng: np.random.Generator, runs: int, effect: tuple[float, float, float]
) -> RiskCounts:
    treated, (before, after, change) = np.arange(PATIENTS) % 2 == 1, effect
    control = rng.exponential(1 / HAZARD, (runs, PATIENTS))
    late = change + (control - before * change) / after
    time = np.where(treated, np.where(control <= before * change, control / before, late), control)
    enrolled = rng.uniform(0, ACCRUAL, time.shape)
    cutoff = np.sort(enrolled + time, axis=1)[:, EVENTS - 1, None]
    event = enrolled + time <= cutoff
    return count_at_risk(np.where(event, time, cutoff - enrolled), event, treated)


def compute_weighted_log_ranks(counts: RiskCounts) -> np.ndarray:
    """Fleming and Harrington's z with the weights (0, 0), (0, 1), (1, 0) and (1, 1), by trial."""
    at_risk, events = counts.at_risk.sum(axis=0), counts.events.sum(axis=0)
    treated_fraction, factors = counts.at_risk[1] / at_risk, pd.Series(1 - events / at_risk)
    after = factors.groupby(counts.look).cumprod()
    survival = after.groupby(counts.look).shift(fill_value=1).to_numpy()
    score, variance = (
        events * treated_fraction - counts.events[1],
        events * treated_fraction * (1 - treated_fraction),
    )
    return np.array(
        [
            np.bincount(counts.look, w * score) / np.sqrt(np.bincount(counts.look, w**2 * variance))
            for w in (1, 1 - survival, survival, survival * (1 - survival))
        ]
    )


def simulate_statistics(
    rng: np.random.Generator, runs: int, effect: tuple[float, float, float]
) -> pd.DataFrame:
    """A row for each trial; larger values favour the treatment."""
    parts = []
    for start in range(0, runs, _BATCH_SIZE):
        counts = draw_risk_counts(rng, min(_BATCH_SIZE, runs - start), effect)
        z = compute_weighted_log_ranks(counts)
        columns = {"log-rank": z[0], "MaxCombo": z.max(axis=0)}
        for name, shape in BAYES_FACTORS.items():
            options = AnalysisOptions(prior="normal(0, 0.5)", alternative="less", **shape)
            settings = resolve_analysis(options)
            curve = build_two_group_curve(counts, settings)
            columns[name] = compute_log_bayes_factors(curve, settings.priors, settings.hypotheses)[
                0
            ][0]
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def simulate_power(runs: int) -> pd.DataFrame:
    """A row for each truth, and a column for each test."""
    rng = np.random.default_rng(1)
    critical = simulate_statistics(rng, 2 * runs, (1, 1, 0)).quantile(1 - ALPHA)
    rows = {
        name: (simulate_statistics(rng, runs, t) > critical).mean()
        for name, t in TRUE_EFFECTS.items()
    }
    return pd.DataFrame(rows).T


def simulate_false_positive_rates(runs: int) -> pd.Series:
    """The fraction of trials with proportional hazards in which the HR is reported to change."""
    rng, rates = np.random.default_rng(0), {}
    for name, patients, hr, step in (
        ("30 patients, HR 0.5", 30, 0.5, None),
        ("600 patients, HR 1", 600, 1, None),
        ("600 patients, HR 0.5", 600, 0.5, None),
        ("600 patients, HR 0.5, seen every 3 months", 600, 0.5, 3),
    ):
        arm, false_positives = np.arange(patients) % 2, 0
        for _ in range(runs):
            time, lost = rng.exponential(1 / HAZARD / hr**arm), rng.uniform(12, 36, patients)
            if step:
                time, lost = np.ceil(time / step) * step, np.floor(lost / step) * step
            result = bfcox.bayes_factor(time=np.minimum(time, lost), event=time <= lost, arm=arm)
            false_positives += result.hazard_ratio_changes
        rates[name] = false_positives / runs
    return pd.Series(rates)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print(
        f"Power, in {trials:,} trials each", simulate_power(trials).round(3).to_string(), sep="\n"
    )
    print(f"\nFalse alarms, in {trials // 10:,} trials each")
    print(simulate_false_positive_rates(trials // 10).round(4).to_string())
