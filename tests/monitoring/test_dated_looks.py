"""Logged looks under thresholds that are given date by date."""

import pytest

import bfcox

PLAN = """
version = 2
enrolled = "enrolled"
end = "ended"
event = "infection"
arm = "arm"
control = "placebo"
dates = [1989-03-01, 1989-06-01, 1989-09-01]
upper = [9000, 5000, 1000]
"""


@pytest.fixture
def log_look(tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN)
    files = {"plan": tmp_path / "plan.toml", "log": tmp_path / "log.json"}
    return lambda date, **more: bfcox.monitor(bfcox.example("cgd"), cutoff=date, **files, **more)


def get_upper_thresholds(result):
    return [look.upper for look in result.looks]


def test_the_last_date_ends_the_trial(log_look):
    assert log_look("1989-03-01").decision == log_look("1989-06-01").decision == "continue"
    result = log_look("1989-09-01")
    assert (get_upper_thresholds(result), result.decision) == ([9000, 5000, 1000], "inconclusive")
    with pytest.raises(bfcox.InputError, match="ended at look 3"):
        log_look("1989-10-01", off_schedule=True)


def test_a_missed_meeting_does_not_shift_the_thresholds(log_look):
    log_look("1989-06-05")
    result = log_look("1989-09-01")
    assert (get_upper_thresholds(result), result.decision) == ([5000, 1000], "inconclusive")


def test_an_extra_meeting_does_not_get_the_last_threshold(log_look):
    log_look("1989-03-01")
    log_look("1989-06-01")
    assert log_look("1989-07-01", off_schedule=True).decision == "continue"
    result = log_look("1989-09-01")
    assert (get_upper_thresholds(result), result.decision) == (
        [9000, 5000, 5000, 1000],
        "inconclusive",
    )


def test_a_prediction_keeps_the_thresholds_of_the_dates_ahead(log_look, tmp_path):
    log_look("1989-03-01")
    log_look("1989-04-01", off_schedule=True)
    files = {"plan": tmp_path / "plan.toml", "log": tmp_path / "log.json"}
    ahead = bfcox.design(
        bfcox.example("cgd"),
        cutoff="1989-04-01",
        n=128,
        accrual=210,
        time_unit="days",
        runs=20,
        **files,
    )
    assert [look.upper for look in ahead.rule.boundaries] == [5000, 1000]


def test_an_early_end_takes_the_last_threshold(log_look):
    assert get_upper_thresholds(log_look("1989-04-01", final=True)) == [1000]


def test_dates_out_of_order_are_refused(log_look, tmp_path):
    (tmp_path / "plan.toml").write_text(PLAN.replace("1989-03-01", "1989-10-01"))
    with pytest.raises(bfcox.InputError, match="must rise"):
        log_look("1989-06-01")


@pytest.mark.parametrize(("version", "decision"), [(1, "continue"), (2, "inconclusive")])
def test_a_plans_last_date_ends_a_trial_with_one_threshold(log_look, tmp_path, version, decision):
    plan = tmp_path / "plan.toml"
    text = PLAN.replace("[9000, 5000, 1000]", "9000").replace("= 2", f"= {version}")
    plan.write_text(text)
    assert log_look("1989-06-01").decision == "continue"
    assert log_look("1989-09-01").decision == decision
    cgd = bfcox.example("cgd")
    assert bfcox.monitor(cgd, plan=plan).decision == decision
    assert bfcox.monitor(cgd, plan=plan, cutoff="1989-08-31").decision == "continue"
