import datetime
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import bfcox
from bfcox.base.keywords import translate_flags
from tests.reference import constant_thresholds
from tests.reference.spending_designs import DESIGNS

TARGETS = {"alpha": 0.025, "power": 0.9, "alternative": "less", "runs": 0}
OBF = TARGETS | {"hr": 0.75, "spending": "obrien-fleming", "fractions": "1/3,2/3,1"}
CALENDAR = {"accrual": 24, "median": 12}


def compute_schoenfeld_events(log_ratio, z_alpha=1.959964, treated_fraction=0.5):
    return (
        (z_alpha + stats.norm.ppf(0.9)) ** 2
        / log_ratio**2
        / treated_fraction
        / (1 - treated_fraction)
    )


@pytest.mark.parametrize(
    ("options", "events"),
    [
        ({"hr": 0.7}, compute_schoenfeld_events(math.log(0.7))),
        (
            {"hr": 0.7, "allocation": "2:1"},
            compute_schoenfeld_events(math.log(0.7), treated_fraction=2 / 3),
        ),
        (
            {"hr": 1.4, "alternative": "greater", "prior": "cauchy(0, 1)"},
            compute_schoenfeld_events(math.log(1.4)),
        ),
        (
            {"hr": 1.4, "alternative": "two-sided", "alpha": 0.05},
            compute_schoenfeld_events(math.log(1.4)),
        ),
        (
            {"hr": 1, "noninferiority": 1.3, "prior": "trials"},
            compute_schoenfeld_events(math.log(1.3)),
        ),
    ],
)
@pytest.mark.parametrize("spending", ["constant", "pocock"])
def test_one_look_needs_schoenfelds_events(options, events, spending):
    design = bfcox.design(**TARGETS | options, spending=spending)
    assert design.looks == (math.ceil(events),)
    assert design.boundaries[0].z_upper == pytest.approx(1.96, abs=1e-3)


@pytest.mark.parametrize("expected", DESIGNS.values(), ids=DESIGNS)
def test_the_designs_of_rpact(expected):
    design = bfcox.design(
        **TARGETS | CALENDAR,
        n=600,
        hr=[0.7, 1, 0.8],
        fractions=expected.fractions,
        spending=expected.spending,
        futility=expected.futility,
        binding=expected.binding,
    )
    effect, null, weaker = design.scenarios
    assert expected.max_events - 0.01 <= design.looks[-1] <= expected.max_events + 2
    # Whole events move a look by up to half an event.
    assert [x.z_upper for x in design.boundaries] == pytest.approx(expected.z_upper, rel=0.01)
    assert [x.time for x in design.boundaries] == pytest.approx(expected.times_h1, rel=0.01)
    assert null.p_h1 == pytest.approx(expected.p_reject_h0, abs=1e-4)
    assert null.mean_events == pytest.approx(expected.mean_events_h0, rel=0.006)
    assert effect.mean_duration == pytest.approx(expected.mean_duration_h1, rel=0.006)
    assert weaker.p_h1 == pytest.approx(expected.p_reject_hr_08, abs=0.003)


def test_constant_thresholds_by_formula():
    expected = constant_thresholds
    design = bfcox.design(hr=[1, 0.75], every=40, max_events=400, alternative="less", runs=0)
    assert [x.z_upper for x in design.boundaries] == pytest.approx(expected.Z_UPPER, abs=1e-4)
    assert [x.z_lower for x in design.boundaries] == pytest.approx(expected.Z_LOWER, abs=1e-4)
    for scenario in design.scenarios:
        p_h1 = [look.cumulative_p_h1 for look in scenario.looks]
        p_h0 = [look.cumulative_p_h0 for look in scenario.looks]
        assert p_h1 == pytest.approx(expected.CUMULATIVE_P_H1[scenario.hr], abs=1e-5)
        assert p_h0 == pytest.approx(expected.CUMULATIVE_P_H0[scenario.hr], abs=1e-5)
        assert scenario.mean_events == pytest.approx(expected.MEAN_EVENTS[scenario.hr], rel=1e-5)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    hr=st.floats(0.4, 0.9),
    power=st.floats(0.6, 0.97),
    first=st.floats(0.2, 0.8),
    spending=st.sampled_from(["constant", "obrien-fleming", "pocock", "hsd(-3)"]),
    alternative=st.sampled_from(["less", "two-sided"]),
)
def test_the_event_count_is_the_minimum_for_the_power(hr, power, first, spending, alternative):
    options = TARGETS | {"hr": hr, "fractions": [first, 1], "spending": spending}
    options["alternative"] = alternative
    solved = bfcox.design(**options | {"power": power})
    fewer = bfcox.design(**options | {"power": None}, max_events=solved.looks[-1] - 2)
    assert fewer.power.formula < power < solved.power.formula + 1e-6
    assert solved.type_1_error.formula == pytest.approx(0.025, abs=1e-5)


