"""Tables of published results as reviewers keep them, read alike by every verb."""

import math
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bfcox
from bfcox import InputError
from bfcox.io.estimates.table import read_estimate_table

RATIOS = {"hr": [0.66, 0.88, 0.79], "lower": [0.53, 0.74, 0.66], "upper": [0.82, 1.03, 0.95]}
HR, LOWER, UPPER = RATIOS.values()
LOGS = {"log_hr": [-0.42, -0.13, -0.24], "se": [0.11, 0.084, 0.093]}
POOLING = [bfcox.meta, bfcox.elicit]


def read_estimates(table, **options):
    return read_estimate_table(table, **options).rows[[*RATIOS, "level"]].fillna(95).to_dict("list")


@pytest.mark.parametrize(
    ("lower", "upper", "level"),
    [
        ("95% CI lower", "95% CI upper", 95),
        ("Lower 90% CI", "Upper 90% CI", 90),
        ("97.5% CI low", "97.5% CI high", 97.5),
        ("lower .99", "upper .99", 99),
        ("LCI", "UCI", 95),
        ("CI Start", "CI End", 95),
    ],
)
def test_limits_take_the_level_in_their_headings(lower, upper, level):
    assert read_estimates({"HR": HR, lower: LOWER, upper: UPPER}) == RATIOS | {"level": [level] * 3}


def test_quantiles_as_headings_give_the_level_between_them():
    table = {"hr": HR, "5 %": LOWER, "95 %": UPPER}
    assert read_estimates(table, named={"lower": "5 %", "upper": "95 %"})["level"] == [90] * 3


@settings(max_examples=40)
@given(
    limits=st.lists(st.integers(1, 999), min_size=3, max_size=3, unique=True).map(sorted),
    mark=st.sampled_from(".,·"),
    between=st.sampled_from(["-", "–", " to ", ", ", "; ", " - "]),
    brackets=st.sampled_from(["()", "[]"]),
    is_apart=st.booleans(),
)
def test_a_result_in_one_cell_is_its_three_numbers(limits, mark, between, brackets, is_apart):
    lower, hr, upper = (f"{number / 100:.2f}".replace(".", mark) for number in limits)
    table = {"HR (90% CI)": [f"{hr} {brackets[0]}{lower}{between}{upper}{brackets[1]}"]}
    if is_apart:
        table = {"HR": [limits[1] / 100], "90% CI": [f"{lower}{between}{upper}"]}
    expected = dict(zip(("lower", "hr", "upper"), ([x / 100] for x in limits), strict=True))
    assert read_estimates(table) == expected | {"level": [90]}


def test_a_cell_may_state_its_own_level_and_a_bad_one_is_named():
    cells = ["0.66 (0.53-0.82)", "0.87 (97.5% CI 0.73 to 1.04)"]
    assert read_estimates({"HR": cells})["level"] == [95, 97.5]
    with pytest.raises(InputError, match=r"not of the form .* in row 2 .*p = 0.3"):
        read_estimates({"HR": [*cells, "0.9 (p = 0.3)"]})


@pytest.mark.parametrize("function", [bfcox.meta, bfcox.bayes_factor])
@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (RATIOS | {"level": [90, 95, 90]}, {"level": 90}, "another level in row 1"),
        ({"hr": HR, "95% CI low": LOWER, "95% CI high": UPPER}, {"level": 90}, "another level"),
        ({"hr": HR, "90% CI low": LOWER, "95% CI high": UPPER}, {}, "different levels"),
        (LOGS, {"level": 90}, "no use for log hazard ratios"),
        (LOGS, {"events": "control,treated"}, "no column 'control'"),
        ({"TE": HR, "lower": LOWER, "upper": UPPER}, {"hr": "TE"}, "holds logarithms"),
        ({"yi": LOGS["log_hr"], "vi": LOGS["se"]}, {}, "If 'yi' holds log hazard ratios"),
        ({"os_hr": HR, "lower": LOWER, "upper": UPPER, "pfs_hr": HR}, {"hr": "pfs_hr"}, "Name the"),
        ({"hr": HR, "lower_97.5": LOWER, "upper_97.5": UPPER}, {}, "Is 97.5 in 'lower_97.5'"),
        ({"hr": HR, "Lower 2.5% CL": LOWER, "Upper 2.5% CL": UPPER}, {}, "no plausible level"),
        (
            RATIOS | {"included": ["yes", "No (duplicate)", "yes"]},
            {},
            "neither yes nor no in row 1",
        ),
        (RATIOS | {"included": ["x", "", "x"]}, {}, "neither yes nor no in row 1"),
        ({"study": [], "hr": [], "CI": []}, {}, "has 0 "),
        (RATIOS | {"aHR": [0.7, 0.9, 0.8]}, {"hr": "aHR"}, "Name the limits"),
    ],
)
def test_an_ambiguous_table_is_rejected(function, table, options, message):
    with pytest.raises(InputError, match=message):
        function(table, **options)


