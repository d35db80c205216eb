"""Export layouts of reference managers and databases, and the fields that identify a paper."""

import datetime
import json
from html import escape

import pytest

import bfcox
from bfcox.literature.readers.formats import read_records
from bfcox.literature.readers.items import Deletion, ParseFailure
from bfcox.literature.records import make_record
from tests.literature import exports
from tests.literature.exports import (
    PAPERS,
    Paper,
    format_article,
    format_article_set,
    make_paper,
    write_file,
)

LAYOUTS = {
    "endnote.enw": "%0 Journal Article\n%A Doe\n%A Roe\n%T {title}\n%J {journal}\n%D {year}\n"
    "%R {doi}\n%M {pmid}\n%W NLM\n%X {abstract}\n\n",
    "ovid.txt": "<{pmid}. >\nVN  - Ovid Technologies\nDB  - Ovid MEDLINE(R)\nUI  - {pmid}\n"
    "TI  - {title}\nSO  - {journal}. 12(3):2001-2008, {year} May.\nAB  - {abstract}\n"
    "DO  - https://dx.doi.org/{doi}\n\n",
    "ovid_embase.ovd": "<{pmid}>\nDB  - Embase\nUI  - 600000\nPM  - {pmid} [https://x.org/]\n"
    "TI  - {title}\nSO  - {journal}. 12(3) (pp 1-2), {year}.\nAB  - {abstract}\nDO  - {doi}\n\n",
    "refworks.txt": "RT Journal Article\nA1 Doe\nT1 {title}\nJF {journal}\nYR {year}\n"
    "AB {abstract}\nNO PMID: {pmid}\nDO {doi}\n\n",
    "cochrane.txt": "Record #1 of 3\nID: CN-1\nAU: Doe\nTI: {title}\nSO: {journal}\nYR: {year}\n"
    "PM: PUBMED {pmid}\nDOI: {doi}\nAB: {abstract}\n\n",
    "typed.txt": "Title: {title}\nJournal: {journal}\nYear: {year}\nAbstract: {abstract}\n"
    "DOI: {doi}\nPMID: {pmid}\n\n",
    "headings.txt": "<1>\nTitle\n  {title}\nSource\n  {journal}. 1(2):3, {year}\n"
    "Abstract\n  {abstract}\nDOI\n  {doi}\nPMID\n  {pmid}\n\n",
}
COLUMNS = {
    "cochrane.csv": "Title,Source,Year,Abstract,PubMed ID,DOI",
    "openalex.csv": "display_name,primary_location.source.display_name,publication_year,abstract,"
    "ids.pmid,doi",
    "refworks.csv": "Title Primary,Periodical Full,Pub Year,Abstract,PMID,DOI",
}
ENDNOTE = (
    "<record><titles><title><style>{title}</style></title><secondary-title>{journal}"
    "</secondary-title></titles><dates><year>{year}</year></dates><abstract><style>{abstract}"
    "</style></abstract><urls><related-urls><url>https://www.ncbi.nlm.nih.gov/pubmed/{pmid}</url>"
    "</related-urls></urls><electronic-resource-num>{doi}</electronic-resource-num></record>"
)


def format_papers(layout, papers=PAPERS):
    return "".join(layout.format(**vars(record)) for record in papers)


def read_items(tmp_path, name, text):
    return [
        item
        if isinstance(item, ParseFailure)
        else Paper(item.pmid, item.text, item.doi, item.title, item.journal, item.year)
        for item in read_records(write_file(tmp_path / name, text))
    ]


@pytest.mark.parametrize("name", LAYOUTS)
def test_labelled_text(tmp_path, name):
    assert read_items(tmp_path, name, "Search of 2020\n\n" + format_papers(LAYOUTS[name])) == PAPERS


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_record_without_an_abstract_is_not_merged(tmp_path, name):
    first = LAYOUTS[name].replace("{abstract}", "").format(**vars(make_paper(1)))
    assert read_items(tmp_path, name, first + format_papers(LAYOUTS[name])) == [
        make_paper(1, abstract=""),
        *PAPERS,
    ]


@pytest.mark.parametrize("name", LAYOUTS)
def test_labelled_text_truncated_in_a_number(tmp_path, name):
    text = format_papers(LAYOUTS[name])
    *complete, truncated = read_items(tmp_path, name, text[: text.rindex("1.88") + 3])
    assert (complete, type(truncated)) == (PAPERS[:2], ParseFailure)


def test_the_headings_of_an_abstract_do_not_end_it(tmp_path):
    abstract = "BACKGROUND: Little.\n\nRESULTS:\nHR: 0.5 (0.3 to 0.8)"
    papers = read_items(tmp_path, "a.txt", f"Abstract: {abstract}\n\n" * 2)
    assert [record.abstract.split() for record in papers] == [abstract.split()] * 2


def test_text_that_may_contain_several_papers_logs_a_warning(tmp_path, caplog):
    assert len(read_items(tmp_path, "a.txt", format_papers("{abstract}\n\n"))) == 1
    assert "read as one paper" in caplog.text


@pytest.mark.parametrize("number_format", ["{}. ", "[{}] ", "<{}>\n", "Record #{}\n"])
def test_a_numbered_list_is_several_papers(tmp_path, number_format):
    texts = [
        number_format.format(number) + record.abstract for number, record in enumerate(PAPERS, 1)
    ]
    assert [
        record.abstract for record in read_items(tmp_path, "a.txt", "\n\n".join(texts))
    ] == texts


def test_an_article_with_numbered_sections_and_initials_is_one_paper(tmp_path, caplog):
    body = f"{PAPERS[0].abstract}\n" * 20
    text = f"1. Introduction\n\n{body}\n2. Discussion\n\n{body}AB: wrote it.\nTI: read it.\n"
    assert [record.abstract for record in read_items(tmp_path, "a.txt", text)] == [text]
    assert caplog.messages == []


