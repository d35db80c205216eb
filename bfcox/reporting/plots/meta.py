"""Plots of a meta-analysis."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bfcox.base import formats
from bfcox.base.errors import InputError
from bfcox.evidence.results import Posterior
from bfcox.meta_analysis.results import MetaAnalysis
from bfcox.models.summaries import CredibleInterval
from bfcox.reporting.plots.canvas import draw_result, select_kind
from bfcox.reporting.plots.forest import ForestRow, Ratios, draw_forest
from bfcox.reporting.plots.scales import configure_evidence_axis


@draw_result.register
def _draw_meta_analysis(result: MetaAnalysis, ax: Axes, kind: str | None) -> None:
    match select_kind(kind, ["forest", "years", "prior"]):
        case "forest":
            _draw_trial_forest(result, ax)
        case "years":
            _draw_cumulative_evidence(result, ax)
        case _:
            draw_result(result.prior, ax, None)


def _draw_trial_forest(result: MetaAnalysis, ax: Axes) -> None:
    rows = [
        ForestRow(
            label=trial.trial,
            estimate=(estimate.hr, estimate.lower, estimate.upper)
            if (estimate := trial.estimate)
            else None,
            shrunk=_to_ratios(trial.shrunk),
            counts="" if trial.n is None else f"{trial.events:,}/{trial.n:,}",
        )
        for trial in result.trials
    ]
    rows += [
        ForestRow("Fixed effect", _to_ratios(result.mean_fixed), role="summary"),
        ForestRow("Random effects", _to_ratios(result.mean), role="summary"),
        ForestRow("A new trial", _to_ratios(result.prediction), role="prediction"),
    ]
    draw_forest(
        ax,
        rows,
        title=f"Random effects: BF10 = {formats.format_ratio(result.log_bf10)}, tau {result.tau}",
        estimate_name=f"Own estimate, {100 * result.mean.level:g}% interval",
    )


def _draw_cumulative_evidence(result: MetaAnalysis, ax: Axes) -> None:
    if not result.years:
        raise InputError("A plot by year needs each trial's year. Name its column with --year.")
    years = [evidence.year for evidence in result.years]
    for label, values in (
        ("Random effects", [evidence.log_bf10 for evidence in result.years]),
        ("Fixed effect", [evidence.log_bf10_fixed for evidence in result.years]),
        ("Averaged", [evidence.log_bf10_averaged for evidence in result.years]),
    ):
        ax.plot(years, values, "o-", drawstyle="steps-post", markersize=4, label=label)
    configure_evidence_axis(ax)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.set(
        xlabel="Year", title=f"The evidence as trials were added, for {result.hypotheses.h1_text}"
    )
    ax.legend()


def _to_ratios(interval: CredibleInterval | Posterior) -> Ratios:
    return interval.median, interval.lower, interval.upper
