"""The text of `Sensitivity`."""

from bfcox.base.errors import format_list
from bfcox.base.formats import format_table
from bfcox.base.presentation import register_formatter
from bfcox.reporting.tables.sensitivity import (
    tabulate_named_priors,
    tabulate_stopping,
    tabulate_sweeps,
)
from bfcox.reporting.text.bayes_factor import (
    format_comparison,
    format_method,
)
from bfcox.reporting.text.censoring import build_censoring_section
from bfcox.reporting.text.effect_over_time import build_shapes_section
from bfcox.reporting.text.evidence import (
    list_laplace_notes,
)
from bfcox.reporting.text.monitoring import list_monitoring_notes
from bfcox.reporting.text.section import Section
from bfcox.reporting.text.subgroups import build_subgroups_section
from bfcox.reporting.text.thresholds import format_conclusion, format_evidence
from bfcox.reporting.text.verdict import format_direction
from bfcox.robustness.results import Sensitivity, Sweep
from bfcox.sequential.prior_transfer import is_prior_independent


@register_formatter(Sensitivity)
def format_sensitivity(result: Sensitivity) -> str:
    analysis = result.analysis
    paragraphs = [
        f"{format_comparison(analysis)}. {analysis.hypotheses}."
        f" Method: {format_method(analysis)}.\n{result.headline}\n{result.error_control}",
        format_table(*tabulate_sweeps(result))
        + "\nA width is the prior's scale on the log hazard ratio; a centre is a hazard ratio.",
        format_table(*tabulate_named_priors(result)),
        *map(str, build_sections(result)),
    ]
    if monitoring := result.across_looks:
        title = f"Across the looks ({len(monitoring.looks):,}):"
        table = format_table(*tabulate_stopping(result, monitoring))
        paragraphs.append("\n".join([title, table, *list_monitoring_notes(monitoring)]))
    notes = [f"Rows: {result.flow}.", *analysis.notes] if result.flow else analysis.notes
    paragraphs.append("\n".join([*format_method_notes(result), *notes]))
    return "\n\n".join(paragraphs).rstrip()


@register_formatter(Sensitivity, "headline")
def format_headline(result: Sensitivity) -> str:
    analysis, look = result.analysis, result.thresholds
    sentences = [
        f"Under {analysis.prior.label}, {format_evidence(analysis.log_bf10, result.chosen.log_e)}:"
        f" {format_conclusion(result.conclusion, look)} at {look}.",
        format_direction(analysis),
    ]
    if result.conclusion == "harm":
        sentences.append("Harm is judged under normal(0, 1), whatever the prior for benefit.")
    elif look.is_solved_by_simulation:
        sentences.append(
            "With an effect shape, only `bfcox design` can solve the thresholds for another prior,"
            " so the other priors have a BF10 and no conclusion."
        )
    else:
        sentences += _list_prior_sentences(result)
    return " ".join(filter(None, sentences))


def _list_prior_sentences(result: Sensitivity) -> list[str]:
    """How the thresholds and the conclusion depend on the prior."""
    sentences = [
        _format_solved_thresholds(result) if result.thresholds.is_solved else "",
        f"The conclusion holds {_format_ranges(result.curves[0])} of the prior.",
        *(
            f"It holds {_format_ranges(sweep)} of the borrowed part, which has {sweep.chosen:.3g}."
            for sweep in result.curves
            if sweep.varies == "weight"
        ),
    ]
    labels_by_conclusion: dict[str, list[str]] = {}
    for point in result.others:
        if point.conclusion and point.conclusion != result.conclusion:
            labels_by_conclusion.setdefault(point.conclusion, []).append(point.prior.label)
    sentences += [
        f"The evidence is {format_conclusion(conclusion, result.thresholds)} under"
        f" {format_list(labels, 4)}."
        for conclusion, labels in labels_by_conclusion.items()
    ]
    return sentences


def _format_solved_thresholds(result: Sensitivity) -> str:
    text = "Each prior is judged by thresholds that are solved for it."
    if not is_prior_independent(result.thresholds.rule):
        return text
    if len({point.conclusion == "H1" for point in result.points}) > 1:
        return (
            f"{text} They amount to the same z, so the conclusions differ only because the data are"
            " within the Normal approximation's error of that boundary."
        )
    return (
        f"{text} They amount to the same z, so the decision on H1 does not depend on the prior;"
        " the strength of the evidence does."
    )


def _format_ranges(sweep: Sweep) -> str:
    """The values of the varied parameter at which the conclusion holds."""
    if sweep.holds_throughout:
        first, last = sweep.holds[0]
        return f"at every {sweep.varies} tried ({first:.3g} to {last:.3g})"
    ranges = " and ".join(f"from {low:.3g} to {high:.3g}" for low, high in sweep.holds)
    return f"at {sweep.varies}s {ranges}"


def format_method_notes(result: Sensitivity) -> list[str]:
    """Notes on how the Bayes factors under the varied priors were computed."""
    return list_laplace_notes([point.method for point in result.points[1:]], "priors")


def build_sections(result: Sensitivity) -> list[Section]:
    """A section for each of the analyses of shapes, subgroups and censoring that was run."""
    sections = []
    if result.over_time:
        sections.append(build_shapes_section(result.over_time))
    if result.by_subgroup:
        sections.append(build_subgroups_section(result.by_subgroup))
    if result.censoring:
        sections.append(build_censoring_section(result.censoring))
    return sections
