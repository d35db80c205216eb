import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import bfcox
from bfcox.api.options.design import DesignOptions
from bfcox.api.options.reading import read_options
from bfcox.api.options.report import ReportOptions
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.design import resolve_forecast, resolve_simulator
from bfcox.api.resolve.log import resolve_log
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.monitoring.monitor import monitor_table
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.expectation import solve_event_times
from bfcox.planning.populations import PlannedTrial
from bfcox.prediction.conditional_power import predict_power
from bfcox.prediction.forecast import forecast_next_look
from bfcox.prediction.simulation import simulate_remaining_trial
from bfcox.reporting.text.prediction import format_forecast_sentences
from tests.oracle import COLUMNS

TRIAL = Assumptions(600, 24.0, 1.0, (math.log(2) / 12,))
SPENDING = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}
PLAN = {**COLUMNS, "enrolled": "entry", "n": 600, "accrual": 24, "looks": [129, 258, 387]}


def simulate_frame(assumptions=TRIAL, hr=0.8, seed=0):
    table, _ = PlannedTrial(assumptions, math.log(hr)).draw_trials(np.random.default_rng(seed), 1)
    columns = {"time": table.time[0], "event": table.event[0], "arm": table.treated}
    frame = pd.DataFrame({**columns, "entry": table.calendar.enrolled[0], "site": table.stratum})
    return frame.assign(**{covariate.name: covariate.values[0] for covariate in table.covariates})


def find_event_time(frame, events):
    return np.sort((frame.entry + frame.time)[frame.event])[events - 1]


def predict_by_formula(options):
    table, comparison = load_patients(options).table, resolve_comparison(options)
    return predict_power(
        table, comparison, resolve_forecast(options), monitor_table(table, comparison)
    )


def simulate_remainder(options):
    table, comparison = load_patients(options).table, resolve_comparison(options)
    simulator, log = resolve_simulator(options, comparison.analysis), resolve_log(options)
    return simulate_remaining_trial(table, comparison, resolve_forecast(options), simulator, log)


def predict_by_simulation(options, decision=1):
    return [
        (runs.decision == decision).mean() for _, _, runs in simulate_remainder(options).scenarios
    ]


def write_plan(path, values):
    lines = [f"{key} = {value!r}" for key, value in values.items()]
    path.write_text("\n".join(["version = 2", *lines]))
    return path


def test_conditional_power_matches_the_reference():
    # rpact 4.4.0; conditionalPower[3] and conditionalRejectionProbabilities[1] of:
    # design <- getDesignGroupSequential(kMax = 3, alpha = 0.025, typeOfDesign = "asOF")
    # data <- getDataset(cumulativeEvents = 129, cumulativeLogRanks = -1.9)
    # getAnalysisResults(
    #   design, data, directionUpper = FALSE, nPlanned = c(129, 129), thetaH1 = 0.75)
    expected = [0.8934598107, 0.1518023088]
    # This made-up trial has a log-rank z near the reference's at its first look.
    frame = simulate_frame(seed=22)
    cutoff = find_event_time(frame, 129)
    log_rank = bfcox.describe(frame, **COLUMNS, enrolled="entry", cutoff=cutoff).log_rank
    assert math.sqrt(log_rank.chi_square) == pytest.approx(1.9, abs=0.01)
    options = DesignOptions(frame, **PLAN, **SPENDING, cutoff=cutoff, hr=[0.75, 1], runs=3000)
    assert [x.p_benefit for x in predict_by_formula(options).conditional[:2]] == pytest.approx(
        expected, abs=0.005
    )
    assert predict_by_simulation(options)[1:] == pytest.approx(expected, abs=0.02)


