import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bfcox
from bfcox.literature.mining.screening import matches_query
from bfcox.literature.readers.formats import read_records
from bfcox.literature.readers.items import Deletion
from bfcox.literature.readers.pubmed_xml import read_pubmed_xml
from bfcox.literature.records import Record
from tests.literature.exports import (
    PAPERS,
    format_article,
    format_article_set,
    make_paper,
    write_file,
)

BOOK = """<PubmedBookArticle><BookDocument><PMID Version="1">7</PMID>
<ArticleIdList><ArticleId IdType="doi">10.5555/book</ArticleId></ArticleIdList>
<Book><BookTitle>A made-up report</BookTitle><PubDate><Year>2011</Year></PubDate></Book>
<Abstract><AbstractText>Nothing.</AbstractText></Abstract></BookDocument></PubmedBookArticle>"""


def test_inline_tags_sections_thin_spaces_middle_dots_and_entities_are_all_read(tmp_path):
    abstract = """<Abstract>
      <AbstractText Label="METHODS">A <i>C</i>ox model of CO<sub>2</sub> &amp; rain,
        <mml:math><mml:mi>x</mml:mi></mml:math>.</AbstractText>
      <AbstractText Label="FINDINGS">Risk fell (<i>P</i>&lt;0&#xb7;01; <b>HR</b>&#x2009;=\u20090·61,
        95%&#xa0;CI 0&#183;42&#x2013;0·88).</AbstractText></Abstract>"""
    xml = format_article_set(format_article(make_paper(1, abstract=""), inside=abstract))
    (row,) = bfcox.mine(write_file(tmp_path / "a.xml", xml)).rows
    assert (row.hr, row.lower, row.upper, row.level, row.excluded) == (
        "0.61",
        "0.42",
        "0.88",
        95,
        "",
    )


def test_the_doi_of_a_cited_paper_is_ignored():
    (record,) = read_pubmed_xml(
        [format_article_set(format_article(make_paper(1, doi=""))).encode()]
    )
    assert record.doi == ""


@given(st.integers(1, 400))
def test_books_and_deletions_are_found_for_any_chunk_size(chunk_size):
    xml = format_article_set(
        format_article(PAPERS[0]), BOOK, format_article(PAPERS[1]), deleted=[8, 9]
    ).encode()
    items = list(
        read_pubmed_xml(
            xml[offset : offset + chunk_size] for offset in range(0, len(xml), chunk_size)
        )
    )
    assert [item.pmid for item in items] == ["101", "7", "102", "8", "9"]
    assert (items[1].title, items[1].year, items[1].doi) == (
        "A made-up report",
        2011,
        "10.5555/book",
    )
    assert isinstance(items[-1], Deletion)


def test_entities_are_never_expanded(tmp_path):
    secret = write_file(tmp_path / "secret.txt", "swordfish")
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    doctype = f'<!DOCTYPE x [<!ENTITY file SYSTEM "{secret.as_uri()}"><!ENTITY e0 "ha">{nested}]>'
    parts = [
        format_article(make_paper(n, title=f"@{name};")) for n, name in ((1, "file"), (2, "e12"))
    ]
    xml = (
        format_article_set(*parts, format_article(make_paper(3)))
        .replace("@", "&")
        .replace("?>", f"?>{doctype}")
    )
    result = bfcox.mine(write_file(tmp_path / "a.xml", xml))
    assert (result.records, result.damaged) == (1, 2)
    assert "undefined entity" in result.warnings[0]
    assert "swordfish" not in str(result.rows) + str(result.to_dict())


def test_malformed_xml_is_reported_in_a_record_that_cannot_match(tmp_path):
    xml = format_article_set(
        format_article(make_paper(1, abstract="Rain."), inside="<Open>"),
        format_article(make_paper(2)),
    )
    result = bfcox.mine(write_file(tmp_path / "a.xml", xml))
    assert (result.records, result.damaged) == (1, 1)
    assert "PMID 1" in result.warnings[0]


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
@pytest.mark.parametrize("tag", ["<PubmedArticle>", "</PubmedArticle>"])
def test_a_missing_record_tag_invalidates_one_record(tmp_path, tag, encode):
    xml = format_article_set(
        format_article(make_paper(1)),
        format_article(make_paper(2)).replace(tag, ""),
        format_article(make_paper(3)),
    )
    result = bfcox.mine(write_file(tmp_path / "a.xml", encode(xml.encode())))
    assert ([row.pmid for row in result.rows], result.damaged) == (["1", "3"], 1)


@pytest.mark.parametrize("keep_all", [False, True])
def test_skimming_loses_no_real_paper(shared, keep_all):
    path = shared / "data/literature/exports/pubmed_update_sample.xml.gz"
    parsed = [item for item in read_records(path) if isinstance(item, Record)]
    matching = [record.id for record in parsed if matches_query(record.text, not keep_all)]
    assert len(matching) > 10
    assert [row.id for row in bfcox.mine(path, keep_all=keep_all).rows] == matching
