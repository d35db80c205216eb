"""Find hazard ratios with their confidence intervals in text.

A name, such as "HR" or "hazard ratio", has a scope that ends at the next name, at another measure
or at the end of the sentence. Each interval in that scope is paired with its estimate.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from bfcox.base.errors import InputError
from bfcox.literature.extraction import notation
from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.extraction.intervals import (
    TIGHT_TOLERANCE,
    LevelFinder,
    LevelSource,
    PrintedInterval,
    PrintedNumber,
)

# In characters. Bounded search ranges keep the time linear in the length of the text.
MAX_NAME_SCOPE = 700
MAX_ESTIMATE_DISTANCE = 300


@dataclass(frozen=True)
class Triple:
    """A hazard ratio and its interval, as printed.

    `level` is in per cent. `level_source` says whether it was stated with the triple, only earlier
    in the text (the nearest statement counts) or nowhere before. `text` is
    `source[span[0]:span[1]]`. `decimals` counts the decimal places of `hr`, `lower` and `upper`.
    """

    hr: float
    lower: float
    upper: float
    level: float | None
    span: tuple[int, int]
    text: str
    level_source: LevelSource
    decimals: tuple[int, int, int]

    def to_dict(self) -> dict[str, Any]:
        return {
            "hr": self.hr,
            "lower": self.lower,
            "upper": self.upper,
            "level": self.level,
            "span": list(self.span),
            "text": self.text,
            "level_source": self.level_source,
            "decimals": list(self.decimals),
        }


def extract(text: str) -> list[Triple]:
    """Return every hazard ratio in `text` that has a two-sided interval, in text order.

    Nothing is screened: a misprinted triple is returned as printed.

    Returns
    -------
    list of Triple

    Examples
    --------
    >>> bfcox.extract("Fewer died (HR 0.61; 95% CI, 0.42 to 0.88).")[0].upper
    0.88
    """
    if not isinstance(text, str):
        raise InputError(f"`text` must be one text (a str), not {type(text).__name__}.")
    return list(iter_triples(text))


def iter_triples(text: str) -> Iterator[Triple]:
    """Yield the triples that `extract` returns, searching the text lazily."""
    cleaned = clean_text(text)
    parser, levels = _RatioParser(cleaned.text), LevelFinder(cleaned.text)
    for ratio in parser.iter_ratios():
        span = cleaned.to_source_span(ratio.start, parser.find_closing_offset(ratio))
        level, level_source = levels.find_level(ratio.interval.marker, ratio.start, ratio.end)
        hr, lower, upper = ratio.numbers
        yield Triple(
            hr=hr.value,
            lower=lower.value,
            upper=upper.value,
            level=level,
            span=span,
            text=text[span[0] : span[1]],
            level_source=level_source,
            decimals=(hr.decimals, lower.decimals, upper.decimals),
        )


def _get_sentence_prefix(text: str, position: int) -> str:
    """Return the sentence up to `position`, at most `MAX_ESTIMATE_DISTANCE` characters."""
    start = max(position - MAX_ESTIMATE_DISTANCE, 0)
    for end in notation.SENTENCE_END.finditer(text, start, position + 1):
        start = end.end() - 1
    return text[start:position]


class _RatioMatch(NamedTuple):
    estimate: PrintedNumber
    interval: PrintedInterval
    start: int
    end: int

    @property
    def numbers(self) -> tuple[PrintedNumber, PrintedNumber, PrintedNumber]:
        return self.estimate, self.interval.lower, self.interval.upper


class _Candidate(NamedTuple):
    """An estimate and an interval after a name, before they are accepted as a hazard ratio."""

    name: re.Match[str]
    estimate: PrintedNumber
    interval: PrintedInterval
    prefix: str  # text from the name, or from the previous triple, up to the estimate
    is_first: bool  # no accepted triple lies between the name and the estimate
    is_direct: bool  # only punctuation or a linking word lies between them


class _RatioParser:
    """Parses one cleaned text. `names` holds the matches of hazard ratio names, in order."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.names = [name for name in notation.HAZARD_NAME.finditer(text) if self._is_name(name)]
        if risks := self._find_cox_relative_risks():
            self.names = sorted([*self.names, *risks], key=re.Match.start)

    def iter_ratios(self) -> Iterator[_RatioMatch]:
        previous_end = 0
        for name, next_name in pairwise([*self.names, None]):
            if name is None or name.start() < previous_end:
                continue
            end = self._find_scope_end(name, next_name.start() if next_name else len(self.text))
            ratios = list(self._match_after_name(name, end)) or list(
                self._match_interval_before_name(name, previous_end)
            )
            ratios = ratios or list(self._match_estimate_before_name(name, previous_end))
            if ratios:
                previous_end = ratios[-1].end
            yield from ratios

    def find_closing_offset(self, ratio: _RatioMatch) -> int:
        """Return the end offset of a triple, extended to close the brackets that it opened."""
        end = ratio.end
        while self.text.startswith(")", end) and (
            self.text.count("(", ratio.start, end) > self.text.count(")", ratio.start, end)
        ):
            end += 1
        return end

    @cached_property
    def _is_hr_ambiguous(self) -> bool:
        has_full_name = any("zard" in name[0].lower() for name in self.names)
        return not has_full_name and bool(notation.OTHER_MEANING.search(self.text))

    def _is_name(self, name: re.Match[str]) -> bool:
        if name["doubtful"]:
            return self._find_adjacent_value(name) is not None
        start, end = name.span()
        is_non_ratio = not name["words"] and (
            notation.NON_RATIO_SUFFIX.match(self.text, end)
            or notation.NON_RATIO_DEFINITION.search(self.text, max(start - 30, 0), end + 3)
        )
        return not (is_non_ratio or notation.LOG_PREFIX.search(self.text, max(start - 6, 0), start))

    def _find_cox_relative_risks(self) -> list[re.Match[str]]:
        """Return the matches of "relative risk" that denote a Cox model's estimate.

        These follow a Cox model in their sentence, or in a text that has no other estimate.
        """
        lowered = self.text.lower()
        is_possible = "cox" in lowered or "proportional" in lowered
        model = notation.COX_MODEL.search(self.text) if is_possible else None
        if model is None:
            return []
        is_only_estimate = not (self.names or notation.OTHER_MODEL.search(self.text))
        risks = []
        for risk in notation.RELATIVE_RISK.finditer(self.text, model.end()):
            prefix = _get_sentence_prefix(self.text, risk.start())
            follows_cox = notation.COX_MODEL.search(prefix) and not notation.OTHER_MODEL.search(
                prefix
            )
            is_synonym = notation.HAZARD_NAME.search(prefix[-30:])  # as in "hazard ratio (RR)"
            if is_only_estimate or (follows_cox and not is_synonym):
                risks.append(risk)
        return risks

    def _find_scope_end(self, name: re.Match[str], next_name_start: int) -> int:
        end = min(next_name_start, name.end() + MAX_NAME_SCOPE)
        for boundary in notation.SENTENCE_END, notation.OTHER_MEASURE:
            if match := boundary.search(self.text, name.end(), end):
                end = match.start()
        return end

    def _match_after_name(self, name: re.Match[str], end: int) -> Iterator[_RatioMatch]:
        """Yield the triples from `name` to `end`: its first, then the rest of a list."""
        position = search_start = name.end()
        while match := notation.INTERVAL.search(self.text, search_start, end + 60):
            if match.start() >= end:
                return
            interval, is_first = PrintedInterval.from_match(match), position == name.end()
            numbers = self._find_numbers(position, interval)
            pairs = self._match_paired_lists(numbers, interval)
            if not pairs and (
                estimate := self._select_estimate(numbers, interval)
                or self._find_adjacent_centre(position, interval)
            ):
                pairs = [(estimate, interval)]
            if not pairs or not self._is_hazard_ratio(name, position, *pairs[0]):
                search_start = interval.lower.start
                continue
            start = name.start() if is_first else pairs[0][0].start
            for estimate, interval in pairs:
                yield _RatioMatch(estimate, interval, start, interval.end)
            position = search_start = interval.end

    def _match_interval_before_name(
        self, name: re.Match[str], previous_end: int
    ) -> Iterator[_RatioMatch]:
        """Yield a triple whose interval comes first: `(95% CI 1.1-1.8; HR 1.4)`."""
        estimate = self._find_adjacent_value(name)
        if estimate is None:
            return
        search_start = max(previous_end, name.start() - 80)
        for match in notation.INTERVAL.finditer(self.text, search_start, name.start()):
            interval = PrintedInterval.from_match(match)
            is_adjacent = notation.INTERVAL_TO_NAME.fullmatch(self.text, interval.end, name.start())
            if interval.marker and is_adjacent and interval.is_centred_on(estimate):
                yield _RatioMatch(estimate, interval, interval.start, estimate.end)

    def _match_estimate_before_name(
        self, name: re.Match[str], previous_end: int
    ) -> Iterator[_RatioMatch]:
        """Yield a triple whose estimate comes first: `2.5-fold risk (HR; 95% CI 1.8-3.5)`."""
        match = notation.INTERVAL.search(self.text, name.end(), name.end() + 80)
        if match is None or self.text[name.end() : match.start()].strip(" ,;:()"):
            return
        if value_match := notation.VALUE_BEFORE_NAME.search(
            self.text, max(previous_end, name.start() - 100), name.start()
        ):
            estimate, interval = (
                PrintedNumber.from_match(value_match, "number"),
                PrintedInterval.from_match(match),
            )
            if interval.is_centred_on(estimate):
                yield _RatioMatch(estimate, interval, estimate.start, interval.end)

    def _find_adjacent_value(self, name: re.Match[str]) -> PrintedNumber | None:
        """Return the decimal number directly after `name`, or None."""
        link = notation.NAME_TO_VALUE.match(self.text, name.end())
        match = notation.NUMBER.match(self.text, link.end()) if link else None
        if match is None or notation.UNIT.match(self.text, match.end()):
            return None
        number = PrintedNumber.from_match(match)
        return number if number.decimals else None

    def _find_numbers(self, start: int, interval: PrintedInterval) -> list[PrintedNumber]:
        """Return the numbers between `start` and `interval` that could be a ratio."""
        pattern = notation.NUMBER_WITH_COMMA if interval.has_decimal_commas else notation.NUMBER
        search_start = max(start, interval.start - 120)
        return [
            PrintedNumber.from_match(match, has_decimal_commas=interval.has_decimal_commas)
            for match in pattern.finditer(self.text, search_start, interval.start)
            if not notation.UNIT.match(self.text, match.end())
            and not notation.NOT_AN_ESTIMATE.search(
                self.text, max(start, match.start() - 20), match.start()
            )
        ]

    def _select_estimate(
        self, numbers: list[PrintedNumber], interval: PrintedInterval
    ) -> PrintedNumber | None:
        """Select the point estimate of `interval` from `numbers`."""
        if not numbers:
            return None
        nearby = [
            number
            for number in numbers[-6:]
            if interval.contains_number(number)
            and notation.NEARBY.fullmatch(self.text, number.end, interval.start)
        ]
        if nearby:
            return max(
                nearby,
                key=lambda number: (
                    number.decimals > 0,
                    interval.is_centred_on(number, TIGHT_TOLERANCE),
                    number.start,
                ),
            )
        last = numbers[-1]
        if notation.ADJACENT.fullmatch(self.text, last.end, interval.start):
            return last
        # Other words intervene, so only the values can associate a number with the interval.
        centred = (
            number
            for number in numbers
            if number.decimals and interval.is_centred_on(number, TIGHT_TOLERANCE)
        )
        return next(centred, None) if interval.marker else None

    def _find_adjacent_centre(self, start: int, interval: PrintedInterval) -> PrintedNumber | None:
        """Return a number directly before `interval` that is its centre, whatever precedes it."""
        search_start = max(start, interval.start - 20)
        for match in notation.NUMBER.finditer(self.text, search_start, interval.start):
            number = PrintedNumber.from_match(match)
            is_adjacent = not self.text[number.end : interval.start].strip(" ,;(")
            if is_adjacent and number.decimals and interval.is_centred_on(number, TIGHT_TOLERANCE):
                return number
        return None

    def _match_paired_lists(
        self, numbers: list[PrintedNumber], first: PrintedInterval
    ) -> list[tuple[PrintedNumber, PrintedInterval]]:
        """Pair `1.2 and 1.5 (95% CI 1.1-1.3 and 1.3-1.7)` in order."""
        intervals = [first]
        while len(intervals) < len(numbers) and (
            match := notation.FURTHER_LIMITS.match(self.text, intervals[-1].end)
        ):
            intervals.append(PrintedInterval.from_match(match))
        pairs = list(zip(numbers[-len(intervals) :], intervals, strict=False))
        is_paired = (
            len(pairs) > 1
            and all(interval.contains_number(estimate) for estimate, interval in pairs)
            and all(
                notation.LIST_SEPARATOR.fullmatch(self.text, left.end, right.start)
                for (left, _), (right, _) in pairwise(pairs)
            )
        )
        return pairs if is_paired else []

    def _is_hazard_ratio(
        self, name: re.Match[str], position: int, estimate: PrintedNumber, interval: PrintedInterval
    ) -> bool:
        """Whether the estimate and interval, found from `position` on, are a hazard ratio's.

        The conditions become stricter with the distance from `name`.
        """
        prefix = self.text[position : estimate.start]
        is_first = position == name.end()
        is_direct = is_first and bool(notation.NAME_TO_VALUE.fullmatch(prefix))
        candidate = _Candidate(name, estimate, interval, prefix, is_first, is_direct)
        if self._is_other_quantity(candidate):
            return False
        if self._is_non_ratio_interval(interval):
            may_be_typo = is_direct or (is_first and self.text[interval.start] in "rR")
            return (
                may_be_typo
                and estimate.decimals > 0
                and interval.is_centred_on(estimate, TIGHT_TOLERANCE)
            )
        if is_direct and interval.marker:
            return interval.has_decimals or interval.contains_number(estimate)
        if not interval.has_decimals:
            return self._is_ratio_with_integer_limits(candidate)
        if is_direct:
            return interval.contains_number(estimate) or self.text[interval.start] == "("
        return self._is_distant_ratio(candidate)

    def _is_other_quantity(self, candidate: _Candidate) -> bool:
        """Whether "HR" is ambiguous in this text, and the numbers do not suggest a ratio."""
        name, estimate, interval, prefix, is_first, is_direct = candidate
        is_abbreviation = name.re is notation.HAZARD_NAME and not name["words"]
        if not (is_abbreviation and self._is_hr_ambiguous):
            return False
        may_be_heart_rate = estimate.value > 30 and interval.upper.value < 2 * interval.lower.value
        is_named = is_direct or not is_first or notation.RATIO_PREFIX.match(prefix)
        is_consistent = interval.is_centred_on(estimate) or (is_direct and interval.marker)
        return may_be_heart_rate or not (is_named and is_consistent)

    def _is_ratio_with_integer_limits(self, candidate: _Candidate) -> bool:
        """Accept integer limits only if they are marked, wide, centred and the name's first."""
        interval = candidate.interval
        is_wide = interval.upper.value > 3 * interval.lower.value > 0
        return (
            candidate.is_first
            and bool(interval.marker)
            and not self._find_adjacent_value(candidate.name)
            and is_wide
            and interval.is_centred_on(candidate.estimate, TIGHT_TOLERANCE)
        )

    def _is_distant_ratio(self, candidate: _Candidate) -> bool:
        """Decide on an estimate that other words or triples separate from its name."""
        name, estimate, interval, prefix, is_first, _ = candidate
        if len(prefix) > MAX_ESTIMATE_DISTANCE:
            return False
        prefix = notation.PARENTHETICAL.sub("", prefix)
        if notation.NEW_SUBJECT.search(prefix):
            return False
        if is_first and not self._find_adjacent_value(name):
            if estimate.decimals:
                return interval.contains_number(estimate) or bool(interval.marker)
            is_label = not interval.marker and notation.CATEGORY.search(prefix)
            return interval.contains_number(estimate) and not is_label
        if is_first and notation.NEW_STATEMENT.search(prefix):
            return False
        return interval.is_centred_on(estimate) and not notation.AVERAGE.search(prefix)

    def _is_non_ratio_interval(self, interval: PrintedInterval) -> bool:
        """Whether the limits have a unit, a minus sign or the label "range", unlike a ratio's."""
        opening = self.text[interval.start : interval.lower.start].lower()
        has_unit = notation.UNIT_OF_LIMITS.match(self.text, interval.upper.end)
        return bool(has_unit) or opening.startswith("range") or opening.endswith((" -", "(-"))
