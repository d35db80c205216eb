"""Read BibTeX, as Scopus, Web of Science and reference managers write it."""

import logging
import re
from collections.abc import Iterator

import bibtexparser
from bibtexparser import model

from bfcox.literature.readers.columns import parse_mapping
from bfcox.literature.readers.items import Item, ParseFailure, check_size
from bfcox.literature.readers.source import Source

# Failed entries are yielded as `ParseFailure`, so the library's log messages are redundant.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())

# A full LaTeX decoder would read the % of "95% CI", which most exports do not escape, as a comment.
_LATEX = re.compile(
    r"\\(?P<escaped>[%&_$#])|\\(?P<command>[a-zA-Z]+) ?|(?P<dash>-{2,3})|[{}$~]|\\,"
)
_KEY = re.compile(r"(?m)^[ \t]*@\w+ ?\{[^\n={}]{0,300}(?=,\s*+[\w-]+ *=)")
_MISSING_COMMA = re.compile(r"""[}"\d](?=[ \t]*+\n\s*+[A-Za-z_-]{3,} *= *[{"])""")
_FIELD = re.compile(r"(?i)\babstract *= *[{\"]")
_SYMBOLS = {
    "textendash": "–",
    "textemdash": "—",
    "textperiodcentered": "·",
    "cdot": "·",
    "textless": "<",
    "textgreater": ">",
    "pm": "±",
    "leq": "≤",
    "geq": "≥",
}


def read_bibtex(source: Source) -> Iterator[Item]:
    record_number = 0
    for block in bibtexparser.parse_string(_repair_commas(source.read_text())).blocks:
        check_size(len(block.raw or ""))
        if isinstance(block, model.DuplicateBlockKeyBlock | model.DuplicateFieldKeyBlock):
            block = block.ignore_error_block or block  # Scopus gives two papers the same key
        location = f"line {(block.start_line or 0) + 1}"
        if isinstance(block, model.Entry):
            record_number += 1
            fields = {field.key: _strip_latex(str(field.value)) for field in block.fields}
            if any(_FIELD.search(str(field.value)) for field in block.fields):
                yield ParseFailure(location, "a field runs into the next")
                continue
            yield parse_mapping({"key": block.key} | fields, source.make_fallback_id(record_number))
        elif isinstance(block, model.ParsingFailedBlock):
            yield ParseFailure(location, "the entry's braces do not close")
        elif isinstance(block, model.ImplicitComment) and _FIELD.search(block.comment):
            yield ParseFailure(location, "a field stands outside any entry")


def _repair_commas(text: str) -> str:
    """Replace commas in keys, which Scopus builds from authors' names; add missing commas."""
    text = _KEY.sub(lambda match: match[0].replace(",", "_"), text)
    return _MISSING_COMMA.sub(r"\g<0>,", text)


def _strip_latex(value: str) -> str:
    return " ".join(_LATEX.sub(_replace_latex, value.strip('"')).split())


def _replace_latex(match: re.Match[str]) -> str:
    if match["command"]:
        return _SYMBOLS.get(match["command"], "")
    if match["dash"]:
        return "–"
    return match["escaped"] or (" " if match[0] in ("~", "\\,") else "")
