"""Inputs that broke other survival tools."""

import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.base.keywords import translate_flags
from tests.oracle import COLUMNS, simulate_trial

TRIAL = simulate_trial(21, n=60, grid=1)


def compute_bayes_factor(trial, **options):
    return bfcox.bayes_factor(trial, **COLUMNS | options)


def assert_rejected(trial, message, **options):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        compute_bayes_factor(trial, **options)


def assert_same_bayes_factor(result, expected=None):
    assert result.log_bf10 == pytest.approx(
        (expected or compute_bayes_factor(TRIAL)).log_bf10, abs=1e-10
    )


@pytest.mark.parametrize("codes", [(1, 2), (0, 2), ("alive", "dead")])
def test_other_event_codes_need_an_event_value(codes):
    trial = TRIAL.assign(event=np.array(codes)[TRIAL.event])
    assert_rejected(trial, f"holds {codes[0]}, {codes[1]}.*--event-value")
    assert_same_bayes_factor(compute_bayes_factor(trial, event_value=codes[1]))
    assert_rejected(trial, "has no value '7'", event_value=7)


def test_a_competing_event_is_censored():
    trial = TRIAL.assign(event=TRIAL.event * (1 + TRIAL.site % 2))
    assert_rejected(trial, "holds 0, 1, 2")
    assert (
        compute_bayes_factor(trial, event_value=2, competing=1).events == (trial.event == 2).sum()
    )
    assert_same_bayes_factor(compute_bayes_factor(trial, event_value="1,2"))


def test_cnsr_is_not_an_event_column():
    trial = TRIAL.assign(CNSR=(1 - TRIAL.event) * (1 + TRIAL.site))
    assert_rejected(trial.assign(CNSR=1 - TRIAL.event), "`--censor cnsr`", event="cnsr")
    assert_rejected(trial, "`--censor CNSR`", event="CNSR", event_value=1)
    assert_same_bayes_factor(compute_bayes_factor(trial, event=None, censor="CNSR"))
    assert_rejected(TRIAL.assign(status=TRIAL.event + 1), "no 0", event=None, censor="status")


def test_a_column_named_censor_may_mark_events_and_the_events_are_printed():
    result = compute_bayes_factor(
        TRIAL.rename(columns={"event": "CENSOR"}), event="CENSOR", event_value=1
    )
    assert_same_bayes_factor(result)
    for arm, events in TRIAL.groupby("arm").event.sum().items():
        assert f"arm = {arm}: {events} events in 30 patients" in str(result)


def test_several_rows_for_a_patient_or_several_endpoints():
    twice = pd.concat([TRIAL.assign(kind="a"), TRIAL.assign(kind="b", time=5)]).reset_index(
        names="USUBJID"
    )
    assert_rejected(twice, "'USUBJID' repeats a patient in rows 0, 1.*--where")
    assert_rejected(
        twice.rename(columns={"kind": "PARAMCD"}), "several endpoints.*`--where PARAMCD=a`"
    )
    assert_rejected(twice.rename(columns={"USUBJID": "who"}), "repeats", id="who")
    assert_same_bayes_factor(compute_bayes_factor(twice, where="kind=A"))
    assert_rejected(twice.assign(start=0), "overlapping intervals", start="start")


def test_dates_with_durations_of_no_stated_unit():
    trial = TRIAL.assign(entry=pd.Timestamp("2020-01-01") + pd.to_timedelta(TRIAL.entry, "D"))
    assert_rejected(trial, "--time-unit.*--end", enrolled="entry")


def test_three_arms_and_arms_that_are_not_0_and_1():
    three = pd.concat([TRIAL, TRIAL.assign(arm=2, time=np.nan)])
    assert_rejected(three, "3 arms.*--control and --treated", control=0)
    result = compute_bayes_factor(three, control=0, treated=1)
    assert_same_bayes_factor(result)
    assert "arm = 2 (60)" in str(result)
    assert_rejected(TRIAL.assign(arm=TRIAL.arm + 1), "Name the control arm with --control")
    assert_rejected(TRIAL.assign(arm=1), "must hold two arms")
    assert_rejected(TRIAL, "both name", control=1, treated="1.0")


@pytest.mark.parametrize("names", [("None", "drug"), ("NA", "null"), ("drug", "NA"), (False, True)])
def test_any_label_can_name_an_arm(names, tmp_path):
    TRIAL.assign(arm=np.array(names)[TRIAL.arm]).to_csv(tmp_path / "trial.csv", index=False)
    assert_same_bayes_factor(compute_bayes_factor(tmp_path / "trial.csv", control=str(names[0])))


def test_na_beside_two_arms_is_missing(tmp_path):
    pd.concat([TRIAL, TRIAL[:1].assign(arm="NA")]).to_csv(tmp_path / "trial.csv", index=False)
    assert_rejected(tmp_path / "trial.csv", "Missing values in column 'arm', row 62", control=0)
    assert_same_bayes_factor(compute_bayes_factor(tmp_path / "trial.csv", drop_missing=True))


def test_event_times_that_do_not_overlap_have_no_estimate():
    result = compute_bayes_factor(TRIAL.assign(time=TRIAL.time + 10_000 * TRIAL.arm))
    assert result.cox is None
    assert 10 < result.log_bf10 < 100