def test_a_second_hazard_ratio_has_its_own_limits():
    table = RATIOS | {"aHR": [1.0] * 3, "aHR lower": [0.5] * 3, "aHR upper": [2.0] * 3}
    assert read_estimates(table, named={"hr": "aHR"})["upper"] == [2] * 3


def test_events_beside_logarithms_are_used():
    table = {"log_hr": [math.log(0.25)], "se": [math.log(9) / 2 / 1.959964], "c": [16], "t": [4]}
    pooled = bfcox.meta(table, events="c,t")
    alone = bfcox.bayes_factor(hr=0.25, ci=(0.25 / 3, 0.75), events=(16, 4))
    assert pooled.log_bf10_fixed == pytest.approx(alone.log_bf10, abs=1e-5)


@pytest.mark.parametrize("function", [*POOLING, bfcox.bayes_factor])
@pytest.mark.parametrize(
    "change",
    [
        {"measure": ["HR", "OR", "HR"]},
        {"sm": ["", "Peto OR", ""]},
        {"Effect measure": ["", "Rate ratio", ""]},
        {"scale": ["HR", "logHR", "HR"]},
        {name: [values[0], None, values[2]] for name, values in RATIOS.items()}
        | {"log_hr": [None, -0.13, None], "se": [None, 0.08, None]},
    ],
)
def test_mixed_scales_are_rejected_with_their_row(function, change):
    with pytest.raises(InputError, match=r"mixes scales.*row 1"):
        function(RATIOS | change)


@pytest.mark.parametrize("function", POOLING)
@pytest.mark.parametrize("column", ["Study or Subgroup", "Author", "Name"])
@pytest.mark.parametrize(
    "name",
    [
        "Subtotal (95% CI)",
        "Overall (I-squared = 40.0%, p = 0.17)",
        "D+L Overall",
        "Subgroup, DL",
        "exp(theta)",
        "All trials",
        "RE Model",
        "Grand total",
        "Fixed",
        "Bayesian pooled OS",
        "Overall I2=0%",
        "Prediction interval",
    ],
)
def test_a_pooled_row_is_no_trial(function, column, name):
    with pytest.raises(InputError, match="pooled result, in row 1"):
        function({column: ["a", name, "c"]} | RATIOS)


@pytest.mark.parametrize("function", POOLING)
def test_names_that_only_resemble_a_pooled_row_are_trials(function):
    names = {"population": ["Overall", "Overall", "men"], "study": ["TOTAL (2015)", "ALLHAT", "IV"]}
    assert function(names | RATIOS).prior.sd == pytest.approx(function(RATIOS).prior.sd)


@pytest.mark.parametrize("function", POOLING)
@pytest.mark.parametrize("is_index", [False, True])
def test_a_serial_number_does_not_hide_a_repeated_trial(function, is_index):
    table = pd.DataFrame({"id": [1, 2, 3], "study": ["RE-LY", "b", "RELY"]} | RATIOS)
    with pytest.raises(InputError, match="repeats a trial: 'RE-LY' in rows 0, 2"):
        function(table.set_index("study") if is_index else table)


def test_an_author_may_have_trials_of_several_years():
    table = {"author": ["Ames", "Bell", "Ames"]} | RATIOS
    assert len(bfcox.meta(table | {"year": [2001, 2001, 2005]}).trials) == 3
    with pytest.raises(InputError, match="repeats a trial"):
        bfcox.meta(table | {"year": [2001, 2005, 2001]})


def test_rows_with_one_id_are_one_study_of_a_prior():
    names = ["a", "b", "a"]
    assert bfcox.elicit({"id": names, "study": names} | RATIOS).priors[0].studies == 2


@pytest.mark.parametrize("column", [{"exclude": ["", "yes", ""]}, {"Included": [1, 0, 1]}])
def test_a_row_flagged_as_excluded_is_excluded(column):
    assert [trial.estimate.hr for trial in bfcox.meta(RATIOS | column).trials] == [0.66, 0.79]


def test_an_unnamed_row_among_named_ones_is_rejected():
    with pytest.raises(InputError, match="'study' is blank in row 2"):
        bfcox.meta({"study": ["a", "b", ""]} | RATIOS)