def integrate_expected_events(time, n, accrual, hr=0.75):
    rates = np.log(2) / 12 * np.array([1, hr])

    def compute_event_probability(entry):
        return np.mean(-np.expm1(-rates * (time - entry)))

    return n / accrual * integrate.quad(compute_event_probability, 0, min(time, accrual))[0]


def test_patients_and_duration_are_solved_for():
    by_end = bfcox.design(**OBF, **CALENDAR, duration=42)
    assert integrate_expected_events(42, by_end.patients - 1, 24) < by_end.looks[-1] == 514
    assert integrate_expected_events(42, by_end.patients, 24) >= 514
    assert bfcox.design(**OBF, **CALENDAR, follow_up=18).patients == by_end.patients

    at_rate = bfcox.design(**OBF, median=12, accrual_rates=30, follow_up=12)
    accrual = at_rate.patients / 30
    assert integrate_expected_events(accrual + 12, at_rate.patients, accrual) == pytest.approx(
        514, abs=1
    )

    dated = bfcox.design(**OBF, **CALENDAR, n=700, opens="2030-01-01", time_unit="months")
    assert integrate_expected_events(dated.duration, 700, 24) == pytest.approx(514)
    days = (dated.boundaries[-1].date - datetime.date(2030, 1, 1)).days
    assert days == pytest.approx(dated.duration * 365.25 / 12, abs=1)
    assert dated.boundaries[0].patients == pytest.approx(700 * dated.boundaries[0].time / 24)


def test_calendar_looks_solve_for_patients_or_for_their_times():
    options = OBF | CALENDAR | {"fractions": None, "dates": "20,30,40"}
    for design in bfcox.design(**options), bfcox.design(**options, n=800):
        assert design.times[0] == pytest.approx(design.times[2] / 2, rel=1e-4)
        expected = integrate_expected_events(design.times[2], design.patients, 24)
        assert design.looks[-1] == pytest.approx(expected, abs=0.5)
        assert design.power.formula == pytest.approx(0.9, abs=0.002)
        assert design.type_1_error.formula == pytest.approx(0.025)


def test_a_waning_effect_is_solved_before_its_power_declines():
    waning = {"hr": 0.4, "effect_shares": "1,0", "effect_breaks": 3, "fractions": None}
    design = bfcox.design(**OBF | CALENDAR | waning | {"accrual": 3}, n=600)
    later = bfcox.design(**OBF | CALENDAR | waning | {"power": None}, n=600, looks=[590])
    assert later.power.formula < 0.9 <= design.power.formula < 0.91


def test_assurance_is_the_normal_average_of_the_power():
    design = bfcox.design(**TARGETS | {"power": 0.7}, design_prior="normal(-0.3, 0.15)")
    se = 2 / math.sqrt(design.looks[0])
    assert stats.norm.cdf((0.3 - 1.96 * se) / math.hypot(se, 0.15)) == pytest.approx(0.7, abs=2e-3)


def test_a_constant_threshold_reports_the_events_with_spending():
    constant = bfcox.design(**OBF | {"spending": None})
    assert constant.events_with_spending == bfcox.design(**OBF).looks[-1] < constant.looks[-1]
    assert f"save {constant.looks[-1] - 514} events" in str(constant)


