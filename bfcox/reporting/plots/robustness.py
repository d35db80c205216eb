"""Plots of how a conclusion depends on the prior, the effect's shape, subgroups and censoring."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bfcox.base.errors import InputError
from bfcox.monitoring.single_cut import CutLook
from bfcox.reporting.plots.canvas import (
    BLACK,
    BLUE,
    PALETTE,
    add_legend_below,
    create_panels,
    draw_result,
    escape_text,
    select_kind,
)
from bfcox.reporting.plots.forest import ForestRow, build_period_row, draw_forest
from bfcox.reporting.plots.scales import configure_evidence_axis, configure_ratio_axis
from bfcox.reporting.tables.sensitivity import (
    format_hazard_factor,
    format_level_counts,
    format_shape_label,
)
from bfcox.reporting.text.subgroups import format_interaction_bayes_factor
from bfcox.robustness.censoring.results import Censoring, LostArm
from bfcox.robustness.results import PriorPoint, Sensitivity, Sweep
from bfcox.robustness.shapes import EffectOverTime
from bfcox.robustness.subgroups.results import Level, Subgroups
from bfcox.sequential.stopping import StoppingRule

_PARAMETER_LABELS = {
    "width": "Width (scale on log HR)",
    "centre": "Centre (hazard ratio)",
    "weight": "Weight of the borrowed part",
}
_LINE_STYLES = {"E": ":", "upper threshold": "--", "lower threshold": "-."}
_MARKERS = {"E": "x", "upper threshold": "|", "lower threshold": "3"}
_MAX_LOG_FACTOR = math.log(35)  # where a hazard factor of 0 or infinity is drawn


@draw_result.register
def _draw_sensitivity(result: Sensitivity, ax: Axes, kind: str | None) -> None:
    """By default, draw the subgroups, censoring or looks if analysed, and else the priors."""
    results_by_kind = {
        "subgroups": result.by_subgroup,
        "censoring": result.censoring
        if result.censoring and result.censoring.has_scenarios
        else None,
        "looks": result.across_looks,
        "priors": result,
        "shapes": result.over_time,
    }
    kind = select_kind(
        kind, [name for name, candidate in results_by_kind.items() if candidate is not None]
    )
    if kind != "priors":
        draw_result(results_by_kind[kind], ax, None)
        return
    parameters = list(dict.fromkeys(curve.varies for curve in result.curves))
    count = len(parameters) + 1
    *sweep_panels, named_panel = create_panels(
        ax, count, columns=2 if count == 4 else 3, inches=3.1
    )
    is_solved = result.thresholds.is_solved
    rule = None if is_solved else result.rule
    for panel, parameter in zip(sweep_panels, parameters, strict=True):
        _draw_sweeps(panel, [c for c in result.curves if c.varies == parameter], is_solved)
        configure_evidence_axis(panel, rule)
        panel.set(xlabel=_PARAMETER_LABELS[parameter], title=f"By the prior's {parameter}")
    points = [result.chosen, *result.others]
    _draw_dots(named_panel, [(point.prior.label, point.log_bf10) for point in points], rule)
    for label, values in _collect_series(points, is_solved).items():
        named_panel.plot(values, range(len(points)), _MARKERS[label], color=BLACK, label=label)
    if named_panel.get_legend_handles_labels()[0]:
        add_legend_below(named_panel, 2)
    named_panel.set_title("By prior")


def _collect_series(points: Sequence[PriorPoint], is_solved: bool) -> dict[str, np.ndarray]:
    """By label, the logs of E and of each prior's own thresholds, where the rule has them."""
    series = {"E": np.array([point.log_e for point in points], dtype=float)}
    if is_solved:
        with np.errstate(divide="ignore"):
            series["upper threshold"] = np.log(np.array([p.upper for p in points], dtype=float))
            series["lower threshold"] = np.log(np.array([p.lower for p in points], dtype=float))
    return {label: values for label, values in series.items() if np.isfinite(values).any()}


def _draw_sweeps(ax: Axes, curves: Sequence[Sweep], is_solved: bool) -> None:
    is_weight = curves[0].varies == "weight"
    for curve in curves:
        values = [point.value for point in curve.points]
        x = np.array(values) if is_weight else np.log(np.array(values))
        y = [point.log_bf10 for point in curve.points]
        (line,) = ax.plot(x, y, label=curve.family)
        for label, series in _collect_series(curve.points, is_solved).items():
            name = label if curve is curves[0] else None
            ax.plot(
                x, series, _LINE_STYLES[label], color=line.get_color(), linewidth=0.8, label=name
            )
        if curve.chosen is not None:
            chosen_index = values.index(curve.chosen)
            ax.plot(
                x[chosen_index], y[chosen_index], "o", color=BLACK, zorder=5, label="chosen prior"
            )
    if not is_weight:
        configure_ratio_axis(ax.xaxis)
    ax.margins(y=0.1)
    add_legend_below(ax, 2)


