"""A trial's log under deviations from its plan: corrections, amendments and unplanned looks."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bfcox
from bfcox.audit_log.data_checks import _find_end_outliers
from bfcox.audit_log.history import read_history
from tests.reference.observed_events import OBSERVED_EVENTS, Z_UPPER

STORED = Path(__file__).parents[1] / "stored"
CGD = bfcox.example("cgd")
CGD_PLAN = """version = 2
enrolled = "enrolled"
end = "ended"
event = "infection"
arm = "arm"
control = "placebo"
alternative = "less"
"""
SIMULATED_PLAN = """version = 2
enrolled = "entry"
time = "time"
event = "event"
arm = "arm"
alternative = "less"
"""
SPENDING = 'alpha = 0.025\nspending = "obrien-fleming"\nlooks = [129, 258, 387]\nallocation = 1\n'


class LoggedTrial:
    """Runs `monitor` with a plan and a log in their own directory."""

    def __init__(self, directory, plan, data=CGD):
        self.plan, self.log, self.data = directory / "plan.toml", directory / "looks.json", data
        self.plan.write_text(plan)

    def __call__(self, cutoff=None, data=None, **options):
        data = self.data if data is None else data
        return bfcox.monitor(data, plan=self.plan, log=self.log, cutoff=cutoff, **options)

    def run_at_events(self, count, **options):
        return self(get_event_time(self.data, count), **options)

    def replace_in_plan(self, old, new):
        assert old in self.plan.read_text()
        self.plan.write_text(self.plan.read_text().replace(old, new))

    def amend_plan(self, reason="agreed"):
        return bfcox.monitor(plan=self.plan, log=self.log, amend=True, reason=reason)

    def assert_rejected(self, message, *arguments, **options):
        before = self.log.read_bytes() if self.log.exists() else None
        with pytest.raises(bfcox.InputError, match=message):
            self(*arguments, **options)
        assert (self.log.read_bytes() if self.log.exists() else None) == before

    @property
    def content(self):
        return json.loads(self.log.read_text())


def simulate_trial(early=1.0, late=1.0, n=600, seed=1):
    """Control median 12; the hazard ratio changes from `early` to `late` at time 3."""
    rng = np.random.default_rng(seed)
    arm, rate = np.arange(n) % 2, np.log(2) / 12
    first, second = rate * np.where(arm, early, 1), rate * np.where(arm, late, 1)
    cumulative_hazard = rng.exponential(size=n)
    time = np.where(
        cumulative_hazard < 3 * first,
        cumulative_hazard / first,
        3 + (cumulative_hazard - 3 * first) / second,
    )
    entry = rng.uniform(0, 6, n)
    follow_up = np.minimum(time, 80 - entry)
    return pd.DataFrame({"entry": entry, "time": follow_up, "event": time <= follow_up, "arm": arm})


def get_event_time(data, count):
    return float(np.sort((data.entry + data.time)[data.event])[count - 1]) + 1e-9


def cut_cgd_data(date):
    """The file as it would have been exported on that date."""
    cut = CGD[CGD.enrolled <= date].drop(columns="days")
    return cut.assign(
        infection=cut.infection * (cut.ended <= date), ended=cut.ended.clip(upper=date)
    )


@pytest.mark.parametrize("case", ["interims_moved", "overrun", "underrun"])
def test_logged_thresholds_use_the_observed_event_counts(tmp_path, case):
    expected_z = Z_UPPER["obrien-fleming", case]
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())
    for look, events in enumerate(OBSERVED_EVENTS[case], start=1):
        trial.run_at_events(events - 20, safety=True)
        result = trial.run_at_events(events, off_schedule=look < 3, final=look == 3)
    planned = result.looks[1::2]
    assert [look.z_upper for look in planned] == pytest.approx(expected_z, abs=1e-4)
    assert result.decision == "inconclusive"
    assert trial.content["looks"][-1]["boundary"]["alpha_spent"] == pytest.approx(0.025, abs=1e-6)


def test_a_single_final_look_has_the_threshold_of_a_fixed_trial_and_ends_it(tmp_path, cli):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())
    result = trial.run_at_events(100, final=True, reason="Slow accrual")
    assert result.looks[0].z_upper == pytest.approx(1.959964, abs=1e-5)
    assert result.to_dict()["decision"] == "inconclusive"
    assert str(result).startswith("Inconclusive")
    assert result.not_reached == ()
    trial.assert_rejected("ended at look 1", get_event_time(trial.data, 129))
    undone = trial.run_at_events(100, corrects=1, reason="The flag was a slip")
    assert undone.decision == "continue"
    assert trial.run_at_events(258).looks[-1].number == 2


def test_a_logged_look_is_made_final_only_with_a_reason(tmp_path):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())
    interim = trial.run_at_events(130).looks[0]
    trial.assert_rejected("Under 80% of them", get_event_time(trial.data, 130), final=True)
    result = trial.run_at_events(130, final=True, reason="The funding ended")
    assert (result.decision, len(result.looks)) == ("inconclusive", 1)
    assert result.looks[0].upper == pytest.approx(interim.upper)
    assert result.error_control.alpha == 0.025
    assert "nothing was added" in str(
        trial.run_at_events(130, final=True, reason="The funding ended")
    )


def test_a_safety_look_uses_no_planned_look_and_shows_only_harm(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN + "looks = [13, 44]\n")
    result = trial("1989-03-10", safety=True)
    assert result.looks[0].log_bf10 > np.log(20)
    assert result.decision == "continue"
    assert (trial("1989-03-10").decision, len(trial.content["looks"])) == ("H1", 2)

    trial.log.unlink()
    trial.replace_in_plan('control = "placebo"', 'control = "interferon"')
    assert trial("1989-03-10", safety=True).decision == "harm"


def test_futility_is_overruled_by_a_planned_look_but_not_by_a_safety_look(tmp_path):
    plan = (
        SIMULATED_PLAN + 'looks = [60, 250, 400]\nupper = 4\nlower = "1/5"\nharm = 1000\nn = 600\n'
    )
    trial = LoggedTrial(tmp_path, plan, simulate_trial(early=1.4, late=0.55))
    assert trial.run_at_events(60).decision == "H0"
    paused = trial.run_at_events(70, safety=True)
    assert (paused.decision, paused.overruled) == ("H0", ())
    second = trial.run_at_events(250)
    assert second.overruled[0] == 1
    result = trial.run_at_events(400)
    assert (result.decision, result.to_dict()["overruled"][0]) == ("H1", 1)


def test_harm_at_a_safety_look_overrides_an_earlier_futility_stop(tmp_path):
    trial = LoggedTrial(
        tmp_path, SIMULATED_PLAN + 'lower = "1/3"\n', simulate_trial(early=1.2, late=2)
    )
    assert trial.run_at_events(60).decision == "H0"
    result = trial.run_at_events(300, safety=True)
    assert (result.decision, result.stopped_at.number, result.overruled) == ("harm", 2, (1,))


def test_the_log_preserves_an_infinite_threshold_and_the_hypotheses_of_a_stop(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN + "lower = 0\nupper = inf\n")
    trial("1989-02-17")
    trial.replace_in_plan("upper = inf\n", "")
    trial.assert_rejected('upper was "inf"')
    trial("1989-03-10", amend=True, reason="A threshold was agreed")
    trial.replace_in_plan('"less"', '"greater"')
    assert trial.amend_plan().headline.startswith("Stop for H1 (HR < 1)")


def test_raising_max_events_does_not_restore_spent_alpha(tmp_path):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())
    trial.run_at_events(387)
    trial.replace_in_plan("387]", "450]")
    assert "used up all the alpha" in str(trial.amend_plan())
    assert trial.run_at_events(450).looks[-1].upper > 1e3


def test_figures_between_planned_looks_carry_their_own_date(tmp_path):
    plan = LoggedTrial(tmp_path, CGD_PLAN + "looks = [11, 22, 44]\n").plan
    result = bfcox.monitor(CGD, plan=plan, cutoff="1989-04-20")
    assert f"Data as known on {result.looks[-1].date}" in str(result)
    assert "known on 1989-04-20" not in str(result)


def test_the_trial_with_a_late_effect_ends_for_h1(tmp_path):
    plan = SIMULATED_PLAN + 'looks = [100, 250, 400]\nupper = 4\nlower = "1/5"\n'
    trial = LoggedTrial(tmp_path, plan, simulate_trial(early=2.5, late=0.3))
    assert trial.run_at_events(100).decision == "H0"
    cutoff = get_event_time(trial.data, 250)
    assert trial(cutoff).overruled == (1,)
    predicted = bfcox.design(
        trial.data, plan=trial.plan, log=trial.log, cutoff=cutoff, n=600, runs=50
    )
    assert predicted.looks == (400,)
    result = trial.run_at_events(400)
    assert (result.decision, result.stopped_at.number, result.overruled) == ("H1", 3, (1, 2))


def test_a_mistyped_year_is_caught_and_can_be_corrected(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN + "looks = [11, 22, 44]\n")
    right, wrong = cut_cgd_data("1989-02-17"), cut_cgd_data("1989-02-17")
    for year in ("1990", "1998"):
        wrong.loc[0, "ended"] = f"{year}-02-17"
        trial.assert_rejected(f"row 1 below the header.*{year}-02-17", data=wrong)
        trial.assert_rejected("far past all the rest", "1989-02-17", data=wrong)
    assert "despite a doubt" in str(trial(data=wrong, reason="It is as the site sent it"))
    first = trial.content["looks"]
    trial.assert_rejected("corrects=1", data=cut_cgd_data("1989-05-17"))
    trial.assert_rejected("needs a `reason`", data=right, corrects=1)
    trial.assert_rejected("no look 2", data=right, corrects=2, reason="typo")

    for _ in range(2):
        trial(data=right, corrects=1, reason="1998 was typed for 1989")
    result = trial(data=cut_cgd_data("1989-05-17"))
    assert [str(look.date) for look in result.looks] == ["1989-02-17", "1989-05-17"]
    assert "1998 was typed for 1989" in str(result)
    assert result.to_dict()["superseded"][0]["date"] == "1998-02-17"
    assert (trial.content["looks"][:1], len(trial.content["looks"])) == (first, 3)
    trial.assert_rejected("superseded", data=wrong)
    trial.assert_rejected(
        "cannot be look 1", data=cut_cgd_data("1989-06-01"), corrects=1, reason="slip"
    )


def test_an_outlying_enrolment_date_is_rejected(tmp_path):
    wrong = cut_cgd_data("1989-02-17")
    wrong.loc[5, "enrolled"] = "1987" + wrong.enrolled[5][4:]
    LoggedTrial(tmp_path, CGD_PLAN).assert_rejected("row 6 .* far before", data=wrong)


@pytest.mark.parametrize("n", [15, 40, 400])
def test_complete_follow_up_rarely_has_end_outliers(n):
    ends = np.random.default_rng(n).exponential(size=(2000, n))
    assert (
        np.mean([len(_find_end_outliers(trial_ends, 0, dated=False)) > 0 for trial_ends in ends])
        < 0.01
    )


def test_fewer_patients_or_events_need_a_reason(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN)
    trial(data=cut_cgd_data("1989-05-17"))
    trial.assert_rejected(
        "fewer patients.*fewer events", "1989-06-01", data=cut_cgd_data("1989-02-17")
    )
    swapped = CGD.assign(arm=CGD.arm.map({"placebo": "interferon", "interferon": "placebo"}))
    trial.assert_rejected("fewer events in the arm 'placebo'", "1989-06-01", data=swapped)
    trial.assert_rejected("some words", "1989-06-01", data=cut_cgd_data("1989-02-17"), reason=" ")
    result = trial(
        "1989-06-01", data=cut_cgd_data("1989-02-17"), reason="A site was closed for fraud"
    )
    assert [look.events for look in result.looks] == [22, 12]
    assert "closed for fraud" in str(trial())


def test_a_new_log_says_that_planned_looks_have_passed(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN + "looks = [11, 22, 33, 44]\n")
    assert "log was new when the data were already past the looks planned at 11 events." in str(
        trial("1989-05-17")
    )


def test_an_amendment_holds_from_the_next_look_and_says_what_it_risks(tmp_path):
    trial = LoggedTrial(
        tmp_path, CGD_PLAN + 'upper = 100\nprior = ["normal(0, 1)", "normal(0, 2)"]\n'
    )
    first = trial("1989-03-10").looks[0]
    trial.assert_rejected("nothing to `amend`", "1989-03-10", amend=True, reason="none")
    trial.replace_in_plan(
        '100\nprior = ["normal(0, 1)", "normal(0, 2)"]', '10\nprior = ["t(0, 1, 3)", "trials"]'
    )
    trial.assert_rejected("upper was 100, and is now 10.*`amend`", "1989-04-01")
    for _ in range(2):
        result = trial.amend_plan("The steering committee asked")
    assert (result.decision, result.looks[0].upper) == ("continue", 100)
    assert "after unblinded results, at look 1" in str(result)
    assert "raises the type I error" in str(result)

    result = trial("1989-05-17")
    assert (result.looks[0].log_bf10, result.looks[1].upper) == (first.log_bf10, 10)
    assert np.isnan(result.trajectories[1].log_bf10[0])
    assert result.to_dict()["amendments"][0]["reason"] == "The steering committee asked"
    assert (trial.content["plan"]["upper"], len(trial.content["amendments"])) == (100, 1)

    trial.replace_in_plan("version = 2", 'version = 2\ntitle = "New"')
    assert "error rates are as they were" in str(trial.amend_plan("a title").amendments[-1])
    content = trial.content
    trial.log.write_text(json.dumps(content | {"amendments": content["amendments"][1:]}))
    trial.assert_rejected("edited after look 2")


def test_alpha_stays_spent_when_the_maximum_is_amended(tmp_path):
    trial = LoggedTrial(tmp_path, SIMULATED_PLAN + SPENDING, simulate_trial())
    first = trial.run_at_events(258).looks[0]
    trial.replace_in_plan("387]", "450]")
    result = trial.run_at_events(450, amend=True, reason="The event rate is high")
    assert result.looks[0].upper == first.upper
    from scipy.stats import multivariate_normal

    both = multivariate_normal(cov=[[1, np.sqrt(258 / 450)], [np.sqrt(258 / 450), 1]])
    assert 1 - both.cdf([look.z_upper for look in result.looks]) == pytest.approx(0.025, abs=2e-5)


@pytest.mark.parametrize("key", ["covariate_prior", "design_prior"])
def test_a_change_to_any_prior_file_is_detected(tmp_path, key):
    trial = LoggedTrial(tmp_path, CGD_PLAN + f'covariates = "age"\n{key} = "other.json"\n')
    bfcox.describe_prior("normal(0, 0.5)", output=tmp_path / "other.json")
    trial("1989-02-17")
    if key == "design_prior":  # a look does not need it
        (tmp_path / "other.json").unlink()
        trial("1989-03-10")
    bfcox.describe_prior("normal(0, 0.6)", output=tmp_path / "other.json")
    trial.assert_rejected(rf"{key} was .*normal\(0, 0.5\)")


def test_a_full_disk_leaves_the_log_unchanged(tmp_path, monkeypatch):
    trial = LoggedTrial(tmp_path, CGD_PLAN + "upper = 100\n")
    trial("1989-02-17")
    trial.replace_in_plan("100", "50")

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        trial.assert_rejected("Cannot write", amend=True, reason="agreed")
    assert not list(tmp_path.glob(".bfcox-*"))
    assert len(trial(amend=True, reason="agreed").looks) == 2


COMPARISONS = (
    CGD_PLAN
    + """alpha = 0.025
