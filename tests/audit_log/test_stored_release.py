"""A look log that release 43484c9 wrote opens, renders and can be continued.

The log follows the CGD trial under a made-up plan. In order, it holds a safety look and an interim
look of the comparison `all`, a correction of that interim look, a look of the comparison `male`, an
amendment, and a third look of `all`. The expected values are those that the release computed.
"""

import json
import shutil
from pathlib import Path

import pytest

import bfcox

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
STORED_LOG = STORED_DIRECTORY / "look_log_43484c9.json"
FIRST_PLAN = STORED_DIRECTORY / "plan_43484c9.toml"
AMENDED_PLAN = STORED_DIRECTORY / "plan_43484c9_amended.toml"
LAST_CUTOFF = "1989-05-17"
CORRECTION_REASON = "One patient was missing from the export"
AMENDMENT_REASON = "The second interim look moves to 21 events"

LOOK_KEYS = ("number", "kind", "date", "n", "events", "log_bf10", "log_bf_harm", "upper")
EXPECTED_LOOKS = {
    "all": [
        (1, "safety", "1989-02-10", 97, 10, 2.93770443, -1.82451250, None),
        (2, "interim", "1989-04-10", 128, 17, 3.12655900, -2.05552627, 149.430472),
        (3, "interim", "1989-05-17", 128, 22, 2.64417855, -2.14638099, 46.5563694),
    ],
    "male": [(1, "interim", "1989-05-17", 104, 19, 1.98333034, -1.96709014, 195.446156)],
}


@pytest.fixture
def log_path(tmp_path):
    return Path(shutil.copy(STORED_LOG, tmp_path))


def run_monitor(log_path, comparison, plan=AMENDED_PLAN, **options):
    data = bfcox.example("cgd")
    return bfcox.monitor(data, plan=plan, log=log_path, comparison=comparison, **options)


def assert_looks_equal(looks, expected_looks):
    for look, expected in zip(looks, expected_looks, strict=True):
        for key, value in zip(LOOK_KEYS, expected, strict=True):
            expected_value = pytest.approx(value, rel=1e-8) if isinstance(value, float) else value
            assert look[key] == expected_value, key


@pytest.mark.parametrize("comparison", EXPECTED_LOOKS)
def test_each_comparison_opens_with_its_logged_looks(log_path, comparison):
    result = run_monitor(log_path, comparison, cutoff=LAST_CUTOFF)
    assert result.decision == "continue"
    assert_looks_equal(result.to_dict()["looks"], EXPECTED_LOOKS[comparison])
    assert log_path.read_bytes() == STORED_LOG.read_bytes()


def test_the_superseded_look_opens_with_the_reason_for_its_correction(log_path):
    result = run_monitor(log_path, "all", cutoff=LAST_CUTOFF)
    (look,) = result.to_dict()["superseded"]
    assert (look["number"], look["date"], look["n"], look["events"]) == (2, "1989-04-10", 127, 16)
    assert look["log_bf10"] == pytest.approx([2.72667078, 2.18167427], rel=1e-8)
    assert look["boundary"]["upper"] == pytest.approx(204.233342, rel=1e-8)
    assert CORRECTION_REASON in str(result)


def test_the_amendment_opens_with_its_changes(log_path):
    (amendment,) = run_monitor(log_path, "all", cutoff=LAST_CUTOFF).to_dict()["amendments"]
    assert amendment["reason"] == AMENDMENT_REASON
    assert amendment["after"] == {"all": 2, "male": 1}
    assert amendment["changes"] == [
        {"comparison": "all", "key": "looks", "was": [15, 30, 44], "now": [15, 21, 44]}
    ]


def test_the_first_plan_opens_but_no_longer_matches_the_log(log_path):
    data = bfcox.example("cgd")
    result = bfcox.bayes_factor(data, plan=FIRST_PLAN, comparison="male", cutoff=LAST_CUTOFF)
    assert result.log_bf10 == pytest.approx(1.98333034, abs=1e-6)
    with pytest.raises(bfcox.InputError, match=r"looks was \[15, 21, 44\]"):
        run_monitor(log_path, "all", plan=FIRST_PLAN)
    assert log_path.read_bytes() == STORED_LOG.read_bytes()


def test_the_closed_report_renders_the_whole_log(log_path):
    report = bfcox.report(bfcox.example("cgd"), plan=AMENDED_PLAN, log=log_path, cutoff=LAST_CUTOFF)
    decisions = {part["name"]: part["decision"] for part in report.to_dict()["comparisons"]}
    assert decisions == {"all": "continue", "male": "continue"}
    for expected_text in ("1989-02-10", "1989-04-10", CORRECTION_REASON, AMENDMENT_REASON):
        assert expected_text in report.html
    for bayes_factor in ("18.9", "15.3", "22.8", "14.1", "7.27"):
        assert bayes_factor in report.html
    assert log_path.read_bytes() == STORED_LOG.read_bytes()


@pytest.mark.parametrize(
    ("comparison", "expected_events", "expected_log_bf10"),
    [("all", 44, 4.89463238), ("male", 37, 3.05088208)],
)
def test_a_further_look_leaves_past_entries_unchanged(
    log_path, comparison, expected_events, expected_log_bf10
):
    result = run_monitor(log_path, comparison)
    *past_looks, new_look = result.to_dict()["looks"]
    assert_looks_equal(past_looks, EXPECTED_LOOKS[comparison])
    assert (result.decision, new_look["kind"]) == ("H1", "final")
    assert new_look["events"] == expected_events
    assert new_look["log_bf10"] == pytest.approx(expected_log_bf10, abs=1e-6)

    stored = json.loads(STORED_LOG.read_text("utf-8"))
    extended = json.loads(log_path.read_text("utf-8"))
    assert extended["plan"] == stored["plan"]
    assert extended["looks"][:-1] == stored["looks"]
    assert extended["amendments"] == stored["amendments"]
    assert run_monitor(log_path, comparison).to_dict()["looks"] == [*past_looks, new_look]
