import math
from dataclasses import replace

import numpy as np
import pytest

from bfcox import InputError
from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.resolve.design import resolve_assumptions
from bfcox.planning.assumptions import build_assumptions
from bfcox.planning.expectation import (
    compute_expected_events,
    compute_expected_patients,
    compute_mean_log_hr,
    solve_event_times,
)
from bfcox.planning.populations import PlannedTrial
from bfcox.reporting.text.design_assumptions import format_assumptions

RAMP = {"accrual_rates": "10,20,30", "accrual_breaks": "6,12"}
PIECEWISE = RAMP | {"n": 600, "hazards": "0.08,0.05", "breaks": 4, "dropout": "0.05,12"}


def make_assumptions(**options):
    return build_assumptions(resolve_assumptions(AssumptionOptions(**options)), with_hazard=True)


# The calendar times at which the expected events reach 200, 300 and 400, by independent quadrature.
# Without a delay, rpact 4.4.0 agrees to 2e-5:
# getPowerSurvival(
#   getDesignGroupSequential(typeOfDesign = "asOF", informationRates = c(0.5, 0.75, 1)),
#   piecewiseSurvivalTime = c(0, 4), lambda2 = c(0.08, 0.05), hazardRatio = hr,
#   accrualTime = c(0, 6, 12), accrualIntensity = c(10, 20, 30), maxNumberOfSubjects = 600,
#   dropoutRate1 = 0.05, dropoutRate2 = 0.05, dropoutTime = 12,
#   maxNumberOfEvents = 400, directionUpper = FALSE)$analysisTime
@pytest.mark.parametrize(
    ("hr", "delay", "expected_times"),
    [
        (1, 0, [22.88531931, 28.47418489, 37.47163431]),
        (0.7, 0, [24.31048532, 31.09593964, 42.36226326]),
        (0.6, 4, [23.69447085, 30.38354052, 42.39934959]),
    ],
)
def test_the_times_of_the_looks_match_the_reference(hr, delay, expected_times):
    times = solve_event_times(
        make_assumptions(**PIECEWISE, delay=delay), math.log(hr), [200, 300, 400]
    )
    assert times == pytest.approx(expected_times, abs=1e-6)


def test_rates_give_the_length_or_the_patients_or_only_the_shape():
    by_patients = make_assumptions(**RAMP, n=600, median=12)
    assert by_patients.accrual == pytest.approx(26)
    assert by_patients.with_patients(120).accrual == pytest.approx(9)
    assert compute_expected_patients(by_patients, [3, 12, 99]) == pytest.approx([30, 180, 600])
    assert make_assumptions(**RAMP, accrual=26, median=12).n == 600
    scaled = make_assumptions(**RAMP, n=1200, accrual=26, median=12)
    assert compute_expected_patients(scaled, 12) == pytest.approx(360)
    assert scaled.with_patients(60).accrual == 26


@pytest.mark.parametrize("accrual", [0, 1e-9])
def test_patients_who_start_together_follow_the_exponential(accrual):
    trial = make_assumptions(n=100, accrual=accrual, median=10, dropout="0.5,10")
    assert compute_expected_events(trial, 0, [5, math.inf]) == pytest.approx([25, 50])
    assert solve_event_times(trial, 0, [25, 50, 60]) == pytest.approx([5, math.inf, math.inf])


@pytest.mark.parametrize("seed", range(6))
def test_drawn_patients_have_the_expected_events(seed):
    rng = np.random.default_rng(seed)
    trial = make_assumptions(
        **PIECEWISE | {"n": 100_000, "accrual": rng.uniform(3, 30)},
        allocation=rng.uniform(0.5, 3),
        effect_shares=rng.uniform(-1, 1, 3),
        effect_breaks="2,9",
        stratum_hrs=rng.uniform(0.3, 3, 3),
        stratum_shares=rng.uniform(1, 3, 3),
        covariate_hr=rng.uniform(0.4, 3),
    )
    table, _ = PlannedTrial(trial, -1.0).draw_trials(rng, 1)
    counts = np.array([500, 20_000, 70_000])
    times = solve_event_times(trial, -1.0, counts)
    assert compute_expected_events(trial, -1.0, times) == pytest.approx(counts)
    time, event = table.compute_follow_up(times)
    assert (np.abs(event.sum(axis=1) - counts) < 4 * np.sqrt(counts * (1 - counts / 1e5))).all()
    assert (time >= 0).sum(axis=1) == pytest.approx(
        compute_expected_patients(trial, times), abs=600
    )
    log_hrs = -np.array(trial.effect_shares)[np.searchsorted([2, 9], time[-1, event[-1]])]
    assert compute_mean_log_hr(trial, -1.0, times[-1]) == pytest.approx(log_hrs.mean(), abs=0.01)


def test_a_delay_is_a_first_period_without_effect():
    delayed = make_assumptions(**PIECEWISE, delay=3)
    periods = replace(delayed, delay=0, effect_shares=(0, 1), effect_breaks=(3,))
    assert compute_expected_events(delayed, -1, 20) == compute_expected_events(periods, -1, 20)
    assert format_assumptions(delayed) == format_assumptions(periods)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accrual_rates": "1,2"}, "--accrual-rates needs one more number than --accrual-breaks"),
        ({"effect_breaks": 3}, "--effect-shares needs one more"),
        ({"effect_shares": 0.5, "delay": 2}, "give one"),
        ({"stratum_hrs": "1,2", "stratum_shares": "1,2,3"}, "as many numbers"),
        ({"stratum_hrs": 2}, "two or more strata"),
        ({"accrual_rates": 1e8, "n": None}, "enrol 1,200,000,000 patients"),
        ({"accrual_rates": 5, "accrual": 0}, "above 0"),
    ],
)
def test_inconsistent_assumptions_raise_input_errors(options, message):
    with pytest.raises(InputError, match=message):
        make_assumptions(**{"n": 100, "accrual": 12, "median": 10} | options)
