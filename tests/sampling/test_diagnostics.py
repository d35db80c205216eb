import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from bfcox.sampling.diagnostics import check_convergence, ess_bulk, ess_mean, ess_tail, r_hat


def simulate_autoregression(correlation, draws=1000, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, draws))
    return lfilter([1], [1, -correlation], noise)


@given(st.floats(-0.6, 0.9), st.integers(400, 1001), st.integers(0, 99), st.booleans())
def test_agrees_with_arviz(correlation, draws, seed, tied):
    chains = np.exp(simulate_autoregression(correlation, draws, seed) / 2)
    if tied:  # as after rejected Metropolis proposals
        chains = np.repeat(chains, 2, axis=1)
    assert r_hat(chains) == pytest.approx(array_stats.rhat(chains), rel=1e-9)
    assert ess_bulk(chains) == pytest.approx(array_stats.ess(chains, method="bulk"), rel=2e-3)
    assert ess_mean(chains) == pytest.approx(array_stats.ess(chains, method="mean"), rel=2e-3)
    expected_tail = array_stats.ess(chains, method="tail", prob=(0.05, 0.95))
    assert ess_tail(chains) == pytest.approx(expected_tail, rel=2e-3)


def test_effective_draws_of_an_autoregression_follow_from_its_correlation():
    chains = simulate_autoregression(0.5, 50_000)
    assert ess_mean(chains) == pytest.approx(chains.size * 0.5 / 1.5, rel=0.05)


def test_converged_chains_pass():
    assert check_convergence({"a": simulate_autoregression(0.2)}) == []


@pytest.mark.parametrize(
    ("chains", "phrase"),
    [
        (simulate_autoregression(0) + np.array([[0], [0], [0], [1]]), "R-hat of bad"),
        (simulate_autoregression(0) * np.array([[1], [1], [1], [3]]), "R-hat of bad"),
        (simulate_autoregression(0.95), "effective draws"),
        (np.ones((4, 100)), "bad has 0 effective draws"),
        (np.full((4, 100), np.nan), "not finite"),
    ],
)
def test_failures_name_the_worst_parameter(chains, phrase):
    assert phrase in "; ".join(
        check_convergence({"good": simulate_autoregression(0), "bad": chains})
    )
