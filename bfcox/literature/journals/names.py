"""Normalise and compare journal names, abbreviations and ISSNs."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from bfcox.literature.extraction.cleaning import clean_text

# Abbreviated titles omit these.
_STOP_WORDS = frozenset(
    "A AN AND AT DE DEL DER DES DI DU E ET FOR FUR IN LA LE OF ON THE TO UND Y".split()  # noqa: SIM905
)
_ISSN = re.compile(r"(?<![\dX])(\d{4})[-\u2010-\u2015 ]?(\d{3}[\dX])(?![\dX])|^(\d{4,6}[\dX])$")
_SUBTITLE = re.compile(
    r" [:=] |\(|: (?:the |an? )?(?:official|international|journal)", re.IGNORECASE
)


def split_words(name: str) -> tuple[str, ...]:
    """Split a name into upper-case words of letters, with "&" as AND and without "The".

    This follows Linde et al. (2025). Accents are removed, and punctuation separates words, so
    "Neuro-Oncology" gives two.
    """
    text = unicodedata.normalize("NFKD", clean_text(name).text).upper().replace("&", " AND ")
    letters = "".join(char for char in text if not unicodedata.combining(char) and char not in "'’")
    return tuple(word for word in re.findall(r"[^\W\d_]+", letters) if word != "THE")


def make_journal_key(name: str) -> str:
    return "".join(word for word in split_words(name) if word != "AND")


def strip_subtitle(name: str) -> str:
    """Remove a subtitle or a location, as in PubMed's "Lancet (London, England)"."""
    return _SUBTITLE.split(name, maxsplit=1)[0]


def list_significant_words(name: str) -> tuple[str, ...]:
    """Return the words of `name` without stop words; the last word is always kept."""
    words = split_words(name)
    return tuple(word for word in words[:-1] if word not in _STOP_WORDS) + words[-1:]


def is_abbreviation(short: Sequence[str], full: Sequence[str]) -> bool:
    """Whether each short word is a prefix (Oncol) or contraction (Natl) of its full word."""
    if len(short) != len(full) or len(full) == 1:  # titles of one word are never abbreviated
        return tuple(short) == tuple(full)
    return all(
        word.startswith(part)
        or (len(part) > 2 and word.startswith(part[:-1]) and word[-1] == part[-1])
        for part, word in zip(short, full, strict=True)
    )


def parse_issns(value: str | Iterable[str]) -> list[str]:
    """Return each ISSN as eight characters, restoring zeros that a spreadsheet removed."""
    text = value if isinstance(value, str) else ";".join(value)
    return ["".join(parts).zfill(8) for parts in _ISSN.findall(text.strip().upper())]
