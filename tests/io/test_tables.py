"""Tables as programs and people save them. All the data are made up."""

import bz2
import csv
import gzip
import lzma
from compression import zstd

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bfcox import InputError
from bfcox.io.tables import find_optional_column, read_table

NAMES = ["id", "arm", "days", "notes"]
ROWS = [[str(n), "ab"[n % 2], str(10 * n), "seen"] for n in range(1, 9)]


def format_table(rows=ROWS, separator=",", names=NAMES):
    return "".join(separator.join(row) + "\n" for row in [names, *rows])


def write_and_read_table(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, ["arm", "days"], **options)


def with_notes(notes):
    return [[*row[:3], notes.get(index, "")] for index, row in enumerate(ROWS)]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("opening", "closing"), [('"', '"'), ('"unwell', '2" wide')])
@pytest.mark.parametrize("last", [2, 7])
def test_stray_quotes_merge_no_rows(tmp_path, separator, opening, closing, last):
    with pytest.raises(InputError, match=f"row 3, column 'notes', swallows .* {last + 2}"):
        write_and_read_table(
            tmp_path, format_table(with_notes({1: opening, last: closing}), separator)
        )


def test_an_unclosed_quote_is_named(tmp_path):
    with pytest.raises(InputError, match="row 4 is never closed"):
        write_and_read_table(tmp_path, "Title\n" + format_table(with_notes({1: '"unwell'})))


@given(st.lists(st.sampled_from(["well", ", then ", "\n", '"', "2 cm", "; "]), max_size=12))
def test_properly_quoted_notes_are_never_rejected(tmp_path_factory, words):
    path = tmp_path_factory.getbasetemp() / "notes.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([NAMES, *with_notes(dict.fromkeys((0, 7), "".join(words)))])
    assert read_table(path, NAMES)["days"].tolist() == [row[2] for row in ROWS]


@pytest.mark.parametrize("title", ["", "Trial\n\n", '"An open quote\n'])
def test_a_name_may_hold_a_line_break(tmp_path, title):
    table = write_and_read_table(
        tmp_path, title + format_table(names=['"Patient\nnumber"', *NAMES[1:]])
    )
    assert table[find_optional_column(table, "patient number")].tolist() == [row[0] for row in ROWS]


@pytest.mark.parametrize("separator", " \t,")
def test_row_names_of_r_shift_no_column(tmp_path, separator):
    rows = [[f'"{row[0]}"', *row] for row in ROWS]
    table = write_and_read_table(
        tmp_path, format_table(rows, separator, [f'"{name}"' for name in NAMES])
    )
    assert table[NAMES].to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_table([[*row[:2], "1,5", row[3]] for row in ROWS]), "more cells.* row 2"),
        (format_table([*ROWS[:2], [*ROWS[2], "x", "y"]]), "more cells.* row 4"),
        (format_table([ROWS[0], ROWS[1][1:]], " "), "fewer cells.* row 3"),
        (format_table([ROWS[0], ['"', '"', "20", "7"]], "\t"), "join cells in line 3"),
        (format_table()[:-7], "cut off"),
        (format_table() + '"9","a",9', "cut off"),
        (format_table() + '"9","a', "cut off"),
        ("<html><table>", "web page"),
    ],
    ids=range(8),
)
def test_shifted_and_truncated_rows_are_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read_table(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.xls", bytes),
        ("a.csv.gz", gzip.compress),
        ("a.csv.zst", zstd.compress),
        ("a.tsv.bz2", bz2.compress),
        ("a.xz", lzma.compress),
    ],
)
def test_text_under_other_names(tmp_path, name, pack):
    assert (
        write_and_read_table(tmp_path, pack(format_table(separator="\t").encode()), name)
        .to_numpy()
        .tolist()
        == ROWS
    )


