"""Read JSON and JSON Lines: service responses, the output of `fetch`, and users' files."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

from bfcox.base.errors import InputError
from bfcox.literature.readers.columns import parse_mapping
from bfcox.literature.readers.items import Item, ParseFailure
from bfcox.literature.readers.json_values import as_list, as_text, get_nested
from bfcox.literature.readers.links import Links
from bfcox.literature.readers.registry import is_study, read_study
from bfcox.literature.readers.source import Source
from bfcox.literature.records import Record, make_record


def read_json_lines(source: Source, text_column: str | None) -> Iterator[Item]:
    fallback_ids = map(source.make_fallback_id, count(1))
    for line_number, line in enumerate(source.iter_lines(), 1):
        if line.strip():
            try:
                value = json.loads(line, strict=False)
            except ValueError, RecursionError:
                yield ParseFailure(f"line {line_number}", "it is not valid JSON")
            else:
                yield from _iter_items(value, fallback_ids, text_column, f"line {line_number}")


def read_json(source: Source, text_column: str | None) -> Iterator[Item]:
    text = source.read_text()
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON, or is cut short ({error})") from None
    yield from _iter_items(value, map(source.make_fallback_id, count(1)), text_column)


def _iter_items(
    value: Any, fallback_ids: Iterator[str], text_column: str | None, location: str = ""
) -> Iterator[Item]:
    for entry_number, entry in enumerate(list_entries(value), 1):
        if is_study(entry):
            study = read_study(entry)
            yield (
                study
                if study.id
                else ParseFailure(location or f"entry {entry_number}", "it has no NCT number")
            )
        elif isinstance(entry, dict):
            yield parse_json_record(entry, next(fallback_ids), text_column)
        else:
            yield ParseFailure(location or f"entry {entry_number}", "it is not a JSON object")


def list_entries(value: Any) -> list[Any]:
    """Return the records in a service's response or in a list; any other value is one record."""
    if get_nested(value, "resultList") is not None:
        return as_list(get_nested(value, "resultList", "result"))
    if (
        get_nested(value, "search-results") is not None
    ):  # Scopus reports zero hits as one error entry
        results = as_list(get_nested(value, "search-results", "entry"))
        return [entry for entry in results if not get_nested(entry, "error")]
    for name in ("records", "studies"):
        if isinstance(get_nested(value, name), list):
            return list(value[name])
    return value if isinstance(value, list) else [value]


def parse_json_record(
    entry: dict[str, Any], fallback_id: str, text_column: str | None = None
) -> Record:
    if "source" in entry and ("pubYear" in entry or "abstractText" in entry):
        return _parse_europe_pmc(entry, fallback_id)
    fields = {name: as_text(value) for name, value in entry.items()}
    return parse_mapping(fields, fallback_id, text_column)


def _parse_europe_pmc(entry: dict[str, Any], fallback_id: str) -> Record:
    def get_text(*path: str) -> str:
        return as_text(get_nested(entry, *path))

    journal = ("journalInfo", "journal")
    comments = as_list(get_nested(entry, "commentCorrectionList", "commentCorrection"))
    links = Links.from_pairs(
        (as_text(get_nested(comment, "type")), as_text(get_nested(comment, "id")))
        for comment in comments
        if get_nested(comment, "source") in ("MED", None) or "retract" in str(comment).lower()
    )
    return make_record(
        fallback_id,
        accession=get_text("id") and f"{get_text('source')}:{get_text('id')}",
        text=get_text("abstractText"),
        title=get_text("title"),
        pmid=get_text("pmid"),
        doi=get_text("doi"),
        journal=get_text(*journal, "title") or get_text("journalTitle"),
        abbreviation=get_text(*journal, "medlineAbbreviation"),
        issn=f"{get_text(*journal, 'issn')} {get_text(*journal, 'essn')} {get_text('journalIssn')}",
        year=get_text("pubYear"),
        types=get_text("pubTypeList", "pubType") or get_text("pubType"),
        subjects=";".join(
            as_text(get_nested(heading, "descriptorName"))
            for heading in as_list(get_nested(entry, "meshHeadingList", "meshHeading"))
            if _is_major(heading)
        ),
        retracted=str(links.is_retracted or get_text("isRetracted") == "Y"),
        replaced_by=links.replaced_by,
        replaces=links.replaces,
    )


def _is_major(heading: Any) -> bool:
    qualifiers = as_list(get_nested(heading, "meshQualifierList", "meshQualifier"))
    return any(get_nested(part, "majorTopic_YN") == "Y" for part in [heading, *qualifiers])
