"""The text of a sensitivity analysis's thresholds and conclusions."""

import math

from bfcox.base import formats
from bfcox.base.presentation import register_formatter
from bfcox.monitoring.single_cut import CutLook
from bfcox.sequential.stopping import INCONCLUSIVE

_MAX_LOWER_FOR_H0 = 1 / 3  # a higher threshold can be crossed without evidence for H0


@register_formatter(CutLook)
def format_thresholds(look: CutLook) -> str:
    finite = [level for level in (look.upper, look.lower) if 0 < level < math.inf]
    text = ("no threshold", "a threshold of ", "thresholds of ")[len(finite)]
    text += " and ".join(f"{level:.4g}" for level in finite)
    return f"{text} ({look.look})" if look.look else text


@register_formatter(CutLook, "look")
def format_source(look: CutLook) -> str | None:
    boundary = look.boundary
    if look.rule.is_constant and not boundary.safety:
        return None
    prefix = "those of" if look.is_logged else "those planned for"
    name = "the last look" if boundary.final else f"look {len(look.rule.boundaries)}"
    kind = ", a safety look" if boundary.safety else ""
    return f"{prefix} {name}{kind}, at {boundary.events:,.0f} events"


def format_evidence(log_bf10: float, log_e: float | None) -> str:
    text = f"BF10 = {formats.format_ratio(log_bf10)}"
    return text if log_e is None else f"{text} and E = {formats.format_ratio(log_e)}"


def format_conclusion_label(conclusion: str | None, look: CutLook) -> str:
    """The conclusion in a table: "futility" for "H0" at a futility boundary, and "-" for none."""
    if conclusion == "H0" and (look.rule.futility or look.lower > _MAX_LOWER_FOR_H0):
        return "futility"
    return conclusion or "-"


def format_conclusion(conclusion: str, look: CutLook) -> str:
    """The complement of "the evidence is", such as "for H1" or "inconclusive"."""
    label = format_conclusion_label(conclusion, look)
    phrases = {INCONCLUSIVE: INCONCLUSIVE, "futility": "past the futility boundary"}
    return phrases.get(label, f"for {label}")
