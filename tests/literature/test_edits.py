"""A second `mine` over its own output. All papers are made up."""

import csv
import hashlib

import pytest

import bfcox
from bfcox import InputError
from bfcox.literature.estimates import ADDED_IN_VERSION_2
from tests.literature import exports
from tests.literature.exports import PAPERS, make_paper, write_file


@pytest.fixture
def output(tmp_path):
    return tmp_path / "estimates.csv"


@pytest.fixture
def mine(tmp_path, output):
    def mine(papers=PAPERS, **options):
        return bfcox.mine(
            write_file(tmp_path / "in.jsonl", exports.format_json_lines(papers)), output, **options
        )

    mine()
    return mine


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def test_an_untouched_file_is_replaced(mine, output):
    assert mine([make_paper(7)]).edited == 0
    assert [row["pmid"] for row in read_rows(output)] == ["7"]
    assert mine([make_paper(8, abstract="Rain.")]).estimates == 0
    assert mine().estimates == 3


def test_edits_persist_across_runs(mine, output):
    first, second, third = read_rows(output)
    edited = [
        first | {"excluded": "not our population", "note": ""},
        second | {"hr": "2.1", "id": "Smith 2015"},
        third | {"note": "checked"},
        third | {"id": "a copy", "hr": "1.6"},
        {"id": "typed in", "hr": "2", "lower": "1", "upper": "4"},
    ]
    write_rows(output, edited)
    for _ in range(2):
        result = mine([make_paper(100), *PAPERS])
        assert (result.edited, result.warnings) == (5, ())
        assert [(r["id"], r["hr"], r["excluded"], r["note"]) for r in read_rows(output)] == [
            ("pmid:100", "0.80", "", ""),
            ("pmid:101", "0.80", "not our population", ""),
            ("Smith 2015", "2.1", "", ""),
            ("pmid:103", "1.50", "", "checked"),
            ("a copy", "1.6", "", ""),
            ("typed in", "2", "", ""),
        ]
    assert len(result.to_frame()) == 6


def test_an_edited_row_that_is_now_mined_differently_is_kept_and_named(mine, output):
    write_rows(output, [row | {"excluded": "mine"} for row in read_rows(output)])
    (warning,) = mine([make_paper(101, "3.0", "1.0", "9.0"), PAPERS[1]]).warnings
    assert "pmid:101, pmid:103 are kept" in warning
    assert [row["excluded"] for row in read_rows(output)] == ["mine"] * 3


def test_spreadsheet_sorting_and_reformatting_are_not_edits(mine, output):
    before = output.read_bytes()
    rows = [row | {"hr": f"{float(row['hr']):g}".replace(".", ",")} for row in read_rows(output)]
    write_rows(output, rows[::-1], "utf-8-sig", delimiter=";")
    assert mine().edited == 0
    assert output.read_bytes() == before


def drop_column(rows, column):
    return [{name: cell for name, cell in row.items() if name != column} for row in rows]


@pytest.mark.parametrize(
    ("change", "encoding", "reason"),
    [
        (lambda rows: rows[1:], "utf-8", "1 row deleted"),
        (lambda rows: rows[:-1], "utf-8", "rows deleted"),
        (lambda rows: drop_column(rows, "title"), "utf-8", "lacks the columns title"),
        (lambda rows: drop_column(rows, "checksum")[1:], "utf-8", "no column 'checksum'"),
        (lambda rows: rows, "cp1252", "UTF-8"),
        (lambda rows: rows, "utf-16", "UTF-8"),
    ],
)
def test_edits_that_cannot_be_kept_are_not_overwritten(change, encoding, reason, mine, output):
    write_rows(output, change(read_rows(output)), encoding)
    before = output.read_bytes()
    with pytest.raises(InputError, match=reason):
        mine()
    assert output.read_bytes() == before


def test_a_title_above_the_header_is_not_overwritten(mine, output):
    write_file(output, "My review\n" + output.read_text("utf-8"))
    with pytest.raises(InputError, match="lines above its header"):
        mine()


def test_a_file_without_checksums_is_replaced_if_nothing_changes(mine, output):
    before = output.read_bytes()
    write_rows(output, drop_column(read_rows(output), "checksum"))
    mine()
    assert output.read_bytes() == before


def as_version_1(rows, with_checksums):
    old = []
    for row in rows:
        cells = {name: cell for name, cell in row.items() if name not in ADDED_IN_VERSION_2}
        count = "".join(cells.pop("checksum").partition("/")[1:])
        del cells["format_version"]
        numbers = {name: repr(float(cells[name])) for name in ("hr", "lower", "upper", "level")}
        digest = hashlib.blake2b("\t".join((cells | numbers).values()).encode(), digest_size=8)
        checksum = {"checksum": f"x{digest.hexdigest()}{count}"} if with_checksums else {}
        old.append(cells | checksum | {"format_version": "1"})
    return old


@pytest.mark.parametrize("with_checksums", [True, False])
def test_an_untouched_version_1_file_becomes_version_2(mine, output, with_checksums):
    before = output.read_bytes()
    write_rows(output, as_version_1(read_rows(output), with_checksums))
    assert mine().edited == 0
    assert output.read_bytes() == before


def test_edits_to_a_version_1_file_are_kept_and_its_rows_gain_labels(mine, output):
    papers = [
        make_paper(n, abstract=f"Cox: deaths fell (HR 0.5; 95% CI 0.25-1.0). NCT0000000{n}")
        for n in (1, 2, 3)
    ]
    mine(papers)
    first, second, third = as_version_1(read_rows(output), with_checksums=True)
    user_cells = {"endpoint": "", "note": ""}  # the user's column has a name that is now ours
    write_rows(
        output,
        [
            first | user_cells | {"hr": "0.6"},
            second | {"endpoint": "28 days"},
            third | {"note": "x"},
        ],
    )
    for _ in range(2):
        assert mine(papers).warnings == ()
        assert [
            (r["hr"], r["endpoint"], r["note"], r["registry_id"]) for r in read_rows(output)
        ] == [
            ("0.6", "overall survival", "", "NCT00000001"),
            ("0.5", "28 days", "", "NCT00000002"),
            ("0.5", "overall survival", "x", "NCT00000003"),
        ]


def test_an_edited_version_1_file_without_checksums_is_not_overwritten(mine, output):
    first, *others = as_version_1(read_rows(output), with_checksums=False)
    write_rows(output, [first | {"excluded": "mine"}, *others])
    before = output.read_bytes()
    with pytest.raises(InputError, match="no column 'checksum'"):
        mine()
    assert output.read_bytes() == before


def test_a_flag_that_differs_in_a_file_without_checksums_is_kept(mine, output):
    first, *others = as_version_1(read_rows(output), with_checksums=False)
    flag = "no" if first["randomised"] == "yes" else "yes"
    write_rows(output, [first | {"randomised": flag}, *others])
    for _ in range(2):
        assert mine().edited == 1
        assert read_rows(output)[0]["randomised"] == flag


@pytest.mark.parametrize("zero", [".0", ",0"])
def test_integers_saved_as_decimals_are_not_edits(mine, output, zero):
    before = output.read_text()
    names = ("pmid", "year", "start")
    write_rows(
        output, [row | {name: row[name] + zero for name in names} for row in read_rows(output)]
    )
    assert mine().edited == 0
    assert output.read_text() == before
