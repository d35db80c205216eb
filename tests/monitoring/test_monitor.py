import datetime
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bfcox
from bfcox.base.keywords import translate_flags
from tests.oracle import COLUMNS, simulate_trial, trials

CGD = {"enrolled": "enrolled", "event": "infection", "arm": "arm", "control": "placebo"}


def monitor_cgd(**options):
    return bfcox.monitor(bfcox.example("cgd"), **CGD, end="ended", alternative="less", **options)


def cut_trial(trial, calendar_time):
    known = trial[trial.entry <= calendar_time]
    return known.assign(
        event=known.event * (known.entry + known.time <= calendar_time),
        time=np.minimum(known.time, calendar_time - known.entry + 1e-12),
    )


def compute_bayes_factor(trial, **options):
    return bfcox.bayes_factor(trial, **COLUMNS, control=0, treated=1, **options)


def get_log_bf10s(result):
    return [look.log_bf10 for look in result.looks]


@settings(max_examples=25)
@given(trials, st.sampled_from([{}, {"strata": "site", "ties": "breslow"}, {"start": "start"}]))
def test_a_look_equals_a_test_on_the_data_cut_at_its_date(trial, options):
    result = bfcox.monitor(trial, **COLUMNS, enrolled="entry", **options)
    for look in result.looks[::4]:
        known = cut_trial(trial, look.date)
        if "start" in options:
            known = known[known.start + 1e-9 < known.time]
        expected = compute_bayes_factor(known, **options)
        assert look.log_bf10 == pytest.approx(expected.log_bf10, abs=1e-8)
        assert look.events == expected.events
        assert look.n == expected.n or "start" in options


@settings(max_examples=25)
@given(trials, st.integers(20, 250))
def test_what_happens_after_a_look_cannot_change_it(trial, calendar_time):
    later = trial.entry + trial.time > calendar_time
    rewritten = trial.assign(
        time=trial.time + 77 * later,
        event=np.where(later, 1 - trial.event, trial.event),
        site=np.where(trial.entry > calendar_time, 9, trial.site),
    )
    one, other = (
        [
            look
            for look in bfcox.monitor(t, **COLUMNS, enrolled="entry", strata="site").looks
            if look.date <= calendar_time and look.events
        ]
        for t in (trial, rewritten)
    )
    assert [(x.date, x.n, x.events) for x in one] == [(x.date, x.n, x.events) for x in other]
    assert [x.log_bf10 for x in one] == pytest.approx([x.log_bf10 for x in other], abs=1e-9)


def test_a_replay_adds_patients_with_their_whole_follow_up():
    trial = simulate_trial(1, n=700, grid=5).sort_values(
        "arm", key=lambda arm: arm.index > 3, kind="stable"
    )
    result = bfcox.monitor(trial, **COLUMNS, shuffle=False)
    assert [look.n for look in result.looks] == list(range(1, 701))
    assert result.looks[0].log_bf10 == 0
    for n in (2, 3, 10, 257, 700):
        assert result.looks[n - 1].log_bf10 == pytest.approx(
            compute_bayes_factor(trial[:n]).log_bf10, abs=1e-9
        )
    assert "replay, not an interim analysis" in str(result)