def test_endnote_xml(tmp_path):
    xml = f'<?xml version="1.0"?><xml><records>{format_papers(ENDNOTE)}</records></xml>'
    assert read_items(tmp_path, "a.xml", xml) == PAPERS
    first, failure, last = read_items(tmp_path, "a.xml", xml.replace("HR 2.0", "HR <"))
    assert (first, type(failure), last) == (PAPERS[0], ParseFailure, PAPERS[2])


@pytest.mark.parametrize("name", COLUMNS)
def test_tables(tmp_path, name):
    prefix = {"cochrane.csv": "PUBMED ", "openalex.csv": "https://pubmed.ncbi.nlm.nih.gov/"}
    row = '{title},{journal},{year},"{abstract}",' + prefix.get(name, "") + "{pmid},{doi}\n"
    assert read_items(tmp_path, name, f"{COLUMNS[name]}\n{format_papers(row)}") == PAPERS


@pytest.mark.parametrize("separator", ",\t")
def test_ditto_marks_invalidate_only_their_rows(tmp_path, separator):
    rows = [["title", "abstract", "notes"], *([f"T{n}", "Text", ""] for n in range(5))]
    rows[2][2] = rows[4][2] = '"'
    parsed = read_items(tmp_path, "a.csv", "".join(separator.join(row) + "\n" for row in rows))
    assert [getattr(item, "title", None) for item in parsed] == ["T0", None, "T2", None, "T4"]


@pytest.mark.parametrize(
    ("intact", "broken"),
    [("{Doe2015,", "{Made Group,T2015,"), ("},\nabstract", "}\nabstract"), ("2015,\nd", "2015\nd")],
)
def test_bibtex_with_a_comma_too_many_or_too_few(tmp_path, intact, broken):
    assert (
        read_items(tmp_path, "a.bib", exports.format_bibtex(PAPERS).replace(intact, broken))
        == PAPERS
    )


@pytest.mark.parametrize(
    ("lines", "pmid", "doi"),
    [
        ("L3  - 10.5555/A.1", "", "10.5555/a.1"),
        ("M3  - doi:10.5555/a.1", "", "10.5555/a.1"),
        ("UR  - https://doi.org/10.5555%2Fa.1", "", "10.5555/a.1"),
        ("UR  - https://x.org/doi/abs/10.5555/a.1?via=x", "", "10.5555/a.1"),
        ("UR  - https://x.org\nUR  - https://pubmed.ncbi.nlm.nih.gov/77/", "77", ""),
        ("AN  - MEDLINE:77", "77", ""),
        ("AN  - 77\nDB  - cmedm", "77", ""),
        ("ID  - 77\nDB  - Ovid MEDLINE(R)", "77", ""),
        ("N1  - Language: English. PMID: NLM77.", "77", ""),
        ("AN  - 77\nID  - 78\nDB  - aph", "", ""),
        ("N1  - Comment in: Made. doi: 10.5555/other. PMID: 78", "", ""),
    ],
)
def test_an_identifier_is_found_in_any_field(tmp_path, lines, pmid, doi):
    (record,) = read_items(tmp_path, "a.ris", f"TY  - JOUR\n{lines}\nER  - \n")
    assert (record.pmid, record.doi) == (pmid, doi)


@pytest.mark.parametrize(
    "date",
    ["15/03/2019", "Mar 2019", "20190315", "43539", "3/15/19", "15-Mar-19", "2,019", "2019.0"],
)
def test_a_year_may_be_a_date(date):
    assert datetime.date(1899, 12, 30) + datetime.timedelta(43539) == datetime.date(2019, 3, 15)
    assert make_record("", year=date).year == 2019


@pytest.mark.parametrize(
    ("tag", "kind", "expected"),
    [
        ("UIN", "Update in", (("9",), (), False)),
        ("CRI", "Corrected and republished in", (("9",), (), False)),
        ("RRI", "Retracted and republished in", (("9",), (), True)),
        ("RRF", "Retracted and republished from", ((), ("9",), False)),
        ("CIN", "Comment in", ((), (), False)),
    ],
)
def test_links_between_papers_in_each_format(tmp_path, tag, kind, expected):
    name = kind.title().replace(" ", "").replace("And", "and")
    link = f'<CommentsCorrections RefType="{name}"><PMID>9</PMID></CommentsCorrections>'
    comments = {"commentCorrection": [{"id": "9", "source": "MED", "type": kind}]}
    entry = exports.make_europe_pmc_entry(make_paper(1)) | {"commentCorrectionList": comments}
    for text in (
        format_article_set(format_article(make_paper(1), after=link)),
        exports.format_medline([make_paper(1)]).replace("FAU", f"{tag} - Made. 2016. PMID: 9\nFAU"),
        exports.format_abstract_text([make_paper(1)]).replace("Comment in\n ", f"{kind}\n PMID: 9"),
        json.dumps([entry]),
    ):
        (record,) = read_records(write_file(tmp_path / "a.txt", text))
        assert (record.replaced_by, record.replaces, record.retracted) == expected


def test_cdata_is_read_and_a_deletion_names_its_version(tmp_path):
    text = make_paper(1).abstract
    xml = format_article_set(format_article(make_paper(1))).replace(
        escape(text), f"<![CDATA[{text}]]>"
    )
    assert bfcox.mine(write_file(tmp_path / "a.xml", xml)).estimates == 1
    xml = format_article_set(format_article(make_paper(1)), deleted=[5]).replace('"1">5', '"2">5')
    assert list(read_records(write_file(tmp_path / "a.xml", xml)))[-1] == Deletion("5", 2)
