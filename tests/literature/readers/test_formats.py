import gzip
import json
import re
from compression import zstd

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bfcox
from bfcox import InputError
from bfcox.literature.readers.formats import read_records
from bfcox.literature.readers.items import MAX_RECORD_BYTES, ParseFailure
from bfcox.literature.records import Record
from tests.literature import exports
from tests.literature.exports import PAPERS, WRITERS, Paper, make_paper, write_file

ENCODERS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode()),
}


def read_papers(path):
    records = [item for item in read_records(path) if isinstance(item, Record)]
    return [
        Paper(record.pmid, record.text, record.doi, record.title, record.journal, record.year)
        for record in records
    ]


def read_failures(path):
    return [item for item in read_records(path) if isinstance(item, ParseFailure)]


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_round_trips(tmp_path, caplog, name, encode):
    path = write_file(tmp_path / name, encode(WRITERS[name](PAPERS)))
    assert read_papers(path) == PAPERS
    assert caplog.messages == []
    assert read_failures(path) == []


@pytest.mark.parametrize("name", WRITERS)
def test_the_format_is_detected_by_content_and_exports_may_be_concatenated(tmp_path, name):
    text = WRITERS[name](PAPERS)
    assert read_papers(write_file(tmp_path / "download.txt", text)) == PAPERS
    if name not in ("europepmc.json", "embase.csv"):
        assert read_papers(write_file(tmp_path / name, f"{text}\n\ufeff{text}")) == PAPERS * 2


