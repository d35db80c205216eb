import html
import math
import re
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest

import bfcox

COLUMNS = {"time": "time", "event": "event", "arm": "arm", "enrolled": "entry"}
TARGETS = {"hr": 0.5, "alpha": 0.025, "power": 0.8, "fractions": "1/2,1", "runs": 0}
TRIAL = {"n": 300, "accrual": 12, "median": 10}
OBF = TARGETS | {"spending": "obrien-fleming", "alternative": "less"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(3)
    columns = {"time": rng.exponential(14, 300), "event": 1, "arm": rng.random(300) < 0.45}
    frame = pd.DataFrame({**columns, "entry": rng.uniform(0, 12, 300)})
    frame.astype({"arm": int}).to_csv("trial.csv", index=False)
    return tmp_path


def list_thresholds(looks):
    return [value for look in looks for value in (look.upper, look.lower)]


@pytest.mark.parametrize(
    "options",
    [
        OBF,
        OBF | TRIAL | {"futility": "pocock", "binding": True, "harm": 30, "allocation": "2:1"},
        OBF | {"hr": 0.35, "allocation": "1:3", "runs": 1500},
        OBF | TRIAL | {"fractions": None, "dates": "6,12", "n": None, "futility": "hsd(-2)"},
        OBF | {"hr": 1, "noninferiority": 1.6, "prior": "sceptical(0.7)", "lower": "0.01,none"},
        TARGETS | {"prior": "cauchy(0, 0.5)"},
        TARGETS | {"futility": "constant", "alternative": "less"},
        TARGETS | {"alpha": None, "upper": "50,10"},
    ],
)
def test_the_plan_is_the_rule_that_was_designed(options):
    design = bfcox.design(**options, save_plan="plan.toml")
    trial = pd.read_csv("trial.csv")
    if options.get("allocation") == "1:3":  # with another ratio, the data have other information
        trial["arm"] = trial.index % 4 == 0
    monitoring = bfcox.monitor(trial, plan="plan.toml", **COLUMNS)
    expected = design.boundaries
    if design.times:  # calendar looks spend by the events seen
        events = [look.events for look in monitoring.looks]
        expected = design.rule.solve_boundaries(events, final=True).boundaries
    assert list_thresholds(monitoring.looks) == pytest.approx(list_thresholds(expected), rel=1e-9)
    again = bfcox.design(plan="plan.toml")
    assert again.looks == design.looks
    assert again.scenarios[0].p_h1 == pytest.approx(design.scenarios[0].p_h1, rel=1e-9)


def test_an_alpha_edited_in_a_designed_plan_is_the_one_that_is_spent(working_directory):
    bfcox.design(**OBF, save_plan="plan.toml")
    plan = working_directory / "plan.toml"
    plan.write_text(plan.read_text().replace("alpha = 0.025", "alpha = 0.005"))
    monitoring = bfcox.monitor("trial.csv", plan=plan, **COLUMNS)
    assert monitoring.looks[-1].alpha_spent == pytest.approx(0.005)


def test_a_plans_correction_is_kept_until_a_new_alpha_is_set(working_directory):
    bfcox.design(**OBF, futility="pocock", save_plan="plan.toml")
    plan = working_directory / "plan.toml"
    plan.write_text(plan.read_text().replace("alpha_factor = 1.0", "alpha_factor = 0.5"))
    from_plan, solved = bfcox.design(plan=plan), bfcox.design(plan=plan, alpha=0.05)
    assert from_plan.type_1_error.formula == pytest.approx(0.0125)
    assert list(from_plan.looks) == tomllib.loads(plan.read_text())["stopping"]["looks"]
    assert solved.type_1_error.formula == pytest.approx(0.05)


def test_the_page_and_its_command(cli, working_directory):
    title = "<script>alert(1)</script>"
    options = OBF | TRIAL | {"prior": "normal(-0.3, 0.2)", "title": title}
    design = bfcox.design(**options, output="design.html")
    page = (working_directory / "design.html").read_text()
    assert title not in page
    assert "100.0 events in a trial with equal arms" in page
    assert "in prior SDs" in page
    assert f"{design.boundaries[0].z_upper:.3f}" in page
    powers = [scenario.p_h1 for scenario in design.hr_range]
    assert powers == sorted(powers, reverse=True)
    assert powers[0] > 0.99 > 0.025 > powers[-1]
    plan = (working_directory / "design.toml").read_text()
    assert tomllib.loads(plan)["version"] == 2
    command = shlex.split(html.unescape(re.search("<pre>(.*?)</pre>", page)[1]))
    assert cli(*command[1:], "--json").json == design.to_dict()
    assert (working_directory / "design.toml").read_text() == plan


def test_an_old_plan_keeps_its_meaning(working_directory):
    (working_directory / "old.toml").write_text(
        'time = "time"\nevent = "event"\nevent_value = 1\narm = "arm"\nenrolled = "entry"\n'
        "alpha = 0.05\nlooks = [50, 100]\nhr = 0.6\n"
    )
    design = bfcox.design(plan="old.toml", runs=0, save_plan="new.toml")
    saved = tomllib.loads((working_directory / "new.toml").read_text())
    assert (saved["data"]["censored_value"], saved["stopping"]["binding"]) == ("others", True)
    assert bfcox.monitor("trial.csv", plan="new.toml").looks[0].upper == design.rule.upper


def test_only_an_unused_draft_is_replaced(working_directory):
    plan = working_directory / "design.toml"
    bfcox.design(**OBF, save_plan=plan)
    redesigned = bfcox.design(**OBF | {"power": 0.9}, save_plan=plan)
    draft = plan.read_text()
    assert tomllib.loads(draft)["stopping"]["looks"] == list(redesigned.looks)
    with pytest.raises(bfcox.InputError, match="is an input"):
        bfcox.design(plan=plan, output="design.html")

    cutoff = bfcox.monitor("trial.csv", plan=plan, **COLUMNS).looks[0].date
    cut = pd.read_csv("trial.csv").query("entry < @cutoff")
    cut["event"] = (cut.entry + cut.time <= cutoff + 1e-9).astype(int)
    cut["time"] = np.minimum(cut.time, cutoff - cut.entry)
    bfcox.monitor(bfcox.Trial(cut, **COLUMNS), plan=plan, log="looks.json")
    with pytest.raises(bfcox.InputError, match=r"looks\.json may depend"):
        bfcox.design(**OBF, output="design.html")

    plan.write_text(draft + "min_events = 5\n")
    with pytest.raises(bfcox.InputError, match="not a plan as"):
        bfcox.design(**OBF, output="design.html")
    assert plan.read_text() == draft + "min_events = 5\n"
    assert not (working_directory / "design.html").exists()


@pytest.mark.parametrize(
    "options", [{"alternative": "two-sided"}, {"hr": 1, "equivalence": "0.6,1.7"}]
)
def test_the_range_covers_both_sides(options):
    design = bfcox.design(**OBF | {"alternative": None} | options, output="design.html")
    ratios = [math.log(scenario.hr) for scenario in design.hr_range]
    assert ratios[0] < -0.5 < 0.5 < ratios[-1]


def test_the_plan_keeps_the_name_of_its_prior(working_directory):
    bfcox.describe_prior("sceptical(0.7)", output="doubt.json")
    for prior in ("doubt.json", "trials"):
        design = bfcox.design(**OBF, prior=prior, save_plan="first/plan.toml")
        again = bfcox.design(plan="first/plan.toml", save_plan="second/deeper/plan.toml")
        last = bfcox.design(plan=again.saved_plan)
        assert last.prior.to_dict() == design.prior.to_dict()
