import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from bfcox.cox.likelihood.two_group import TwoGroupLikelihood
from bfcox.evidence.curves.adjustment import Adjustment
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import PublishedLikelihood
from bfcox.evidence.hypotheses import WHOLE_LINE, Hypotheses
from bfcox.meta_analysis.hierarchy import Hierarchy
from bfcox.meta_analysis.posterior import SUMMARY_PROBABILITIES, HierarchyPosterior
from bfcox.priors.distributions import Normal, StudentT
from bfcox.priors.nuisance import HalfPrior

PRIOR, HALF = Normal(0, 1), HalfPrior(Normal(0, 0.5))
TWO_SIDED = Hypotheses(((0.0, 0.0),), (WHOLE_LINE,))


def build_published_curve(log_hr, se):
    return LogLikelihoodCurve.from_likelihood(
        PublishedLikelihood(np.array(log_hr), np.array(se), np.full(len(se), np.nan))
    )


def build_binomial_curve(treated, total):
    """Trials whose arms stay equally large."""
    total = np.array(total, float)
    return LogLikelihoodCurve.from_likelihood(
        TwoGroupLikelihood(np.array(treated, float), total, np.zeros(1), total[None])
    )


def test_the_reference_posteriors(shared):
    inputs = pd.read_csv(shared / "reference/meta_inputs.csv")
    reference = pd.read_csv(shared / "reference/meta_posterior.csv")
    for (name, scale), rows in reference.groupby(["set", "tau_scale"]):
        reference_values, trials = (
            dict(zip(rows.quantity, rows.quadrature, strict=True)),
            inputs[inputs.set == name],
        )
        hierarchy = Hierarchy(
            build_published_curve(trials.log_hr, trials.se), HalfPrior(Normal(0, scale))
        )
        evidence = hierarchy.compute_bayes_factors(PRIOR, TWO_SIDED)
        for model in ("random", "fixed", "averaged"):
            assert getattr(evidence, model) == pytest.approx(
                reference_values[f"log_bf_effect_{model}"], abs=1e-7
            )
        spread = hierarchy.compute_marginals(PRIOR).log_bf_heterogeneity
        assert spread == pytest.approx(reference_values["log_bf_heterogeneity"], abs=1e-7)
        joint = HierarchyPosterior(hierarchy, PRIOR)
        for prefix, quantiles in (
            ("tau", joint.compute_tau_quantiles()),
            ("pred", joint.compute_predictive_density().compute_quantiles()),
        ):
            expected = [reference_values[f"{prefix}_{q}"] for q in ("q50", "q025", "q975")]
            assert quantiles == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize("seed", range(6))
def test_normal_curves_of_any_sharpness_agree_with_algebra(seed):
    """Given tau, all is jointly Normal. A sum of two curves takes the tabulated route."""
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 7)
    se = np.exp(rng.uniform(-8 if seed % 2 else -3, 1, count))
    log_hr = rng.normal(-0.5, 0.6, count)
    tau = np.exp(np.linspace(-16, 2, 3000))
    weights = 1 / (se[:, None] ** 2 + tau**2)
    base = stats.norm.logpdf(tau, 0, 0.5) + np.log(tau) + np.log(weights).sum(axis=0) / 2
    h0 = base - log_hr**2 @ weights / 2
    precision = 1 + weights.sum(axis=0)
    mean = log_hr @ weights / precision
    h1 = h0 + mean**2 * precision / 2 - np.log(precision) / 2
    pull = se[:, None] ** 2 * weights
    centres = pull * mean + (1 - pull) * log_hr[:, None]
    spreads = np.sqrt(pull * tau**2 + pull**2 / precision)

    half = build_published_curve(log_hr, se * math.sqrt(2))
    for curve in (build_published_curve(log_hr, se), half + half):
        hierarchy = Hierarchy(curve, HALF)
        evidence = hierarchy.compute_bayes_factors(PRIOR, TWO_SIDED)
        assert evidence.random == pytest.approx(logsumexp(h1) - logsumexp(h0), abs=2e-5)
        shrunk = HierarchyPosterior(hierarchy, PRIOR).compute_trial_quantiles()
        below = stats.norm.cdf(shrunk.T[:, :, None], centres, spreads) @ np.exp(h1 - logsumexp(h1))
        assert below == pytest.approx(np.tile(SUMMARY_PROBABILITIES, (count, 1)).T, abs=2e-4)


@pytest.mark.parametrize("prior", [PRIOR, StudentT(-0.3, 0.4, 8)])
@pytest.mark.parametrize(
    "counts", [([0, 0, 3], [9, 0, 10]), ([0, 0], [40, 3]), ([0, 25, 60], [30, 25, 200])]
)
def test_flat_and_one_sided_curves_agree_with_a_plain_grid(counts, prior):
    curve, beta = build_binomial_curve(*counts), np.linspace(-20, 20, 1001)
    likelihood = np.exp(curve(beta))
    h0 = h1 = shrunk = new = 0
    for tau in np.arange(0.05, 4, 0.1):
        kernel = np.exp(-(((beta[:, None] - beta) / tau) ** 2) / 2)
        kernel /= kernel[500].sum()
        trial_marginals = kernel @ likelihood
        joint = trial_marginals.prod(axis=1) * stats.norm.pdf(tau, 0, 0.5)
        h0 += joint[500]
        joint *= np.exp(prior.logpdf(beta)) * 0.04
        h1 += joint.sum()
        new += kernel @ joint
        shrunk += likelihood[:, 0] * (kernel @ (joint / np.maximum(trial_marginals[:, 0], 1e-300)))

    hierarchy = Hierarchy(curve, HALF)
    log_bf10 = hierarchy.compute_bayes_factors(prior, TWO_SIDED).random
    assert log_bf10 == pytest.approx(math.log(h1 / h0), abs=1e-5)
    joint = HierarchyPosterior(hierarchy, prior)
    for density, quantiles in (
        (new, joint.compute_predictive_density().compute_quantiles()),
        (shrunk, joint.compute_trial_quantiles()[0]),
    ):
        below = (density.cumsum() - density / 2) / density.sum()
        assert np.interp(quantiles, beta, below) == pytest.approx(SUMMARY_PROBABILITIES, abs=3e-4)


@pytest.mark.parametrize("heterogeneity", [HALF, HalfPrior(StudentT(0, 1, 1))])
def test_flat_curves_leave_the_priors_as_they_were(heterogeneity):
    hierarchy = Hierarchy(build_binomial_curve([0, 0], [0, 0]), heterogeneity)
    assert hierarchy.compute_marginals(PRIOR).log_values == pytest.approx([0, 0], abs=1e-8)
    expected = [heterogeneity.distribution.quantile((1 + p) / 2) for p in SUMMARY_PROBABILITIES]
    assert HierarchyPosterior(hierarchy, PRIOR).compute_tau_quantiles() == pytest.approx(
        expected, rel=1e-3
    )


def test_the_errors_of_approximate_curves_add_up():
    errors = np.tile([0.002, 0.003], (65, 1))
    adjustment = Adjustment(np.full(2, 8.0), np.zeros((1, 2)), errors)
    curve = LogLikelihoodCurve(build_binomial_curve([10, 20], [30, 50]).terms, (adjustment,))
    assert Hierarchy(curve, HALF).compute_marginals(PRIOR).errors == pytest.approx(
        [0.005] * 2, abs=2e-5
    )