spending = "pocock"
where = "inheritance=X-linked,autosomal"
[comparisons.all]
alpha = 0.02
looks = [11, 44]
[comparisons.male]
alpha = 0.005
where = "sex=male"
max_events = 35
"""
)


def test_comparisons_share_a_log_and_each_spends_its_own_alpha(tmp_path, cli):
    trial = LoggedTrial(tmp_path, COMPARISONS)
    trial.assert_rejected("Pick one")
    trial.assert_rejected("no comparison 'mail'. Did you mean 'male'", comparison="mail")
    for name in ("all", "Male"):
        trial("1989-03-10", comparison=name)
    for name, alpha, n in (("all", 0.02, 128), ("male", 0.005, (CGD.sex == "male").sum())):
        result = trial(comparison=name, final=True)
        assert (result.comparison, len(result.looks), result.looks[-1].n) == (name, 2, n)
        assert trial.content["looks"][-1]["boundary"]["alpha_spent"] == pytest.approx(
            alpha, abs=1e-6
        )
    assert "of the total of 0.025" in str(result)
    CGD.to_csv(file := tmp_path / "cgd.csv", index=False)
    for command in ("test", "monitor", "describe", "sensitivity"):
        flow = cli(command, file, "--plan", trial.plan, "--comparison", "male", "--json").json[
            "flow"
        ]
        assert flow["left_out"][0]["reason"] == "sex = female"

    trial.replace_in_plan("alpha = 0.005", "alpha = 0.004")
    trial.assert_rejected("male: alpha was 0.005", comparison="all")


def test_two_writers_at_once_lose_no_look_even_through_a_link(tmp_path):
    trial = LoggedTrial(tmp_path, COMPARISONS)
    (link := tmp_path / "link.json").symlink_to(trial.log)

    def log_look(name, log):
        bfcox.monitor(CGD, plan=trial.plan, log=log, comparison=name, cutoff="1989-03-10")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(log_look, ["all", "male"], [trial.log, link]))
    assert sorted(look.comparison for look in read_history(link).entries) == ["all", "male"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha = 0.005", "alpha = 0.006", "add up to 0.026, more than the total of 0.025"),
        ("alpha = 0.005", "", "'male' has no share"),
        ("alpha = 0.005", "alpha = 'half'", "'alpha'"),
        ("max_events", "max_event", "comparison 'male', has an unknown key"),
        ("comparisons.male", "comparisons.ALL", "'ALL' twice"),
    ],
)
def test_invalid_comparisons_are_rejected(tmp_path, old, new, message):
    LoggedTrial(tmp_path, COMPARISONS.replace(old, new)).assert_rejected(message, comparison="all")


def test_a_comparison_keeps_its_looks_under_a_new_name(tmp_path):
    trial = LoggedTrial(tmp_path, CGD_PLAN)
    trial("1989-02-17")
    trial.plan.write_text(CGD_PLAN + '[comparisons.male]\nwhere = "sex=male"\n[comparisons.all]\n')
    assert "'male' was added" in str(trial.amend_plan())
    assert [len(trial(comparison=name).looks) for name in ("all", "male")] == [2, 1]
    trial.replace_in_plan('[comparisons.male]\nwhere = "sex=male"\n', "")
    trial.amend_plan("dropped")
    history = read_history(trial.log)
    assert (history.comparisons, len(history.list_looks("male"))) == (("all", "male"), 1)


def load_stored_trial(tmp_path, plan, log):
    for name in ("prior_v1.json", "prior_v1_covariates.json"):
        shutil.copy(STORED / name, tmp_path)
    trial = LoggedTrial(tmp_path, (STORED / plan).read_text())
    shutil.copy(STORED / log, trial.log)
    return trial


def test_appending_to_an_adjusted_log_of_version_1_stores_its_prior_formulas(tmp_path):
    trial = load_stored_trial(tmp_path, "plan_v1_adjusted.toml", "look_log_v1_adjusted.json")
    assert "look 2 again" in str(trial("1989-06-15"))
    old, result = trial.content, trial()
    assert old["version"] == 1
    assert (trial.content["version"], trial.content["plan"]) == (3, old["plan"])
    assert trial.content["looks"][:2] == old["looks"]
    assert [(x.upper, x.method) for x in result.looks[1:]] == [(5, "bridge")] * 2
    assert (result.decision, result.stopped_at.number, result.amendments) == ("H1", 2, ())
    bfcox.describe_prior("normal(0, 0.6)", output=tmp_path / "prior_v1_covariates.json")
    trial.assert_rejected("covariate_prior was")


@pytest.mark.parametrize(
    ("data", "message", "key"),
    [
        (CGD.drop(columns="id").assign(record_id=CGD.index // 2), "record_id", 'id = "none"'),
        (CGD.assign(arm=CGD.arm.mask(CGD.index == 127)), "drop_missing", "drop_missing = true"),
    ],
)
def test_an_amendment_lets_a_trial_of_version_1_pass_a_newer_data_check(
    tmp_path, data, message, key
):
    trial = load_stored_trial(tmp_path, "plan_v1.toml", "look_log_v1.json")
    old = trial.content["looks"]
    trial.assert_rejected(message, data=data)
    trial.replace_in_plan("upper = 20", f"upper = 200\n{key}")
    result = trial("1989-06-01", data=data, amend=True, reason="A stricter check")
    assert [look.upper for look in result.looks] == [20, 20, 200]
    assert (result.stopped_at.number, trial.content["looks"][:2]) == (2, old)


def test_the_stored_log_of_version_2_loads_and_accepts_a_new_look(tmp_path):
    trial = load_stored_trial(tmp_path, "plan_v2.toml", "look_log_v2.json")
    old, history = trial.content, read_history(trial.log)
    assert [(x.number, x.kind, x.superseded) for x in history.list_versions("all")] == [
        (1, "safety", False),
        (2, "interim", True),
        (2, "interim", False),
    ]
    assert [str(change) for change in history.amendments[0].changes] == [
        "all: looks was [15, 30, 44], and is now [15, 44]"
    ]
    look = history.list_looks("all")[1]
    assert (look.control.events + look.treated.events, look.hr.value < 1) == (look.events, True)
    assert trial(comparison="all").looks[-1].events == 44
    assert (trial.content["looks"][:-1], trial.content["amendments"]) == (
        old["looks"],
        old["amendments"],
    )


STEPS = st.fixed_dictionaries(
    {"cutoff": st.sampled_from([f"1989-{month:02}-15" for month in range(2, 9)])},
    optional={
        "safety": st.booleans(),
        "final": st.booleans(),
        "off_schedule": st.booleans(),
        "corrects": st.integers(1, 2),
    },
)


@settings(max_examples=10)
@given(st.lists(STEPS, min_size=3, max_size=7))
def test_the_log_is_append_only_for_any_sequence_of_calls(tmp_path_factory, steps):
    plan = CGD_PLAN + 'looks = [11, 22, 44]\nalpha = 0.025\nspending = "pocock"\n'
    trial = LoggedTrial(tmp_path_factory.mktemp("trial"), plan)
    trial("1989-01-15", safety=True)
    for number, step in enumerate(steps):
        before = trial.content["looks"]
        try:
            dates = [look.date for look in trial(**step, reason=f"step {number}").looks]
        except bfcox.InputError:
            assert trial.content["looks"] == before
        else:
            assert dates == sorted(dates)
            assert trial.content["looks"][: len(before)] == before


def test_the_stored_log_of_version_3_loads_and_accepts_a_new_look(tmp_path):
    trial = load_stored_trial(tmp_path, "plan_of_log_v3.toml", "look_log_v3.json")
    old, look = trial.content, read_history(trial.log).list_looks()[1]
    assert (look.floor_look, look.repeated_level) == (1, 0.96)
    assert look.repeated == pytest.approx((6.56e-4, 14.4), rel=1e-2)
    result = trial()
    assert (result.looks[1].repeated_upper, result.looks[2].events) == (look.repeated[1], 44)
    assert trial.content["looks"][:-1] == old["looks"]
