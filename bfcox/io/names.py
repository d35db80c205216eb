"""Normalisation of column names for comparison, in every table and export."""

import re
import unicodedata

_IGNORED = re.compile(r"[^\w<>=≤≥+%]|_")  # "age<65" and "age>65" stay two names


def make_name_key(name: object) -> str:
    """Return a key that ignores letter case, spaces, punctuation and Unicode form."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return _IGNORED.sub("", folded) or folded.strip()
