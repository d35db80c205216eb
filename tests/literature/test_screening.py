"""All sentences here are made up."""

import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bfcox.literature.extraction.ratios import extract
from bfcox.literature.labels.context import Context
from bfcox.literature.labels.randomisation import is_arm_comparison, is_randomised_trial
from bfcox.literature.mining.screening import find_exclusion_reason, matches_query


@pytest.mark.parametrize(
    ("text", "with_cox", "without"),
    [
        ("A Cox model gave the Hazard Ratio.", True, True),
        ("COX REGRESSION (HR 1.2)", True, True),
        ("cox's model, aHR 1.2", True, True),
        ("The <i>hazard</i>&nbsp;ratio was low.", False, True),
        ("Wilcoxon test; HRs were low", False, True),
        ("Cox regression of three thresholds", False, False),
        ("Cox: HRadj 1.2", True, True),
        ("Cox: AHR = 1.2", True, True),
        ("COX-2 in SHR rats", False, False),
        ("In a Cox model the relative hazard was 1.5 (95% CI 1.2-2.0).", True, True),
        ("In a Cox model the relative risk was 1.5 (95% CI 1.2-2.0).", True, True),
        ("The hazard of death on A was 1.5 (95% CI 1.2-2.0).", False, True),
        ("A Cox proportional hazards model found nothing.", False, False),
        ("THREE COX MODELS", False, False),
    ],
)
def test_query(text, with_cox, without):
    assert (matches_query(text), matches_query(text, require_cox=False)) == (with_cox, without)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("HR 0.61, 95% CI 0.42-0.88", None),
        ("HR 0.2, 95% CI 0.1-0.6", None),  # 0.249, 0.11 and 0.56 round to these
        ("HR 0.20, 95% CI 0.10-0.60", "not log-symmetric"),
        ("HR 0.70, 95% CI 0.50-0.90", "not log-symmetric"),
        ("HR 0.61 (0.42-0.88)", "level not stated"),
        ("HR 0.61, 9% CI 0.42-0.88", "level out of range"),
        ("HR 0.1, 95% CI 0.0-0.4", "not positive"),
        ("HR 1.2, 95% CI 1.2-1.3", "estimate equals a bound"),
        ("HR 2.26, 95% CI 1.04-2.21", "estimate outside its interval"),
    ],
)
def test_rules(text, reason):
    assert find_exclusion_reason(extract(text)[0]) == reason


def test_an_assumed_level_only_replaces_a_missing_one():
    assert find_exclusion_reason(extract("HR 0.61 (0.42-0.88)")[0], 95) is None
    assert find_exclusion_reason(extract("HR 0.61, 9% CI 0.42-0.88")[0], 95) == "level out of range"


@given(st.floats(-2, 3), st.floats(0.02, 1), st.integers(1, 4))
def test_rounding_never_makes_a_wald_interval_asymmetric(b, se, decimals):
    hr, lower, upper = (f"{math.exp(b + z * se):.{decimals}f}" for z in (0, -1.96, 1.96))
    assume(0 < float(lower) < float(hr) < float(upper))
    assert find_exclusion_reason(extract(f"HR {hr} (95% CI {lower}-{upper})")[0]) is None


@pytest.mark.parametrize(
    ("title", "abstract", "types", "expected"),
    [
        ("A or B: a randomised phase 3 trial", "", [], True),
        ("A or B", "", ["Journal Article", "Randomized Controlled Trial"], True),
        ("A or B", "We randomly assigned 300 patients.", [], True),
        ("A or B", "Patients were centrally randomized to A or B.", [], True),
        ("A or B", "In this open-label, randomised, phase 2 trial we gave A.", [], True),
        ("A or B: a non-randomised study", "", [], False),
        ("A non\u2010randomized cohort study", "", [], False),
        ("A Non \u2013 Randomised Trial", "", [], False),
        ("A quasi&#8208;randomised trial", "", [], False),
        ("A or B", "Patients were non\u2011randomly assigned to A or B.", [], False),
        ("A or B", "The ALPHA trial randomised patients to A or B.", [], True),
        ("A or B", "BETA randomized 300 women.", [], True),
        ("A or B", "This intergroup, phase III study compared A with B.", [], True),
        ("A versus B: a phase 3 trial", "", [], True),
        ("A", "This single-arm phase III study compared A with historical controls.", [], False),
        ("A", "A helped. A phase III trial of A versus B is needed.", [], False),
        ("A or B: a meta-analysis", "Patients were randomised.", [], False),
        ("A or B in three randomized controlled trials", "", [], False),
        ("A or B", "A randomized trial is needed. Randomised trials disagree.", [], False),
        ("A or B", "In this Mendelian randomization study we used a random sample.", [], False),
        ("A score", "Patients were randomly assigned to training and test sets.", [], False),
    ],
)
def test_randomised_trials(title, abstract, types, expected):
    assert is_randomised_trial(title, abstract, types) is expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Low marker expression predicted longer survival", True),
        ("Stage was an independent prognostic factor", True),
        ("Higher baseline CRP levels were associated with death", True),
        ("Stage predicted relapse. Fewer died on the drug", False),
        ("The drug was associated with longer survival", False),
        ("Adjusted for prognostic factors, survival was longer than with placebo", False),
    ],
)
def test_prognostic_contrasts(words, expected):
    text = f"{words} (HR 0.70; 95% CI 0.55-0.89)."
    assert is_arm_comparison("", Context.from_triple(text, extract(text)[0])) is not expected
