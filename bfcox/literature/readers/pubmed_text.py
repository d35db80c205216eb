"""Read PubMed's "Abstract (text)" format, which has paragraphs in a fixed order and no tags."""

import re
from collections.abc import Iterator

from bfcox.literature.readers.items import Item, ParseFailure, check_size
from bfcox.literature.readers.links import Links
from bfcox.literature.readers.source import Source
from bfcox.literature.records import Record, make_record

CITATION = re.compile(
    r"(?:\d+[.:] )?(?:RETRACTED ARTICLE\s*)?(?P<journal>[^.\n]{2,200})\. "
    r"(?P<year>(?:1[89]|20)\d\d)[ ;:.]"
)
PMID_LINE = re.compile(r"^PMID: (\d+)(?: +\[.*\])? *$", re.MULTILINE)
_NUMBERED = re.compile(r"\d+[.:] ")
_DOI_LINE = re.compile(r"^DOI: (\S+)", re.MULTILINE)
_NOT_ABSTRACT = re.compile(
    r"Author information:|Collaborators:|©|Copyright\b|Publisher:|Plain Language Summary:"
    r"|(?:Comment|Erratum|Update|Retraction|Republished|Expression of concern|Corrected and"
    r"|Retracted and|Dataset|Original report|Summary for patients)[a-z ]* (?:in|on|of|for|from)\n",
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"\[Article in ")


def read_pubmed_text(source: Source) -> Iterator[Item]:
    """Yield a record for each run of paragraphs from a citation to a PMID."""
    paragraphs: list[str] = []
    start_line = size = 0
    for line_number, paragraph in _iter_paragraphs(source):
        if paragraph.startswith("Conflict of interest statement:"):  # it follows the PMID
            continue
        starts_record = (
            CITATION.match(" ".join(paragraph.split())) or "RETRACTED ARTICLE" in paragraph[:30]
        )
        if paragraphs and starts_record and _NUMBERED.match(paragraph):
            yield ParseFailure(f"line {start_line}", "the record lacks its closing PMID line")
            paragraphs = []
        if not paragraphs:
            if not (starts_record or _NUMBERED.match(paragraph) or PMID_LINE.search(paragraph)):
                continue
            start_line, size = line_number, 0
        paragraphs.append(paragraph)
        size += len(paragraph)
        check_size(size)
        if PMID_LINE.search(paragraph):
            yield _parse_record(paragraphs) or ParseFailure(
                f"line {start_line}", "the record lacks its citation"
            )
            paragraphs = []
    if paragraphs and CITATION.match(paragraphs[0]):
        yield ParseFailure(f"line {start_line}", "the record lacks its closing PMID line")


def _iter_paragraphs(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each paragraph with the number of its first line."""
    lines: list[str] = []
    line_number = size = 0
    for line_number, line in enumerate(source.iter_lines(), 1):
        if line.strip():
            lines.append(line.rstrip())
            size += len(line)
            check_size(size)
        elif lines:
            yield line_number - len(lines), "\n".join(lines)
            lines, size = [], 0
    if lines:
        yield line_number + 1 - len(lines), "\n".join(lines)


def _parse_record(paragraphs: list[str]) -> Record | None:
    retracted = "RETRACTED ARTICLE" in paragraphs[0][:30]
    if retracted and len(paragraphs[0]) < 30:
        paragraphs = paragraphs[1:]
    if len(paragraphs) < 3:
        return None
    source, title, *middle, identifiers = paragraphs
    citation = CITATION.match(" ".join(source.split()))
    pmid, doi = PMID_LINE.findall(identifiers)[0], _DOI_LINE.search(identifiers)
    middle = [paragraph for paragraph in middle if not _LANGUAGE.match(paragraph)]
    if middle and not re.search(r"\d[.·]\d", middle[0]):
        del middle[0]  # the authors; a record without authors starts with its abstract
    abstract = " ".join(paragraph for paragraph in middle if not _NOT_ABSTRACT.match(paragraph))
    links = Links.from_citations(
        (text.partition("\n")[0], text) for text in middle if _NOT_ABSTRACT.match(text)
    )
    return make_record(
        pmid,
        text=abstract.replace("\n", " "),
        title=title,
        pmid=pmid,
        doi=doi[1] if doi else "",
        abbreviation=citation["journal"] if citation else "",
        year=citation["year"] if citation else "",
        retracted=str(retracted or links.is_retracted),
        replaced_by=links.replaced_by,
        replaces=links.replaces,
    )
