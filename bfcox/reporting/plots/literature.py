"""Plots of priors, and of the analyses of Linde et al. (2025), "the paper"."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bfcox.literature.pooling.analyses import Analysis
from bfcox.literature.pooling.results import Elicitation
from bfcox.literature.pooling.studies import ALL
from bfcox.priors.named import NamedPriors
from bfcox.reporting.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    LIGHT_BLUE,
    RED,
    create_panels,
    draw_result,
    escape_text,
    select_kind,
)
from bfcox.reporting.plots.scales import configure_ratio_axis

_LOG_HR = "log hazard ratio (b and −b)"


def _compute_axis_limit(samples: Sequence[np.ndarray]) -> float:
    """The x-axis limit shared by all panels: 1.1 times the 99% quantile of |b|, at least 1."""
    return max(1.0, float(np.quantile(np.abs(np.concatenate(samples)), 0.99)) * 1.1)


def _draw_mirrored_histogram(
    ax: Axes, b: np.ndarray, weights: np.ndarray, axis_limit: float, **style: Any
) -> None:
    """Draw a density histogram of b and -b, normalised by all effects, also those off the axis."""
    edges = np.linspace(-axis_limit, axis_limit, 2 * int(np.clip(np.sqrt(len(b)), 6, 25)) + 2)
    counts = (
        np.histogram(b, edges, weights=weights)[0] + np.histogram(-b, edges, weights=weights)[0]
    )
    ax.stairs(counts / (2 * weights.sum() * np.diff(edges)), edges, **style)
    ax.set(xlim=(-axis_limit, axis_limit), xlabel=_LOG_HR, ylabel="density")


@draw_result.register
def _draw_pooled_priors(result: Elicitation, ax: Axes, kind: str | None) -> None:
    """Draw each prior over the histogram of its studies (the paper's Fig 2)."""
    select_kind(kind, ["priors"])
    prior_count = len(result.priors)
    axis_limit = _compute_axis_limit([pooled.log_hr for pooled in result.priors])
    beta = np.linspace(-axis_limit, axis_limit, 801)
    for pooled, panel in zip(
        result.priors, create_panels(ax, prior_count, 3 + (prior_count > 9)), strict=True
    ):
        _draw_mirrored_histogram(
            panel, pooled.log_hr, pooled.weights, axis_limit, fill=True, color=GREY, label="studies"
        )
        panel.plot(beta, np.exp(pooled.prior.logpdf(beta)), color=RED, label="prior")
        borrowed = f" + {pooled.borrowed} borrowed" if pooled.borrowed else ""
        panel.set_title(
            f"{escape_text(pooled.name)}\nSD {pooled.sd:.3f}, N = {pooled.studies:,}{borrowed}"
        )
        if pooled is result.priors[0]:
            panel.legend()


@draw_result.register
def _draw_named_priors(result: NamedPriors, ax: Axes, kind: str | None) -> None:
    select_kind(kind, ["priors"])
    for index, entry in enumerate(result.priors):
        colour = RED if entry.kind == "published" else BLUE
        for tail, width in (0.025, 1.5), (0.25, 6):
            ends = entry.prior.quantile(tail), entry.prior.quantile(1 - tail)
            ax.hlines(index, *ends, color=colour, linewidth=width)
    ax.set_yticks(range(len(result.priors)), [escape_text(entry.name) for entry in result.priors])
    ax.invert_yaxis()
    configure_ratio_axis(ax.xaxis)
    ax.set(xlabel="hazard ratio", title="Central 50% and 95%: published (orange) and mined (blue)")


@draw_result.register
def _draw_analysis(result: Analysis, ax: Axes, kind: str | None) -> None:
    select_kind(kind, [result.analysis])
    _DRAWERS[result.analysis](result, ax)


def _draw_funnel(result: Analysis, ax: Axes) -> None:
    rows = [row for row in result.rows if row["subfield"] != ALL] or result.rows
    positions = np.arange(len(rows))
    for step, colour in ("papers", GREY), ("extracted", LIGHT_BLUE), ("kept", BLUE):
        ax.barh(positions, [row[step] for row in rows], color=colour, label=step)
    ax.set_yticks(positions, [escape_text(row["subfield"]) for row in rows])
    ax.invert_yaxis()
    ax.set(xlabel="papers", title="From papers to valid estimates")
    ax.legend()


def _draw_boxes(ax: Axes, labels: list[str], samples: Sequence[np.ndarray]) -> None:
    """Boxes from the quartiles, with whiskers over the central 95%."""
    keys = "whislo", "q1", "med", "q3", "whishi"
    boxes = [
        dict(zip(keys, np.quantile(sample, [0.025, 0.25, 0.5, 0.75, 0.975]), strict=True))
        for sample in samples
    ]
    ax.bxp(boxes, orientation="horizontal", showfliers=False, medianprops={"color": BLUE})
    ax.set_yticks(range(1, len(labels) + 1), [escape_text(label) for label in labels])
    ax.invert_yaxis()


def _draw_descriptives(result: Analysis, ax: Axes) -> None:
    titles = {"abs_b": "|log hazard ratio|", "se": "standard error"}
    for (quantity, title), panel in zip(titles.items(), create_panels(ax, 2), strict=True):
        indices = [index for index, row in enumerate(result.rows) if row["quantity"] == quantity]
        _draw_boxes(
            panel,
            [result.rows[i]["subfield"] for i in indices],
            [result.samples[i] for i in indices],
        )
        panel.set(xlabel=title, title="Quartiles and central 95%")


def _draw_sample_sizes(result: Analysis, ax: Axes) -> None:
    """Draw the pooled SD under random sample sizes (the paper's Fig 3)."""
    _draw_boxes(ax, [row["subfield"] for row in result.rows], result.samples)
    fixed = [row["paper_sd"] for row in result.rows]
    ax.plot(fixed, range(1, len(fixed) + 1), "o", color=RED, markersize=4, label="n = 200")
    ax.set(xlabel="pooled SD", title="Random sample sizes: quartiles and central 95%")
    ax.legend()


def _draw_comparison(result: Analysis, ax: Axes) -> None:
    """Draw the histograms of two corpora (the paper's Fig 5)."""
    axis_limit, grid = _compute_axis_limit(result.samples), create_panels(ax, len(result.rows) // 2)
    for index, (row, b) in enumerate(zip(result.rows, result.samples, strict=True)):
        panel, label = grid[index // 2], f"{escape_text(row['corpus'])} (N = {row['studies']:,})"
        _draw_mirrored_histogram(
            panel, b, np.ones(len(b)), axis_limit, color=(BLUE, RED)[index % 2], label=label
        )
        panel.set_title(escape_text(row["subfield"]))
        panel.legend(loc="upper left")


def _draw_retention(result: Analysis, ax: Axes) -> None:
    """Draw a line for each journal, wider for more papers (the paper's Fig 6)."""
    fields = {name: list(rows) for name, rows in groupby(result.rows, lambda row: row["subfield"])}
    for (name, rows), panel in zip(fields.items(), create_panels(ax, len(fields)), strict=True):
        for row in rows:
            width = min(0.4 * row["papers"] ** 0.5, 4)
            panel.plot([0, 1], [row["s1"], row["s2"]], color=BLACK, alpha=0.35, linewidth=width)
        panel.set_xticks([0, 1], ["S1: extracted", "S2: valid"])
        panel.set(
            xlim=(-0.2, 1.2), ylim=(0, 1.04), ylabel="share retained", title=escape_text(name)
        )


_DRAWERS: dict[str, Callable[[Analysis, Axes], None]] = {
    "funnel": _draw_funnel,
    "descriptives": _draw_descriptives,
    "sample-sizes": _draw_sample_sizes,
    "comparison": _draw_comparison,
    "retention": _draw_retention,
}
