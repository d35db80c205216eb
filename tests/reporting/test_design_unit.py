"""A design in months meets data in dates or in days."""

import pytest

import bfcox

DESIGN = {
    "hr": 0.4, "alternative": "less", "looks": [20, 44], "n": 128, "accrual": 7, "median": 12,
    "dropout": "0.1,12", "time_unit": "months", "runs": 0,
}  # fmt: skip
COLUMNS = 'enrolled = "enrolled"\nevent = "infection"\narm = "arm"\ncontrol = "placebo"\n'
DATES, DAYS = 'end = "ended"\n', 'time = "days"\ntime_unit = "days"\n'


def write_plan(tmp_path, keys, **overrides):
    path = tmp_path / "plan.toml"
    path.unlink(missing_ok=True)
    bfcox.design(**DESIGN, **overrides, save_plan=path)
    path.write_text(f"{path.read_text()}\n[trial]\n{COLUMNS}{keys}")
    return path


def test_follow_up_between_dates_takes_the_unit_of_the_design(tmp_path):
    cgd, plan = bfcox.example("cgd"), write_plan(tmp_path, DATES + "horizon = 6\n")
    in_days = bfcox.describe(
        cgd, time="days", event="infection", arm="arm", control="placebo", horizon=6 * 30.4375
    )
    assert bfcox.describe(cgd, plan=plan).absolute.risk_difference == pytest.approx(
        in_days.absolute.risk_difference
    )


@pytest.mark.parametrize("keys", [DATES, DAYS])
def test_the_planned_enrolment_is_the_same_in_any_unit_of_the_data(tmp_path, keys):
    cgd, plan = bfcox.example("cgd"), write_plan(tmp_path, keys)
    days = 125  # from the first enrolment to the cutoff
    report = bfcox.report(cgd, plan=plan, cutoff="1988-12-31", open=True)
    assert f"the plan has {128 * days / (7 * 30.4375):.0f} by now" in report.headline
    again = bfcox.design(plan=plan)
    assert again.headline == bfcox.design(**DESIGN).headline
    assert again.headline.endswith(" months.")


def test_change_points_in_another_unit_are_rejected(tmp_path):
    plan = write_plan(tmp_path, DAYS + "changes = 3\n")
    with pytest.raises(bfcox.InputError, match="design is in months, so its 'changes'"):
        bfcox.bayes_factor(bfcox.example("cgd"), plan=plan)
