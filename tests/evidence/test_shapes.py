"""Delayed and waning effects, against likelihoods written out with every risk set."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import logsumexp

import bfcox
from bfcox.api.options.analysis import AnalysisOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.cox.classical.regression import cox_regression
from bfcox.evidence.curves.patients import build_multi_table_curve, build_table_curve
from bfcox.evidence.evaluation import Evidence
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.periods import compute_event_quantiles
from bfcox.reporting.text.verdict import format_direction
from tests.regressions import simulate_table

FREIREICH = {"time": "weeks", "event": "relapse", "arm": "arm", "control": "placebo"}
GRID = np.linspace(-7, 7, 281)
tables = st.builds(
    simulate_table,
    seed=st.integers(0, 10**6),
    n=st.integers(2, 50),
    covariates=st.just(0),
    strata=st.sampled_from([1, 3]),
    late=st.booleans(),
    grid=st.sampled_from([None, 20]),
)


def analyse_freireich(**options):
    return bfcox.bayes_factor(bfcox.example("freireich"), **FREIREICH, **options)


def resolve_settings(table, **options):
    return resolve_analysis(
        AnalysisOptions(covariates=[c.name for c in table.covariates], **options)
    )


def compute_bayes_factor(table, **options):
    return analyse_table(table, resolve_settings(table, **options))


def compute_log_likelihood(table, log_hr_at, covariate_effect=0.0):
    """Efron's. `log_hr_at(time)` and the effect of the covariate, per SD, may be arrays."""
    x = stats.zscore(table.covariates[0].values, ddof=1) if table.covariates else 0 * table.time
    strata = np.zeros(len(table)) if table.stratum is None else table.stratum
    entry = -np.ones(len(table)) if table.start is None else table.start
    total = 0.0
    for time, stratum in set(zip(table.time[table.event], strata[table.event], strict=True)):
        eta = np.multiply.outer(log_hr_at(time), table.arm) + np.multiply.outer(covariate_effect, x)
        at_risk = (strata == stratum) & (entry < time) & (time <= table.time)
        failing = at_risk & table.event & (table.time == time)
        everyone, tied = np.exp(eta) @ at_risk, np.exp(eta) @ failing
        fractions = np.arange(failing.sum()) / failing.sum()
        total = (
            total
            + eta @ failing
            - sum(np.log(everyone - fraction * tied) for fraction in fractions)
        )
    return total