def test_an_informative_priors_errors_by_distance():
    assert not bfcox.design(**OBF).conflicts
    options = {"hr": 0.7, "looks": [200], "alternative": "less", "runs": 0}
    design = bfcox.design(**options, prior="normal(-0.2, 0.1)", alpha=0.025)
    assert design.type_1_error.formula == pytest.approx(0.025, abs=1e-6)
    at_two = next(conflict for conflict in design.conflicts if conflict.distance == 2)
    unshifted = bfcox.design(**options, prior="normal(-0.2, 0.1)")
    shifted = bfcox.design(**options, prior=f"normal({math.log(0.7) - 0.2}, 0.1)")
    assert at_two.type_1_error == pytest.approx(unshifted.type_1_error.formula)
    assert at_two.power == pytest.approx(shifted.power.formula)


def test_simulation_corrects_a_small_unbalanced_trial():
    options = OBF | {"hr": 0.35, "allocation": "1:3", "fractions": "1/2,1"}
    by_formula, design = bfcox.design(**options), bfcox.design(**options | {"runs": 3000})
    assert design.looks[-1] > by_formula.looks[-1] * 1.1
    assert abs(design.type_1_error.simulated - 0.025) < 3 * design.type_1_error.error
    assert abs(design.power.simulated - 0.9) < 3 * design.power.error


def test_noise_corrects_no_large_trial():
    for seed in range(3):
        design = bfcox.design(**OBF | {"runs": 200}, seed=seed)
        assert design.looks == (171, 343, 514)
        assert design.rule.formula_alpha is None


@pytest.mark.slow
def test_shapes_are_solved_by_simulation():
    trial = {"n": 300, "hr": 0.5, "delay": 4, "shape": "averaged", "changes": 4, "runs": 5000}
    design = bfcox.design(**OBF | CALENDAR | trial)
    assert abs(design.type_1_error.simulated - 0.025) < 3 * design.type_1_error.error
    assert abs(design.power.simulated - 0.9) < 4 * design.power.error
    assert design.boundaries[-1].z_upper is None


def test_printed_and_saved_tables_agree():
    design = bfcox.design(**OBF, futility="obrien-fleming")
    frame = design.to_frame()
    assert frame.cumulative_p_h1.tolist() == pytest.approx(frame.p_h1.cumsum())
    for row in frame.itertuples():
        assert f"{row.cumulative_p_h1:.4f} / {row.cumulative_p_h0:.4f}" in str(design)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (CALENDAR | {"n": 400}, "needs 514 events, but 400 patients give at most .* Raise --n"),
        ({"median": 12, "accrual_rates": 5, "duration": 30}, "End the trial later"),
        ({"hr": 0.99999}, "not reached with any trial"),
        ({"hr": None, "design_prior": "normal(0, 1)"}, "not reached with any trial"),
        ({"hr": 1.2}, "at which H1"),
        ({"fractions": "0.5,0.3,1"}, "must rise"),
        ({"fractions": None, "dates": "12,6"} | CALENDAR, "must rise"),
        ({"power": None}, "Give the looks"),
        ({"lower": "0.1,0.2"}, "2 thresholds for 3 looks"),
        ({"lower": "0.1,30,0.1"}, "cross at look 2"),
        (CALENDAR, "give --duration in place of --n"),
        (CALENDAR | {"n": 700, "duration": 40}, "follows from --n"),
        (CALENDAR | {"duration": 20}, "at least --accrual"),
        (CALENDAR | {"n": 700, "shape": "delayed", "changes": 3}, "give --runs above 0"),
    ],
)
def test_infeasible_designs_name_the_option_to_change(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.design(**OBF | options)


def test_an_asymmetric_two_sided_test_has_a_note():
    options = OBF | {"alternative": "two-sided", "alpha": 0.05}
    assert "favours one side" in str(bfcox.design(**options, prior="normal(-0.3, 0.2)"))
    assert "favours one side" not in str(bfcox.design(**options))
