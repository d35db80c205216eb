import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bfcox.literature.pooling.methods import (
    SCALES,
    MixturePooling,
    PaperPooling,
    compute_log_effects,
    compute_log_predictive,
    compute_pseudo_weights,
)
from bfcox.priors.distributions import Mixture, Normal


def test_standard_errors_follow_the_level():
    b, se, level = np.array([-0.4, 0.3]), np.array([0.2, 0.5]), np.array([95.0, 80.0])
    lower, upper = stats.norm.interval(level / 100, b, se)
    actual = compute_log_effects(np.exp(b), np.exp(lower), np.exp(upper), level)
    assert np.allclose(actual, [b, se], rtol=1e-12)


def test_paper_pooling_is_the_sd_of_the_samples_put_together():
    b, se = np.array([-0.4, 0.1, 1.3]), np.array([0.2, 0.05, 0.6])
    unit = stats.zscore(np.arange(200), ddof=1)
    samples = [sign * mean + sd * unit for mean, sd in zip(b, se, strict=True) for sign in (1, -1)]
    prior = PaperPooling(b, se).fit(np.ones(3))
    assert prior.sd == pytest.approx(np.concatenate(samples).std(ddof=1), rel=1e-12)


@pytest.mark.parametrize("true_sd", [0.15, 0.3, 0.55, 1.0])
def test_mixture_removes_the_noise_that_the_paper_doubles(true_sd):
    rng = np.random.default_rng(1)
    se = rng.uniform(0.1, 0.5, 20_000)
    b, weights = rng.normal(0, np.hypot(true_sd, se)), np.ones(len(se))
    assert MixturePooling(b, se).fit(weights).sd == pytest.approx(true_sd, rel=0.06)
    doubled = np.sqrt(true_sd**2 + 2 * np.mean(se**2))
    assert PaperPooling(b, se).fit(weights).sd == pytest.approx(doubled, rel=0.02)


def test_mixture_agrees_with_expectation_maximisation():
    rng = np.random.default_rng(2)
    b, se, weights = 0.4 * rng.standard_t(4, 80), rng.uniform(0.05, 0.4, 80), rng.uniform(0, 2, 80)
    density = stats.norm.pdf(b[:, None], 0, np.hypot(SCALES, se[:, None]))
    proportions, pseudo_weights = np.full(7, 1 / 7), compute_pseudo_weights(b, se, weights)
    for _ in range(20_000):
        proportions = (
            proportions * (weights / (density @ proportions) @ density) + pseudo_weights
        ) / (weights.sum() + 1)
    assert MixturePooling(b, se).fit(weights).weights == pytest.approx(proportions, abs=5e-6)


@pytest.mark.parametrize("method", [PaperPooling, MixturePooling])
def test_many_refits_at_once_equal_one_at_a_time(method):
    rng = np.random.default_rng(3)
    b, se, weights = 0.4 * rng.standard_t(2, 60), rng.uniform(0.05, 0.4, 60), np.arange(60) % 3
    rows = rng.poisson(1.0, (50, 60)) * weights
    pooling = method(b, se)
    singly = [pooling.fit(row).sd for row in rows]
    assert pooling.build_refit(weights)(rows[:, weights > 0]) == pytest.approx(singly, rel=1e-4)


estimates = st.lists(
    st.tuples(st.floats(-15, 15), st.floats(1e-6, 10), st.integers(1, 5000)), min_size=1, max_size=8
)


@given(estimates)
def test_signs_order_and_starting_point_do_not_matter(rows):
    b, se, weights = np.array(rows).T
    far = Mixture([1e-6] * 6 + [1], [Normal(0, scale) for scale in SCALES])
    for method in PaperPooling, MixturePooling:
        mirrored = method(-b[::-1], se[::-1]).fit(weights[::-1], initial=far)
        assert mirrored.sd == pytest.approx(method(b, se).fit(weights).sd, rel=1e-3)


def test_predictive_density_is_the_convolution():
    prior = Mixture([0.7, 0.3], [Normal(0, 0.2), Normal(0.1, 0.9)])
    exact, _ = integrate.quad(
        lambda x: np.exp(prior.logpdf(x)) * stats.norm.pdf(0.5, x, 0.3), -6, 6
    )
    assert compute_log_predictive(prior, np.array([0.5]), np.array([0.3])) == pytest.approx(
        np.log(exact)
    )
