"""The table of a stopping rule's boundaries."""

import math
from collections.abc import Callable, Sequence

from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.sequential.boundaries import Boundary

_HEADER = ("stop for", "look", "events", "BF", "z", "nominal p", "HR", "P(HR < 1)", "alpha so far")
_DECISIONS = {"upper": "H1", "lower": "H0", "harm": "harm"}


def format_threshold(threshold: float) -> str:
    return formats.format_ratio(math.log(threshold)) if 0 < threshold < math.inf else "-"


def build_boundary_table(boundaries: Sequence[Boundary], numbers: Sequence[int] = ()) -> TextTable:
    """A row for each threshold of each look. The looks' `numbers` default to 1, 2, ..."""
    numbers = numbers or range(1, len(boundaries) + 1)
    rows = [
        _format_row(boundary, number, side)
        for side in _DECISIONS
        for number, boundary in zip(numbers, boundaries, strict=True)
        if 0 < getattr(boundary, side) < math.inf
    ]
    return TextTable(list(_HEADER), rows)


def _format_row(boundary: Boundary, number: int, side: str) -> list[str]:
    return [
        _DECISIONS[side],
        str(number),
        f"{boundary.events:,.0f}",
        format_threshold(getattr(boundary, side)),
        _format_cell(boundary, f"z_{side}", "{:.3f}".format),
        _format_cell(boundary, f"p_{side}", _format_small_probability),
        _format_cell(boundary, f"hr_{side}", formats.format_hazard_ratio),
        _format_cell(boundary, f"p_hr_below_1_{side}", formats.format_probability),
        _format_cell(boundary, "alpha_spent", _format_small_probability) if side == "upper" else "",
    ]


def _format_cell(boundary: Boundary, attribute: str, formatter: Callable[[float], str]) -> str:
    values = [getattr(boundary, key, None) for key in (attribute, f"{attribute}_other")]
    return ", ".join(formatter(value) for value in values if value is not None) or "-"


def _format_small_probability(probability: float) -> str:
    return f"{probability:#.3g}" if probability >= 1e-4 else f"{probability:.1e}"
