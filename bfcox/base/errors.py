"""The exception types, and helpers that format their messages."""

import difflib
import re
from collections.abc import Collection, Iterable
from itertools import islice

# Control characters, overrides of the writing direction, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class BfcoxError(Exception):
    """Base of the errors that the command line reports without a traceback."""


class InputError(BfcoxError, ValueError):
    """The data or the options cannot be used. The command line exits with 2."""


class EstimationError(BfcoxError, RuntimeError):
    """No trustworthy estimate could be computed. The command line exits with 1."""


def escape_unprintable(text: str) -> str:
    """Make `text` safe for a terminal or a plot: a line break is a space, and ESC is `\\x1b`."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], re.sub(r"[\t\n\r]+", " ", text))


def format_list(items: Collection[object], max_items: int = 8) -> str:
    """Join the first `max_items` items, each truncated to 60 characters, and count the rest."""
    joined = ", ".join(escape_unprintable(str(item)[:60]) for item in islice(items, max_items))
    return f"{joined} and {len(items) - max_items:,} more" if len(items) > max_items else joined


def format_suggestion(name: str, candidates: Iterable[object]) -> str:
    """Return " Did you mean ...?" for the closest known name, or "" if none is close."""
    by_key = {str(item).casefold().lstrip("-"): item for item in candidates}
    matches = difflib.get_close_matches(name[:100].casefold().lstrip("-"), by_key, n=1, cutoff=0.65)
    return f" Did you mean '{by_key[matches[0]]}'?" if matches else ""
