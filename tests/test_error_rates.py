"""A quick, seeded subset of scripts/simulate_error_rates.py."""

import pytest

from scripts.error_rates.configurations import CONFIGURATIONS
from scripts.error_rates.simulation import (
    MAXIMUM_RATIO,
    ErrorRate,
    Outcome,
    generate_trial,
    simulate_trial,
)


@pytest.mark.parametrize(
    ("name", "expected_claim"),
    [
        ("margin/noninferiority-default-thresholds", 1 / 20),
        ("margin/noninferiority-threshold-10", 1 / 10),
        ("margin/equivalence-default-thresholds", 1 / 20),
    ],
)
def test_stated_thresholds_hold_their_claim_at_the_margin(name, expected_claim):
    error_rate = ErrorRate.from_outcomes(simulate_trial(name, index) for index in range(200))
    assert error_rate.claim == pytest.approx(expected_claim)
    assert (error_rate.no_claim_count, error_rate.refusal_count) == (0, 0)
    assert error_rate.verdict == "pass", error_rate


def has_promising_look(name, trial_index):
    """Return whether the committee intervenes at one of its first three meetings."""
    committee = CONFIGURATIONS[name].procedure
    patients = generate_trial(name, trial_index)
    cutoffs = (meeting.get_cutoff(patients) for meeting in committee.meetings[:3])
    return any(committee.is_promising(patients, cutoff) for cutoff in cutoffs)


@pytest.mark.parametrize(
    "name", ["adversary/final-after-safety-next-day", "adversary/amend-maximum"]
)
def test_interventions_after_promising_looks_do_not_exceed_the_claim(name):
    """Only trials with an intervention are logged, so their rejections are a lower bound."""
    trial_count, alpha = 800, 0.025
    indices = [index for index in range(trial_count) if has_promising_look(name, index)]
    assert len(indices) > 1.5 * MAXIMUM_RATIO * alpha * trial_count
    error_rate = ErrorRate.from_outcomes(simulate_trial(name, index) for index in indices)
    assert error_rate.refusal_count == 0
    assert error_rate.rejection_count <= MAXIMUM_RATIO * alpha * trial_count


def test_rate_counts_claimed_rejections_among_all_decisions():
    outcomes = [
        Outcome("H1", 0.05),
        Outcome("H1", None),
        Outcome("H0", 0.05),
        Outcome("inconclusive", 0.025),
        Outcome(refusal="No planned look is due"),
    ]
    error_rate = ErrorRate.from_outcomes(outcomes)
    assert error_rate == ErrorRate(5, 0.025, rejection_count=1, no_claim_count=1, refusal_count=1)
    assert error_rate.rate == 1 / 4


@pytest.mark.parametrize(
    ("error_rate", "expected_verdict"),
    [
        (ErrorRate(10_000, 0.05, rejection_count=609), "pass"),
        (ErrorRate(10_000, 0.05, rejection_count=610), "FAIL"),
        (ErrorRate(10, None, rejection_count=0, no_claim_count=10), "no claim"),
        (ErrorRate(10, None, rejection_count=0, refusal_count=10), "refused"),
    ],
)
def test_verdict_allows_for_monte_carlo_error(error_rate, expected_verdict):
    assert error_rate.verdict == expected_verdict
