import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bfcox
from bfcox.base.keywords import translate_flags
from tests.oracle import COLUMNS, simulate_trial

Z = stats.norm.ppf(0.975)


@given(st.floats(-3, 3), st.floats(0.002, 2), st.floats(-1, 1), st.floats(0.01, 5))
def test_a_normal_prior_gives_the_closed_form(estimate, se, loc, scale):
    hr, lower, upper = np.exp(estimate + se * np.array([0, -Z, Z]))
    result = bfcox.bayes_factor(hr=hr, ci=(lower, upper), prior=f"normal({loc}, {scale})")
    expected = stats.norm.logpdf(estimate, loc, math.hypot(se, scale))
    assert result.log_bf10 == pytest.approx(
        expected - stats.norm.logpdf(estimate, 0, se), abs=1e-6, rel=1e-9
    )
    shrunk = (estimate * scale**2 + loc * se**2) / (scale**2 + se**2)
    assert math.log(result.posterior.median) == pytest.approx(shrunk, abs=1e-7)


def test_actt1_and_the_range_that_rounding_allows(cli):
    assert bfcox.bayes_factor(hr=1.29, ci=(1.12, 1.49)).bf10 == pytest.approx(31.8, abs=0.05)
    actual = cli(
        "test", "--hr", 1.29, "--ci", "1.12,1.49", "--alternative", "greater", "--json"
    ).json
    minimum, maximum = actual["log_bf10_range"]
    assert round(actual["bf10"], 1) == 63.6
    assert np.exp([minimum, maximum]).round().tolist() == [40, 107]
    assert actual["log_bf10_error"] == pytest.approx((maximum - minimum) / 2)
    assert actual["approximate"]
    assert "approximate" in cli("test", "--hr", 1.29, "--ci", "1.12,1.49").out


def test_an_interval_may_be_typed_as_printed_and_coarse_rounding_is_pointed_out():
    assert bfcox.bayes_factor(hr=1.29, ci="1.12 to 1.49").bf10 == pytest.approx(31.8, abs=0.05)
    assert "more digits" in str(bfcox.bayes_factor(hr=1.10, ci=(1.00, 1.20)))


def test_a_dropped_trailing_zero_does_not_widen_the_range():
    typed = bfcox.bayes_factor(hr="0.70", ci="0.55,0.90")
    assert bfcox.bayes_factor(hr=0.7, ci=(0.55, 0.9)).log_bf10_range == typed.log_bf10_range
    assert (
        bfcox.bayes_factor(hr="0.700", ci="0.550,0.900").log_bf10_error < typed.log_bf10_error / 9
    )


@given(st.floats(-1, 1), st.floats(0.05, 0.4), st.sampled_from(["two-sided", "less"]))
def test_the_range_holds_the_unrounded_result(estimate, se, side):
    exact = np.exp(estimate + se * np.array([0, -Z, Z]))
    hr, *ci = (f"{value:.2f}" for value in exact)
    minimum, maximum = bfcox.bayes_factor(hr=hr, ci=ci, alternative=side).log_bf10_range
    truth = bfcox.bayes_factor(hr=exact[0], ci=exact[1:], alternative=side).log_bf10
    assert minimum - 1e-6 <= truth <= maximum + 1e-6


def reanalyse_summary(result, with_events=True):
    events = (result.control.events, result.treated.events) if with_events else None
    return bfcox.bayes_factor(
        hr=result.cox.hr, ci=(result.cox.lower, result.cox.upper), events=events
    )


def test_events_bring_the_result_closer_to_the_patients():
    exact = bfcox.bayes_factor(
        simulate_trial(1, n=200, hr=0.25).eval("event = event * (time < 40)"), **COLUMNS
    )
    errors = [
        abs(reanalyse_summary(exact, known).log_bf10 - exact.log_bf10) for known in (True, False)
    ]
    assert errors[0] < 0.05 < 0.3 < errors[1]


def test_a_table_gives_each_rows_result_and_names_bad_rows(tmp_path, cli):
    path = tmp_path / "results.csv"
    path.write_text(
        "Id;HR;Lower;Upper;Level\n=a;0,70;0,55;0,90;90\nb;2,1;2,5;3,0;\nc;1,29;1,12;1,49;\n"
    )
    rows = cli("test", path, "--json", "--table", tmp_path / "out.csv").json["results"]
    alone = bfcox.bayes_factor(hr="0.70", ci="0.55,0.90", level=90)
    assert rows[0]["log_bf10"] == pytest.approx(alone.log_bf10)
    assert rows[0]["log_bf10_most"] == pytest.approx(alone.log_bf10_range[1])
    assert "not inside" in rows[1]["problem"]
    assert math.exp(rows[2]["log_bf10"]) == pytest.approx(31.8, abs=0.05)
    assert pd.read_csv(tmp_path / "out.csv")["id"][0] == "'=a"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hr": 0.7}, "both"),
        ({"hr": 0.7, "ci": "0.9,0.5"}, "not inside"),
        ({"hr": 0.7, "ci": "0.055,0.90"}, "far from the hazard ratio"),
        ({"hr": 0.7, "ci": "0.55,0.9", "events": "0,5"}, "--events must be a whole number"),
        ({"hr": 0.7, "ci": "0.55,0.9", "level": 9}, "not plausible"),
    ],
)
def test_bad_results_are_refused(options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.bayes_factor(**options)


@pytest.mark.parametrize(
    ("hr", "ci", "events", "message"),
    [
        ("0.30", "0.13,0.69", "8,24", "contradict"),
        ("3.33", "1.45,7.69", "24,8", "contradict"),
        ("0.70", "0.60,0.82", "30,21", "too few"),
    ],
)
def test_counts_that_contradict_the_result_are_refused(hr, ci, events, message):
    with pytest.raises(bfcox.InputError, match=message):
        bfcox.bayes_factor(hr=hr, ci=ci, events=events)


@pytest.mark.parametrize("allocation", [1 / 4, 1 / 2, 1, 2, 3, 4, 5])
@pytest.mark.parametrize("hr", [0.3, 0.5, 1, 3])
def test_unequal_allocation_is_no_contradiction(hr, allocation):
    events = (40, round(40 * hr * allocation))
    limits = hr * np.exp(math.hypot(*np.power(events, -0.5)) * np.array([-Z, Z]))
    assert bfcox.bayes_factor(hr=hr, ci=limits, events=events).events == sum(events)


def test_reference_oncology_comparisons(shared):
    errors = []
    for _, trial in pd.read_csv(shared / "data/survival/oncology/kmdata_long.csv").groupby(
        "dataset"
    ):
        exact = bfcox.bayes_factor(trial, **COLUMNS)
        errors.append(abs(reanalyse_summary(exact).log_bf10 - exact.log_bf10))
    print(f"95th percentile of the error in log BF10: {np.quantile(errors, 0.95):.4f}")
    assert len(errors) == 304
    assert np.quantile(errors, 0.95) < 0.03


def test_a_tables_exclusions_are_counted_and_its_decimal_mark_can_be_named(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("hr;lower;upper;excluded\n1,250;1,050;1,488;no\n2,000;1,000;4,000;retracted\n")
    result = bfcox.bayes_factor(path, decimal="comma")
    assert ([row.hr for row in result.results], result.excluded) == ([1.25], 1)
