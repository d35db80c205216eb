"""Read text whose fields have labels, but whose records have no closing line.

EndNote's tagged format, Ovid, RefWorks and the Cochrane Library use short tags as labels. Other
exports and typed files use words, such as "Title:" and "Abstract:".
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from bfcox.io.names import make_name_key
from bfcox.literature.readers.columns import list_column_names, parse_mapping
from bfcox.literature.readers.items import TRUNCATED_RECORD, Item, ParseFailure, check_size
from bfcox.literature.readers.ris_fields import Fields, parse_ris_fields
from bfcox.literature.readers.source import Source
from bfcox.literature.records import Record

_TAG_STYLES = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(%\S)(?:\s|$)",
        r"^([A-Z][A-Z0-9]{1,3})[^\S\n]{1,2}[-–](?:\s|$)",
        r"^(DOI|[A-Z][A-Z0-9]):\s",
        r"^([A-Z][A-Z0-9])[^\S\n]",
    )
)
_WORD_LABEL = re.compile(r"^([A-Za-z][A-Za-z ()/]{1,40}?) *(?::|$)", re.MULTILINE)
_OTHER_LABELS = "author authors keywords authorkeywords indexkeywords copyright references record"
_NUMBERED = re.compile(r"(?:<\d+\.? ?>|Record #?\d+(?: of \d+)?:?|[-_=*]{5,})\s*$", re.IGNORECASE)
_RIS_TAGS = {
    "%X": "AB",
    "%T": "TI",
    "%J": "JF",
    "%B": "T2",
    "%O": "J2",
    "%D": "PY",
    "%8": "DA",
    "%R": "DO",
    "%@": "SN",
    "%M": "AN",
    "%2": "C2",
    "%9": "M3",
    "%U": "UR",
    "%Z": "N1",
    "%~": "DB",
    "%W": "DP",
    "UI": "AN",
    "JN": "JF",
    "JT": "JF",
    "IS": "SN",
    "YR": "PY",
    "DOI": "DO",
    "UL": "UR",
    "NO": "N1",
}


class _Style(NamedTuple):
    pattern: re.Pattern[str]
    to_label: Callable[[str], str | None]  # None if the match is not a label
    parse_fields: Callable[[Fields, str], Record]


def detect_reader(head: str) -> Callable[[Source], Iterator[Item]] | None:
    """Return the reader for the label style in `head`, or None if it has no labels."""
    line_count = sum(bool(pattern.strip()) for pattern in head.split("\n"))
    for pattern in _TAG_STYLES:
        tag_counts = Counter(map(_to_ris_tag, pattern.findall(head)))
        has_record = (tag_counts["AB"] or tag_counts["%0"] or tag_counts["VN"]) and (
            tag_counts["TI"] or tag_counts["T1"]
        )
        # In an article, a few lines may start with its authors' initials.
        if (has_record or tag_counts["AB"] > 1) and 10 * tag_counts.total() > line_count:
            return partial(_read_labelled_text, _Style(pattern, _to_ris_tag, _parse_tag_fields))
    label_counts = Counter(map(_to_word_label, _WORD_LABEL.findall(head)))
    # A single article may have the heading "Abstract" twice.
    if (
        min(label_counts["AB"], label_counts["TI"]) > 1
        or len(re.findall(r"(?im)^abstract *:", head)) > 1
    ):
        return partial(_read_labelled_text, _Style(_WORD_LABEL, _to_word_label, _parse_word_fields))
    return None


def _to_ris_tag(tag: str) -> str | None:
    return None if tag in ("HR", "CI") else _RIS_TAGS.get(tag, tag)


_KNOWN_LABELS = {*list_column_names(), *_OTHER_LABELS.split()} - {"text", "summary", "fulltext"}


def _to_word_label(word: str) -> str | None:
    """Return the label for a known `word`, else None: it may be a heading in an abstract."""
    key = make_name_key(word)
    return {"abstract": "AB", "title": "TI"}.get(key, key) if key in _KNOWN_LABELS else None


def _read_labelled_text(style: _Style, source: Source) -> Iterator[Item]:
    """Yield the records. One ends where the file's first label, a title or an abstract repeats."""
    labels = Counter(filter(None, map(style.to_label, style.pattern.findall(source.head))))
    first_label = next((label for label, count in labels.items() if count > 1), None)
    if max(labels["AB"], labels["TI"]) < 2:
        first_label = None
    fields, record_number, label, line = Fields(), 1, None, ""
    for line in source.iter_lines():
        match = style.pattern.match(line)
        new_label = style.to_label(match[1]) if match else None
        is_repeated = new_label in fields and (
            new_label in ("AB", "TI") or new_label == first_label != label
        )
        is_numbered = _NUMBERED.match(line)
        if is_repeated or is_numbered:
            if fields.keys() & {"AB", "TI", "T1"}:
                yield _build_record(style, fields, source.make_fallback_id(record_number))
                record_number += 1
            fields, label = Fields(), None
        if match and new_label:
            label = new_label
            fields.setdefault(label, []).append(line[match.end() :].strip())
        elif label and label != "AB" and any(fields[label]) and not _is_continuation(style, line):
            label = None
        elif label and line.strip():
            fields[label].append(line.strip())
    if label == "AB" and not re.search(r"(?:\n|\D[.?!])\Z", line[-2:]):
        yield ParseFailure(f"record {record_number}", TRUNCATED_RECORD)
    elif fields:
        yield _build_record(style, fields, source.make_fallback_id(record_number))


def _is_continuation(style: _Style, line: str) -> bool:
    return bool(line.strip()) and (style.pattern is not _WORD_LABEL or line[0].isspace())


def _build_record(style: _Style, fields: Fields, fallback_id: str) -> Record:
    check_size(sum(map(len, fields.get("AB", ()))))
    return style.parse_fields(fields, fallback_id)


def _parse_tag_fields(fields: Fields, fallback_id: str) -> Record:
    journal, year = _parse_citation(fields.get_first("SO"))
    return parse_ris_fields(Fields({"T2": [journal], "DA": [year]} | fields), fallback_id)


def _parse_word_fields(fields: Fields, fallback_id: str) -> Record:
    cells = {label: fields.get_first(label) for label in fields}
    cells["source"], year = _parse_citation(cells.get("source", ""))
    return parse_mapping({"date": year} | cells, fallback_id)


def _parse_citation(citation: str) -> tuple[str, str]:
    """Return the journal and year of an Ovid citation: "Lancet. 393(10):2051-2058, 2019 May"."""
    journal = re.split(r"[.,]? (?=\(?\d|Vol\b|Conference\b)", citation, maxsplit=1)[0]
    years = re.findall(r"(?<![-:\d])(?:19|20)\d\d(?![-(\d])", citation)
    return journal, years[-1] if years else ""
