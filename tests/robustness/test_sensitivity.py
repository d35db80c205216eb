import json
import math

import pytest
from matplotlib.figure import Figure
from scipy import optimize, stats

import bfcox
from bfcox.reporting.tables.sensitivity import tabulate_named_priors
from tests.oracle import COLUMNS, simulate_trial

TRIAL = simulate_trial(11, n=200, hr=0.55)
SPENDING = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}
SMALL_GRID = {"widths": "0.3", "centres": "0.8", "families": "normal"}


@pytest.mark.parametrize("prior", ["normal(0, 1)", "robust(0.6, 0.4, 0.9)"])
def test_every_point_is_the_test_under_its_prior(prior):
    options = {**COLUMNS, "alternative": "less", "strata": "site"}
    result = bfcox.sensitivity(TRIAL, **options, prior=[prior, "sceptical(0.7)"], widths="0.02,0.3")
    for point in [*result.others, *(point for curve in result.curves for point in curve.points)]:
        expected = bfcox.bayes_factor(TRIAL, **options, prior=point.prior)
        assert point.log_bf10 == pytest.approx(expected.log_bf10, abs=1e-8)
    assert {"trials", "cochrane"} <= set(result.to_frame()["prior"])
    chosen_point = next(p for p in result.curves[0].points if p.value == result.curves[0].chosen)
    assert chosen_point.log_bf10 == pytest.approx(result.analysis.log_bf10)


def test_tipping_points_match_the_closed_form():
    estimate, se = math.log(1.29), math.log(1.49 / 1.12) / 2 / stats.norm.ppf(0.975)

    def compute_residual(width):
        marginal = stats.norm.logpdf(estimate, 0, math.hypot(se, width))
        return marginal - stats.norm.logpdf(estimate, 0, se) - math.log(20)

    expected = (
        optimize.brentq(compute_residual, 0.05, 0.25),
        optimize.brentq(compute_residual, 0.25, 3),
    )
    result = bfcox.sensitivity(hr=1.29, ci=(1.12, 1.49))
    curve = result.curves[0]
    assert result.conclusion == "H1"
    assert [tip.value for tip in curve.tipping_points] == pytest.approx(expected, rel=1e-5)
    assert curve.holds[0] == pytest.approx(expected, rel=1e-5)
    assert (curve.tipping_points[0].below, curve.tipping_points[0].above) == ("inconclusive", "H1")


def test_both_thresholds_can_lie_between_two_widths():
    curve = bfcox.sensitivity(hr=1.29, ci=(1.12, 1.49), widths="5000").curves[0]
    assert [(t.below, t.above) for t in curve.tipping_points] == [
        ("H1", "inconclusive"),
        ("inconclusive", "H0"),
    ]


def test_each_prior_has_its_own_stopping_point():
    options = {**COLUMNS, "enrolled": "entry", "every": 10}
    paths = bfcox.sensitivity(TRIAL, **options, widths="0.05,0.4").across_looks.trajectories
    assert len(paths) == 3
    for path in paths:
        alone = bfcox.monitor(TRIAL, **options, prior=path.prior)
        assert path.decision == alone.decision
        assert (
            path.stopped_at is alone.stopped_at is None
            or path.stopped_at.date == alone.stopped_at.date
        )


def test_sampled_sensitivity_agrees_with_the_exact_one(cli, tmp_path):
    grid = {"widths": "0.05,0.3", "centres": "0.7", "families": "cauchy"}
    exact, sampled = (
        bfcox.sensitivity(TRIAL, **COLUMNS, **grid, method=m) for m in ("auto", "bridge")
    )
    assert sampled.to_frame().log_bf10.tolist() == pytest.approx(
        exact.to_frame().log_bf10.tolist(), abs=0.04
    )
    tips = [result.curves[0].tipping_points[0].value for result in (exact, sampled)]
    assert tips[1] == pytest.approx(tips[0], rel=0.03)
    adjusted = bfcox.sensitivity(TRIAL, **COLUMNS, **grid, covariates="entry", looks="40,80")
    assert adjusted.analysis.method == "bridge"
    assert len(adjusted.across_looks.trajectories) == 3


def test_only_priors_for_trials_are_listed_and_agreement_is_not_counted():
    result = bfcox.sensitivity(TRIAL, **COLUMNS, prior="normal(0, 1),oncology,sceptical(0.75)")
    names = [row[0] for row in tabulate_named_priors(result).rows]
    sized = f"rct({result.analysis.events})"
    assert names == ["normal(0, 1)", "oncology", "sceptical(0.75)", sized, "trials", "cochrane"]
    published = bfcox.sensitivity(hr="0.800", ci=("0.658", "0.973"))  # an SE of 0.1
    assert "rct(402)" in [row[0] for row in tabulate_named_priors(published).rows]
    assert "agree" not in result.headline and "width" in result.headline