@pytest.mark.parametrize("name", WRITERS)
def test_an_invalid_utf8_byte_is_reported_and_corrupts_no_number(tmp_path, name):
    data = WRITERS[name]([make_paper(1, "0·61", "0·42", "0·88"), make_paper(2)]).encode()
    path = write_file(tmp_path / name, data.replace(b"cohort", b"coh\xe9rt", 1))
    if name == "pubmed.xml":
        assert read_papers(path) == [make_paper(2)]
        assert "--encoding" in read_failures(path)[0].reason
    else:
        with pytest.raises(InputError, match=r"line \d+ is not text in UTF-8.*--encoding"):
            read_papers(path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("encoding", ["windows-1250", "utf-16-le"])
def test_a_named_encoding(tmp_path, caplog, name, encoding):
    czech = make_paper(1, title="Léčba", abstract="Přežití.")
    path = write_file(tmp_path / name, WRITERS[name]([czech, czech]).encode(encoding))
    assert [record.title for record in read_records(path, encoding=encoding)] == ["Léčba"] * 2
    assert caplog.messages == []


@pytest.mark.parametrize("tag", ["AB\u00a0\u00a0-\u00a0", "AB  \u2013 "])
def test_a_tag_may_contain_typographic_spaces_and_dashes(tmp_path, tag):
    ris = f"TY  - JOUR\nTI  - A\n{tag}The text.\nER  - \n"
    medline = f"PMID- 1\nTI  - A\n{tag}The text.\n"
    for text in ris, medline:
        (record,) = read_records(write_file(tmp_path / "export.txt", text))
        assert (record.title, record.text) == ("A", "The text.")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_binary_tables(tmp_path, suffix):
    frame = pd.DataFrame(map(vars, PAPERS)).astype({"pmid": float})
    path = tmp_path / f"papers.{suffix}"
    frame.to_excel(path, startrow=2) if suffix == "xlsx" else frame.to_parquet(path)
    assert read_papers(path) == PAPERS


def test_a_text_file_is_one_record_even_with_headings_like_column_names(tmp_path):
    text = f"Title\n\nAbstract\n\nWe searched by\ntitle, abstract, keywords\n{PAPERS[0].abstract}"
    (record,) = read_records(write_file(tmp_path / "article.txt", text))
    assert (record.id, record.text) == ("article.txt", text)


def test_another_text_column_can_be_named(tmp_path):
    path = write_file(
        tmp_path / "own.csv", exports.format_delimited([["n", "body"], [1, PAPERS[0].abstract]])
    )
    with pytest.raises(InputError, match=r"no column 'abstract'.*body.*text_column"):
        bfcox.mine(path)
    assert bfcox.mine(path, text_column="body").estimates == 1


@pytest.mark.parametrize(
    ("name", "intact", "broken"),
    [
        ("pubmed.xml", "HR 2.0;", "HR 2.0 & <"),
        ("pubmed.xml", '<PMID Version="1">102</PMID>', ""),
        ("scopus.ris", "102\nDB  - Scopus\nER  - \n", "102\n"),
        ("savedrecs.txt", "PM 102\nER\n", ""),
        ("abstracts.txt", "PMID: 102", ""),
        ("scopus.bib", "{102},\n}", "{102"),
        ("scopus.csv", '"102"', '"102'),
        ("scopus.csv", '"102"', '"102","more"'),
        ("embase.csv", ",10.5555/made.102", ',"10.5555/made.102'),
        ("embase.csv", ",10.5555/made.102", ""),
        ("own.jsonl", '"102"', '"102'),
    ],
)
def test_a_malformed_record_is_reported_and_the_others_are_read(
    tmp_path, cli, name, intact, broken
):
    path = write_file(tmp_path / name, WRITERS[name](PAPERS).replace(intact, broken))
    assert read_papers(path) == [PAPERS[0], PAPERS[2]]
    result = cli("mine", path, "--json").json
    assert (result["records"], result["estimates"], result["damaged"]) == (2, 2, 1)
    assert re.match(rf"{name} is damaged at (line|record) \d", result["warnings"][0])


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_never_gives_a_wrong_number(tmp_path, name):
    text = WRITERS[name](
        [make_paper(1, "1.50", "1.21", "1.86"), make_paper(2, "1.50", "1.21", "1.86")]
    )
    offsets_near_number = range(text.rindex("1.86") - 3, text.rindex("1.86") + 5)
    for size in [*range(0, len(text), 41), *offsets_near_number]:
        try:
            rows = bfcox.mine(write_file(tmp_path / name, text[:size])).rows
        except InputError:
            continue
        assert {(row.hr, row.lower, row.upper) for row in rows if row.hr} <= {
            ("1.50", "1.21", "1.86")
        }, text[:size]


def test_truncated_gzip_yields_complete_records_and_corrupt_gzip_is_rejected(tmp_path):
    data = gzip.compress(exports.format_pubmed_xml(map(make_paper, range(1, 2001))).encode())
    result = bfcox.mine(write_file(tmp_path / "cut.xml.gz", data[: len(data) // 2]))
    assert 800 < result.records == result.estimates < 1200
    assert "gzip data stop early" in result.warnings[-1]
    wrong_checksum = data[:-8] + bytes(4) + data[-4:]
    with pytest.raises(InputError, match="gzip data are corrupt"):
        bfcox.mine(write_file(tmp_path / "corrupt.xml.gz", wrong_checksum))


@given(st.sampled_from(list(WRITERS)), st.integers(0, 1500), st.integers(0, 99), st.binary())
def test_any_corruption_gives_a_result_or_an_input_error(
    tmp_path_factory, name, offset, length, random_bytes
):
    data = WRITERS[name](PAPERS).encode()
    path = write_file(
        tmp_path_factory.getbasetemp() / name,
        data[:offset] + random_bytes + data[offset + length :],
    )
    try:
        assert bfcox.mine(path).estimates <= len(PAPERS)
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.pdf", b"%PDF-1.7", "pdftotext"),
        ("a.docx", b"PK\x03\x04", "zip archive"),
        ("a.txt", b"\x89PNG\0\0", "not text"),
        ("a.xml", b"<eSearchResult><Count>3</Count></eSearchResult>", "bfcox fetch"),
        ("a.xml", b"<article>HR</article>", "format is not known"),
        ("a.csv", b"Rank;Title;Issn;SJR\n1;A;1;2\n", "--journals"),
        ("a.json", b'{"abstract": ' + b"[" * 100_000, "not valid JSON"),
        ("a.jsonl", b"[" * 100_000, "not valid JSON"),
        ("a.jsonl", b'{"abstract": ' + b"[" * 100_000, "no record is whole"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unsupported_files_are_rejected(tmp_path, cli, name, content, message):
    process = cli("mine", write_file(tmp_path / name, content), "-o", tmp_path / "out.csv")
    assert process.status == 2
    assert message in process.err
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["pubmed.xml", "own.jsonl", "scopus.csv", "plain.txt"])
def test_a_record_over_the_size_limit_is_rejected(tmp_path, name):
    write = WRITERS.get(name, lambda papers: papers[0].abstract)
    path = write_file(
        tmp_path / name, write([make_paper(1, abstract="x" * (MAX_RECORD_BYTES + 2**20))])
    )
    with pytest.raises(InputError, match="limit of 20 MB"):
        bfcox.mine(path)


@pytest.mark.parametrize(
    ("cell", "pmid"),
    [
        ("21,320,988", "21320988"),
        ("21320988.0", "21320988"),
        ("2.1320988E+07", "21320988"),
        ("2.13E+07", ""),
    ],
)
def test_a_spreadsheet_formatted_pmid_is_parsed_unless_digits_are_lost(tmp_path, cell, pmid):
    (record,) = read_records(
        write_file(tmp_path / "a.csv", exports.format_scopus_csv([make_paper(1, pmid=cell)]))
    )
    assert record.pmid == pmid


def test_unexpected_json_values_are_tolerated(tmp_path):
    entry = {"abstract": {"results": PAPERS[0].abstract}, "title": "\ud83d", "year": float("nan")}
    path = write_file(tmp_path / "odd.json", json.dumps([entry, 7, {"abstract": None}]))
    result = bfcox.mine(path, tmp_path / "out.csv")
    assert (result.records, result.damaged, result.estimates) == (2, 1, 1)


# Counted by pandas, rispy, Biopython, wosfile and bibtexparser 1.x. The last of these drops one of
# the ten entries of scopus.bib, which has a no-break space in a field's name.
REAL_COUNTS = """
    scopus_a.csv 41 scopus_b.csv 10 scopus_a.ris 488 scopus_b.ris 10 embase.ris 10 embase.csv 10
    endnote.ris 10 wolters2018_included_with_hrs.ris 19 wos.ris 167 cochrane_central.ris 20
    pubmed_efetch_a.xml 10 pubmed_efetch_b.xml 1 pubmed_update_sample.xml.gz 100
    pubmed_baseline_sample.xml.gz 73 pubmed_medline_a.txt 8 pubmed_medline_b.txt 4
    pubmed_abstract_text.txt 60 pubmed_no_abstracts.csv 10 wos_plain.txt 31 wos_tab_utf8.txt 12
    wos_tab_utf16.txt 5 scopus.bib 10 pubmed_script_written.bib 194 europepmc_search.json 3
"""
NO_ABSTRACTS = {"scopus_a.ris", "wos.ris", "pubmed_no_abstracts.csv", "pubmed_script_written.bib"}


@pytest.mark.parametrize(("name", "count"), re.findall(r"(\S+) (\d+)\b", REAL_COUNTS))
def test_real_exports_give_their_record_counts(shared, name, count):
    result = bfcox.mine(shared / "data/literature/exports" / name)
    assert (result.records, result.damaged) == (int(count), 0)
    assert ("Export again with abstracts" in "".join(result.warnings)) == (name in NO_ABSTRACTS)


@pytest.mark.parametrize("stem", ["embase", "scopus_b"])
def test_real_exports_of_one_search_agree(shared, stem):
    table, tagged = (
        {
            record.doi: (record.pmid, record.year, record.text.split()[:20])
            for record in read_records(path)
        }
        for path in sorted((shared / "data/literature/exports").glob(f"{stem}.*"))
    )
    assert table == tagged
