"""A design, its plan and the monitoring that follows them describe one and the same rule."""

import math

import pytest

import bfcox
from bfcox.api.options.plans import read_plan

CGD = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
CGD |= {"time_unit": "days"}
SPENDING = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}


def monitor_cgd(**options):
    return bfcox.monitor(bfcox.example("cgd"), control="placebo", **CGD, **options)


def test_boundaries_need_no_effect():
    design = bfcox.design(**SPENDING, looks=[129, 258, 387], runs=0)
    z = [look.z_upper for look in design.boundaries]
    assert z == pytest.approx([3.7103, 2.5114, 1.9930], abs=1e-4)
    assert design.scenarios[0].p_h1 == pytest.approx(0.025, abs=1e-6)


def test_without_an_effect_a_margin_is_the_scenario():
    design = bfcox.design(noninferiority=1.3, alpha=0.025, looks=[100, 200], runs=0)
    assert [scenario.hr for scenario in design.scenarios] == pytest.approx([1.3])
    assert design.power is None


@pytest.mark.parametrize("effect", [{}, {"hr": 0.7}])
def test_futility_keeps_the_stated_events(effect):
    rule = SPENDING | {"futility": "pocock", "power": 0.9, "fractions": "1/3,2/3,1"}
    design = bfcox.design(**rule, **effect, max_events=42, runs=0)
    assert design.looks == (14, 28, 42)
    lower = [look.lower for look in monitor_cgd(**rule, max_events=42).looks]
    assert [look.lower for look in design.boundaries] == pytest.approx(lower)


@pytest.mark.parametrize("spending", ["constant", "obrien-fleming"])
def test_thresholds_solved_for_one_shape_are_refused_under_another(tmp_path, spending):
    plan, repeated = tmp_path / "plan.toml", tmp_path / "again.toml"
    trial = {"n": 128, "accrual": 200, "median": 300, "hr": 0.4, "looks": [20, 40]}
    bfcox.design(**SPENDING | {"spending": spending}, **trial, runs=0, save_plan=plan)
    shape = {"shape": "delayed", "changes": 60}
    with pytest.raises(bfcox.InputError, match="solved for the shape 'constant'"):
        monitor_cgd(plan=plan, **shape)
    design = bfcox.design(plan=plan, **shape, runs=300, workers=1, save_plan=repeated)
    assert any("solved by simulation" in note for note in design.notes)
    assert monitor_cgd(plan=repeated).looks[0].upper == pytest.approx(design.boundaries[0].upper)
    repeated.write_text(repeated.read_text().replace("\nchanges = 60", "\nchanges = 90"))
    with pytest.raises(bfcox.InputError, match=r"changing at 60.*changing at 90"):
        monitor_cgd(plan=repeated)


@pytest.mark.parametrize(
    ("alternative", "alpha", "level"), [("less", 0.005, 0.99), ("two-sided", 0.01, 0.99)]
)
def test_repeated_intervals_match_the_rules_alpha(alternative, alpha, level):
    rule = {"alternative": alternative, "alpha": alpha, "spending": "pocock", "looks": [20, 44]}
    result = monitor_cgd(**rule)
    assert result.level == result.adjusted.level == level
    look = result.deciding_look
    width = math.log(look.repeated_upper / look.hr) / result.analysis.cox.se
    assert width == pytest.approx(look.z_upper, abs=1e-3)
    assert monitor_cgd(**rule, level=90).level == 0.9


def test_several_arms_divide_the_shared_enrolment(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'n = 800\naccrual_rates = [40, 80]\ncontrol = "placebo"\n'
        '[comparisons.low]\ntreated = "low"\n'
        '[comparisons.high]\ntreated = "high"\nallocation = "2:1"\n'
        '[comparisons.high_os]\ntreated = "high"\nallocation = 2\nn = 500\n'
    )
    parts = read_plan(plan).comparisons
    assert [part["n"] for part in parts.values()] == [400, 600, 500]
    assert parts["low"]["accrual_rates"] == [20, 40]
