"""Detect a file's format from its content, and dispatch to its reader."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from bfcox.base.errors import InputError, format_list
from bfcox.base.files import PathLike
from bfcox.io.header import find_text_header
from bfcox.literature.readers import json_records, labelled, pubmed_text, tables
from bfcox.literature.readers.columns import ExportColumns, list_column_names
from bfcox.literature.readers.endnote_xml import read_endnote_xml
from bfcox.literature.readers.items import Item, ParseFailure
from bfcox.literature.readers.json_values import as_text
from bfcox.literature.readers.plain_text import read_plain_text
from bfcox.literature.readers.pubmed_xml import read_pubmed_xml
from bfcox.literature.readers.source import Source
lazy from bfcox.io.tables import read_table
lazy from bfcox.literature.readers import tagged
lazy from bfcox.literature.readers.bibtex import read_bibtex

_BINARY_TABLES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
_DELIMITED = (".csv", ".tsv", ".tab")
_JSON = (".json", ".jsonl", ".ndjson")
_PLAIN_TEXT = (".txt", ".text", ".md", "")
_FORMATS = (
    "PubMed XML, MEDLINE and abstract text, RIS, BibTeX, EndNote, Ovid, Web of Science, "
    "Europe PMC and ClinicalTrials.gov JSON, JSON Lines, CSV, Excel and plain .txt files"
)


def read_records(
    path: PathLike,
    text_column: str | None = None,
    may_match: Callable[[bytes], bool] | None = None,
    encoding: str | None = None,
) -> Iterator[Item]:
    """Yield a file's records, notices and parse failures, in file order.

    A PubMed XML record whose raw abstract fails `may_match` is yielded as a `SkimmedRecord`.
    """
    try:
        source = Source(Path(path), encoding)
        yield from _dispatch_reader(source, text_column, may_match)
    except InputError as error:
        prefix = f"Cannot read {path}: "  # read_table may have added it already
        cause = str(error).removeprefix(prefix).removesuffix(".")
        raise InputError(f"{prefix}{cause}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    if source.is_truncated:
        yield ParseFailure(
            "the end", f"the {source.compression} data stop early, so later records are missing"
        )


def _dispatch_reader(
    source: Source, text_column: str | None, may_match: Callable[[bytes], bool] | None
) -> Iterator[Item]:
    if source.suffix in _BINARY_TABLES:
        return _read_binary_table(source, text_column)
    _reject_unsupported_file(source.first_bytes)
    if not source.encoding and _is_pubmed_xml(source.first_bytes):  # its parser takes bytes
        has_checksum = source.compression == "gzip"  # in a Zstandard frame it is optional
        return read_pubmed_xml(source.iter_byte_chunks(), may_match, has_checksum)
    head = source.head.lstrip()
    if not head:
        raise InputError("it is empty")
    if head[:1000].count("\0") > 1:
        raise InputError(f"it is not text, or needs --encoding; bfcox reads {_FORMATS}")
    if _is_pubmed_xml(head.encode()):
        return read_pubmed_xml(map(str.encode, source.iter_text_chunks()), may_match)
    if _is_json_lines(source.suffix, head):
        return json_records.read_json_lines(source, text_column)
    if source.suffix in _JSON or re.match(r'\{\s*"|\[\s*[{\]]', head):
        return json_records.read_json(source, text_column)
    if source.suffix not in _DELIMITED and (reader := _detect_tagged_reader(head)):
        return reader(source)
    if tables.is_field_per_row(head):
        return tables.read_embase_fields(source)
    return _read_table_or_text(source, text_column)


def _is_pubmed_xml(head: bytes) -> bool:
    return bool(re.match(rb"\W*<", head) and re.search(rb"<Pubmed(?:Book)?Article", head))


def _is_json_lines(suffix: str, head: str) -> bool:
    first, second = [*filter(None, map(str.strip, head.split("\n"))), ""][:2]
    if first == "{" or first.startswith("["):
        return False
    has_json_lines_suffix = suffix in _JSON and suffix != ".json"
    return has_json_lines_suffix or (first.startswith("{") and first.endswith("}") and bool(second))


def _reject_unsupported_file(head: bytes) -> None:
    """Raise `InputError` for a PDF, a zip archive or an E-utilities response without abstracts."""
    if head.startswith(b"%PDF"):
        raise InputError("it is a PDF; turn it into a text file first, with pdftotext for example")
    if head.startswith(b"PK\x03\x04"):
        raise InputError(f"it is a zip archive or an office document; bfcox reads {_FORMATS}")
    if re.search(rb'<e(?:Search|Post|Summary|Fetch)Result|"esearchresult"', head[:1000]):
        raise InputError(
            "it is an E-utilities response with identifiers or an error, but no abstracts; "
            "download those with `bfcox fetch --source pubmed`"
        )


def _detect_tagged_reader(text: str) -> Callable[[Source], Iterator[Item]] | None:
    if text.startswith("<") and re.search(r"<records>\s*<record[\s>]", text):
        return read_endnote_xml
    if re.search(r"(?m)^[ \t]*@\w+ ?\{[^\n=]{0,300},\s*[\w-]+ *=", text):
        return read_bibtex
    if re.search(r"(?m)^TY {1,2}- ", text):
        return tagged.read_ris
    if re.search(r"(?m)^PMID- *\d", text):
        return tagged.read_medline
    if re.search(r"(?m)^PT [A-Z]\w* *\n+[A-Z][A-Z0-9] ", text):
        return tagged.read_web_of_science
    prefix = " ".join(text[:1000].split())
    if pubmed_text.PMID_LINE.search(text) and pubmed_text.CITATION.match(prefix):
        return pubmed_text.read_pubmed_text
    return labelled.detect_reader(text)


def _read_table_or_text(source: Source, text_column: str | None) -> Iterator[Item]:
    header = find_text_header(source.head, list_column_names(text_column))
    columns = ExportColumns(header.names, text_column)
    # A line of prose such as "Title, abstract, keywords" is not a header.
    is_header = header.match_count >= (2 if header.separator == "\t" or not header.row else 4)
    if source.suffix in _DELIMITED or is_header:
        _validate_columns(header.names, columns, text_column)
        return tables.read_delimited_export(source, header, columns)
    if source.suffix not in _PLAIN_TEXT:
        raise InputError(f"its format is not known; bfcox reads {_FORMATS}")
    return read_plain_text(source)


def _read_binary_table(source: Source, text_column: str | None) -> Iterator[Item]:
    frame = read_table(source.path, list_column_names(text_column))
    names = [str(name) for name in frame.columns]
    columns = ExportColumns(names, text_column)
    _validate_columns(names, columns, text_column)
    cells = frame.astype(object).where(frame.notna(), "")
    for record_number, row in enumerate(cells.itertuples(index=False, name=None), 1):
        yield columns.parse_row(
            [as_text(cell) for cell in row], source.make_fallback_id(record_number)
        )


def _validate_columns(names: list[str], columns: ExportColumns, text_column: str | None) -> None:
    """Accept an export, even without abstracts (it is counted); reject other tables."""
    if "text" in columns.indices:
        return
    if "SJR" in names:
        raise InputError("it is a list of journals; give it with --journals")
    if "format_version" in names:
        raise InputError("it holds estimates already; give it to `bfcox elicit`")
    if text_column or not {"title", "year"} <= columns.indices.keys():
        raise InputError(
            f"it has no column '{text_column or 'abstract'}' (its columns:"
            f" {format_list(names, 20)}). "
            "Export the records with their abstracts, or name the column with --text-column"
        )