def test_tipping_weight_matches_the_mixture_of_bayes_factors():
    published = {"hr": 0.75, "ci": (0.61, 0.92)}
    borrowed, vague = (
        bfcox.bayes_factor(**published, prior=prior).bf10
        for prior in ("normal(-0.3, 0.1)", "normal(0, 1)")
    )
    result = bfcox.sensitivity(**published, prior="0.9 * normal(-0.3, 0.1) + 0.1 * normal(0, 1)")
    (curve,) = (curve for curve in result.curves if curve.varies == "weight")
    (tip,) = curve.tipping_points
    assert tip.value == pytest.approx((20 - vague) / (borrowed - vague), rel=1e-5)
    assert f"weights from {tip.value:.3g} to 1 of the borrowed part" in result.headline


def test_shapes_are_exploratory_unless_the_change_points_were_given():
    exploratory = bfcox.sensitivity(TRIAL, **COLUMNS).over_time
    assert exploratory.exploratory and exploratory.headline.startswith("Exploratory")
    shaped = {**COLUMNS, "shape": "averaged", "changes": exploratory.changes}
    planned = bfcox.sensitivity(TRIAL, **shaped, subgroups="site", planned_follow_up=100)
    assert not planned.over_time.exploratory and "xploratory" not in str(planned)
    expected = bfcox.bayes_factor(TRIAL, **shaped).log_bf10
    assert [exploratory.log_bf10, planned.over_time.log_bf10] == pytest.approx([expected] * 2)
    assert str(planned).count("This is for a constant effect") == 2
    assert bfcox.sensitivity(TRIAL, **COLUMNS, noninferiority=1.2).over_time is None


@pytest.mark.parametrize(
    "rule", [{"upper": "500,50,3"}, {"alpha": 0.025, "spending": "obrien-fleming"}]
)
def test_conclusion_uses_the_thresholds_of_the_current_look(rule):
    events = int(TRIAL.event.sum())
    options = {**COLUMNS, **rule, "alternative": "less", "looks": [60, events, 300]}
    result = bfcox.sensitivity(TRIAL, **options, enrolled="entry", widths="1")
    assert result.thresholds.upper == pytest.approx(result.across_looks.rule.boundaries[1].upper)
    assert f"those planned for look 2, at {events} events" in result.headline


@pytest.mark.parametrize("kind", ["priors", "shapes", "subgroups", "censoring"])
def test_no_panel_is_empty(kind):
    analyses = {"subgroups": "site", "planned_follow_up": 100, "imputations": 20}
    result = bfcox.sensitivity(TRIAL, **COLUMNS, **analyses, prior="robust(0.6, 0.4, 0.9)")
    figure = Figure()
    bfcox.plot(result, figure.add_subplot(), kind=kind)
    assert all(ax.has_data() for ax in figure.axes if ax.get_visible())


def test_a_log_gives_the_thresholds_of_the_logged_looks(tmp_path):
    plan, log = tmp_path / "plan.toml", tmp_path / "looks.json"
    keys = {**COLUMNS, "enrolled": "entry", "alpha": 0.025, "spending": "pocock", "seed": 0}
    keys |= {"looks": [20, 60, 200], "alternative": "greater"}
    plan.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
    for cutoff in (125, 260):
        look = bfcox.monitor(TRIAL, plan=plan, log=log, cutoff=cutoff).looks[-1]
    before = log.read_bytes()
    result = bfcox.sensitivity(TRIAL, plan=plan, log=log, cutoff=260, subgroups="site")
    assert result.thresholds.upper == look.upper and "those of look 2" in str(result)
    assert log.read_bytes() == before


def test_widths_with_the_same_outcome_are_merged_into_one_row():
    result = bfcox.sensitivity(TRIAL, **COLUMNS, enrolled="entry", looks="40,80")
    assert 1 <= str(result).count("\nwidths ") < 6


@pytest.mark.parametrize(("offsets", "number"), [((-60, -30, 10), 3), ((-60, -10, 30), 2)])
def test_data_replace_the_nearest_planned_look(offsets, number):
    events = int(TRIAL.event.sum())
    counts = [events + offset for offset in offsets]
    options = {**COLUMNS, **SPENDING, "enrolled": "entry", "max_events": counts[-1]}
    thresholds = bfcox.sensitivity(TRIAL, **options, **SMALL_GRID, looks=counts).thresholds
    expected = bfcox.monitor(TRIAL, **options, looks=[*counts[: number - 1], events]).looks[-1]
    assert thresholds.upper == pytest.approx(expected.upper)
    assert thresholds.look == f"those planned for look {number}, at {events} events"


