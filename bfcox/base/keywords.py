"""Translation of the command-line flags in messages into Python keywords."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from bfcox.base.errors import BfcoxError

_SHELL_ONLY = ("help", "json", "plot", "table", "version")
# A flag with its value in backticks, other text in backticks or quotes, or a flag alone.
_FLAG = re.compile(
    r"`--(?P<name>[a-z][a-z-]*) (?P<value>[^`]+)`|`(?!--)[^`]*`|(?<!\w)'[^']*'"
    r"|`?(?<![\w-])--(?P<bare>[a-z]+(?:-[a-z]+)*)`?"
)


@contextmanager
def translate_error_flags() -> Iterator[None]:
    """Rewrite flags as keywords in the first line of any BfcoxError raised in the block."""
    try:
        yield
    except BfcoxError as error:
        message, newline, log = str(error).partition("\n")  # a compiler's log has flags of its own
        error.args = (translate_flags(message) + newline + log,)
        raise


def translate_flags(text: str) -> str:
    """Rewrite --time-unit as `time_unit`, and `--time-unit days` as `time_unit="days"`."""

    def format_keyword(match: re.Match[str]) -> str:
        name = match["name"] or match["bare"]
        if name is None or name in _SHELL_ONLY:
            return match[0]
        keyword = "kind" if name == "plot-kind" else name.replace("-", "_")
        if keyword.startswith("no_"):
            return f"`{keyword[3:]}=False`"
        if (value := match["value"]) is None:
            return f"`{keyword}`"
        return f"`{keyword}={value}`" if value.isdecimal() else f'`{keyword}="{value}"`'

    return _FLAG.sub(format_keyword, text)
