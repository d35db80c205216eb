"""The e-value and the headline of a test with a margin, and the prior for harm."""

import math

import pandas as pd
import pytest
from scipy.stats import norm

import bfcox
from tests.oracle import COLUMNS, simulate_trial

CGD = {
    "data": bfcox.example("cgd"),
    "time": "days",
    "event": "infection",
    "arm": "arm",
    "control": "placebo",
}
EQUIVALENCE = {"equivalence": (0.8, 1.25)}
PUBLISHED = {"hr": "1.080", "ci": ("0.818", "1.426")}


# By an independent program, which integrates the partial likelihood itself.
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"alternative": "less"}, 4.894632382),
        ({}, 4.201984252),
        ({"alternative": "less", "prior": "enthusiastic(0.75)"}, 3.410493023),
        ({"noninferiority": 1.3}, 7.968642707),
        ({"noninferiority": 1.3, "ties": "breslow"}, 7.968054476),
    ],
)
def test_log_e_matches_the_reference(options, expected):
    result = bfcox.bayes_factor(**CGD, **options)
    assert result.to_dict()["log_e"] == pytest.approx(expected, abs=1e-6)
    assert (result.log_e == result.log_bf10) == ("noninferiority" not in options)


def test_log_e_of_an_adjusted_model_is_the_test_at_the_margin():
    result = bfcox.bayes_factor(**CGD, covariates="age", noninferiority=1.3)
    expected = bfcox.bayes_factor(**CGD, covariates="age", null=1.3, alternative="less")
    assert result.log_e == pytest.approx(expected.log_bf10, abs=0.04)
    assert result.posterior.p_h1_region > 0.999


def test_log_e_of_published_results_is_the_lower_edge_test():
    edge_tests = [
        bfcox.bayes_factor(**PUBLISHED, null=null, alternative=side).log_bf10
        for null, side in ((0.8, "greater"), (1.25, "less"))
    ]
    table = pd.DataFrame({"hr": ["1.080"], "lower": ["0.818"], "upper": ["1.426"]})
    (row,) = bfcox.bayes_factor(table, **EQUIVALENCE).results
    assert row.log_e == pytest.approx(min(edge_tests))
    assert bfcox.bayes_factor(**PUBLISHED, **EQUIVALENCE).log_e == pytest.approx(min(edge_tests))


def test_the_headline_claims_no_more_than_e_and_the_posterior():
    result = bfcox.bayes_factor(**PUBLISHED, **EQUIVALENCE)
    variance = 1 / (1 + result.cox.se**-2)
    posterior = norm(variance * result.cox.log_hr / result.cox.se**2, math.sqrt(variance))
    expected = posterior.cdf(math.log(1.25)) - posterior.cdf(math.log(0.8))
    assert result.posterior.p_h1_region == pytest.approx(expected)
    assert result.bf10 > 20
    assert result.headline.startswith("The data are inconclusive")
    assert f"E = {math.exp(result.log_e):.3f}" in result.headline
    assert f"{expected:.4f}" in result.headline
    assert f"{result.p_h1:.4f}" not in str(result)


def test_the_grade_is_that_of_the_weakest_figure():
    result = bfcox.bayes_factor(hr="1.000", ci=("0.840", "1.190"), noninferiority=1.3)
    assert result.bf10 > 100
    assert 10 < math.exp(result.log_e) < 30
    assert "only strong evidence" in result.headline


def test_a_meta_analysis_with_a_margin_claims_no_error_rate():
    table = pd.DataFrame({"log_hr": [0.05, 0.1, 0.08], "se": 0.2})
    result = bfcox.meta(table, noninferiority=1.3)
    at_margin = bfcox.meta(table, null=1.3, alternative="less")
    assert result.random_effects.log_e == pytest.approx(at_margin.log_bf10)
    assert result.log_bf10 > 0 > at_margin.log_bf10
    assert result.headline.startswith("The data are inconclusive")
    assert result.headline.endswith("E bounds no error rate.")


@pytest.mark.parametrize(
    ("function", "source"),
    [
        (bfcox.bayes_factor, {"data": simulate_trial(1, n=200, hr=2.5), **COLUMNS}),
        (bfcox.bayes_factor, {"hr": "2.55", "ci": ("1.68", "3.88")}),
        (bfcox.meta, {"data": pd.DataFrame({"log_hr": [0.8, 0.9, 1.0], "se": 0.2})}),
    ],
)
def test_harm_is_judged_under_the_standard_normal_prior(function, source):
    result = function(**source, alternative="less", prior="normal(-0.4, 0.05)")
    expected = function(**source, alternative="greater", prior="normal(0, 1)")
    assert result.log_bf_harm == pytest.approx(expected.log_bf10)
    assert "evidence of harm" in result.headline


def test_a_small_benefit_under_an_optimistic_prior_does_not_lean_to_harm():
    result = bfcox.bayes_factor(
        hr="0.95", ci=("0.80", "1.13"), alternative="less", prior="normal(-0.7, 0.05)"
    )
    assert result.log_bf_harm > result.log_bf10
    assert "harm" not in result.headline