def test_a_shuffled_replay_follows_its_seed_and_ends_at_the_same_value():
    first, repeated, other = (
        get_log_bf10s(bfcox.monitor(simulate_trial(2), **COLUMNS, shuffle=True, seed=seed))
        for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert first[-1] == pytest.approx(other[-1])


def test_a_patients_intervals_arrive_together_and_count_once():
    trial = simulate_trial(3).assign(start=0.0).reset_index(names="id")
    halves = pd.concat(
        [trial.assign(time=trial.time / 2, event=0), trial.assign(start=trial.time / 2)]
    )
    for calendar in ({}, {"enrolled": "entry"}):
        whole, split = (
            bfcox.monitor(t, **COLUMNS, start="start", **calendar) for t in (trial, halves)
        )
        assert get_log_bf10s(split) == pytest.approx(get_log_bf10s(whole))
        assert [look.n for look in split.looks] == [look.n for look in whole.looks]


def test_cgd_first_passes_20_on_10_march_1989():
    result = monitor_cgd()
    assert (result.decision, result.stopped_at.events) == ("H1", 13)
    assert result.stopped_at.date == datetime.date(1989, 3, 10)
    assert result.looks[-1].events == 44
    assert result.analysis.log_bf10 == pytest.approx(result.stopped_at.log_bf10)
    assert result.to_dict()["stopped_at"]["date"] == "1989-03-10"


@pytest.mark.parametrize(
    ("unit", "days"), [("days", 1), ("weeks", 7), ("Months", 30.4375), ("year", 365.25)]
)
def test_any_unit_of_time_gives_the_looks_of_the_dates(unit, days):
    trial = bfcox.example("cgd").eval(f"span = days / {days}").round({"span": 10})
    result = bfcox.monitor(trial, **CGD, time="span", time_unit=unit, alternative="less")
    assert [look.date for look in result.looks] == [look.date for look in monitor_cgd().looks]
    assert get_log_bf10s(result) == pytest.approx(get_log_bf10s(monitor_cgd()), abs=1e-9)


def test_times_of_day_fall_on_their_own_date():
    trial = bfcox.example("cgd")
    timed = trial.assign(enrolled=trial.enrolled + " 08:30", ended=trial.ended + "T17:45:00")
    looks = bfcox.monitor(timed, **CGD, end="ended").looks
    assert [(x.date, x.n, x.events) for x in looks] == [
        (x.date, x.n, x.events) for x in monitor_cgd().looks
    ]


def test_planned_looks_and_those_not_reached():
    result = monitor_cgd(looks="10,20,60", dates="1989-01-01,1995-01-01")
    assert [look.events for look in result.looks] == [4, 10, 20]
    assert result.not_reached == (60, datetime.date(1995, 1, 1))
    assert "Not reached: 60 events, 1995-01-01" in str(result)
    assert [look.events for look in monitor_cgd(every=10).looks] == [10, 20, 30, 40]
    nothing = monitor_cgd(looks=[100])
    assert (nothing.looks, nothing.decision, nothing.stopped_at) == ((), "continue", None)
    assert "no planned look" in str(nothing)


def test_thresholds_and_the_minimum_and_maximum_events():
    late = monitor_cgd(min_events=14)
    assert late.stopped_at == next(
        x for x in late.looks if x.events >= 14 and x.log_bf10 >= math.log(20)
    )
    capped = monitor_cgd(max_events=9, every=4)
    assert (capped.decision, capped.at_maximum, capped.looks[-1].events) == (
        "inconclusive",
        True,
        9,
    )
    assert monitor_cgd(looks="4,8").headline.startswith("Inconclusive")
    assert monitor_cgd(upper="none").decision == "continue"
    harm = bfcox.monitor(
        bfcox.example("cgd"), **CGD, end="ended", alternative="greater", lower="1/10"
    )
    assert harm.decision == "H0"
    assert (
        harm.stopped_at.log_bf10
        <= math.log(0.1)
        < min(get_log_bf10s(harm)[: harm.stopped_at.number - 1])
    )


def test_several_priors_give_what_each_gives_alone():
    priors = ["cauchy(0, 0.707)", "normal(-0.5, 0.001)", "normal(0, 0.1)"]
    together = monitor_cgd(prior=",".join(priors))
    for prior, path in zip(priors, together.trajectories, strict=True):
        assert path.log_bf10 == pytest.approx(get_log_bf10s(monitor_cgd(prior=prior)), abs=1e-9)
        assert path.decision == monitor_cgd(prior=prior).decision
    assert together.to_frame().shape == (38, 12)


def test_adjusted_looks_survive_constant_covariates_and_equal_the_test():
    options = {"covariates": "age,sex", "frailty": "center", "seed": 3}
    result = monitor_cgd(looks="1,2,13", **options)
    cut = bfcox.bayes_factor(
        bfcox.example("cgd"), **CGD, end="ended", alternative="less", cutoff="1989-03-10", **options
    )
    assert result.looks[-1].log_bf10 == pytest.approx(cut.log_bf10, abs=0.04)
    assert monitor_cgd(looks="1,2,13", categorical="center").analysis.method == "bridge"


def test_a_sampled_look_near_a_threshold_is_sampled_more_finely():
    options = {"looks": [13], "covariates": "age,sex", "frailty": "center", "upper": 1000}
    rough = monitor_cgd(**options).looks[0]
    close = monitor_cgd(**options | {"upper": math.exp(rough.log_bf10)})
    assert close.looks[0].log_bf10_error <= 0.001 < rough.log_bf10_error
    exact = monitor_cgd(looks=[13]).looks[0].log_bf10
    close = monitor_cgd(looks=[13], method="bridge", upper=math.exp(exact))
    assert "too close" in str(close)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"upper": 0.05, "lower": 20}, "--upper must be a number above 1"),
        ({"shuffle": True}, "--shuffle is for a replay"),
        ({"dates": "01/02/1989"}, "a date such as"),
        ({"looks": "2.5"}, "whole number"),
        ({"min_events": 30, "max_events": 20}, "above --max-events"),
    ],
)
def test_bad_rules_are_named(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        monitor_cgd(**options)


def test_too_many_looks_are_refused_at_once():
    with pytest.raises(bfcox.InputError, match="Look less often"):
        bfcox.monitor(simulate_trial(1, n=200_000), **COLUMNS)


# (date, patients, events, log BF10) at each date of an infection, from an independent program that
# integrates on dense Gauss-Legendre panels. In R, on the data censored at that date:
# log_l <- Vectorize(function(b)
#   coxph(Surv(days, infection) ~ I(arm == "interferon"), cut, init = b, iter.max = 0)$loglik[1])
# log(integrate(function(b) exp(log_l(b) - log_l(0)) * 2 * dnorm(b), -10, 0)$value)
CGD_LOOKS = [
    ("1988-09-05", 3, 1, 0.2998924592),
    ("1988-10-23", 18, 2, 0.7848995983),
    ("1988-11-06", 21, 3, 1.0964981388),
    ("1988-12-06", 54, 4, 1.4170020088),
    ("1989-01-07", 72, 5, 0.9403567882),
    ("1989-01-26", 90, 6, 1.3306976133),
    ("1989-02-08", 97, 9, 2.4367787033),
    ("1989-02-10", 97, 10, 2.9377044294),
    ("1989-02-17", 103, 12, 2.5635461477),
    ("1989-03-10", 116, 13, 3.4208510308),
    ("1989-03-21", 128, 14, 2.4043173385),
    ("1989-03-27", 128, 15, 2.8278961197),
    ("1989-04-04", 128, 17, 3.1518762903),
    ("1989-04-27", 128, 18, 2.4880951631),
    ("1989-05-03", 128, 19, 2.9752737805),
    ("1989-05-09", 128, 20, 2.854961995),
    ("1989-05-10", 128, 21, 3.4205504283),
    ("1989-05-17", 128, 22, 2.6441785492),
    ("1989-06-01", 128, 23, 3.1489824292),
    ("1989-06-05", 128, 24, 2.5894733869),
    ("1989-06-09", 128, 25, 2.8277255807),
    ("1989-07-03", 128, 26, 3.1188558815),
    ("1989-07-15", 128, 27, 3.5588769173),
    ("1989-07-19", 128, 28, 4.2786783652),
    ("1989-07-25", 128, 29, 4.9725167752),
    ("1989-07-27", 128, 30, 5.4596199953),
    ("1989-07-31", 128, 31, 4.9134529335),
    ("1989-08-01", 128, 32, 4.3279344748),
    ("1989-08-09", 128, 34, 3.8371598931),
    ("1989-08-15", 128, 35, 3.3599529641),
    ("1989-08-29", 128, 37, 3.065540993),
    ("1989-08-30", 128, 38, 2.5440004024),
    ("1989-09-01", 128, 39, 2.9015362847),
    ("1989-09-06", 128, 40, 3.2866481075),
    ("1989-09-17", 128, 41, 3.8649969971),
    ("1989-10-02", 128, 42, 4.384733971),
    ("1989-10-18", 128, 43, 4.2990260777),
    ("1989-10-26", 128, 44, 4.804969092),
]


@pytest.mark.parametrize("follow_up", ["--end ended", "--time days --time-unit days"])
def test_reference_calendar_looks_of_cgd(tmp_path, cli, follow_up):
    path = tmp_path / "cgd.csv"
    bfcox.example("cgd").to_csv(path, index=False)
    columns = f"{follow_up} --event infection --arm arm --control placebo --enrolled enrolled"
    looks = cli("monitor", path, *columns.split(), "--alternative", "less", "--json").json["looks"]
    for look, (date, patient_count, event_count, log_bf10) in zip(looks, CGD_LOOKS, strict=True):
        assert (look["date"], look["n"], look["events"]) == (date, patient_count, event_count)
        assert look["log_bf10"] == pytest.approx(log_bf10, abs=1e-8)


@pytest.mark.parametrize("follow_up", ["--end end_date", "--time time --time-unit days"])
def test_reference_calendar_looks(shared, cli, follow_up):
    flags = f"{follow_up} --event event --arm arm --enrolled entry_date --alternative less --json"
    for file, expected in pd.read_csv(shared / "reference/calendar_looks.csv").groupby("file"):
        looks = pd.DataFrame(
            cli("monitor", shared / "data/survival" / file, *flags.split()).json["looks"]
        )
        exact = ["date", "n", "events"]
        assert looks[exact].to_numpy().tolist() == expected[exact].to_numpy().tolist()
        assert looks.log_bf10.tolist() == pytest.approx(expected.log_bf10.tolist(), abs=1e-8)


@pytest.mark.parametrize("adjustment", [{}, {"covariates": "entry"}])
def test_the_headline_reports_harm(adjustment):
    trial, options = simulate_trial(1, 300, hr=2.38), {**COLUMNS, **adjustment}
    test = bfcox.bayes_factor(trial, **options, alternative="less")
    other_side = bfcox.bayes_factor(trial, **options, alternative="greater")
    assert test.log_bf_harm == pytest.approx(other_side.log_bf10, abs=0.02)
    assert "harm" not in other_side.headline
    for result in (
        test,
        bfcox.monitor(trial, **options, alternative="less", enrolled="entry", every=100),
        bfcox.sensitivity(trial, **options, alternative="less"),
        bfcox.bayes_factor(hr=2.38, ci=(1.6, 3.54), alternative="less"),
    ):
        assert "evidence of harm" in result.headline


def test_a_prior_that_excludes_harm_still_gives_a_bayes_factor():
    options = {"alternative": "less", "prior": "normal(-0.5, 0.0001)"}
    result = bfcox.bayes_factor(simulate_trial(1), **COLUMNS, **options)
    default = bfcox.bayes_factor(simulate_trial(1), **COLUMNS, alternative="less")
    assert result.log_bf_harm == pytest.approx(default.log_bf_harm, abs=1e-6)
    assert math.isfinite(result.log_bf10)
