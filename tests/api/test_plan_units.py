"""A plan's times are never read in days by default, where follow-up runs between two dates."""

import pytest

import bfcox
from bfcox.api.options import reading

CGD = bfcox.example("cgd")
DATED_PLAN = """version = 2
enrolled = "enrolled"
end = "ended"
event = "infection"
arm = "arm"
control = "placebo"
alternative = "less"
looks = [20, 44]
upper = 1000
lower = "none"
"""
DELAYED = 'shape = "delayed"\nchanges = 4\n'


def write_plan(directory, extra_keys):
    path = directory / "plan.toml"
    path.write_text(DATED_PLAN + extra_keys)
    return path


@pytest.mark.parametrize(
    ("extra_keys", "key"),
    [
        (DELAYED, "changes"),
        ("planned_follow_up = 12", "planned_follow_up"),
        ("censoring = true\nlost_after = 3", "lost_after"),
        ("accrual = 7\nhorizon = 6", "horizon"),
    ],
)
def test_a_time_without_a_unit_is_refused(tmp_path, extra_keys, key):
    log = tmp_path / "log.json"
    with pytest.raises(bfcox.InputError, match=f"does not state the unit of '{key}'"):
        bfcox.monitor(CGD, plan=write_plan(tmp_path, extra_keys), log=log)
    assert not log.exists()


@pytest.mark.parametrize("unit_key", ["time_unit", "design_unit"])
def test_a_stated_unit_applies_to_the_change_points(tmp_path, unit_key):
    result = bfcox.bayes_factor(CGD, plan=write_plan(tmp_path, f'{DELAYED}{unit_key} = "months"'))
    columns = {"time": "days", "event": "infection", "arm": "arm", "control": "placebo"}
    expected = bfcox.bayes_factor(
        CGD, **columns, alternative="less", shape="delayed", changes=4 * 30.4375
    )
    assert result.log_bf10 == pytest.approx(expected.log_bf10)


def test_follow_up_between_numbers_needs_no_unit(tmp_path):
    numeric = CGD.assign(enrolled=0, ended=CGD.days / 30)
    assert bfcox.bayes_factor(numeric, plan=write_plan(tmp_path, DELAYED)).changes == (4,)


def test_a_trial_with_a_log_continues(tmp_path, monkeypatch):
    call = {"data": CGD, "plan": write_plan(tmp_path, DELAYED), "log": tmp_path / "log.json"}
    with monkeypatch.context() as patch:  # as an earlier release, which had no such check
        patch.setattr(reading, "validate_stated_unit", lambda *_: None)
        bfcox.monitor(**call, cutoff="1989-05-17")
    assert len(bfcox.monitor(**call).looks) == 2
