"""The filters of `mine` and `elicit`, and the parser of keyword queries.

Commas separate a query's alternatives. AND and NOT join the phrases of one alternative.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from bfcox.base.errors import InputError

_OPERATOR = re.compile(r"(?<!\S)(AND\s+NOT|AND|NOT|OR)(?!\S)")
_ENDPOINT_ALIASES = (
    dict.fromkeys(("os", "survival", "death", "mortality"), "overall survival")
    | dict.fromkeys(("all cause mortality", "all cause death"), "overall survival")
    | dict.fromkeys(("pfs", "progression", "progression like"), "progression-like")
    | dict.fromkeys(("progression free", "progression free survival"), "progression-like")
    | dict.fromkeys(("mace", "cardiovascular", "cv", "cv composite"), "cardiovascular composite")
)


@dataclass(frozen=True)
class FilterSpec:
    """The filters that `mine` and `elicit` share. None or an empty tuple disables a filter."""

    keywords: tuple[str, ...]
    years: range | None
    design: Literal["randomised", "other"] | None
    endpoint: str | None
    topics: tuple[str, ...]


def normalise_endpoint(text: str) -> str:
    """Map an alias such as "OS" to its endpoint class, and other text to lower-case words."""
    words = " ".join(re.split(r"[\s_-]+", text.strip().lower()))
    return _ENDPOINT_ALIASES.get(words, words)


class _Alternative(NamedTuple):
    required: list[re.Pattern[str]]
    forbidden: list[re.Pattern[str]]


def matches_keywords(keywords: Iterable[str], text: str) -> bool:
    """Whether `text` matches any of the `keywords`. A phrase must start at a word boundary.

    A keyword with only NOT terms restricts all the others, as in "lung, NOT mice".
    """
    alternatives = parse_keywords(tuple(keywords))
    matches = [
        all(phrase.search(text) for phrase in required)
        and not any(phrase.search(text) for phrase in forbidden)
        for required, forbidden in alternatives
    ]
    inclusions = [
        is_match
        for is_match, alternative in zip(matches, alternatives, strict=True)
        if alternative.required
    ]
    restrictions = [
        is_match
        for is_match, alternative in zip(matches, alternatives, strict=True)
        if not alternative.required
    ]
    return all(restrictions) and (any(inclusions) or not inclusions)


@lru_cache(maxsize=16)
def parse_keywords(keywords: tuple[str, ...]) -> list[_Alternative]:
    return [alternative for keyword in keywords for alternative in _parse_keyword(keyword)]


def _parse_keyword(keyword: str) -> list[_Alternative]:
    tokens = [token.strip() for token in _OPERATOR.split(keyword)]
    operators, phrases = ["AND", *tokens[1::2]], tokens[::2]
    if operators[1:2] == ["NOT"] and not phrases[0]:
        operators, phrases = operators[1:], phrases[1:]
    if len(tokens) > 1:
        phrases = [phrase.strip('"“”') for phrase in phrases]
        if not all(phrases):
            raise InputError(f"--keyword has an AND, OR or NOT that lacks a word: {keyword!r}.")
        is_mixed = "OR" in operators and operators.count("OR") < len(tokens) // 2
        if is_mixed or "(" in keyword or ")" in keyword:
            raise InputError(
                f"--keyword takes no brackets, and no OR beside AND or NOT: {keyword!r}. Part the"
                " alternatives by commas, as in 'lung AND stage, breast AND stage'."
            )
    patterns = [
        re.compile(r"(?i)(?<!\w)" + r"\s+".join(map(re.escape, phrase.split())))
        for phrase in phrases
    ]
    if "OR" in operators:
        return [_Alternative([pattern], []) for pattern in patterns]
    alternative = _Alternative([], [])
    for operator, pattern in zip(operators, patterns, strict=True):
        (alternative.required if operator == "AND" else alternative.forbidden).append(pattern)
    return [alternative]
