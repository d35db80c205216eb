"""What the result of a test says, and at which level."""

import math

import numpy as np
import pytest
from scipy import stats

import bfcox

FREIREICH = {"time": "weeks", "event": "relapse", "arm": "arm", "control": "placebo"}


def analyse_freireich(**options):
    return bfcox.bayes_factor(bfcox.example("freireich"), **FREIREICH, **options)


@pytest.mark.parametrize("level", [80, "80%", 0.8, " 80 "])
def test_the_level_sets_both_intervals(level):
    result = analyse_freireich(level=level)
    ends = [result.posterior.lower, result.posterior.upper]
    assert list(analyse_freireich(below=ends).posterior.below.values()) == pytest.approx([0.1, 0.9])
    assert math.log(result.cox.upper / result.cox.hr) == pytest.approx(
        stats.norm.ppf(0.9) * result.cox.se
    )
    assert "80% interval" in str(result) and "80% CI" in str(result)
    assert result.log_bf10 == analyse_freireich().log_bf10


def test_the_level_holds_for_a_sampled_posterior():
    sampled, exact = analyse_freireich(level=50, method="bridge"), analyse_freireich(level=50)
    assert sampled.posterior.upper == pytest.approx(exact.posterior.upper, rel=0.04)


def test_the_level_of_a_published_result_is_that_of_the_interval_given():
    result = bfcox.bayes_factor(hr="0.800", ci=("0.640", "1.000"), level=90)
    assert result.cox.se == pytest.approx(math.log(1 / 0.8) / stats.norm.ppf(0.95))
    assert result.posterior.level == 0.95


@pytest.mark.parametrize("level", [0, 0.05, 5, 100, "wide"])
def test_a_bad_level_is_refused(level):
    with pytest.raises(bfcox.InputError, match="level"):
        analyse_freireich(level=level)


def test_with_competing_events_the_bayes_factor_is_named_cause_specific():
    trial = {"time": np.arange(1, 13), "arm": [0, 1] * 6}
    result = bfcox.bayes_factor(**trial, event=[1, 2, 0] * 4, event_value=1, competing=2)
    plain = bfcox.bayes_factor(**trial, event=[1, 0, 0] * 4)
    assert result.log_bf10 == plain.log_bf10
    assert "BF10, cause-specific" in str(result) and "cause-specific" not in str(plain)


@pytest.mark.parametrize("method", ["auto", "bridge"])
def test_the_parts_of_a_mixture_are_reweighted_by_their_bayes_factors(method):
    parts = ["normal(-1.5, 0.3)", "normal(0, 1)"]
    result = analyse_freireich(prior=f"0.8 * {parts[0]} + 0.2 * {parts[1]}", method=method)
    odds = 4 * analyse_freireich(prior=parts[0]).bf10 / analyse_freireich(prior=parts[1]).bf10
    assert result.prior_parts[0].posterior_weight == pytest.approx(odds / (1 + odds), abs=0.01)
    assert "before the data" in str(result)
    assert result.to_frame()["prior_parts_1_prior_weight"].item() == 0.8
