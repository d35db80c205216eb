"""Plots of a design: stopping probabilities, boundaries and power."""

import numpy as np
from matplotlib.axes import Axes

from bfcox.base.errors import InputError
from bfcox.planning.results import Design
from bfcox.reporting.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    HARM,
    RED,
    create_panels,
    draw_result,
    escape_text,
    select_kind,
)
from bfcox.reporting.plots.scales import configure_evidence_axis, configure_ratio_axis
from bfcox.reporting.tables.design import get_lower_label, list_outcome_labels

_MAX_LOOKS_WITH_MARKERS = 60
_MIN_VISIBLE_PROBABILITY = 0.001  # smaller values look like 0
_MAX_LOG_BF = np.log(1e6)  # an early O'Brien-Fleming threshold would flatten all the others


@draw_result.register
def _draw_design(result: Design, ax: Axes, kind: str | None) -> None:
    drawers = {"stopping": _draw_stopping, "boundaries": _draw_boundaries, "power": _draw_power}
    drawers[select_kind(kind, list(drawers))](result, ax)


def _draw_stopping(result: Design, ax: Axes) -> None:
    sides = (
        ["H1", "H0"]
        if any(candidate.p_h0 > _MIN_VISIBLE_PROBABILITY for candidate in result.scenarios)
        else ["H1"]
    )
    for panel, side in zip(create_panels(ax, len(sides)), sides, strict=True):
        for scenario in result.scenarios:
            key = f"cumulative_p_{side.lower()}"
            stopped = np.array([getattr(look, key) for look in scenario.looks])
            events = [look.events for look in scenario.looks]
            marker = "." if len(stopped) <= _MAX_LOOKS_WITH_MARKERS else None
            (line,) = panel.plot(events, stopped, marker=marker, label=escape_text(scenario.name))
            if result.runs:
                error = 2 * np.sqrt(np.abs(stopped * (1 - stopped)) / result.runs)
                low, high = stopped - error, stopped + error
                panel.fill_between(events, low, high, color=line.get_color(), alpha=0.2, lw=0)
        label = get_lower_label(result) if side == "H0" else side
        panel.set(xlabel="Events", ylim=(-0.02, 1.02), title=f"Stopped for {label}, by each look")
        panel.set_ylabel("Cumulative probability")
        panel.legend()


def _draw_boundaries(result: Design, ax: Axes) -> None:
    if not result.boundaries:
        raise InputError("A prediction has no plot of boundaries. Use `--plot-kind stopping`.")
    has_ratios = any(look.hr_upper or look.hr_lower for look in result.boundaries)
    evidence_panel, *ratio_panels = create_panels(ax, 2 if has_ratios else 1)
    _draw_boundary_line(evidence_panel, result, "upper", BLUE, "stop for H1")
    _draw_boundary_line(evidence_panel, result, "lower", RED, f"stop for {get_lower_label(result)}")
    configure_evidence_axis(evidence_panel)
    bottom, top = evidence_panel.get_ylim()
    if top > _MAX_LOG_BF and result.boundaries[-1].upper < 1e4:
        lowest = min(look.lower or 1 for look in result.boundaries)
        evidence_panel.set_ylim(max(bottom, min(np.log(lowest), 0) - 1), _MAX_LOG_BF)
    evidence_panel.set_title("Thresholds on the Bayes factor")
    for ratio_panel in ratio_panels:
        _draw_boundary_line(ratio_panel, result, "hr_upper", BLUE, "stop for H1")
        _draw_boundary_line(ratio_panel, result, "hr_upper_other", BLUE)
        _draw_boundary_line(
            ratio_panel, result, "hr_lower", RED, f"stop for {get_lower_label(result)}"
        )
        _draw_boundary_line(ratio_panel, result, "hr_lower_other", RED)
        _draw_boundary_line(ratio_panel, result, "hr_harm", HARM, "stop for harm")
        ratio_panel.axhline(0, color=BLACK, linewidth=0.5, zorder=1)
        configure_ratio_axis(ratio_panel.yaxis)
        ratio_panel.set(ylabel="Estimated hazard ratio", title="The same, as hazard ratios")
    for panel in (evidence_panel, *ratio_panels):
        panel.set(xlabel="Events", xlim=(0, 1.05 * result.looks[-1]))
        if panel.get_legend_handles_labels()[0]:
            panel.legend()


def _draw_boundary_line(
    ax: Axes, result: Design, field: str, colour: str, label: str | None = None
) -> None:
    ratios = np.array([getattr(look, field) or np.nan for look in result.boundaries], dtype=float)
    if np.isfinite(ratios).any():
        marker = "o" if len(ratios) <= _MAX_LOOKS_WITH_MARKERS else None
        ax.plot(result.looks, np.log(ratios), marker=marker, ms=4, color=colour, label=label)


def _draw_power(result: Design, ax: Axes) -> None:
    scenario_by_hr = {
        scenario.hr: scenario for scenario in (*result.hr_range, *result.scenarios) if scenario.hr
    }
    if len(scenario_by_hr) < 2:
        raise InputError("A plot of the power needs several --hr, as in `--hr 1,0.8,0.7,0.6`.")
    scenarios = [scenario_by_hr[hr] for hr in sorted(scenario_by_hr)]
    log_hr = np.log(sorted(scenario_by_hr))
    probability_panel, events_panel = create_panels(ax, 2)
    colours = {"p_benefit": BLUE, "p_h0": RED, "p_harm": HARM, "p_inconclusive": GREY}
    for field, label in list_outcome_labels(scenarios, get_lower_label(result)).items():
        if any(values := [getattr(scenario, field) for scenario in scenarios]):
            probability_panel.plot(log_hr, values, marker=".", color=colours[field], label=label)
    probability_panel.set(ylabel="Probability", ylim=(-0.02, 1.02), title="How the trial ends")
    probability_panel.legend()
    events_panel.plot(
        log_hr, [scenario.mean_events for scenario in scenarios], marker=".", color=BLACK
    )
    events_panel.set(ylabel="Mean events", ylim=(0, 1.05 * result.looks[-1]), title="When it ends")
    for panel in (probability_panel, events_panel):
        configure_ratio_axis(panel.xaxis)
        panel.set_xlabel("True hazard ratio")
