"""Read PubMed XML: efetch responses, and the baseline and update files.

The bytes are split into records, and each is parsed separately, so a malformed record affects no
other, and the parser gets no DTD or entity declaration. An element tree is built only for the few
per cent of records that could match the query.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from xml.etree import ElementTree
from xml.parsers import expat

from bfcox.literature.readers.items import (
    MISSING_CLOSING_TAG,
    TRUNCATED_RECORD,
    Deletion,
    Item,
    ParseFailure,
    Retraction,
    SkimmedRecord,
    check_size,
)
from bfcox.literature.readers.links import Links
from bfcox.literature.records import Revision, make_record

# Searching for the name and then looking back is several times faster than searching for "<".
_RECORD_TAG = re.compile(rb"Pubmed(?:Book)?Article(?:\s[^<>]{0,200})?>")
_PMID = re.compile(rb"<PMID(?:\s+Version=.(\d{1,4}).)?[^<>]{0,200}>\s*([1-9]\d{0,8})\s*<")
_REVISED = re.compile(
    rb"<DateRevised>\s*<Year>(\d{4})</Year>\s*<Month>(\d\d?)</Month>\s*<Day>(\d\d?)<"
)
_DELETIONS = re.compile(rb"<(Delete(?:Citation|Document))>(.*?)(?:</\1>|\Z)", re.DOTALL)
_TAG = re.compile(rb"<[^<>]*>")
_HEAD_BYTES = 1000  # the PMID and the dates are at the start of a record
# The DTD declares these prefixes, so a record need not.
_WRAPPER = b'<wrapper xmlns:mml="mml" xmlns:xlink="xlink">%b</wrapper>'


def read_pubmed_xml(
    chunks: Iterable[bytes],
    may_match: Callable[[bytes], bool] | None = None,
    has_checksum: bool = False,
) -> Iterator[Item]:
    """Yield the records and deletions. A record whose abstract fails `may_match` is skimmed.

    Skimmed records are checked to be well-formed, unless `has_checksum` is set, as for gzip files.
    """

    def can_skim(xml: bytes, abstract: bytes) -> bool:
        if may_match is None or may_match(abstract) or _has_retraction_keyword(xml):
            return False
        return xml.endswith(b"Article>") if has_checksum else _is_well_formed(xml)

    record_number, trailing_bytes = 0, b""
    for is_record, segment in _split_records(chunks):
        if is_record:
            record_number, trailing_bytes = record_number + 1, b""
            yield from _read_record(segment, record_number, can_skim)
        elif not segment.isspace():
            trailing_bytes = segment
            for deletions in _DELETIONS.finditer(segment):
                for version, pmid in _PMID.findall(deletions[2]):
                    yield Deletion(pmid.decode(), int(version) if version else None)
    if not re.search(rb"</Pubmed(?:Book)?ArticleSet\s*>|ArticleSet\s*/>", trailing_bytes):
        yield ParseFailure("the end", MISSING_CLOSING_TAG)


def _split_records(chunks: Iterable[bytes]) -> Iterator[tuple[bool, bytes]]:
    """Split at the records' opening and closing tags. Yield (is_record, bytes) for each segment."""
    buffer, is_in_record = b"", False
    for chunk in chunks:
        search_start = max(len(buffer) - 250, 0)  # a tag may straddle two chunks
        buffer, start = buffer + chunk, 0
        for tag in _RECORD_TAG.finditer(buffer, search_start):
            if buffer.endswith(b"</", 0, tag.start()):
                yield True, buffer[start : tag.end()]
                start, is_in_record = tag.end(), False
            elif buffer.endswith(b"<", 0, tag.start()):
                if tag.start() - 1 > start:
                    yield is_in_record, buffer[start : tag.start() - 1]
                start, is_in_record = tag.start() - 1, True
        buffer = buffer[start:]
        check_size(len(buffer))
    yield is_in_record, buffer


