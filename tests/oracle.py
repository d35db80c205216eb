"""A slow, plain second implementation of the two-group Bayes factor, and made-up trials."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

COLUMNS = {"time": "time", "event": "event", "arm": "arm"}


def simulate_trial(seed, n=80, hr=0.6, grid=None):
    """With `grid`, times are rounded up to its multiples, which makes ties."""
    rng = np.random.default_rng(seed)
    arm = rng.permutation(n) % 2
    failure, censoring = rng.exponential(100 / hr**arm), rng.exponential(250, n)
    time = np.minimum(failure, censoring)
    time = np.ceil(time / grid) * grid if grid else time
    start = time * rng.uniform(0, 0.9, n) * rng.integers(0, 2, n)
    return pd.DataFrame(
        {
            "time": time,
            "event": (failure <= censoring).astype(int),
            "arm": arm,
            "site": rng.integers(0, 3, n),
            "start": np.floor(start / grid) * grid if grid else start,
            "entry": rng.integers(0, 200, n),
        }
    )


trials = st.builds(
    simulate_trial,
    st.integers(0, 10**6),
    st.integers(2, 90),
    st.sampled_from([0.05, 0.6, 1, 3]),
    st.sampled_from([None, 1, 40]),
)


def build_log_likelihood(trial, ties="efron", strata=None, start=None):
    """b -> log L(b) - log L(0), with each risk set listed in full."""
    counts, treated_events = [], 0
    for _, rows in trial.groupby(strata) if strata else [(None, trial)]:
        time, event, arm = (rows[name].to_numpy() for name in ("time", "event", "arm"))
        for event_time in set(time[event == 1]):
            at_risk = (time >= event_time) & (
                rows[start].to_numpy() < event_time if start else True
            )
            failing = (time == event_time) & (event == 1)
            treated_events += arm[failing].sum()
            for tie_rank in range(failing.sum()):
                weight = at_risk - failing * (tie_rank / failing.sum() if ties == "efron" else 0)
                counts.append((weight @ (1 - arm), weight @ arm))
    weighted_counts = np.reshape(counts, (-1, 2))
    with np.errstate(divide="ignore"):
        control, treated = np.log(weighted_counts / weighted_counts.sum(axis=1, keepdims=True)).T
    only_treated = np.isinf(control)
    slope = treated_events - only_treated.sum()
    control, treated = control[~only_treated], treated[~only_treated]

    def evaluate_log_likelihood(b):
        if b > 0:
            return (slope - len(control)) * b - np.logaddexp(control - b, treated).sum()
        return slope * b - np.logaddexp(control, treated + b).sum()

    return evaluate_log_likelihood


def build_scipy_prior(family, loc, scale, df=1):
    return stats.norm(loc, scale) if family == "normal" else stats.t(df, loc, scale)


def compute_log_integral(likelihood, family, loc, scale, df=1, lower=-math.inf, upper=math.inf):
    """By QUADPACK in u = asinh(b), with breakpoints at many scales around each possible peak."""
    constant = build_scipy_prior(family, 0, scale, df).logpdf(0)

    def compute_log_density(u):
        b = math.sinh(u)
        z = (b - loc) / scale
        kernel = -z * z / 2 if family == "normal" else -(df + 1) / 2 * math.log1p(z * z / df)
        return likelihood(b) + constant + kernel + math.log(math.cosh(u))

    left, right = (math.asinh(np.clip(end, -1e60, 1e60)) for end in (lower, upper))
    bounds = max(left, -6), min(right, 6)
    peaks = [left, right, math.asinh(loc)]
    for objective in (lambda u: -compute_log_density(u), lambda u: -likelihood(math.sinh(u))):
        peaks.append(optimize.minimize_scalar(objective, bounds=bounds, options={"xatol": 1e-12}).x)
    steps = np.append(0, 10.0 ** np.arange(math.floor(math.log10(min(scale, 0.01))), 3))
    breakpoints = np.unique(np.clip(np.add.outer(peaks, [*steps, *-steps]), left, right))
    maximum = max(map(compute_log_density, breakpoints))
    integrals = [
        integrate.quad(
            lambda u: math.exp(compute_log_density(u) - maximum),
            a,
            b,
            full_output=1,
            epsabs=1e-11 * min(scale, 1e-3),
            epsrel=1e-10,
        )[0]
        for a, b in pairwise(breakpoints)
    ]
    return maximum + math.log(math.fsum(integrals))


def compute_log_bf10(likelihood, prior, alternative="two-sided"):
    sides = {"two-sided": {}, "less": {"upper": 0}, "greater": {"lower": 0}}[alternative]
    frozen = build_scipy_prior(*prior)
    mass = {"two-sided": 0, "less": frozen.logcdf(0), "greater": frozen.logsf(0)}[alternative]
    return compute_log_integral(likelihood, *prior, **sides) - mass


def format_prior_spec(prior):
    return f"{prior[0]}({', '.join(map(repr, prior[1:]))})"


def log_mean_exp(*values):
    return special.logsumexp(values) - math.log(len(values))
