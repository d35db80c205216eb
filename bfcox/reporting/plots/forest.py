"""A forest plot of hazard ratios, for any result that has rows of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from bfcox.base import formats
from bfcox.base.formats import format_count
from bfcox.evidence.periods import Period
from bfcox.reporting.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    RED,
    add_legend_below,
    escape_text,
    format_label,
)
from bfcox.reporting.plots.scales import configure_ratio_axis
from bfcox.reporting.text.evidence import format_period

Ratios = tuple[float, float, float]  # a hazard ratio, and its lower and upper limits

_MAX_LABELS = 256  # enough for any regression; more rows are drawn without their text
_REFERENCE_ROW_COUNT = (
    80  # the row count at which an unlabelled plot's diamonds have their normal height
)
_MAX_INTERVAL_LOG_HR = math.log(50)


@dataclass(frozen=True)
class ForestRow:
    """A "summary" is drawn as a diamond, a "prediction" as a band, and a "heading" as text."""

    label: str
    estimate: Ratios | None = None
    shrunk: Ratios | None = None
    counts: str = ""
    role: Literal["row", "heading", "summary", "prediction"] = "row"


def build_period_row(period: Period) -> ForestRow:
    ratios = (cox.hr, cox.lower, cox.upper) if (cox := period.cox) else None
    return ForestRow(format_period(period), ratios, counts=format_count(period.events, "event"))


def draw_forest(
    ax: Axes,
    rows: Sequence[ForestRow],
    *,
    title: str = "",
    estimate_name: str = "Own estimate, 95% interval",
    caption: str = "Hazard ratio, treated over control",
) -> None:
    """Draw `rows` from top to bottom, with labels and counts at the left and estimates at right."""
    has_text = len(rows) <= _MAX_LABELS
    figure = ax.get_figure(root=True)
    if figure is not None and figure.get_label() == "bfcox" and len(figure.axes) == 1:
        figure.set_size_inches(8.5, max(3.2, 1.5 + 0.27 * len(rows)) if has_text else 9)
    limits = _compute_axis_limits(rows)
    has_shrunk = any(row.shrunk for row in rows)
    offset, size = 0.16 if has_shrunk else 0, 4.5 if has_text else 1
    estimates = [(y - offset, row.estimate) for y, row in enumerate(rows) if row.role == "row"]
    _draw_intervals(ax, estimates, limits, BLACK, ("s", size), estimate_name)
    shrunk = [(y + offset, row.shrunk) for y, row in enumerate(rows)]
    _draw_intervals(ax, shrunk, limits, BLUE, ("o", size), "Shrunk towards the others")

    height = 0.3 * (1 if has_text else len(rows) / _REFERENCE_ROW_COUNT)
    for y, row in enumerate(rows):
        if row.estimate and row.role in ("summary", "prediction"):
            middle, lower, upper = np.clip(_to_log_scale(row.estimate), *limits)
            if row.role == "summary":
                corners = [y, y - height, y, y + height]
                ax.fill([lower, middle, upper, middle], corners, color=RED, lw=0, zorder=3)
            else:
                ax.hlines(y, lower, upper, color=RED, linewidth=5, alpha=0.45)

    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    configure_ratio_axis(ax.xaxis)
    ax.set(xlim=limits, ylim=(len(rows) - 0.7 + height, -0.3 - height))
    ax.set_xlabel(caption)
    ax.set_title(escape_text(title))
    ax.spines["left"].set_visible(False)
    ax.set_yticks([])
    if has_text:
        _write_rows(ax, rows)
    if has_shrunk:
        add_legend_below(ax, 2, inches=0.55)


def _to_log_scale(ratios: Ratios) -> np.ndarray:
    return np.asarray(np.log(np.clip(ratios, 1e-300, 1e300)))


def _compute_axis_limits(rows: Sequence[ForestRow]) -> tuple[float, float]:
    """Log-scale axis limits that contain the estimates, and the intervals from HR 1/50 to 50."""
    logs = np.array(
        [_to_log_scale(ratios) for row in rows for ratios in (row.estimate, row.shrunk) if ratios]
    )
    visible = [0, *np.clip(logs, -_MAX_INTERVAL_LOG_HR, _MAX_INTERVAL_LOG_HR).ravel()]
    visible += [ratios[0] for ratios in logs if abs(ratios[0]) < 20]
    margin = 0.05 * max(np.ptp(visible), 0.1)
    return min(visible) - margin, max(visible) + margin


def _draw_intervals(
    ax: Axes,
    entries: Sequence[tuple[float, Ratios | None]],
    limits: tuple[float, float],
    colour: str,
    marker: tuple[str, float],
    name: str,
) -> None:
    """Draw each (y, ratios) of `entries`. An interval beyond `limits` ends in an arrowhead."""
    drawn = [(y, *_to_log_scale(ratios)) for y, ratios in entries if ratios]
    if not drawn:
        return
    y, middle, lower, upper = np.transpose(drawn)
    shape, size = marker
    ax.hlines(y, lower.clip(*limits), upper.clip(*limits), color=colour, linewidth=size / 4)
    ax.plot(middle, y, shape, color=colour, markersize=size, label=name)
    for edge, beyond, arrow in (
        (limits[0], y[lower < limits[0]], "<"),
        (limits[1], y[upper > limits[1]], ">"),
    ):
        if len(beyond):
            ax.plot([edge] * len(beyond), beyond, arrow, color=colour, ms=size, clip_on=False)


def _write_rows(ax: Axes, rows: Sequence[ForestRow]) -> None:
    left = [format_label(row.label) + (f" ({row.counts})" if row.counts else "") for row in rows]
    right = [formats.format_estimate(*row.estimate) if row.estimate else "" for row in rows]
    right_axis = ax.secondary_yaxis("right")
    right_axis.spines["right"].set_visible(False)
    for side, texts in ((ax, left), (right_axis, right)):
        side.set_yticks(range(len(rows)), texts)
        side.tick_params(axis="y", length=0, labelsize="small")
        for text, row in zip(side.get_yticklabels(), rows, strict=True):
            text.set_fontweight("normal" if row.role == "row" else "bold")
