"""Every public route gives the same thresholds and decision for the same plan and history."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bfcox
from tests.oracle import COLUMNS, simulate_trial

PRIORS = ["normal(0, 1)", "normal(-0.2, 0.4)", "normal(0, 0.3)"]
SMALL_GRID = {"widths": "0.5", "centres": "1", "families": "normal"}
hypotheses = st.sampled_from(
    [{"alternative": "less"}, {"alternative": "two-sided"}, {"noninferiority": 1.3}]
)
rules = st.sampled_from(
    [
        {"alpha": 0.025, "spending": "obrien-fleming"},
        {"alpha": 0.05, "spending": "pocock", "harm": 10},
        {"alpha": 0.025, "spending": "constant", "lower": "none"},
        {"alpha": 0.025, "spending": "obrien-fleming", "futility": "pocock", "power": 0.8},
        {"upper": [60, 15, 4], "lower": 0.1},
        {"upper": 10, "lower": 0.2},
    ]
)


@st.composite
def draw_history(draw):
    """A trial, its plan, and the cutoff of each of the three planned looks."""
    seed = draw(st.integers(0, 10**6))
    trial = simulate_trial(seed, n=240, hr=draw(st.sampled_from([0.6, 0.8, 1, 1.5])))
    event_times = np.sort((trial.entry + trial.time)[trial.event == 1])
    counts = np.cumsum([draw(st.integers(25, 45)) for _ in range(3)])
    cutoffs = ((event_times[counts - 1] + event_times[counts]) / 2).tolist()
    plan = {"version": 2, **COLUMNS, "enrolled": "entry", "allocation": 1}
    plan |= {"prior": draw(st.permutations(PRIORS))[:2], **draw(hypotheses), **draw(rules)}
    if draw(st.booleans()):
        return trial, plan | {"looks": counts.tolist()}, event_times[counts - 1].tolist()
    if "alpha" in plan:  # the events that the design expected differ from those seen
        plan["expected_events"] = (counts + draw(st.integers(-5, 10))).tolist()
    return trial, plan | {"dates": cutoffs}, cutoffs


def list_thresholds(looks):
    return [threshold for look in looks for threshold in (look.upper, look.lower)]


def to_conclusion(decision):
    return "inconclusive" if decision == "continue" else decision


@settings(max_examples=7, phases=[Phase.generate])
@given(draw_history(), st.integers(1, 3), st.booleans())
def test_all_routes_give_the_same_thresholds_and_decision(history, look_count, reports_log):
    trial, keys, cutoffs = history
    with tempfile.TemporaryDirectory() as directory:
        plan, log = Path(directory, "plan.toml"), Path(directory, "looks.json")
        plan.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items()))
        for cutoff in cutoffs[:look_count]:
            options = {"plan": plan, "cutoff": cutoff}
            logged = bfcox.monitor(trial, **options, log=log)
            if any(path.decision != "continue" for path in logged.trajectories):
                break
        expected = bfcox.monitor(trial, **options)
        thresholds = list_thresholds(expected.looks)
        assert list_thresholds(logged.looks) == pytest.approx(thresholds, rel=1e-4)
        assert logged.decision == expected.decision

        for source in (None, log):
            result = bfcox.sensitivity(trial, **options, **SMALL_GRID, log=source)
            assert list_thresholds([result.thresholds]) == pytest.approx(thresholds[-2:], rel=1e-4)
            assert [result.conclusion, result.others[0].conclusion] == [
                to_conclusion(path.decision) for path in expected.trajectories
            ]
            assert result.error_control == expected.error_control

        report = bfcox.report(trial, **options, **SMALL_GRID, log=log if reports_log else None)
        assert report.decision == expected.decision
        assert report.error_control == logged.error_control == expected.error_control

        if "looks" in keys:
            assert_design_matches(trial, options, log, logged)


def assert_design_matches(trial, options, log, logged):
    """The design's boundaries, before the trial and with its interim data, are the logged ones."""
    planned = bfcox.design(plan=options["plan"], runs=0).boundaries
    made = logged.rule.boundaries
    if all(look.efficiency == 1 for look in made):  # else the information is not the design's
        expected = list_thresholds([*made, *logged.remaining_boundaries])
        assert list_thresholds(planned)[: len(expected)] == pytest.approx(expected, rel=1e-3)
    if logged.decision == "continue":
        assumptions = {"n": 240, "accrual": 200, "runs": 20, "workers": 1}
        prediction = bfcox.design(trial, **options, **assumptions, log=log)
        assert list_thresholds(prediction.rule.boundaries) == pytest.approx(
            list_thresholds(logged.remaining_boundaries), rel=1e-3
        )
