"""Numbers, intervals and confidence levels, parsed from matches of the `notation` patterns."""

import math
import re
from bisect import bisect_left
from functools import cached_property
from typing import Literal, NamedTuple

from bfcox.literature.extraction import notation

LevelSource = Literal["triple", "earlier", "unstated"]

# Maximum distance of an estimate from its interval's centre, as a fraction of the log width.
LOOSE_TOLERANCE, TIGHT_TOLERANCE = 0.25, 0.05


class PrintedNumber(NamedTuple):
    """A number, its count of printed decimal places, and its span in the cleaned text."""

    value: float
    decimals: int
    start: int
    end: int

    @classmethod
    def from_match(
        cls, match: re.Match[str], group: str | int = 0, has_decimal_commas: bool = False
    ) -> PrintedNumber:
        printed = match[group].replace(" ", "")
        has_thousands_separator = not has_decimal_commas and re.match(r"[1-9]\d*,\d{3}", printed)
        printed = printed.replace(",", "" if has_thousands_separator else ".")
        return cls(float(printed), len(printed.partition(".")[2]), *match.span(group))


class PrintedInterval(NamedTuple):
    lower: PrintedNumber
    upper: PrintedNumber
    marker: str  # "95% CI" and the like; empty for bare limits
    has_decimal_commas: bool
    start: int
    end: int

    @classmethod
    def from_match(cls, match: re.Match[str]) -> PrintedInterval:
        suffix = "" if match["lower"] else "_with_comma"
        lower, upper = (
            PrintedNumber.from_match(match, limit + suffix, bool(suffix))
            for limit in ("lower", "upper")
        )
        return cls(lower, upper, match["marker"] or "", bool(suffix), *match.span())

    @property
    def has_decimals(self) -> bool:
        return self.lower.decimals > 0 or self.upper.decimals > 0

    def contains_number(self, number: PrintedNumber) -> bool:
        return self.lower.value <= number.value <= self.upper.value

    def is_centred_on(self, number: PrintedNumber, tolerance: float = LOOSE_TOLERANCE) -> bool:
        """Whether `number` is inside the interval and near its geometric centre.

        The condition is |log(number / centre)| <= tolerance * log(upper / lower) + 0.02. If the
        lower limit is 0, any number inside the interval passes.
        """
        if not self.contains_number(number) or self.lower.value == 0:
            return self.contains_number(number)
        centre = math.sqrt(self.lower.value * self.upper.value)
        max_distance = math.log(self.upper.value / self.lower.value) * tolerance + 0.02
        return abs(math.log(number.value / centre)) <= max_distance


class LevelFinder:
    """Finds the confidence levels, in per cent, that one cleaned text states."""

    def __init__(self, text: str) -> None:
        self._text = text

    def find_level(self, marker: str, start: int, end: int) -> tuple[float | None, LevelSource]:
        """Return the level and its source for the triple from `start` to `end`.

        This is the level in the interval's `marker`, else the last one stated before `end`.
        """
        if (marker_level := _parse_level(marker)) is not None:
            return marker_level, "triple"
        earlier_count = bisect_left(self._statements, end, key=lambda statement: statement.start())
        if not earlier_count:
            return None, "unstated"
        statement = self._statements[earlier_count - 1]
        return _parse_level(statement[0]), "triple" if statement.start() >= start else "earlier"

    @cached_property
    def _statements(self) -> list[re.Match[str]]:
        return list(notation.STATED_LEVEL.finditer(self._text))


def _parse_level(text: str) -> float | None:
    match = notation.LEVEL_NUMBER.search(text)
    if match is None:
        return None
    return 95.0 if match["in_words"] else float(match[0].replace(",", "."))
