"""Made-up tables with covariates, and the three likelihoods written out with every risk set."""

import itertools

import numpy as np
from hypothesis import strategies as st
from scipy.special import logsumexp

import bfcox
from bfcox.api.options.analysis import HypothesisOptions, SamplingOptions
from bfcox.api.resolve.analysis import resolve_hypotheses, resolve_model
from bfcox.data.table import Covariate, SurvivalTable
from bfcox.evidence.bridge.posteriors import sample_evidence


def simulate_table(
    seed=0, n=60, covariates=1, groups=0, strata=1, late=False, grid=None, log_hr=0.5, sd=0.7
):
    """With `grid`, times are rounded up to its multiples, which makes ties."""
    rng = np.random.default_rng(seed)
    treated, x = rng.permutation(n) % 2 == 1, rng.normal(size=(n, covariates))
    group = rng.permutation(n) % groups if groups else None
    eta = log_hr * treated + x @ rng.normal(0, 0.4, covariates)
    eta += rng.normal(0, sd, groups)[group] if groups else 0
    failure, censoring = rng.exponential(100 / np.exp(eta)), rng.exponential(250, n)
    time = np.minimum(failure, censoring)
    start = time * rng.uniform(0, 0.9, n) * rng.integers(0, 2, n)
    if grid:
        time, start = np.ceil(time / grid) * grid, np.floor(start / grid) * grid
    return SurvivalTable(
        time,
        failure <= censoring,
        treated,
        start=start if late else None,
        stratum=rng.integers(0, strata, n) if strata > 1 else None,
        group=group,
        covariates=tuple(Covariate(f"x{j}", 50 + 10 * x[:, j]) for j in range(covariates)),
    )


tables = st.builds(
    simulate_table,
    seed=st.integers(0, 10**6),
    n=st.integers(2, 50),
    covariates=st.integers(0, 3),
    groups=st.sampled_from([0, 2, 7]),
    strata=st.sampled_from([1, 3, 20]),
    late=st.booleans(),
    grid=st.sampled_from([None, 5, 80]),
)


def estimate_evidence(table, prior=None, hypotheses=None, **options):
    options = {"ties": "efron", "posterior": False, "sampler": "builtin"} | options
    hypotheses = resolve_hypotheses(HypothesisOptions(**hypotheses or {}))
    model = resolve_settings({key: options.pop(key) for key in [*options] if key in _MODEL_OPTIONS})
    return sample_evidence(table, [bfcox.prior(prior)], hypotheses, model, **options)[0]


def list_risk_sets(table):
    """(stratum, time, rows at risk, rows failing) for each event time of each stratum."""
    stratum = np.zeros(len(table), int) if table.stratum is None else table.stratum
    start = np.full(len(table), -1) if table.start is None else table.start
    for stratum_index, time in sorted(
        set(zip(stratum[table.event], table.time[table.event], strict=True))
    ):
        at_risk = (stratum == stratum_index) & (start < time) & (time <= table.time)
        yield stratum_index, time, at_risk, at_risk & table.event & (table.time == time)


def compute_cox_log_likelihood(table, eta, ties="efron"):
    """For eta shaped (rows, points)."""
    total = eta[table.event].sum(axis=0)
    for _, _, at_risk, failing in list_risk_sets(table):
        for removed_fraction in range(failing.sum()):
            weights = at_risk - failing * (
                removed_fraction / failing.sum() if ties == "efron" else 0
            )
            total -= logsumexp(eta[at_risk] + np.log(weights[at_risk, None]), axis=0)
    return total


def standardise_covariates(table):
    x, _ = table.build_design_matrix()
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def integrate_log_grid(log_density, *axes):
    """The trapezium rule on even grids at whose ends the density is negligible."""
    points = np.array(list(itertools.product(*axes))).T
    return logsumexp(log_density(*points)) + sum(np.log(axis[1] - axis[0]) for axis in axes)


_MODEL_OPTIONS = SamplingOptions.declared.keys() - {"ties"}


def resolve_settings(options):
    return resolve_model(SamplingOptions(**options))
