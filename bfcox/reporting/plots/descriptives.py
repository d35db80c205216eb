"""Plots of a `Description`: Kaplan-Meier curves, Cox estimates and log hazard ratios over time."""

import math
from itertools import cycle
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from bfcox.base.errors import InputError
from bfcox.base.formats import format_estimate, format_number, format_p_value
from bfcox.cox.classical.description import Description
from bfcox.cox.classical.kaplan_meier import KaplanMeier
from bfcox.cox.classical.proportionality import ProportionalHazards
from bfcox.cox.classical.regression import CoxRegression
from bfcox.reporting.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    MAX_BANDS,
    MAX_NAMED_CURVES,
    PALETTE,
    create_panels,
    draw_result,
    escape_text,
    format_label,
    get_line_style,
    select_kind,
)
from bfcox.reporting.plots.forest import ForestRow, draw_forest
from bfcox.reporting.text.descriptives import format_log_rank_test, get_curve_quantity

_MAX_TICKS = 12
_MAX_STEPS, _MAX_CENSOR_MARKS = 1000, 200
_MAX_PANELS = 30
_ROW_POINTS = 12


@draw_result.register
def _draw_description(result: Description, ax: Axes, kind: str | None) -> None:
    kind = select_kind(kind, ["survival", "hazards", "forest"])
    if kind == "survival":
        draw_result(result.kaplan_meier, ax, None)
    elif result.cox is None:
        raise InputError(f"The {kind} plot needs a Cox model, and these data give none.")
    else:
        draw_result(result.cox, ax, kind)


@draw_result.register
def _draw_regression(result: CoxRegression, ax: Axes, kind: str | None) -> None:
    if select_kind(kind, ["forest", "hazards"]) == "forest":
        rows = [
            ForestRow(name, (c.hr, c.lower, c.upper)) for name, c in result.coefficients.items()
        ]
        draw_forest(ax, rows, caption="Hazard ratio, with its 95% confidence interval")
    elif result.proportional_hazards is None:
        raise InputError("The events are too few to plot the hazard ratio over time.")
    else:
        draw_result(result.proportional_hazards, ax, None)


@draw_result.register
def _draw_kaplan_meier(result: KaplanMeier, ax: Axes, kind: str | None) -> None:
    for index, curve in enumerate(result.curves):
        steps, start = curve.steps, 0.0 if result.competing else 1.0
        time = np.concatenate([[0], _thin_times(steps.time, _MAX_STEPS), [curve.last_time]])
        step_indices = steps.time.searchsorted(time, side="right")
        step_indices[0] = 0
        estimate, lower, upper = (
            np.append(start, values) for values in result.get_display_values(steps)
        )
        colour, dashes = get_line_style(index)
        ax.step(
            time,
            estimate[step_indices],
            where="post",
            color=colour,
            ls=dashes,
            label=format_label(curve.name),
        )
        marks = _thin_times(curve.censored, _MAX_CENSOR_MARKS)
        heights = estimate[steps.time.searchsorted(marks, side="right")]
        ax.scatter(marks, heights, s=25, color=colour, marker="|", linewidths=0.7)
        if len(result.curves) <= MAX_BANDS:
            band = lower[step_indices], upper[step_indices]
            ax.fill_between(time, *band, step="post", color=colour, alpha=0.15, lw=0)
    ax.set(xlabel=escape_text(result.time_label), ylabel=get_curve_quantity(result).capitalize())
    ax.set_ylim(0, None if result.competing else 1.02)
    ax.set_xlim(left=0)
    ax.set_title(
        "\n".join(
            map(
                escape_text,
                filter(None, [_format_hazard_ratio(result), format_log_rank_test(result)]),
            )
        )
    )
    if len(result.curves) <= MAX_NAMED_CURVES:
        _draw_numbers_at_risk(result, ax)
        if len(result.curves) > 1:
            ax.legend(loc=_choose_legend_location(result))


def _thin_times(times: np.ndarray, max_count: int) -> np.ndarray:
    """Reduce sorted `times` to the last in each of `max_count` equal intervals, for drawing."""
    if len(times) <= max_count:
        return times
    bins = np.floor(times / times[-1] * max_count)
    return times[np.append(np.diff(bins) > 0, True)]


def _format_hazard_ratio(result: KaplanMeier) -> str:
    if (ratio := result.hazard_ratio) is None:
        return ""
    name = "Cause-specific hazard ratio" if result.competing else "Hazard ratio"
    if result.ratio_is_adjusted:
        name = f"Adjusted {name.lower()}"
    return f"{name} {format_estimate(ratio.hr, ratio.lower, ratio.upper, '95% CI ')}"


def _choose_legend_location(
    result: KaplanMeier,
) -> Literal["upper left", "upper right", "lower left"]:
    if result.competing:
        return "upper left"
    ends_low = all(curve.steps.survival.min(initial=1) < 0.5 for curve in result.curves)
    return "upper right" if ends_low else "lower left"


def _draw_numbers_at_risk(result: KaplanMeier, ax: Axes) -> None:
    stride = math.ceil(len(result.curves[0].ticks.time) / _MAX_TICKS)
    times = result.curves[0].ticks.time[::stride]
    ax.set_xticks(times, [format_number(time) for time in times])

    def draw_text(text: str, x: float, row: int, colour: str, heading: bool = False) -> None:
        ax.annotate(
            text,
            (x, 0),
            (-22 if heading else 0, -42 - _ROW_POINTS * row),
            xycoords="axes fraction" if heading else ax.get_xaxis_transform(),
            textcoords="offset points",
            ha="right" if heading else "center",
            color=colour,
            size="small",
        )

    draw_text("At risk", 0, 0, BLACK, heading=True)
    for row, (curve, colour) in enumerate(zip(result.curves, cycle(PALETTE)), start=1):
        draw_text(format_label(curve.name), 0, row, colour, heading=True)
        for time, count in zip(times, curve.ticks.at_risk[::stride], strict=True):
            draw_text(f"{count:,}", time, row, colour)


@draw_result.register
def _draw_proportional_hazards(result: ProportionalHazards, ax: Axes, kind: str | None) -> None:
    """A smooth estimate of each log hazard ratio over time."""
    transformed_times, log_hr, half_band = result.fit_trend()
    columns = result.regressors
    order = np.argsort(result.times)
    times = np.interp(transformed_times, result.transformed_times[order], result.times[order])
    only_first = select_kind(kind, ["all", "first"]) == "first"
    panel_count = 1 if only_first else min(len(columns.names), _MAX_PANELS)
    for index, panel in enumerate(create_panels(ax, panel_count)):
        estimate, half_width = log_hr[:, index], half_band[:, index]
        panel.axhline(0, color=GREY, lw=0.8)
        panel.fill_between(
            times, estimate - half_width, estimate + half_width, color=BLUE, alpha=0.15, lw=0
        )
        panel.plot(times, estimate, color=BLUE, label="over time, with a 95% band")
        panel.axhline(result.coefficients[index], color=BLACK, ls="--", lw=1, label="if constant")
        panel.set(xlabel=escape_text(result.time_label), ylabel="Log hazard ratio", xlim=(0, None))
        p = format_p_value(result.terms[columns.terms[index]].p, "= ")
        panel.set_title(f"{format_label(columns.names[index])}: p {p} for a trend")
        if index == 0:
            panel.legend()