def test_calendar_data_are_the_look_of_the_last_date_reached():
    options = {**COLUMNS, "enrolled": "entry", "dates": [150, 250, 400], "upper": [40, 3, 1.2]}
    for cutoff, upper in [(100, 40), (150, 40), (390, 3), (400, 1.2)]:
        result = bfcox.sensitivity(TRIAL, **options, **SMALL_GRID, cutoff=cutoff)
        assert result.thresholds.upper == upper


@pytest.mark.parametrize("spending", ["obrien-fleming", "constant"])
@pytest.mark.parametrize("alternative", ["less", "two-sided"])
def test_each_prior_is_judged_by_its_own_solved_threshold(spending, alternative):
    rule = {"alpha": 0.025, "spending": spending, "alternative": alternative, "lower": "none"}
    trial = simulate_trial(3, n=300, hr=1)
    events = int(trial.event.sum())
    rule |= {"looks": [events // 3, 2 * events // 3, events]}
    result = bfcox.sensitivity(trial, **COLUMNS, **rule, **SMALL_GRID)
    assert {point.conclusion for point in result.points} == {"inconclusive"}
    assert result.error_control.alpha == 0.025
    for point in result.others[:2]:
        expected = bfcox.design(**rule, prior=point.prior, runs=0).boundaries[-1].upper
        assert point.upper == pytest.approx(expected, rel=0.02)
    is_independent = (spending, alternative) == ("obrien-fleming", "less")
    assert ("does not depend on the prior" in result.headline) == is_independent


def test_a_tipping_point_is_where_the_priors_own_threshold_is_reached():
    cox, events = bfcox.bayes_factor(TRIAL, **COLUMNS).cox, int(TRIAL.event.sum())
    log_null = cox.log_hr + 2.2 * cox.se
    options = {**COLUMNS, **SMALL_GRID, "alpha": 0.025, "alternative": "less", "lower": "none"}
    options |= {"null": math.exp(log_null), "looks": [events // 4, events // 2, events]}
    result = bfcox.sensitivity(
        TRIAL, **options | {"widths": "0.05"}, prior=f"normal({log_null}, 1)"
    )
    (tip,) = result.curves[0].tipping_points
    chosen = bfcox.sensitivity(TRIAL, **options, prior=f"normal({log_null}, {tip.value})").chosen
    assert chosen.log_bf10 == pytest.approx(math.log(chosen.upper), abs=1e-4)


def test_a_margin_needs_the_e_value_under_every_prior_and_in_every_scenario():
    trial = simulate_trial(3, n=300, hr=1)
    options = {**COLUMNS, "noninferiority": 1.3, "upper": 10}
    result = bfcox.sensitivity(trial, **options, planned_follow_up=50, imputations=20)
    scenarios = [scenario for arm in result.censoring.arms for scenario in arm.scenarios]
    for points in (result.points, scenarios):
        assert any(p.log_bf10 > math.log(10) > p.log_e for p in points)
        for point in points:
            assert (point.conclusion == "H1") == (min(point.log_bf10, point.log_e) >= math.log(10))
    assert " and E = " in result.headline


def test_thresholds_solved_for_one_shape_judge_no_other_prior_or_shape(tmp_path):
    plan = tmp_path / "plan.toml"
    shape = {"shape": "delayed", "changes": 30, "looks": [60, 130], "runs": 300, "workers": 1}
    bfcox.design(**SPENDING, **shape, n=200, accrual=200, median=70, hr=0.5, save_plan=plan)
    result = bfcox.sensitivity(TRIAL, **COLUMNS, **SMALL_GRID, plan=plan, planned_follow_up=50)
    assert result.chosen.conclusion == result.conclusion
    assert {point.conclusion for point in result.others} == {None}
    assert result.over_time.conclusion is result.censoring.conclusion is None
    assert "no conclusion" in str(result)
    assert bfcox.sensitivity(TRIAL, **COLUMNS, **SPENDING, looks=300).over_time.conclusion is None


def test_a_futility_boundary_is_not_called_evidence_for_h0():
    options = {**COLUMNS, **SPENDING, "futility": "pocock", "power": 0.9, "looks": [140, 280]}
    result = bfcox.sensitivity(simulate_trial(3, n=200, hr=1.2), **options, **SMALL_GRID)
    assert result.conclusion == "H0"
    assert "past the futility boundary" in result.headline and "for H0" not in result.headline
    figure = Figure()
    bfcox.plot(result, figure.add_subplot(), kind="priors")
    assert "lower threshold" in {line.get_label() for ax in figure.axes for line in ax.lines}
