"""What is logged stays fixed, and the claim about the type I error follows the history."""

import json
import math

import pytest

from bfcox.audit_log.storage import RecordChain, write_chain
from tests.audit_log.test_deviations import SIMULATED_PLAN, SPENDING, LoggedTrial, simulate_trial

VERSION_3_KEYS = ("log_e", "estimate", "repeated", "repeated_level", "ends_early", "floor_look")


@pytest.fixture
def trial(tmp_path):
    return LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())


def downgrade_log(trial):
    """Rewrite the log with the keys of format version 2."""
    chain = RecordChain(trial.content["plan"])
    for look in trial.content["looks"]:
        chain = chain.with_look(
            {key: value for key, value in look.items() if key not in (*VERSION_3_KEYS, "sha256")}
        )
    write_chain(trial.log, chain)
    trial.log.write_text(json.dumps(trial.content | {"version": 2}))


@pytest.mark.parametrize("later_events", [0, 2])
def test_data_shown_at_a_safety_look_get_an_interim_threshold(trial, later_events):
    trial.run_at_events(150, safety=True)
    result = trial.run_at_events(150 + later_events, final=True, reason="Slow accrual")
    # O'Brien-Fleming spends 2 (1 - Phi(2.2414 / sqrt(150 / 387))) = 0.000318 by then.
    assert result.looks[-1].z_upper == pytest.approx(3.416, abs=2e-3)
    assert (result.decision, result.error_control.alpha) == ("inconclusive", 0.025)
    assert result.adjusted is None


def test_an_early_end_after_an_unblinded_look_withdraws_the_claim(trial):
    trial.run_at_events(129)
    result = trial.run_at_events(200, final=True, reason="Slow accrual")
    assert result.error_control.alpha is None
    assert "ended early" in result.error_control.reason


def test_an_amendment_gives_shown_data_no_easier_threshold(trial):
    before = trial.run_at_events(129).looks[0]
    trial.replace_in_plan("obrien-fleming", "pocock")
    result = trial.run_at_events(129, amend=True, corrects=1, reason="A change of mind")
    assert result.looks[0].upper == pytest.approx(before.upper)
    assert result.error_control.alpha is None


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize(("old", "new"), [("387]", "450, 560]"), ("0.025", "0.05")])
def test_an_amendment_rewrites_no_interval(trial, old, new, is_legacy):
    trial.run_at_events(129)
    before = trial.run_at_events(258).looks
    if is_legacy:
        downgrade_log(trial)
    trial.replace_in_plan(old, new)
    result = trial.run_at_events(450, amend=True, reason="Agreed")
    for look, expected in zip(result.looks[:2], before, strict=True):
        assert look.repeated_lower == pytest.approx(expected.repeated_lower)
        assert look.repeated_upper == pytest.approx(expected.repeated_upper)
    assert result.error_control.alpha is None


def test_the_bound_of_an_e_value_survives_a_new_schedule_but_not_a_new_threshold(tmp_path):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + "looks = [100, 200]\n", simulate_trial())
    trial.run_at_events(100)
    trial.replace_in_plan("200]", "300]")
    assert trial.amend_plan("Longer").error_control.alpha == 0.05
    trial.replace_in_plan("300]", "300]\nupper = 5")
    assert trial.amend_plan("Easier").error_control.alpha is None


def test_a_sealed_rule_goes_on_and_says_what_it_holds(tmp_path):
    plan = SIMULATED_PLAN + "looks = [100, 200, 300]\nalpha = 0.005\nupper = 3\nlower = 0\n"
    trial = LoggedTrial(tmp_path, plan, simulate_trial())
    trial.run_at_events(50, safety=True)
    downgrade_log(trial)
    result = trial.run_at_events(100)
    assert result.looks[-1].upper == 3
    assert 0.02 < result.error_control.alpha < 0.05
    assert "sealed" in result.error_control.reason


def test_overruled_binding_futility_raises_the_claimed_rate(tmp_path):
    futility = 'futility = "pocock"\npower = 0.8\nbinding = true\n'
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING + futility, simulate_trial(1.3, 1.3))
    assert trial.run_at_events(129).error_control.alpha == 0.025
    result = trial.run_at_events(258)
    assert result.overruled == (1,)
    assert 0.026 < result.error_control.alpha < 0.04


def test_a_stop_at_a_look_added_after_a_safety_look_withdraws_the_claim(tmp_path):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial(0.3, 0.3))
    trial.run_at_events(100, safety=True)
    result = trial.run_at_events(100, off_schedule=True)
    assert (result.decision, result.error_control.alpha) == ("H1", None)


@pytest.mark.parametrize(
    ("events", "options", "expected_alpha"),
    [(258, {"safety": True}, None), (387, {}, None), (260, {}, 0.025)],
)
def test_a_correction_that_frees_alpha_withdraws_the_claim(trial, events, options, expected_alpha):
    trial.run_at_events(258)
    result = trial.run_at_events(events, corrects=1, reason="Wrong export", **options)
    assert result.error_control.alpha == expected_alpha


def test_taking_back_a_final_look_withdraws_the_claim(trial):
    trial.run_at_events(330, final=True)
    result = trial.run_at_events(330, corrects=1, reason="Not final")
    assert result.error_control.alpha is None
    assert "correction" in result.error_control.reason


def test_new_looks_after_a_safety_look_cannot_stop_on_its_data(trial):
    trial.run_at_events(150, safety=True)
    trial.replace_in_plan("129, 258, 387", "150")
    result = trial.run_at_events(150, amend=True, reason="Agreed")
    assert (result.decision, result.looks[-1].upper) == ("inconclusive", math.inf)
    assert str(result)


def test_a_new_prior_after_a_safety_look_keeps_the_interim_threshold(trial):
    trial.run_at_events(150, safety=True)
    trial.replace_in_plan("allocation", 'prior = "normal(0, 2)"\nallocation')
    result = trial.run_at_events(150, amend=True, reason="Agreed")
    assert result.looks[-1].z_upper == pytest.approx(3.416, abs=2e-3)