def test_a_patient_option_on_published_results_is_named():
    with pytest.raises(InputError, match=re.escape("`where` is for patient data")):
        bfcox.meta(RATIOS | {"endpoint": ["os"] * 3}, where="endpoint=os")


def test_an_option_for_any_table_is_not_reported_as_a_patient_option():
    with pytest.raises(InputError, match=re.escape("`drop_missing` is for patient data")):
        bfcox.bayes_factor(RATIOS, hr="hr", decimal="point", drop_missing=True)


@pytest.mark.parametrize(
    "top",
    [
        "study,HR (90% CI),lower,upper",
        "study,HR,lo90,hi90",
        ",,90% CI,\nstudy,HR,lower,upper",
        "Table 2. Hazard ratios with 90% confidence intervals,,,\nstudy,HR,lower,upper",
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_level_is_found_wherever_the_top_of_the_table_states_it(tmp_path, top, suffix):
    grid = pd.DataFrame(line.split(",") for line in f"{top}\na,0.66,0.53,0.82".splitlines())
    save = grid.to_csv if suffix == ".csv" else grid.to_excel
    save(tmp_path / f"a{suffix}", index=False, header=False)
    assert read_estimates(tmp_path / f"a{suffix}")["level"] == [90]


def test_the_title_level_applies_only_to_rows_without_a_level(tmp_path):
    (tmp_path / "a.csv").write_text(
        "90% CI unless stated\nhr,lower,upper,level\n2,1,4,\n2,1,4,99\n"
    )
    assert read_estimates(tmp_path / "a.csv")["level"] == [90, 99]


def test_each_of_several_outcomes_keeps_its_own_interval():
    table = {"OS HR": [0.66], "95% CI": ["0.53-0.82"], "PFS HR": [0.66], "PFS CI": ["0.45-0.97"]}
    with pytest.raises(InputError, match="Name the limits"):
        bfcox.bayes_factor(table, hr="PFS HR")
    assert bfcox.bayes_factor(table, hr="PFS HR", ci="PFS CI").results[0].upper == 0.97
    table = {"hr": [0.5], "lower": [0.25], "upper": [1], "adjusted": ["0.66 (0.45-0.97)"]}
    assert (
        bfcox.bayes_factor(pd.DataFrame(table, dtype="category"), hr="adjusted").results[0].upper
        == 0.97
    )


def test_value_labels_are_read_and_not_their_codes(tmp_path):
    inclusion_flags = pd.Categorical(["yes", "no", "yes"], categories=["yes", "no"])
    pd.DataFrame(RATIOS | {"included": inclusion_flags}).to_stata(
        tmp_path / "a.dta", write_index=False
    )
    assert [trial.estimate.hr for trial in bfcox.meta(tmp_path / "a.dta").trials] == [0.66, 0.79]


@pytest.mark.parametrize("function", [*POOLING, bfcox.bayes_factor])
@pytest.mark.parametrize(
    "results",
    [
        {name: [*values[:2], "NR"] for name, values in RATIOS.items()},
        {"HR": ["0.66 (0.53-0.82)", "0.88 (0.74-1.03)", "NR"]},
    ],
)
def test_an_excluded_row_may_hold_words(function, results):
    table = {"study": ["a", "b", "Total"], "excluded": ["", "", "none reported"]} | results
    assert str(function(table)) == str(
        function(table | {name: [*cells[:2], ""] for name, cells in results.items()})
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"measure": ["HR", "unadjusted HR", "HR (log-rank)"]},
        {"acronym": ["NR", "NR", "X"], "registry_id": ["-", "-", "NCT01234567"]},
        {"included": [120, 340, 95]},
    ],
)
def test_irrelevant_columns_exclude_no_study(columns):
    table = {"study": ["a", "b", "c"]} | RATIOS | columns
    assert len(bfcox.meta(table).trials) == bfcox.elicit(table).priors[0].studies == 3


def test_concatenated_frames_keep_their_studies_distinct():
    frame = pd.DataFrame(RATIOS)
    assert bfcox.elicit(pd.concat([frame, frame * 2])).priors[0].studies == 6


def test_a_level_of_evidence_is_no_confidence_level():
    with pytest.raises(InputError, match="level must be a percentage from 50"):
        bfcox.elicit(RATIOS | {"level": [1, 2, 2]})


@pytest.mark.parametrize("name", ["CI", "% CI", "confidence"])
def test_an_ambiguous_heading_is_the_level_only_if_it_holds_levels(name):
    assert read_estimates(RATIOS | {name: ["90%", "0.95", ""]})["level"] == [90, 95, 95]
    assert read_estimates(RATIOS | {name: ["high", "low", "0.8-0.9"]})["level"] == [95] * 3