def test_a_truncated_archive_and_an_r_file_get_an_error_message(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        write_and_read_table(tmp_path, gzip.compress(format_table().encode())[:-9], "a.csv.gz")
    with pytest.raises(InputError, match=r"write\.csv"):
        write_and_read_table(tmp_path, gzip.compress(b"X\n"), "a.rds")


def test_text_that_is_not_utf8_needs_its_encoding_named(tmp_path):
    data = format_table(with_notes({0: "Léčba"})).encode("cp1250")
    assert write_and_read_table(tmp_path, data, encoding="windows-1250")["notes"].iloc[0] == "Léčba"
    with pytest.raises(InputError, match=r"line 2 is not text in UTF-8.*--encoding"):
        write_and_read_table(tmp_path, data)
    for invalid_encoding in "utf-8", "klingon", "hex":
        with pytest.raises(InputError, match="--encoding"):
            write_and_read_table(tmp_path, data, encoding=invalid_encoding)


def test_a_transport_file_in_latin_1(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"arm": ["placXbo"]}), tmp_path / "a.xpt")
    data = (tmp_path / "a.xpt").read_bytes().replace(b"placXbo", b"plac\xe9bo")
    with pytest.raises(InputError, match="--encoding"):
        write_and_read_table(tmp_path, data, "a.xpt")
    assert write_and_read_table(tmp_path, data, "a.xpt", encoding="latin-1")["arm"].tolist() == [
        "placébo"
    ]


def test_an_old_stata_file_does_not_say_its_encoding(tmp_path):
    pd.DataFrame({"arm": ["Léèba"]}).to_stata(tmp_path / "a.dta", version=114)
    assert read_table(tmp_path / "a.dta", encoding="cp1250")["arm"].tolist() == ["Léčba"]
    with pytest.raises(InputError, match="--encoding"):
        read_table(tmp_path / "a.dta")


DAYS = (pd.Timestamp("2020-07-01") - pd.Timestamp("1960-01-01")).days
SPSS_SECONDS = (DAYS + 137_775) * 86_400  # the Gregorian calendar began 137,775 days before 1960
STORED_DATES = {
    "dta": {
        "%tcnn/dd/ccYY_hh:MM": DAYS * 86_400_000,
        "%tCHH:MM": DAYS * 86_400_000,
        "%-tdMon_dd,_CCYY": DAYS,
        "%dD_m_Y": DAYS,
        "%tm": 60 * 12 + 6,
        "%tq": 60 * 4 + 2,
        "%th": 60 * 2 + 1,
        "%tw": 60 * 52 + 26,
    },
    "xpt": dict.fromkeys(("WORDDATE18.", "MONYY7.", "E8601DA10.", "EURDFDD10.", "YYQ6."), DAYS)
    | dict.fromkeys(("DTDATE9.", "E8601DZ20.", "DATETIME22.3", "NLDATM30."), DAYS * 86_400),
    "sav": dict.fromkeys(("MOYR8", "QYR8", "WKYR10", "EDATE10", "DATETIME23.2"), SPSS_SECONDS),
}


@pytest.mark.parametrize(
    ("suffix", "display"),
    [(suffix, display) for suffix, displays in STORED_DATES.items() for display in displays],
)
def test_a_date_is_a_date_in_any_display_format(tmp_path, suffix, display):
    stored = pd.DataFrame({"day": [STORED_DATES[suffix][display], None], "n": 1.0}, dtype=float)
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    write(stored, tmp_path / f"a.{suffix}", variable_format={"day": display})
    table = read_table(tmp_path / f"a.{suffix}")
    assert table["day"].tolist() == [pd.Timestamp("2020-07-01"), pd.NaT]
    assert table["n"].tolist() == [1, 1]


def test_every_level_of_a_parquet_index_is_a_column(tmp_path):
    frame = pd.DataFrame(ROWS, columns=NAMES)
    for index in frame.set_index(["id", "arm"]), frame.set_index("id", drop=False), frame[::-1]:
        index.to_parquet(tmp_path / "a.parquet")
        assert sorted(read_table(tmp_path / "a.parquet")[NAMES].to_numpy().tolist()) == ROWS


@pytest.mark.parametrize("far", ["D1048576", "XFD1048576"])
def test_a_distant_cell_is_rejected_unless_it_is_only_formatted(tmp_path, far):
    book = openpyxl.Workbook()
    for row in [NAMES, *ROWS]:
        book.active.append(row)
    book.active[far].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").to_numpy().tolist() == ROWS
    book.active[far] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="row 1,048,576"):
        read_table(tmp_path / "a.xlsx")


def test_names_match_whatever_their_punctuation_but_not_their_signs():
    table = pd.DataFrame(columns=["Follow-up (days)", "age<65"])
    assert find_optional_column(table, "time", "follow_up_days") == "Follow-up (days)"
    assert find_optional_column(table, "age>65") is None
