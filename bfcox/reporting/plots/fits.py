"""Plots of a fit: its forest plot, its survival curves and its risk groups."""

from matplotlib.axes import Axes

from bfcox.models.fitted import Fit
from bfcox.models.predictions import Predictions
from bfcox.reporting.plots.canvas import (
    MAX_BANDS,
    MAX_NAMED_CURVES,
    draw_result,
    escape_text,
    format_label,
    get_line_style,
    select_kind,
)
from bfcox.reporting.plots.forest import ForestRow, draw_forest


@draw_result.register
def _draw_fit(result: Fit, ax: Axes, kind: str | None) -> None:
    kinds = ["forest", "survival", "risk-groups"] if result.hazard_ratios else ["survival"]
    kind = select_kind(kind, kinds)
    if kind == "forest":
        scale = " per SD of a covariate" if result.standardized else ""
        rows = [
            ForestRow(name, (ratio.median, ratio.lower, ratio.upper))
            for name, ratio in result.hazard_ratios.items()
        ]
        draw_forest(ax, rows, caption=f"Hazard ratio{scale}: median and 95% credible interval")
    elif kind == "survival":
        draw_result(result.predictions or result.survival(), ax, None)
    else:
        draw_result(result.risk_groups(), ax, None)
        ax.set_title(f"Kaplan-Meier curves by predicted risk (C-index {result.c_index:.3f})")


@draw_result.register
def _draw_predictions(result: Predictions, ax: Axes, kind: str | None) -> None:
    has_bands = len(result.curves) <= MAX_BANDS
    for index, prediction in enumerate(result.curves):
        curve, is_step_function = prediction.curve, prediction.median_time is None
        colour, dashes = get_line_style(index)
        ax.plot(
            curve.time,
            curve.survival,
            drawstyle="steps-post" if is_step_function else "default",
            color=colour,
            ls=dashes,
            label=format_label(prediction.name),
        )
        if has_bands:
            ax.fill_between(
                curve.time,
                curve.lower,
                curve.upper,
                step="post" if is_step_function else None,
                color=colour,
                alpha=0.15,
                lw=0,
            )
    ax.set(xlabel=escape_text(result.time_label), ylabel="Survival", ylim=(0, 1.02))
    ax.set_title("Posterior mean, with a 95% credible band" if has_bands else "Posterior mean")
    ax.margins(x=0.02)
    if len(result.curves) <= MAX_NAMED_CURVES:
        ax.legend()
