"""A design decides as `monitor` does, and counts only benefit as success."""

import tomllib

import pytest

import bfcox

SPENDING = {"alternative": "less", "alpha": 0.025, "spending": "obrien-fleming"}
TRIAL = {"n": 600, "accrual": 24, "median": 12}


def test_a_trial_that_reaches_its_duration_has_its_final_analysis():
    trial = {"median": 3, "dropout": "0.1,12", "accrual": 18, "follow_up": 24}
    design = bfcox.design(**SPENDING, **trial, hr=0.6, power=0.9, fractions=1, runs=2000)
    # Schoenfeld's formula gives 4 (1.960 + 1.282)^2 / log(0.6)^2 = 161.1 events.
    assert 162 <= design.looks[-1] < 1.1 * 162
    assert design.power.simulated == pytest.approx(0.9, abs=3 * design.power.error)


@pytest.mark.parametrize(
    "margin", [{"noninferiority": 1.3, "hr": 1.3}, {"equivalence": "0.8,1.25", "hr": 1.25}]
)
def test_the_default_threshold_holds_its_bound_at_a_margin(margin):
    design = bfcox.design(**margin, **TRIAL, every=25, max_events=500, runs=500)
    assert design.scenarios[0].p_h1 < 0.05


@pytest.mark.parametrize("runs", [0, 2000])
def test_assurance_counts_benefit_alone(runs):
    rule = {"alpha": 0.05, "alpha_factor": 1, "spending": "obrien-fleming", "looks": [200, 400]}
    design = bfcox.design(**rule, design_prior="normal(-0.1, 0.3)", runs=runs)
    # At one look, z is Normal(1, sqrt(10)): 0.381 above 1.96, and 0.175 below -1.96.
    scenario, tolerance = design.scenarios[0], 0.035 if runs else 0.003
    assert (scenario.p_benefit, scenario.p_harm) == pytest.approx((0.381, 0.175), abs=tolerance)
    assert scenario.p_h1 == pytest.approx(scenario.p_benefit + scenario.p_harm)
    assert design.power.formula == pytest.approx(0.381, abs=0.003)


@pytest.mark.parametrize(
    "looks", [{"spending": "constant", "looks": [150, 300]}, {"dates": [20, 30, 40]}]
)
def test_a_written_plan_states_alpha_and_no_threshold(tmp_path, looks):
    path = tmp_path / "plan.toml"
    bfcox.design(**SPENDING | looks, **TRIAL, hr=0.7, runs=0, save_plan=path)
    stopping = tomllib.loads(path.read_text())["stopping"]
    assert (stopping["alpha"], "upper" in stopping) == (0.025, False)
    assert ("expected_events" in stopping) == ("dates" in looks)


def test_accrual_rates_after_the_end_of_enrolment_are_rejected():
    rates = {"accrual_rates": "1,6,10,20,30", "accrual_breaks": "1,2,3,4", "accrual": 3}
    with pytest.raises(bfcox.InputError, match="from time 3 on have no effect"):
        bfcox.design(**rates, hr=0.7, looks=10, median=12, runs=0)


def test_a_subgroup_does_not_get_the_whole_trials_patients(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(
        "version = 2\nn = 600\naccrual = 24\nmedian = 12\nhr = 0.7\nlooks = [200]\nruns = 0\n"
        '[comparisons.all]\nwhere = "PARAMCD=OS"\n'
        '[comparisons.positive]\nwhere = ["PARAMCD=OS", "marker=1"]\n'
    )
    assert bfcox.design(plan=path, comparison="all").patients == 600
    with pytest.raises(bfcox.InputError, match="selects a subgroup by marker"):
        bfcox.design(plan=path, comparison="positive")
    assert bfcox.design(plan=path, comparison="positive", n=300).patients == 300