CASES = {
    "adjusted": (
        {"covariate_hr": 2.0, "stratum_hrs": (1, 3), "stratum_shares": (0.5, 0.5)},
        {"covariates": "covariate", "strata": "site", **SPENDING},
    ),
    "delayed": ({"delay": 4.0}, {"delay": 4, "dropout": "0.05,12", **SPENDING}),
    "futility": ({}, {**SPENDING, "futility": "hsd(-2)", "power": 0.9, "harm": 10}),
    "two-sided": ({}, {"upper": 3, "lower": 0.1}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_formula_agrees_with_the_simulation(case):
    truth, analysis = CASES[case]
    frame = simulate_frame(replace(TRIAL, **truth), seed=22)
    cutoff = find_event_time(frame, 150)
    options = DesignOptions(frame, **PLAN, **analysis, cutoff=cutoff, hr=0.75, runs=2000)
    prediction, scenarios = predict_by_formula(options), simulate_remainder(options).scenarios
    assert prediction.looks == (258, 387)
    for by_integration, (_, _, runs) in zip(
        (prediction.predictive, prediction.conditional[0]), scenarios, strict=True
    ):
        simulated = [(runs.decision == decision).mean() for decision in (1, -1, -2)]
        assert [
            by_integration.p_benefit,
            by_integration.p_h0,
            by_integration.p_harm,
        ] == pytest.approx(simulated, abs=0.04)


def test_the_plans_delay_lowers_conditional_power(tmp_path):
    frame, powers = simulate_frame(hr=1), []
    for delay in (0, 6):
        plan = write_plan(tmp_path / "plan.toml", PLAN | SPENDING | {"hr": 0.7, "delay": delay})
        call = {"data": frame, "plan": plan, "cutoff": find_event_time(frame, 129)}
        simulated = predict_by_simulation(read_options(DesignOptions, call | {"runs": 500}))[1]
        powers.append(
            predict_by_formula(read_options(ReportOptions, call)).conditional[0].p_benefit
        )
        assert simulated == pytest.approx(powers[-1], abs=0.08)
    assert powers[1] < powers[0] - 0.1


def test_a_log_gives_the_events_seen_and_may_overrule_futility(tmp_path):
    frame, log = simulate_frame(hr=1.25), tmp_path / "log.json"
    rule = SPENDING | {"futility": "pocock", "power": 0.9, "allocation": 1}
    plan = write_plan(tmp_path / "plan.toml", PLAN | rule)
    call = {"data": frame, "plan": plan, "log": log, "cutoff": find_event_time(frame, 160)}
    assert bfcox.monitor(**call).decision == "H0"
    result = simulate_remainder(read_options(DesignOptions, call | {"runs": 10}))
    assert result.looks == (258, 387)
    assert "goes on" in " ".join(result.notes)
    second = bfcox.monitor(**call | {"cutoff": find_event_time(frame, 258)})
    assert result.rule.boundaries[0].upper == pytest.approx(second.looks[-1].upper)
    assert simulate_remainder(
        read_options(DesignOptions, call | {"cutoff": 28, "runs": 10})
    ).looks == (387,)


def test_an_interim_prediction_is_a_design_with_the_same_json_keys():
    prediction = bfcox.design(simulate_frame(), **PLAN, **SPENDING, cutoff=15, runs=10)
    design = bfcox.design(looks=PLAN["looks"], **SPENDING, runs=0)
    assert isinstance(prediction, bfcox.InterimPrediction)
    assert isinstance(prediction, bfcox.Design)
    assert not isinstance(design, bfcox.InterimPrediction)
    assert list(prediction.to_dict()) == list(design.to_dict())
    assert f"Rows: {prediction.flow}.\nSo far: " in str(prediction)


def test_a_trial_that_has_ended_has_no_prediction():
    options = DesignOptions(simulate_frame(hr=0.4), **PLAN, **SPENDING, cutoff=28)
    assert predict_by_formula(options) is None
    with pytest.raises(bfcox.InputError, match="nothing left to predict"):
        simulate_remainder(options)


def test_the_forecast_is_blind_and_its_interval_covers():
    covered = []
    for seed in range(12):
        frame = simulate_frame(seed=seed)
        options = DesignOptions(frame, **PLAN, cutoff=15)
        table = load_patients(options).table
        result = forecast_next_look(table, resolve_forecast(options))
        covered.append(result.earliest < find_event_time(frame, result.next_events) < result.latest)
    assert sum(covered) >= 9
    assert result.next_date == pytest.approx(
        solve_event_times(TRIAL, -0.22, result.next_events), abs=2
    )
    assert result.planned_patients == pytest.approx(375, abs=3)
    blinded = forecast_next_look(replace(table, treated=None), resolve_forecast(options))
    assert format_forecast_sentences(blinded) == format_forecast_sentences(result)


def test_a_forecast_of_dates_needs_the_plans_unit(tmp_path):
    columns = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
    values = columns | {"control": "placebo", "n": 128, "accrual": 7, "looks": [10, 30, 44]}

    def run_forecast(**overrides):
        plan = write_plan(tmp_path / "plan.toml", values | overrides)
        call = {"data": bfcox.example("cgd"), "plan": plan, "cutoff": "1989-04-01"}
        options = read_options(ReportOptions, call)
        return forecast_next_look(load_patients(options).table, resolve_forecast(options))

    assert run_forecast().next_date is None
    assert "--time-unit" in format_forecast_sentences(run_forecast())[-1]
    assert run_forecast(time_unit="months").next_date.year == 1989


def test_a_two_sided_rejection_at_a_higher_hazard_is_harm():
    frame = simulate_frame(hr=1.35, seed=22)
    rule = {"alpha": 0.05, "spending": "obrien-fleming"}
    options = DesignOptions(frame, **PLAN, **rule, cutoff=find_event_time(frame, 150), runs=500)
    predictive = predict_by_formula(options).predictive
    assert predictive.p_benefit < 0.01
    assert predictive.p_harm > 0.3
    assert predictive.p_harm == pytest.approx(predict_by_simulation(options)[0], abs=0.07)


def test_conditional_power_uses_the_information_of_small_strata():
    frame = simulate_frame(seed=22).sort_values("entry")
    frame["site"] = np.arange(len(frame)) // 4
    cutoff = find_event_time(frame, 129)
    plan = PLAN | {"looks": [129, 387], "strata": "site"}
    options = DesignOptions(frame, **plan, **SPENDING, cutoff=cutoff, hr=0.75)
    monitoring = monitor_table(load_patients(options).table, resolve_comparison(options))
    assert monitoring.rule.boundaries[0].efficiency < 0.85
    estimate = monitoring.analysis.cox
    information = estimate.se**-2
    # The score gains twice its information so far, and must reach the last boundary, z = 1.96.
    score = -estimate.log_hr * information - math.log(0.75) * 2 * information
    expected = norm.cdf((score - 1.96 * math.sqrt(3 * information)) / math.sqrt(2 * information))
    assert predict_by_formula(options).conditional[0].p_benefit == pytest.approx(expected, abs=0.01)


def test_the_last_calendar_look_spends_the_remaining_alpha(tmp_path):
    schedule = {"dates": [14, 22, 30], "expected_events": [150, 300, 500]}
    values = {key: value for key, value in PLAN.items() if key != "looks"} | SPENDING | schedule
    plan = write_plan(tmp_path / "plan.toml", values)
    call = {"data": simulate_frame(hr=1), "plan": plan, "cutoff": 14, "runs": 10}
    last = simulate_remainder(read_options(DesignOptions, call)).rule.boundaries[-1]
    assert last.events < 450
    assert last.final
    assert last.z_upper == pytest.approx(2.0, abs=0.05)
