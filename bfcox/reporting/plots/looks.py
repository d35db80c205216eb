"""A monitored trial's looks, as points against their boundaries."""

import datetime
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bfcox.base import formats
from bfcox.base.errors import InputError
from bfcox.monitoring.results import Monitoring
from bfcox.reporting.plots.canvas import (
    BLACK,
    GREY,
    HARM,
    PALETTE,
    add_legend_below,
    create_panels,
    draw_result,
    escape_text,
    select_kind,
)
from bfcox.reporting.plots.scales import configure_date_axis, configure_evidence_axis
from bfcox.reporting.tables.boundaries import format_threshold
from bfcox.sequential.boundaries import Boundary

_MAX_DISCRETE_LOOKS = 20
_MAX_LABELLED_LOOKS = 8
_MARKERS = "osDPXh"  # so that priors differ in black and white too
_HIGHLIGHT_STYLE: dict[str, Any] = {"color": BLACK, "fillstyle": "none", "markersize": 11}
_MAX_THRESHOLD_DISTANCE = math.log(
    1e4
)  # this far beyond every look, a threshold would flatten the plot


@draw_result.register
def _draw_monitoring(result: Monitoring, ax: Axes, kind: str | None) -> None:
    if not result.looks:
        raise InputError("No look has been reached, so there is nothing to plot.")
    is_dated = result.looks[0].date is not None
    kind = select_kind(kind, ["date", "events", "patients"] if is_dated else ["patients", "events"])
    x: list[Any] = [getattr(look, "n" if kind == "patients" else kind) for look in result.looks]
    harm_ax = None
    if any((look.log_bf_harm or 0) > 0 and look.harm < math.inf for look in result.looks):
        ax, harm_ax = create_panels(ax, 2, columns=1)
        _draw_harm(harm_ax, result, x)
    configure_evidence_axis(ax)
    _draw_looks(ax, result, x)
    boundaries = list(result.rule.boundaries) or list(
        result.rule.solve_boundaries([look.events for look in result.looks]).boundaries
    )
    if kind == "events" and len(x) <= _MAX_DISCRETE_LOOKS:
        boundaries += result.remaining_boundaries
        x += [boundary.events for boundary in boundaries[len(x) :]]
    _draw_boundaries(
        ax,
        boundaries,
        x,
        np.concatenate([trajectory.log_bf10 for trajectory in result.trajectories]),
        lower_name="futility" if result.rule.futility else "H0",
    )
    ax.set_title(textwrap.fill(escape_text(result.headline), 84))
    for panel in filter(None, (ax, harm_ax)):
        _configure_time_axis(panel, x, kind, result.mode)
        add_legend_below(panel, 3)


def _draw_looks(ax: Axes, result: Monitoring, x: Sequence[Any]) -> None:
    """Plot log BF10 as unconnected points, since it is not evaluated between looks."""
    trajectories, size = (
        result.trajectories,
        6 if len(x) <= _MAX_DISCRETE_LOOKS else 3.5 if len(x) <= 100 else 2,
    )
    coloured = len(trajectories) if len(trajectories) <= len(PALETTE) else 1
    stop_count = result.stopped_at.number if result.stopped_at and result.mode != "log" else len(x)
    for index, trajectory in enumerate(trajectories):
        style: dict[str, Any] = {"marker": ".", "color": GREY, "markersize": size / 2, "zorder": 2}
        label = f"{len(trajectories) - coloured} other priors" if index == coloured else None
        if index < coloured:
            style = {"marker": _MARKERS[index], "color": PALETTE[index], "zorder": 4 - index / 10}
            style["markersize"] = size if index == 0 else 0.7 * size
            label = textwrap.shorten(
                escape_text(f"Prior: {trajectory.prior.label}"), 48, placeholder="..."
            )
        ax.plot(
            x[:stop_count], trajectory.log_bf10[:stop_count], linestyle="none", label=label, **style
        )
        if stop_count < len(x):
            label = "After the stop" if index == 0 else None
            style |= {"linestyle": "none", "markerfacecolor": "white", "markeredgewidth": 0.7}
            ax.plot(x[stop_count:], trajectory.log_bf10[stop_count:], label=label, **style)

    looks = result.looks
    highlights = [
        ("Stop", "o", [result.stopped_at.number] if result.stopped_at else []),
        ("Overruled", "D", result.overruled),
        ("Safety look", "s", [look.number for look in looks if look.kind == "safety"]),
    ]
    for label, marker, numbers in highlights:
        if numbers and (label, result.decision) != ("Stop", "harm"):
            coordinates = [x[n - 1] for n in numbers], [looks[n - 1].log_bf10 for n in numbers]
            ax.plot(*coordinates, marker, label=label, **_HIGHLIGHT_STYLE)


