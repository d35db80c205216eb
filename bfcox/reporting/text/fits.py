"""Text of a `Fit`, its predictions and its notes."""

from bfcox.base.formats import format_number, format_survival, format_table
from bfcox.base.presentation import register_formatter
from bfcox.models.fitted import Fit
from bfcox.models.notes import (
    ArmCountsNote,
    ExcludedVisitsNote,
    MergedVisitsNote,
    SingleFrailtyGroupNote,
)
from bfcox.models.predictions import Predictions
from bfcox.models.summaries import CredibleInterval, ParameterSummary

_TITLES = {
    "cox": "Bayesian Cox model",
    "weibull": "Bayesian Weibull model",
    "gamma-process": "Bayesian Cox model with a gamma-process baseline",
    "joint": "Joint model of survival and markers",
}
_VISIT_EXCLUSIONS = {
    "undated": "with no time",
    "unmatched": "of patients not analysed",
    "late": "at or after the end of follow-up",
}


@register_formatter(Fit)
def format_fit(fit: Fit) -> str:
    title = f"{_TITLES[fit.model]}: {fit.n:,} patients, {fit.events:,} events"
    ratios = {"HR (95% CrI)": fit.hazard_ratios, "time ratio (95% CrI)": fit.time_ratios}
    sections = [title, _format_parameters("", fit.parameters, ratios)]
    if fit.marker_model:
        # The correlations are too many to print; the JSON and `to_frame` include them.
        markers = {
            name: parameter
            for name, parameter in fit.marker_model.items()
            if not name.startswith("correlation of ")
        }
        sections.append(_format_parameters("Markers", markers, {}))
    if fit.predictions:
        sections.append(format_predictions(fit.predictions))
    return "\n\n".join([*sections, _format_footer(fit)])


def _format_parameters(
    title: str,
    parameters: dict[str, ParameterSummary],
    ratios: dict[str, dict[str, CredibleInterval] | None],
) -> str:
    ratio_columns = {heading: column for heading, column in ratios.items() if column}
    return format_table(
        [title, "mean", "SD", "median (95% CrI)", *ratio_columns, "ESS", "R-hat"],
        [
            [
                name,
                format_number(parameter.mean, "#.3g"),
                format_number(parameter.sd, "#.3g"),
                parameter.interval,
                *(column.get(name, "") for column in ratio_columns.values()),
                f"{parameter.ess:.0f}",
                f"{parameter.r_hat:.3f}",
            ]
            for name, parameter in parameters.items()
        ],
    )


def _format_footer(fit: Fit) -> str:
    scale = "per SD" if fit.standardized else "per unit"
    settings = ", ".join(
        f"{key.replace('_', ' ')} {format_number(value) if isinstance(value, float) else value}"
        for key, value in fit.settings.items()
        if value is not None and key != "model"
    )
    lines = [
        f"Effects are log hazard ratios, {scale} of a covariate. C-index: {fit.c_index:.3f}.",
        f"Rows: {fit.flow}.",
        *fit.notes,
        f"Sampler {fit.sampler}, {fit.diagnostics['draws']:,} draws, {settings}.",
    ]
    return "\n".join(lines)


@register_formatter(Predictions)
def format_predictions(predictions: Predictions) -> str:
    rows = []
    for curve in predictions.curves:
        band = curve.at_times
        columns = band.time, band.survival, band.lower, band.upper
        for index, (time, *values) in enumerate(zip(*columns, strict=True)):
            rows.append(
                [curve.name if index == 0 else "", format_number(time), format_survival(*values)]
            )
    tables = [format_table(["Predicted for", predictions.time_label, "survival (95% CrI)"], rows)]
    if predictions.curves[0].median_time is not None:
        header = ["Predicted for", "median survival (95% CrI)", "event time (95% of patients)"]
        times = [[curve.name, curve.median_time, curve.event_time] for curve in predictions.curves]
        tables.append(format_table(header, times))
    return "\n\n".join(tables)


@register_formatter(ArmCountsNote)
def format_arm_counts(note: ArmCountsNote) -> str:
    counts = (
        f"{events:,} in {patients:,} patients of arm {name}" for name, events, patients in note.arms
    )
    return f"Events: {', '.join(counts)}."


@register_formatter(SingleFrailtyGroupNote)
def format_single_frailty_group(note: SingleFrailtyGroupNote) -> str:
    return f"'{note.column}' has one group only, so there is no frailty."


@register_formatter(ExcludedVisitsNote)
def format_excluded_visits(note: ExcludedVisitsNote) -> str:
    return f"Visits left out {_VISIT_EXCLUSIONS[note.reason]}: {note.row_count:,}."


@register_formatter(MergedVisitsNote)
def format_merged_visits(note: MergedVisitsNote) -> str:
    return (
        f"Rows joined to the next, which holds other markers within {note.window:.3g}"
        f" (--visit-window): {note.row_count:,}."
    )
