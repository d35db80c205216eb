"""Build the rows of the estimates file from a registry record."""

import re
from collections.abc import Iterator

from bfcox.literature.estimates import Estimate
from bfcox.literature.extraction.ratios import Triple
from bfcox.literature.labels.endpoints import EndpointClassifier
from bfcox.literature.labels.topics import find_topics
from bfcox.literature.mining.rows import build_screened_row
from bfcox.literature.readers.registry import PostedRatio, Study

_NUMBER = re.compile(r"-?(?:\d{1,9}(?:[.,]\d{0,20})?|[.,]\d{1,20})")
_MIRRORED_DECIMALS = 6


def iter_study_rows(study: Study, assume_level: float | None) -> Iterator[Estimate]:
    """Yield the hazard ratios that have an interval, those of primary outcomes first."""
    endpoints = EndpointClassifier(study.title, "; ".join(study.conditions))
    trial = Estimate(
        id=study.id,
        year=study.year,
        title=study.title,
        registry_id=study.id,
        topics=find_topics("", opening=study.title, subjects=study.conditions),
    )
    parsed_ratios = [(ratio, triple) for ratio in study.ratios if (triple := _parse_triple(ratio))]
    for rank, (ratio, triple) in enumerate(parsed_ratios, 1):
        row = build_screened_row(trial, triple, None if ratio.sides == 1 else assume_level)
        if ratio.sides == 1 and _parse_number(ratio.lower) and _parse_number(ratio.upper):
            row = row._replace(excluded="one-sided with two limits")  # its level is ambiguous
        yield row._replace(
            level_source="one-sided" if ratio.sides == 1 and row.level else row.level_source,
            match=rank,
            start=None,
            end=None,
            randomised=study.is_randomised and ratio.compares_groups,
            cox="cox" in ratio.method.lower(),
            endpoint=endpoints.classify_outcome(ratio.outcome, ratio.description),
            role=ratio.role,
            sides=ratio.sides,
        )


def _parse_triple(ratio: PostedRatio) -> Triple | None:
    """Parse a posted ratio into a triple with a two-sided interval; None if it is incomplete.

    A one-sided limit at level L is one end of the two-sided interval at level 2 L - 100. The other
    end is HR^2 / limit, its reflection about the estimate on the log scale.
    """
    hr, lower, upper = map(_parse_number, (ratio.hr, ratio.lower, ratio.upper))
    stated_level = _parse_number(ratio.level.rstrip("% "))
    level = stated_level[0] if stated_level else None
    if ratio.sides == 1 and hr and (lower is None) != (upper is None):
        limit = lower or upper
        if limit and limit[0] > 0:
            mirrored = (hr[0] ** 2 / limit[0], _MIRRORED_DECIMALS)
            lower, upper = lower or mirrored, upper or mirrored
            level = None if level is None else round(2 * level - 100, 10)
    if not (hr and lower and upper):
        return None
    sides = "one-sided " if ratio.sides == 1 else ""
    percent = f"{level_text}% " if (level_text := ratio.level.rstrip("% ")) else ""
    limits = f"{ratio.lower or 'none'} to {ratio.upper or 'none'}"
    return Triple(
        hr=hr[0],
        lower=lower[0],
        upper=upper[0],
        level=level,
        span=(0, 0),
        text=f"{ratio.outcome}: HR {ratio.hr}, {sides}{percent}CI {limits}",
        level_source="unstated" if level is None else "triple",
        decimals=(hr[1], lower[1], upper[1]),
    )


def _parse_number(text: str) -> tuple[float, int] | None:
    """The value and its number of decimals, or None for text such as "NA" or "Inf"."""
    if not _NUMBER.fullmatch(text):
        return None
    text = text.replace(",", ".")
    return float(text), len(text.partition(".")[2])
