"""Read formats with one tagged field per line: RIS, MEDLINE (nbib) and Web of Science text."""

import re
from collections.abc import Callable, Iterator

import rispy

from bfcox.literature.readers.items import (
    TRUNCATED_RECORD,
    Item,
    ParseFailure,
    Retraction,
    check_size,
)
from bfcox.literature.readers.links import MEDLINE_TAGS, Links
from bfcox.literature.readers.ris_fields import RIS_TAGS, Fields, parse_ris_fields
from bfcox.literature.readers.source import Source
from bfcox.literature.records import Revision, make_record


class _Dialect(rispy.RisParser):
    """rispy's parser, configured to keep every line of the tags in `TAGS`."""

    TAGS: str
    LINE: re.Pattern[str]  # a tag and its value; any other line continues the last field

    def __init__(self) -> None:
        tags = [self.START_TAG, *self.TAGS.split()]
        super().__init__(mapping={tag: tag for tag in tags}, list_tags=tags, skip_unknown_tags=True)

    def parse_line(self, line: str) -> tuple[str | None, str]:
        match = self.LINE.match(line)
        return (match[1], line[match.end() :].strip()) if match else (None, line.strip())

    def read(
        self, source: Source, convert: Callable[[Fields, str], Iterator[Item]]
    ) -> Iterator[Item]:
        """Parse each record separately, since rispy would drop or merge malformed records."""
        for record_number, (start_line, lines) in enumerate(self._iter_blocks(source), 1):
            if reason := self._find_error(lines):
                yield ParseFailure(f"line {start_line}", reason)
            else:
                parsed = self.parse_lines(iter([*lines, "ER  - "]))[0]
                if isinstance(start_value := parsed[self.START_TAG], str):
                    parsed[self.START_TAG] = [start_value]
                yield from convert(Fields(parsed), source.make_fallback_id(record_number))

    def _iter_blocks(self, source: Source) -> Iterator[tuple[int, list[str]]]:
        """Yield the lines of each record, with the number of its first line."""
        lines: list[str] = []
        start_line = size = 0
        for line_number, line in enumerate(source.iter_lines(), 1):
            tag = self.parse_line(line)[0]
            if tag == self.START_TAG and lines:
                yield start_line, lines
                lines = []
            if not lines:
                if tag != self.START_TAG and tag not in self.mapping:
                    continue
                start_line, size = line_number, 0
            lines.append(line)
            size += len(line)
            check_size(size)
            if tag == self.END_TAG:
                yield start_line, lines
                lines = []
        if lines:
            yield start_line, lines

    def _find_error(self, lines: list[str]) -> str | None:
        if self.parse_line(lines[0])[0] != self.START_TAG:
            return f"the record lacks its opening {self.START_TAG} line"
        if self.parse_line(lines[-1])[0] != self.END_TAG:
            return f"the record lacks its closing {self.END_TAG} line"
        return None


class _Ris(_Dialect):
    START_TAG = "TY"
    TAGS = RIS_TAGS
    LINE = re.compile(r"([A-Z][A-Z0-9])\s{1,2}[-–](?:\s|$)")


class _WebOfScience(_Dialect):
    START_TAG = "PT"
    TAGS = "AB TI DI PM SO JI J9 SN EI PY EA DT UT"
    LINE = re.compile(r"([A-Z][A-Z0-9])(?:\s|$)")


class _Medline(_Dialect):
    START_TAG = "PMID"
    TAGS = "AB OAB TI BTI AID LID JT TA IS DP PT LR MH SI " + " ".join(MEDLINE_TAGS)
    LINE = re.compile(r"(?=.{4}[-–])([A-Z]{2,4})\s*[-–]")

    def _find_error(self, lines: list[str]) -> str | None:
        tags = [tag for tag, _ in map(self.parse_line, lines) if tag]
        if tags[0] != self.START_TAG or tags.count("AB") > 1:
            return "a record lacks its opening PMID line"
        # Authors and the journal follow the abstract, and no tag closes the record.
        ends_a_sentence = re.search(r"\D[.?!]\Z", lines[-1])
        is_truncated = tags[-1] == "AB" and not lines[-1].endswith("\n") and not ends_a_sentence
        return TRUNCATED_RECORD if is_truncated else None


def read_ris(source: Source) -> Iterator[Item]:
    return _Ris().read(source, _parse_ris)


def _parse_ris(fields: Fields, fallback_id: str) -> Iterator[Item]:
    yield parse_ris_fields(fields, fallback_id)


def read_web_of_science(source: Source) -> Iterator[Item]:
    return _WebOfScience().read(source, _parse_web_of_science)


def _parse_web_of_science(fields: Fields, fallback_id: str) -> Iterator[Item]:
    yield make_record(
        fallback_id,
        accession=fields.get_first("UT"),
        text=fields.get_first("AB"),
        title=fields.get_first("TI"),
        pmid=fields.get_first("PM"),
        doi=fields.get_first("DI"),
        journal=fields.get_first("SO"),
        abbreviation=fields.get_first("JI", "J9"),
        issn=fields.join_all("SN", "EI"),
        year=fields.get_first("PY", "EA"),
        types=fields.get_first("DT"),
    )


def read_medline(source: Source) -> Iterator[Item]:
    return _Medline().read(source, _parse_medline)


def _parse_medline(fields: Fields, fallback_id: str) -> Iterator[Item]:
    doi = re.search(r"(?<!\S)(\S+) \[doi\]", f"{fields.get_first('AID')} {fields.get_first('LID')}")
    revised = re.fullmatch(r"\d{8}", fields.get_first("LR"))
    links = Links.from_citations(
        (kind, fields.get_first(tag)) for tag, kind in MEDLINE_TAGS.items() if tag in fields
    )
    yield make_record(
        fallback_id,
        text=fields.get_first("AB", "OAB"),
        title=fields.get_first("TI", "BTI"),
        pmid=fields.get_first("PMID"),
        doi=doi[1] if doi else "",
        journal=fields.get_first("JT"),
        abbreviation=fields.get_first("TA"),
        issn=fields.join_all("IS"),
        year=fields.get_first("DP"),
        types=fields.join_all("PT"),
        subjects=";".join(term.partition("/")[0] for term in fields.get("MH", ()) if "*" in term),
        registrations=fields.join_all("SI"),
        retracted=str(links.is_retracted),
        replaced_by=links.replaced_by,
        replaces=links.replaces,
        revision=Revision(1, int(revised[0]) if revised else 0),
    )
    yield from map(Retraction, links.retracts)