def test_early_looks_with_one_arm_or_no_event_are_exactly_1():
    trial = {"time": [5, 3, 9, 4], "event": [1, 1, 0, 1], "arm": [0, 0, 1, 1], "x": [1, 4, 2, 2]}
    for options in ({"alternative": "less"}, {"covariates": "x"}, {"noninferiority": 1.3}):
        looks = bfcox.monitor(trial, **COLUMNS, **options, shuffle=False).looks
        assert [look.log_bf10 for look in looks[:2]] == [0, 0]


@pytest.mark.parametrize("unit", [1, 1e-6, 1e9])
@pytest.mark.parametrize("event", [[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 1]])
def test_times_that_differ_by_rounding_are_tied_in_any_unit(unit, event):
    def compute_result(first):
        return compute_bayes_factor(
            {"time": np.array([first, 0.3, 0.5, 0.7]) * unit, "event": event, "arm": [1, 0, 0, 1]}
        )

    assert_same_bayes_factor(compute_result(0.1 + 0.2), compute_result(0.3))
    assert compute_result(0.3 - 1e-8).log_bf10 != compute_result(0.3 + 1e-8).log_bf10


def test_the_tie_method_is_printed_and_an_event_at_time_0_is_kept():
    heavy = simulate_trial(1, grid=100)
    assert "Breslow's method" in str(compute_bayes_factor(heavy, ties="Breslow"))
    assert "Efron's method" in str(compute_bayes_factor(heavy))
    assert_same_bayes_factor(
        compute_bayes_factor(heavy.assign(time=heavy.time - 100)), compute_bayes_factor(heavy)
    )


@pytest.mark.parametrize("value", [-1, np.inf])
def test_impossible_times_are_named_by_row(value):
    assert_rejected(
        TRIAL.assign(time=TRIAL.time.mask(TRIAL.index == 7, value)),
        "'time' is negative or infinite in row 7",
    )
    assert_rejected(
        TRIAL.assign(start=TRIAL.start.mask(TRIAL.index == 3, TRIAL.time)),
        "not before.*row 3",
        start="start",
    )


def test_missing_values_matter_only_in_used_columns():
    incomplete = TRIAL.assign(site=TRIAL.site.mask(TRIAL.index < 2), unused=np.nan)
    assert_same_bayes_factor(compute_bayes_factor(incomplete))
    assert_rejected(incomplete, "column 'site', rows 0, 1. --drop-missing", strata="site")
    assert_same_bayes_factor(
        compute_bayes_factor(incomplete, strata="site", drop_missing=True),
        compute_bayes_factor(TRIAL[2:], strata="site"),
    )


def test_constant_and_collinear_covariates_are_named():
    trial = TRIAL.assign(flat=3.3, twice=2 * TRIAL.entry + 1, copy=np.array(["x", "y"])[TRIAL.arm])
    assert_rejected(trial, "Constant covariates.*flat", covariates="entry,flat")
    assert_rejected(trial, r"collinear: entry, twice\.", covariates="site,entry,twice")
    assert_rejected(trial, r"collinear: arm, copy\[y\]", covariates="copy")
    assert_rejected(
        trial.assign(entry=["ca. 5", *TRIAL.entry[1:]]), "not a number in row 0", covariates="entry"
    )


def test_a_covariates_unit_and_the_row_order_change_nothing():
    moved = TRIAL.assign(entry=TRIAL.entry / 365.25 + 2000)[::-1]
    assert compute_bayes_factor(moved, covariates="entry").log_bf10 == pytest.approx(
        compute_bayes_factor(TRIAL, covariates="entry").log_bf10, abs=1e-6
    )


def test_overwhelming_evidence_stays_finite_everywhere(cli, tmp_path):
    simulate_trial(1, n=6000, hr=0.1).to_csv(tmp_path / "trial.csv")
    flags = [tmp_path / "trial.csv", "--time", "time", "--event", "event", "--arm", "arm"]
    assert cli("test", *flags, "--json").json["log_bf10"] > 710
    for command in (["test"], ["monitor", "--every", 500], ["sensitivity"]):
        finished = cli(*command, *flags, "--plot", tmp_path / "plot.svg")
        assert "e+" in finished.out
        assert "inf" not in finished.out + finished.err


def test_a_misspelt_column_gets_a_suggestion():
    assert_rejected(TRIAL, "no column 'tiem'. Did you mean 'time'", time="tiem")


def test_a_mistyped_stratum_shows_and_a_spreadsheet_error_is_missing():
    assert "Strata of one row, which add nothing: l." in str(
        compute_bayes_factor(TRIAL.assign(site=["l", *TRIAL.site[1:]]), strata="site")
    )
    assert_rejected(
        TRIAL.assign(site=["#REF!", *TRIAL.site[1:]]), "column 'site', row 0", strata="site"
    )


def test_an_id_that_is_the_cluster_may_repeat_and_the_outcome_is_no_covariate():
    eyes = TRIAL.assign(id=TRIAL.index // 2)
    assert_same_bayes_factor(
        compute_bayes_factor(eyes, strata="id"),
        compute_bayes_factor(eyes.rename(columns={"id": "pair"}), strata="pair"),
    )
    assert_rejected(TRIAL, "outcome cannot be a covariate of itself: time", covariates="entry,Time")
