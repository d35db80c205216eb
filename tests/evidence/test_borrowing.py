import math

import numpy as np
import pytest

import bfcox
from bfcox.evidence.borrowing import compute_part_weights, estimate_part_weights
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import PublishedLikelihood
from bfcox.priors.borrowing import split_prior
from bfcox.priors.distributions import Mixture, Normal
from bfcox.priors.summary import compute_effective_events

ROBUST = "0.8 * normal(-0.3, 0.1) + 0.2 * normal(0, 1)"


# RBesT 1.8-2:
# single <- mixnorm(c(1, -0.2, 0.25), sigma = 2)
# two <- mixnorm(c(0.7, -0.15, 0.12), c(0.3, -0.1, 0.4), sigma = 2)
# robust <- robustify(two, weight = 0.2, mean = 0, n = 1, sigma = 2)
SINGLE_NORMAL = Mixture([1.0], [Normal(-0.2, 0.25)])
TWO_NORMALS = Mixture([0.7, 0.3], [Normal(-0.15, 0.12), Normal(-0.1, 0.4)])
ROBUSTIFIED = Mixture([0.56, 0.24, 0.2], [Normal(-0.15, 0.12), Normal(-0.1, 0.4), Normal(0, 2)])


# ess(prior, method = "elir")
@pytest.mark.parametrize(
    ("prior", "expected_events"),
    [(SINGLE_NORMAL, 64), (TWO_NORMALS, 146.024978), (ROBUSTIFIED, 109.004399)],
)
def test_the_reference_effective_event_counts(prior, expected_events):
    assert compute_effective_events(prior) == pytest.approx(expected_events, rel=1e-4)


# postmix(prior, m = 0.3, se = 0.15)
@pytest.mark.parametrize(
    ("prior", "expected_weights"),
    [
        (TWO_NORMALS, [0.340968979, 0.659031021]),
        (ROBUSTIFIED, [0.289123733, 0.55882359, 0.152052677]),
    ],
)
def test_the_reference_posterior_weights(prior, expected_weights):
    posterior_components = [
        Normal(0.0256097561, 0.0937042571),
        Normal(0.250684932, 0.140449377),
        Normal(0.298321939, 0.149579896),
    ]
    curve = LogLikelihoodCurve.from_likelihood(
        PublishedLikelihood(np.array([0.3]), np.array([0.15]), np.array([np.nan]))
    )
    weights = [part.posterior_weight for part in compute_part_weights(prior, curve)]
    assert weights == pytest.approx(expected_weights, abs=1e-8)
    posterior = Mixture(weights, posterior_components[: len(weights)])
    sampled = estimate_part_weights(prior, posterior.sample(np.random.default_rng(0), 40_000))
    assert [part.posterior_weight for part in sampled] == pytest.approx(weights, abs=0.005)


@pytest.mark.parametrize(
    ("spec", "borrowed"),
    [
        (ROBUST, (True, False)),
        ("robust(1, 0.8, 1.25)", (True, False)),
        ("0.2 * normal(-0.3, 2) + 0.8 * normal(-0.3, 0.1)", (False, True)),
        ("0.5 * normal(0, 0.01) + 0.5 * normal(-0.3, 0.2)", None),
        ("expert(0.8, 0.7, 1.3)", None),
        ("trials", None),
        ("cochrane", None),
    ],
)
def test_which_parts_are_borrowed(spec, borrowed):
    split = split_prior(bfcox.prior(spec))
    assert (split and split.is_borrowed) == borrowed


def test_reweighting_runs_from_the_vague_part_to_the_borrowed():
    split = split_prior(bfcox.prior(ROBUST))
    assert split.with_weight(0).parts == (Normal(0, 1),)
    assert split.with_weight(1).parts == (Normal(-0.3, 0.1),)


def test_a_trial_far_from_the_borrowed_part_conflicts_with_it():
    result = bfcox.bayes_factor(hr=1.3, ci=(1.07, 1.58), prior=ROBUST)
    z = (result.cox.log_hr + 0.3) / math.hypot(result.cox.se, 0.1)
    assert result.prior_conflict_p == pytest.approx(math.erfc(z / math.sqrt(2)))
    assert "CONFLICT with the borrowed part" in str(result)
    assert [part["prior_weight"] for part in result.to_dict()["prior_parts"]] == [0.8, 0.2]
    assert result.prior_parts[0].posterior_weight < 0.02
    assert "Prior part" not in str(bfcox.bayes_factor(hr=1.3, ci=(1.07, 1.58), prior="trials"))