def _draw_harm(ax: Axes, result: Monitoring, x: Sequence[Any]) -> None:
    """Plot the Bayes factor for harm against its own threshold."""
    points = [
        (position, look.log_bf_harm, math.log(look.harm))
        for position, look in zip(x, result.looks, strict=True)
        if look.log_bf_harm is not None and look.harm < math.inf
    ]
    positions, evidence, levels = zip(*points, strict=True)
    is_discrete = len(positions) <= _MAX_DISCRETE_LOOKS
    configure_evidence_axis(ax)
    ax.plot(positions, evidence, "^", color=HARM, markersize=6 if is_discrete else 3)
    ax.plot(
        positions,
        levels,
        "_" if is_discrete else "--",
        color=BLACK,
        ms=12,
        mew=1.8,
        label="Boundary for harm",
    )
    if result.decision == "harm" and (stop := result.stopped_at):
        ax.plot(
            [x[stop.number - 1]],
            [stop.log_bf_harm or 0],
            "o",
            label="Stop for harm",
            **_HIGHLIGHT_STYLE,
        )
    ax.margins(y=0.15)
    ax.set_ylabel("Bayes factor for harm")


def _draw_boundaries(
    ax: Axes,
    boundaries: Sequence[Boundary],
    x: Sequence[Any],
    log_bf10: np.ndarray,
    lower_name: str,
) -> None:
    """A bar at each look's threshold, with the values that stop the trial shaded beyond it."""
    lower, upper = np.array([boundary.log_bounds for boundary in boundaries]).T
    minimum, maximum = min(log_bf10.min(), 0), max(log_bf10.max(), 0)
    levels = np.concatenate([lower, upper])
    near = levels[
        (levels > minimum - _MAX_THRESHOLD_DISTANCE) & (levels < maximum + _MAX_THRESHOLD_DISTANCE)
    ]
    finite = levels[np.isfinite(levels)]
    if len(finite) and not len(near):
        near = finite[[np.abs(finite).argmin()]]
    minimum, maximum = near.min(initial=minimum), near.max(initial=maximum)
    margin = 0.12 * max(maximum - minimum, 1)
    bottom, top = minimum - margin, maximum + margin
    ax.set_ylim(bottom, top)

    for side, values, edge in (("H1", upper, top), (lower_name, lower, bottom)):
        indices = np.flatnonzero(np.isfinite(values)).tolist()
        if not indices:
            continue
        positions, values = [x[index] for index in indices], values[indices]
        is_constant = len(set(values)) == 1
        label = f"Boundary for {side}"
        label += f": {formats.safe_exp(values[0]):.4g}" if is_constant else ""
        colour = BLACK if side == "H1" else "#777777"
        if len(x) > _MAX_DISCRETE_LOOKS:
            ax.plot(positions, values, "--", color=colour, lw=1, label=label)
            continue
        ax.vlines(positions, values.clip(bottom, top), edge, "#E4E4E4", linewidth=12, zorder=0)
        ax.plot(
            positions, values, "_", color=colour, markersize=12, markeredgewidth=1.8, label=label
        )
        if len(x) <= _MAX_LABELLED_LOOKS and not is_constant:
            for position, value in zip(positions, values.tolist(), strict=True):
                ax.annotate(
                    format_threshold(math.exp(value)),
                    (position, min(max(value, bottom + margin / 2), top - margin / 2)),
                    xytext=(9, 0),
                    textcoords="offset points",
                    fontsize="x-small",
                    verticalalignment="center",
                    color=colour,
                    bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.8},
                )


def _configure_time_axis(ax: Axes, x: Sequence[Any], kind: str, mode: str) -> None:
    """Set a linear x axis. Counts start at 0, and date ticks are at least a day apart."""
    first, last = min(x), max(x)
    if isinstance(first, datetime.date):
        pad = max((last - first) * 0.08, datetime.timedelta(days=4))
        ax.set_xlim(dates.date2num(first - pad), dates.date2num(last + pad))
        configure_date_axis(ax.xaxis)
        if first == last:
            ax.set_xticks([dates.date2num(first)], [f"{first:%d %b %Y}"])
    else:
        # Numeric times of enrolment may be years, or days since some distant origin.
        from_zero = kind != "date" or 0 <= first <= 0.9 * last or len(x) == 1
        pad = 0.08 * ((last if from_zero else last - first) or 1)
        ax.set_xlim(min(0, first) if from_zero else first - pad, last + abs(pad))
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=kind != "date"))
        ax.ticklabel_format(axis="x", useOffset=False, style="plain")
    label = "Calendar time" if kind == "date" else kind.capitalize()
    ax.set_xlabel(f"{label} (a replay, not an interim analysis)" if mode == "replay" else label)
