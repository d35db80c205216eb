"""Text of a `MetaAnalysis` and its notes."""

from bfcox.base import formats
from bfcox.base.errors import format_list
from bfcox.base.formats import format_count, format_table
from bfcox.base.presentation import register_formatter
from bfcox.base.results import ALL_ROWS_HINT
from bfcox.io.cells import format_row_numbers
from bfcox.meta_analysis.results import MetaAnalysis
from bfcox.meta_analysis.trials import (
    DuplicateEstimatesNote,
    UninformativeTrialsNote,
    UnreadableYearsNote,
)
from bfcox.reporting.text.bayes_factor import format_comparison, format_p_h1
from bfcox.reporting.text.evidence import format_competing_events

_MAX_PRINTED_TRIALS = 30


@register_formatter(MetaAnalysis)
def format_meta_analysis(result: MetaAnalysis) -> str:
    subject = (
        "published results" if result.approximate else format_comparison(result.random_effects)
    )
    title = f"Meta-analysis of {format_count(len(result.trials), 'trial')}: {subject}"
    sections = [
        f"{title}\n{result.headline}",
        formats.format_labelled_rows(_list_summary_rows(result)),
        _format_trials(result),
    ]
    if result.years:
        sections.append(_format_years(result))
    return "\n".join(["\n\n".join(sections), *result.notes])


@register_formatter(MetaAnalysis, "headline")
def format_headline(result: MetaAnalysis) -> str:
    headline = result.random_effects.headline
    if result.hypotheses.point_null is not None:
        return headline
    return f"{headline} Under random effects, E bounds no error rate."


@register_formatter(MetaAnalysis, "method")
def format_method(result: MetaAnalysis) -> str:
    model = result.patient_model
    if model is None:
        return "quadrature, with each trial's likelihood approximated from its published figures"
    columns = {
        "strata": model.strata,
        "covariates": model.covariates,
        "frailty": () if model.frailty is None else (model.frailty,),
    }
    clauses = [
        f"{model.model.capitalize()} model with a baseline hazard for each trial",
        *(f"{role}: {', '.join(names)}" for role, names in columns.items() if names),
        "quadrature" if model.is_exact else "quadrature on Laplace curves",
    ]
    return "; ".join(clauses)


def _list_summary_rows(result: MetaAnalysis) -> list[tuple[str, str]]:
    """(label, text) for each line of the summary."""
    test = result.random_effects
    rows = [
        ("Hypotheses", f"{result.hypotheses}, for the pooled HR"),
        ("Priors", f"{result.mean_prior.label} on its log; {result.heterogeneity} on tau"),
        ("Rows", str(result.flow)),
    ]
    if test.competing:
        rows.append(("Competing events", format_competing_events(test.competing)))
    error = result.log_bf10_error
    rows += [
        ("BF10, random effects", _format_bayes_factor(result.log_bf10, error)),
        ("BF10, fixed effect", _format_bayes_factor(result.log_bf10_fixed, error)),
        ("BF10, averaged", _format_bayes_factor(result.log_bf10_averaged, error)),
        ("Pooled HR", f"{result.mean}; with a fixed effect {result.mean_fixed}"),
    ]
    rows += [
        (f"P(HR < {x:g})", formats.format_probability(p)) for x, p in result.mean.below.items()
    ]
    heterogeneity = (
        f"Bayes factor {formats.format_ratio(result.log_bf_heterogeneity)} against tau = 0"
    )
    return [
        *rows,
        ("P(H1)", format_p_h1(test)),
        ("Heterogeneity", f"tau {result.tau}; {heterogeneity}"),
        ("HR in a new trial", str(result.prediction)),
        ("Prior for a new trial", _format_new_trial_prior(result)),
        ("Method", result.method),
    ]


def _format_bayes_factor(log_bf10: float, error: float) -> str:
    error_text = f" +- {error:.4f}" if error >= 5e-5 else ""
    return f"{formats.format_ratio(log_bf10)} (log {log_bf10:.4f}{error_text})"


def _format_new_trial_prior(result: MetaAnalysis) -> str:
    text = f"worth {_format_effective_events(result.prior_events)}"
    if result.robust:
        text += f" ({_format_effective_events(result.predictive_events)} without its vague part)"
    if result.output:
        return f"{text}; wrote {result.output}, for --prior"
    return f"{text}; -o FILE (in Python, `output`) saves it"


def _format_effective_events(event_count: float) -> str:
    decimals = 1 if event_count < 10 else 0
    return f"{event_count:,.{decimals}f} events"


def _format_trials(result: MetaAnalysis) -> str:
    header = ["trial", f"HR ({100 * result.mean.level:g}% CI)", "shrunk"]
    has_counts = result.trials[0].n is not None
    rows = []
    for trial in result.trials[:_MAX_PRINTED_TRIALS]:
        estimate_text = "no maximum"
        if estimate := trial.estimate:
            estimate_text = formats.format_estimate(estimate.hr, estimate.lower, estimate.upper)
        counts = [f"{trial.events:,}/{trial.n:,}"] if has_counts else []
        rows.append([trial.trial, estimate_text, str(trial.shrunk), *counts])
    table = format_table([*header, "events/patients"] if has_counts else header, rows)
    if len(result.trials) > _MAX_PRINTED_TRIALS:
        table += f"\n... the first {_MAX_PRINTED_TRIALS}; {ALL_ROWS_HINT}."
    return table


def _format_years(result: MetaAnalysis) -> str:
    rows = []
    for evidence in result.years:
        log_bfs = evidence.log_bf10, evidence.log_bf10_fixed, evidence.log_bf10_averaged
        rows.append([evidence.year, evidence.trials, *map(formats.format_ratio, log_bfs)])
    return format_table(["up to", "trials", "BF10, random", "fixed", "averaged"], rows)


@register_formatter(UnreadableYearsNote)
def format_unreadable_years(note: UnreadableYearsNote) -> str:
    return f"There is no evidence by year. {note.error_message}"


@register_formatter(DuplicateEstimatesNote)
def format_duplicate_estimates(note: DuplicateEstimatesNote) -> str:
    rows = format_row_numbers(note.rows)
    return f"The figures are the same in {rows}: check that these are different trials."


@register_formatter(UninformativeTrialsNote)
def format_uninformative_trials(note: UninformativeTrialsNote) -> str:
    return f"Trials with one arm or no events, which add nothing: {format_list(note.names)}."
