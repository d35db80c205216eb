import csv
import math
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import bfcox
from bfcox import InputError
from bfcox.literature.estimates import COLUMNS, Estimate
from bfcox.literature.estimates_table import read_estimates
from bfcox.literature.mining.edits import EstimatesFile
from tests.literature import exports
from tests.literature.exports import PAPERS, write_file

STORED = Path(__file__).parents[1] / "stored/estimates_v1.csv"


def test_version_1_opens():
    frame = read_estimates(STORED)
    assert list(frame.columns) == list(COLUMNS) == list(Estimate._fields)
    first = frame.iloc[0]
    assert first[["hr", "lower", "upper", "level", "year"]].tolist() == [0.8, 0.64, 1, 95, 2015]
    assert (first.subfields, first.randomised, first.pmid) == (
        ("hematology", "oncology"),
        True,
        "101",
    )
    assert frame.excluded.tolist() == ["", "level not stated", "no estimate"]
    assert frame.title[1] == "=A made-up title"
    assert frame.level.isna().tolist() == [False, True, True]


def test_a_later_version_and_a_truncated_file_are_rejected(tmp_path):
    text = STORED.read_text("utf-8")
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        read_estimates(write_file(tmp_path / "later.csv", text.replace(",1\n", ",3\n")))
    with pytest.raises(InputError, match="cut off"):
        read_estimates(write_file(tmp_path / "cut.csv", text[: text.index("1.00")] + '1,95,"tr"'))


def test_the_file_and_the_result_hold_the_same(tmp_path):
    papers = write_file(tmp_path / "a.jsonl", exports.format_json_lines(PAPERS))
    written = bfcox.mine(papers, tmp_path / "out.csv")
    assert_frame_equal(written.to_frame(), bfcox.mine(papers).to_frame())
    assert_frame_equal(read_estimates(written), read_estimates(pd.read_csv(written.output)))


def test_a_spreadsheets_copies_read_the_same(tmp_path):
    resaved = pd.read_csv(STORED).replace({"yes": "TRUE", "no": "FALSE"})
    resaved.to_csv(tmp_path / "german.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    resaved.rename(columns=str.upper).to_excel(tmp_path / "book.xlsx", startrow=2, index=False)
    for name in "german.csv", "book.xlsx":
        assert_frame_equal(read_estimates(tmp_path / name, "cp1252"), read_estimates(STORED))


def test_three_decimals_after_a_comma_are_not_thousands(tmp_path):
    frame = read_estimates(write_file(tmp_path / "a.csv", "hr;lower;upper\n1,250;1,125;1,389\n"))
    assert frame.hr[0] == 1.25


@given(st.text(st.sampled_from("=+-@\t\r\n\0\"',;x(é"), min_size=1))
def test_any_text_is_written_as_one_escaped_cell(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "inert.csv"
    path.unlink(missing_ok=True)
    EstimatesFile(path).write([Estimate(f"{text}x", "2", "1", "4", title=text, journal=text)])
    with path.open(encoding="utf-8", newline="") as file:
        _, row = csv.reader(file)
    assert not any(cell.startswith(tuple("=+-@\t\r")) for cell in row)
    assert read_estimates(path).hr.tolist() == [2]


def test_pooling_and_reanalysis_read_a_table_alike(tmp_path):
    text = (
        "Hazard ratio,lcl,ucl,ci_level,excluded\n0.5,0.3,0.83,80,\n0.8,0.6,1.07,0.9,no\n"
        "1.5,1.1,2.05,99%,NA\n2.0,1.2,3.33,,FALSE\n2,1,4,,N/A\n2,1,4,,yes\n"
    )
    path = write_file(tmp_path / "own.csv", text)
    kept = read_estimates(path).query("excluded == ''")
    assert kept.level.tolist() == [80, 90, 99, 95]
    alone = [
        bfcox.bayes_factor(hr=row.hr, ci=(row.lower, row.upper), level=row.level).log_bf10
        for row in kept.itertuples()
    ]
    assert [row.log_bf10 for row in bfcox.bayes_factor(path).results] == pytest.approx(alone)


def test_a_log_hazard_ratio_and_its_error_are_a_95_per_cent_interval():
    frame = read_estimates({"log_hr": [-0.5], "SE": [0.25]})
    expected = [math.exp(-0.5 + z * 0.25) for z in (0, -1.959964, 1.959964)]
    assert frame.loc[0, ["hr", "lower", "upper", "level"]].tolist() == pytest.approx(
        [*expected, 95]
    )
    with pytest.raises(InputError, match="'se' is not above 0"):
        read_estimates({"log_hr": [-0.5], "se": [0]})


def test_a_users_own_table(tmp_path):
    text = "Hazard ratio,CI lower,CI upper,level\n2,1,4,\n0.5,0.3,0.9,90%\n1,0.5,2,0.99\n,,,95\n"
    frame = read_estimates(write_file(tmp_path / "own.csv", text))
    assert frame.id.tolist() == ["row 2", "row 3", "row 4", "row 5"]
    assert frame.level.tolist() == [95, 90, 99, 95]
    assert frame.level_source[0] == "assumed"
    assert frame.excluded.tolist() == ["", "", "", "no estimate"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,,4", "row 3.*finite"),
        ("-0.1,-0.3,0.1", "row 3.*above 0"),
        ("2,4,1", "row 3.*between lower and upper"),
        ("Total,1,4", "is a total"),
        ("2,one,4", "'lower' is not a number in row 3"),
    ],
)
def test_impossible_rows_are_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_estimates(write_file(tmp_path / "own.csv", f"hr,lower,upper\n2,1,4\n{row}\n"))


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'uper'"):
        read_estimates({"hr": [2], "lower": [1], "uper": [4]})


def test_version_2_opens_with_its_labels():
    frame = read_estimates(STORED.with_name("estimates_v2.csv"))
    assert frame[["hr", "level", "endpoint", "registry_id", "role", "sides"]].iloc[0].tolist() == [
        0.8,
        95,
        "overall survival",
        "NCT00000001",
        "primary",
        1,
    ]
    assert frame.topics.tolist() == [("cancer", "lung cancer"), ("atrial fibrillation",), ()]
    assert frame.endpoint[1] == "cardiovascular composite"


def test_a_users_columns_in_a_stored_file_change_nothing():
    cells = pd.read_csv(STORED, dtype=str, keep_default_na=False)
    with_user_columns = cells.assign(include="maybe", measure="OR", study="Overall", log_hr="x")
    pd.testing.assert_frame_equal(read_estimates(with_user_columns), read_estimates(cells))
