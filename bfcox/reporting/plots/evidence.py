"""Plots of a prior, of one test, and of a table of published results."""

import math

import numpy as np
from matplotlib.axes import Axes

from bfcox.base import formats
from bfcox.evidence.reanalysis import Reanalysis
from bfcox.evidence.results import BayesFactor
from bfcox.priors.distributions import Prior
from bfcox.priors.summary import PriorSummary
from bfcox.reporting.plots.canvas import BLACK, BLUE, GREY, draw_result, escape_text, select_kind
from bfcox.reporting.plots.forest import ForestRow, build_period_row, draw_forest
from bfcox.reporting.plots.scales import configure_evidence_axis, configure_ratio_axis
from bfcox.reporting.text.bayes_factor import format_comparison, format_posterior_caveat

_MAX_ABS_LOG_HR = 12.0
_MAX_LABELS = 20


@draw_result.register
def _draw_prior(prior: Prior, ax: Axes, kind: str | None) -> None:
    select_kind(kind, ["density"])
    beta = _build_grid(prior.quantile(0.05), prior.quantile(0.95), margin=0.5)
    ax.plot(beta, np.exp(prior.logpdf(beta)), label=escape_text(prior.label))
    ax.set_title("Prior")
    ax.margins(y=0.15)
    _configure_density_axes(ax, "Hazard ratio")


@draw_result.register
def _draw_prior_summary(result: PriorSummary, ax: Axes, kind: str | None) -> None:
    draw_result(result.prior, ax, kind)


@draw_result.register
def _draw_bayes_factor(result: BayesFactor, ax: Axes, kind: str | None) -> None:
    kinds = ["periods", "posterior"] if result.periods else ["posterior"]
    if select_kind(kind, kinds) == "periods":
        _draw_periods(result, ax)
    else:
        _draw_posterior(result, ax)
    about = "about " if result.approximate else ""
    bf10 = f"{about}{formats.format_ratio(result.log_bf10)}"
    ax.set_title(escape_text(f"{format_comparison(result)}: BF10 = {bf10}"))


def _draw_periods(result: BayesFactor, ax: Axes) -> None:
    draw_forest(ax, list(map(build_period_row, result.periods)))
    level = 100 * result.posterior.level
    ax.set_xlabel(f"Hazard ratio in each period, treated over control, with its {level:g}% CI")


def _draw_posterior(result: BayesFactor, ax: Axes) -> None:
    posterior, hypotheses = result.posterior, result.hypotheses
    lower, upper = np.log(np.clip([posterior.lower, posterior.upper], 1e-300, 1e300))
    bounds = [end for part in hypotheses.h0 for end in part if math.isfinite(end)]
    margin = (upper - lower) / 2
    beta = np.union1d(
        _build_grid(min(lower - margin, *bounds), max(upper + margin, *bounds), margin=0.1),
        _build_grid(lower, upper, margin=0.5),
    )
    density = posterior.density(beta)
    prior_label = escape_text(f"Prior: {result.prior.label}")
    ax.plot(beta, np.exp(result.prior.logpdf(beta)), color=GREY, label=prior_label)
    posterior_label = f"Posterior{format_posterior_caveat(result)}: {posterior}"
    ax.plot(beta, density, color=BLUE, label=posterior_label)
    ax.fill_between(
        beta, density, where=(lower <= beta) & (beta <= upper), color=BLUE, alpha=0.15, lw=0
    )
    for index, (low, high) in enumerate(hypotheses.h0):
        label = None if index else f"H0: {hypotheses.h0_text}"
        if low == high:
            ax.axvline(low, color=BLACK, linewidth=0.8, linestyle="--", ymax=0.78, label=label)
        else:
            left, right = np.clip([low, high], beta[0], beta[-1])
            ax.axvspan(left, right, ymax=0.78, color=GREY, alpha=0.2, linewidth=0, label=label)
    ax.margins(y=0.3)
    _configure_density_axes(ax, "Hazard ratio, treated over control")


@draw_result.register
def _draw_reanalysis(result: Reanalysis, ax: Axes, kind: str | None) -> None:
    if select_kind(kind, ["evidence", "forest"]) == "forest":
        rows = [
            ForestRow(
                row.id or f"row {row.row}",
                (row.hr, row.lower, row.upper),
                counts=f"BF10 {formats.format_ratio(row.log_bf10)}",
            )
            for row in result.results
            if row.log_bf10 is not None
        ]
        draw_forest(ax, rows, title="Published hazard ratios, with their approximate Bayes factors")
        return
    frame = result.to_frame().dropna(subset="log_bf10")
    log_hr = np.log(frame["hr"])
    ax.vlines(log_hr, frame["log_bf10_least"], frame["log_bf10_most"], color=GREY, linewidth=0.8)
    ax.plot(log_hr, frame["log_bf10"], "o", color=BLUE, markersize=3, alpha=0.6)
    if len(frame) <= _MAX_LABELS:
        for point, x in zip(frame.itertuples(), log_hr, strict=True):
            name = escape_text(point.id if isinstance(point.id, str) else f"row {point.row}")
            ax.annotate(
                name, (x, point.log_bf10), (4, 2), textcoords="offset points", fontsize="small"
            )
    configure_evidence_axis(ax)
    configure_ratio_axis(ax.xaxis)
    ax.set(xlabel="Published hazard ratio")
    ax.set_title("Approximate Bayes factors, with the range that rounding allows")


def _build_grid(lower: float, upper: float, margin: float) -> np.ndarray:
    lower, upper = np.clip([lower, upper], -_MAX_ABS_LOG_HR, _MAX_ABS_LOG_HR)
    padding = margin * max(upper - lower, 1e-8)
    return np.linspace(lower - padding, upper + padding, 400)


def _configure_density_axes(ax: Axes, label: str) -> None:
    configure_ratio_axis(ax.xaxis)
    ax.margins(x=0)
    ax.set(xlabel=label, ylabel="Density of log HR", ylim=(0, None))
    ax.legend(loc="upper left")