def _read_record(
    xml: bytes,
    record_number: int,
    can_skim: Callable[[bytes, bytes], bool],
) -> Iterator[Item]:
    pmid = _PMID.search(xml, 0, _HEAD_BYTES)
    if pmid is None:
        yield ParseFailure(
            f"record {record_number}",
            "it has no PMID" if xml.endswith(b"Article>") else TRUNCATED_RECORD,
        )
        return
    revision = Revision(int(pmid[1] or 1), _parse_revision_date(xml))
    abstract = _extract_raw_abstract(xml)
    if can_skim(xml, abstract):
        yield SkimmedRecord(pmid[2].decode(), revision, bool(abstract))
        return
    try:
        article = ElementTree.fromstring(_WRAPPER % xml)
    except ElementTree.ParseError as error:
        reason = expat.ErrorString(error.code) if xml.endswith(b"Article>") else "it is cut short"
        if reason == expat.errors.XML_ERROR_INVALID_TOKEN:
            reason += "; if the file is not UTF-8, use --encoding"
        yield ParseFailure(
            f"record {record_number} (PMID {pmid[2].decode()})", f"invalid XML: {reason}"
        )
    else:
        yield from _read_article(article, pmid[2].decode(), revision)


def _parse_revision_date(xml: bytes) -> int:
    match = _REVISED.search(xml, 0, _HEAD_BYTES)
    return int(match[1]) * 10_000 + int(match[2]) * 100 + int(match[3]) if match else 0


def _extract_raw_abstract(xml: bytes) -> bytes:
    start = xml.find(b"<AbstractText")
    if start < 0:
        return b""
    raw = xml[start : xml.find(b"</Abstract>", start)]
    return raw if b"<![CDATA[" in raw else _TAG.sub(b"", raw)  # CDATA looks like one long tag


def _has_retraction_keyword(xml: bytes) -> bool:
    start = xml.find(b"<ArticleTitle")
    title = xml[start : start + 60].lower()
    return b"retract" in title or b"withdrawn" in title or b"Retract" in xml


def _is_well_formed(xml: bytes) -> bool:
    try:
        expat.ParserCreate().Parse(xml, True)
    except expat.ExpatError:
        return False
    return True


def _read_article(article: ElementTree.Element, pmid: str, revision: Revision) -> Iterator[Item]:
    def find_texts(*paths: str) -> list[str]:
        return ["".join(element.itertext()) for path in paths for element in article.iterfind(path)]

    def find_first_text(*paths: str) -> str:
        return next(filter(None, find_texts(*paths)), "")

    sections = article.findall(".//Abstract/AbstractText") or article.findall(".//AbstractText")
    links = Links.from_pairs(
        (link.get("RefType", ""), link.findtext("PMID", ""))
        for link in article.iter("CommentsCorrections")
    )
    yield make_record(
        pmid,
        pmid=pmid,
        text=" ".join(map(_format_section, sections)),
        title=find_first_text(".//ArticleTitle", ".//BookTitle"),
        doi=find_first_text(
            "*/*/ArticleIdList/ArticleId[@IdType='doi']", ".//ELocationID[@EIdType='doi']"
        ),
        journal=find_first_text(".//Journal/Title"),
        abbreviation=find_first_text(".//MedlineTA", ".//Journal/ISOAbbreviation"),
        issn=" ".join(find_texts(".//Journal/ISSN", ".//ISSNLinking")),
        year=find_first_text(".//PubDate/Year", ".//PubDate/MedlineDate"),
        types=";".join(find_texts(".//PublicationType")),
        subjects=";".join(
            heading.findtext("DescriptorName", "")
            for heading in article.iter("MeshHeading")
            if any(part.get("MajorTopicYN") == "Y" for part in heading)
        ),
        registrations=" ".join(find_texts(".//DataBank//AccessionNumber")),
        retracted=str(links.is_retracted),
        replaced_by=links.replaced_by,
        replaces=links.replaces,
        revision=revision,
    )
    yield from map(Retraction, links.retracts)


def _format_section(section: ElementTree.Element) -> str:
    label, text = section.get("Label"), "".join(section.itertext()).strip()
    return f"{label}: {text}" if label and label != "UNLABELLED" else text