@draw_result.register
def _draw_censoring(result: Censoring, ax: Axes, kind: str | None) -> None:
    select_kind(kind, ["censoring"])
    if not result.has_scenarios:
        raise InputError("No patient was imputed, so there is nothing to plot.")
    for arm, colour in zip(result.arms, PALETTE[1::-1], strict=True):
        if arm.scenarios:
            _draw_lost_arm(ax, arm, colour)
    ax.plot(0, result.log_bf10, "o", color=BLACK, zorder=5, label="plain analysis")
    scenarios = max((arm.scenarios for arm in result.arms), key=len)
    ticks = [_to_axis_position(scenario.factor) for scenario in scenarios]
    ax.set_xticks(
        ticks, [textwrap.fill(format_hazard_factor(scenario.factor), 8) for scenario in scenarios]
    )
    ax.set_xlabel("Hazard of the lost, over that of like patients who stayed")
    ax.set_title("If the patients lost from one arm had fared otherwise")
    configure_evidence_axis(
        ax, _build_constant_rule(result.thresholds) if result.conclusion else None
    )
    ax.margins(y=0.1)
    add_legend_below(ax, 3, inches=0.65)


def _draw_lost_arm(ax: Axes, arm: LostArm, colour: str) -> None:
    """Draw one arm's scenarios, +- 2 SE. Factors of 0 and infinity are off scale and not joined."""
    x = [_to_axis_position(scenario.factor) for scenario in arm.scenarios]
    y = [scenario.log_bf10 for scenario in arm.scenarios]
    errors = [2 * scenario.log_bf10_error for scenario in arm.scenarios]
    ax.errorbar(x, y, errors, fmt=".", color=colour)
    ax.plot(x[1:-1], y[1:-1], color=colour, label=escape_text(f"{arm.name}: {arm.lost:,} lost"))
    for tipping_point in arm.tipping_points:
        if abs(math.log(tipping_point.factor)) < _MAX_LOG_FACTOR:
            ax.axvline(math.log(tipping_point.factor), color=colour, linewidth=0.8, linestyle=":")


def _to_axis_position(factor: float) -> float:
    return min(math.log(factor), _MAX_LOG_FACTOR) if factor else -_MAX_LOG_FACTOR


@draw_result.register
def _draw_subgroups(result: Subgroups, ax: Axes, kind: str | None) -> None:
    select_kind(kind, ["subgroups"])
    rows = []
    for subgroup in result.columns:
        interaction = (
            "" if subgroup.log_bf_interaction is None else format_interaction_bayes_factor(subgroup)
        )
        counts = interaction and f"interaction BF {interaction}"
        rows.append(ForestRow(subgroup.column, counts=counts, role="heading"))
        rows += [_build_forest_row(level, "row") for level in subgroup.levels]
    rows.append(_build_forest_row(result.overall, "summary"))
    draw_forest(
        ax,
        rows,
        title="Subgroups (events/patients, treated v control)",
        estimate_name=f"Cox estimate, {100 * result.level:g}% interval",
    )


def _build_forest_row(level: Level, role: Any) -> ForestRow:
    estimate = (level.cox.hr, level.cox.lower, level.cox.upper) if level.cox else None
    shrunk = (level.shrunk.median, level.shrunk.lower, level.shrunk.upper) if level.shrunk else None
    return ForestRow(level.level, estimate, shrunk, " v ".join(format_level_counts(level)), role)


@draw_result.register
def _draw_effect_over_time(result: EffectOverTime, ax: Axes, kind: str | None) -> None:
    select_kind(kind, ["shapes"])
    periods = [period for period in result.periods if period.cox]
    by_shape, *by_period = create_panels(ax, 2 if periods else 1, inches=4.5)
    named = [(format_shape_label(shape), shape.log_bf10) for shape in result.shapes]
    rule = None if result.thresholds.is_solved else _build_constant_rule(result.thresholds)
    _draw_dots(by_shape, [*named, ("averaged", result.log_bf10)], rule)
    by_shape.set_title("When the effect acts" + (" (exploratory)" if result.exploratory else ""))
    for panel in by_period:
        draw_forest(panel, list(map(build_period_row, periods)), title=f"By period ({result.time})")


def _build_constant_rule(look: CutLook) -> StoppingRule:
    return StoppingRule(look.upper, look.lower)


def _draw_dots(ax: Axes, named: Sequence[tuple[str, float]], rule: StoppingRule | None) -> None:
    """Draw a dot plot with a row for each (label, log BF10) pair."""
    names = [
        textwrap.fill(escape_text(name), 24, max_lines=3, placeholder="...") for name, _ in named
    ]
    ax.plot([log_bf10 for _, log_bf10 in named], range(len(named)), "o", color=BLUE)
    ax.set_yticks(range(len(named)), names, fontsize="small")
    ax.set_ylim(len(named) - 0.5, -0.5)
    configure_evidence_axis(ax, rule, vertical=False)