def compute_reference_log_bf10(table, shape, change):
    """log BF10 under normal(0, 1) priors, on a grid."""
    acts = {
        "constant": lambda _: 1,
        "delayed": lambda t: t > change,
        "waning": lambda t: t <= change,
    }
    effect = np.linspace(-2, 2, 41) if table.covariates else np.zeros(1)
    logs = compute_log_likelihood(table, lambda time: GRID[:, None] * acts[shape](time), effect)
    logs = logsumexp(logs + stats.norm.logpdf(effect) + 0 * GRID[:, None], axis=1)
    return logsumexp(logs + stats.norm.logpdf(GRID), b=GRID[1] - GRID[0]) - logs[len(GRID) // 2]


@settings(max_examples=25)
@given(tables)
def test_each_shape_is_its_integral_and_the_average_is_their_mixture(table):
    result = compute_bayes_factor(table, shape="averaged", changes=(40, 100))
    expected = np.array(
        [
            compute_reference_log_bf10(table, component.shape, component.change)
            for component in result.shapes
        ]
    )
    assert [component.log_bf10 for component in result.shapes] == pytest.approx(expected, abs=1e-6)
    parts = np.exp(expected) * [1 / 2, 1 / 8, 1 / 8, 1 / 8, 1 / 8]
    assert result.bf10 == pytest.approx(parts.sum(), rel=1e-6)
    assert [component.probability for component in result.shapes] == pytest.approx(
        parts / parts.sum(), 1e-5
    )


@pytest.mark.parametrize("late", [False, True])
def test_adjusted_shapes_share_the_covariates_effect_between_periods(late):
    table = simulate_table(seed=3, n=70, strata=2, late=late, grid=10)
    spec = resolve_settings(table, shape="averaged", changes=40)
    result = analyse_table(table, spec)
    expected = np.array(
        [
            compute_reference_log_bf10(table, component.shape, component.change)
            for component in result.shapes
        ]
    )
    assert result.method == "bridge"
    assert [component.log_bf10 for component in result.shapes] == pytest.approx(expected, abs=0.03)

    evidence = Evidence(build_table_curve(table, spec), spec.priors, spec.hypotheses)
    averaged = logsumexp(expected, b=[1 / 2, 1 / 4, 1 / 4])
    assert evidence.method.item() == "laplace"
    assert evidence.log_bf10.item() == pytest.approx(averaged, abs=evidence.error.item())
    evidence.sample_looks(np.array([[True]]))
    assert evidence.log_bf10.item() == pytest.approx(result.log_bf10, abs=1e-12)


def test_looks_keep_their_own_shapes():
    looks = [simulate_table(seed, covariates=0, strata=2) for seed in range(4)]
    spec = resolve_settings(looks[0], shape="delayed", changes=(20, 60), alternative="greater")
    curve = build_multi_table_curve(looks, spec)[[3, 0, 2]]
    alone = [analyse_table(looks[look], spec).log_bf10 for look in (3, 0, 2)]
    assert Evidence(curve, spec.priors, spec.hypotheses).log_bf10[0] == pytest.approx(alone)


@pytest.mark.parametrize("covariates", [0, 1])
def test_before_the_change_point_a_delayed_effect_has_no_evidence(covariates):
    table = simulate_table(covariates=covariates)
    result = compute_bayes_factor(table, shape="averaged", changes=1e5)
    constant, delayed, waning = (component.log_bf10 for component in result.shapes)
    assert delayed == 0 and waning == pytest.approx(constant, abs=0.03 if covariates else 1e-8)
    assert "change point at 100000" in result.notes[-1]
    assert compute_bayes_factor(table, shape="delayed", changes=1e5).log_bf10 == 0


def test_adjusted_periods_maximise_the_likelihood():
    table = simulate_table(seed=5, n=90, strata=2, late=True, grid=10)

    def compute_loss(point):
        return -compute_log_likelihood(table, lambda t: point[int(t > 30) + int(t > 80)], point[3])

    best = optimize.minimize(compute_loss, np.zeros(4)).x
    periods = compute_bayes_factor(table, changes=(30, 80)).periods
    assert [period.cox.log_hr for period in periods] == pytest.approx(best[:3], abs=1e-4)
    assert sum(period.events for period in periods) == table.event.sum()


def test_a_period_with_events_in_one_arm_has_no_estimate_and_spoils_no_other():
    table = simulate_table(seed=5, n=90)
    table = replace(table, event=table.event & (table.arm | (table.time > 30)))

    def compute_loss(point):
        return -compute_log_likelihood(table, lambda t: point[0] if t > 30 else 30.0, point[1])

    first, second = compute_bayes_factor(table, changes=30).periods
    assert first.cox is None and first.treated_events == first.events > 0
    assert second.cox.log_hr == pytest.approx(
        optimize.minimize(compute_loss, [0, 0]).x[0], abs=1e-4
    )


@settings(max_examples=40)
@given(tables, st.sampled_from(["efron", "breslow"]))
def test_the_check_from_risk_counts_is_that_of_the_regression(table, ties):
    fit, result = (
        cox_regression(table, ties),
        compute_bayes_factor(table, ties=ties).proportional_hazards,
    )
    if fit and fit.proportional_hazards:
        assert result.chi_square == pytest.approx(
            fit.proportional_hazards.overall.chi_square, abs=1e-5
        )
    else:
        assert result is None


@given(tables)
@settings(max_examples=25)
def test_chosen_change_points_have_events_on_both_sides(table):
    times = table.time[table.event]
    changes = compute_event_quantiles(table, (0.1, 0.5, 0.99))
    assert bool(changes) == (len(set(times)) > 1)
    assert all(times.min() <= change < times.max() for change in changes)


def simulate_crossing_trial():
    """Made up: the treated arm fails early or late, with no difference on average."""
    probabilities = (np.arange(200) + 0.5) / 200
    time = np.concatenate([-np.log(probabilities), 0.8 * (-np.log(probabilities)) ** 1.6])
    return {"time": time, "event": np.ones(400, int), "arm": np.repeat([0, 1], 200)}


def test_crossing_hazards_are_not_called_no_effect():
    result = bfcox.bayes_factor(**simulate_crossing_trial())
    early, late = result.periods
    assert result.log_bf10 < -1 and early.cox.lower > 1 > late.cox.upper
    assert (
        result.headline.startswith("The hazard ratio changes") and "favour" not in result.headline
    )
    assert f"{early.cox.hr:.3g} up to time {early.end:g}" in format_direction(result)
    assert (
        bfcox.bayes_factor(**simulate_crossing_trial(), changes=early.end).periods == result.periods
    )


def test_proportional_hazards_leave_the_headline_alone():
    result = analyse_freireich()
    assert result.proportional_hazards.p > 0.5 and not result.periods and not result.shapes
    assert "changes" not in result.headline


def test_harm_before_a_delayed_effect_is_still_seen():
    result = analyse_freireich(shape="delayed", changes=22, alternative="greater")
    assert result.log_bf_harm == analyse_freireich(alternative="greater").log_bf_harm
    assert "evidence of harm" in result.headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "delayed"}, "needs `?changes"),
        ({"shape": "late", "changes": 5}, "shape"),
        ({"changes": (9, 5)}, "changes"),
        ({"changes": (5, 5)}, "changes"),
        ({"changes": 0}, "above 0"),
        ({"changes": range(1, 14)}, "at most 12"),
        (
            {"shape": "waning", "changes": (5, 35)},
            "change point at 35: the longest is 35",
        ),
        ({"shape": "waning", "changes": 5, "noninferiority": 1.3}, "HR = 1 throughout"),
        ({"shape": "waning", "changes": 5, "model": "weibull"}, "Cox model"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(bfcox.InputError, match=message):
        analyse_freireich(**options)


def test_a_published_result_has_no_shape():
    with pytest.raises(bfcox.InputError, match="needs patient data"):
        bfcox.bayes_factor(hr=0.8, ci=(0.64, 0.99), shape="delayed", changes=3)


@pytest.mark.parametrize(
    ("fit", "file", "columns"),
    [
        ("veteran", "veteran", {"arm": "trt", "control": 1}),
        (
            "colon_death",
            "colon",
            {"arm": "rx", "control": "Obs", "treated": "Lev+5FU", "where": "etype=2"},
        ),
        ("gbsg", "gbsg", {"time": "rfstime", "arm": "hormon"}),
        (
            "pbc",
            "pbc",
            {
                "arm": "trt",
                "control": 2,
                "event_value": 2,
                "censored_value": "others",
                "drop_missing": True,
            },
        ),
    ],
)
def test_periods_agree_with_r(shared, fit, file, columns):
    rows = pd.read_csv(shared / "reference/cox_piecewise.csv").query("fit == @fit")
    changes = [float(term.split("_")[0]) for term in rows["term"][1:]]
    columns = {"time": "time", "event": "status"} | columns
    path = shared / f"data/survival/trials/{file}.csv"
    periods = bfcox.bayes_factor(path, **columns, changes=changes).periods
    actual = [(period.events, period.cox.log_hr, period.cox.se) for period in periods]
    assert np.array(actual) == pytest.approx(rows[["events", "coef", "se"]].to_numpy(), abs=1e-7)


def test_a_test_follows_the_shape_and_level_of_a_plan(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text('shape = "averaged"\nchanges = [8, 50]\nlevel = 90\nupper = 20\n')
    result = analyse_freireich(plan=plan)
    assert len(result.shapes) == 5 and result.periods[0].cox.level == 0.9
    assert "change point at 50" in str(result)


def test_the_plot_shows_the_periods():
    ax = bfcox.plot(analyse_freireich(shape="averaged", changes=(8, 30)))
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["up to time 8 (17 events)", "from 8 to 30 (13 events)", "after 30 (0 events)"]


@pytest.fixture
def study():
    return runpy.run_path(str(Path(__file__).parents[2] / "scripts/shape_power.py"))


@pytest.mark.slow
def test_the_average_keeps_up_with_the_log_rank_test_and_maxcombo(study):
    power = study["power"](20_000)
    averaged = power["averaged 2,4,...,24"]
    assert averaged.iloc[0] >= power["log-rank"].iloc[0] - 0.02
    assert (averaged >= power["MaxCombo"] - 0.03).all()


@pytest.mark.slow
def test_proportional_hazards_are_seldom_said_to_fail(study):
    assert study["false_alarms"](2000).max() < 0.017  # 1% and three standard errors
