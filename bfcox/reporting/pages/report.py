"""Assembly of the open and the closed report from their analyses."""

from collections.abc import Sequence
from pathlib import Path

from bfcox.audit_log.history import format_date
from bfcox.committee.closed_report import ComparisonSection
from bfcox.committee.open_report import PooledSection
from bfcox.committee.results import ComparisonDecision, Report, TotalErrorControl
from bfcox.reporting.pages.methods import format_methods
from bfcox.reporting.pages.rendering import render_page
from bfcox.reporting.tables.boundaries import build_boundary_table
from bfcox.reporting.tables.committee import (
    tabulate_baseline,
    tabulate_changes,
    tabulate_looks_so_far,
    tabulate_progress,
)
from bfcox.reporting.tables.descriptives import tabulate_absolute_effects
from bfcox.reporting.tables.looks import build_look_table
from bfcox.reporting.tables.prediction import build_power_prediction_table
from bfcox.reporting.tables.sensitivity import tabulate_named_priors, tabulate_sweeps
from bfcox.reporting.text.bayes_factor import (
    format_comparison,
    list_facts,
)
from bfcox.reporting.text.monitoring import list_monitoring_notes
from bfcox.reporting.text.prediction import format_forecast_sentences
from bfcox.reporting.text.report import (
    format_boundary_status,
    format_closed_headline,
    format_error_claim,
    format_open_headline,
    list_key_facts,
)
from bfcox.reporting.text.sensitivity import build_sections, format_method_notes

# The functions that the two templates call.
_TEMPLATE_FUNCTIONS = {
    "build_boundary_table": build_boundary_table,
    "build_look_table": build_look_table,
    "build_outlook_table": build_power_prediction_table,
    "build_sections": build_sections,
    "format_boundary_status": format_boundary_status,
    "format_comparison": format_comparison,
    "format_date": format_date,
    "format_error_claim": format_error_claim,
    "format_forecast_sentences": format_forecast_sentences,
    "format_method_notes": format_method_notes,
    "format_methods": format_methods,
    "list_facts": list_facts,
    "list_key_facts": list_key_facts,
    "list_monitoring_notes": list_monitoring_notes,
    "tabulate_absolute_effects": tabulate_absolute_effects,
    "tabulate_baseline": tabulate_baseline,
    "tabulate_changes": tabulate_changes,
    "tabulate_looks_so_far": tabulate_looks_so_far,
    "tabulate_named_priors": tabulate_named_priors,
    "tabulate_progress": tabulate_progress,
    "tabulate_sweeps": tabulate_sweeps,
}


def build_open_report(
    sections: Sequence[PooledSection], title: str | None, output: Path | None
) -> Report:
    """Render the open report. `output` is recorded in the result, and not written."""
    page = render_page(
        "open.html", title=title or "Open report", sections=sections, **_TEMPLATE_FUNCTIONS
    )
    return Report(
        decision=None,
        headline=format_open_headline(sections[0]),
        analysis=None,
        flow=sections[0].flow,
        output=str(output) if output else None,
        html=page,
    )


def build_closed_report(
    sections: Sequence[ComparisonSection],
    total_alpha: float | None,
    command: str,
    title: str | None,
    output: Path | None,
) -> Report:
    """Render the closed report. `output` is recorded in the result, and not written.

    `command` is the command line that reproduces the page.
    """
    verdicts = [
        ComparisonDecision(
            section.name,
            section.alpha,
            section.decision,
            format_closed_headline(section),
            section.error_control,
        )
        for section in sections
    ]
    verdict, analysis = next(
        (verdict, section.findings.analysis)
        for verdict, section in zip(verdicts, sections, strict=True)
        if section.findings
    )
    total_alpha = total_alpha if verdict.name else None
    total = TotalErrorControl(tuple(verdicts)) if len(verdicts) > 1 else None
    page = render_page(
        "closed.html",
        title=title or format_comparison(analysis),
        comparisons=list(zip(verdicts, sections, strict=True)),
        total_alpha=total_alpha,
        total_error_control=total,
        command=command,
        **_TEMPLATE_FUNCTIONS,
    )
    return Report(
        decision=verdict.decision,
        headline=verdict.headline,
        analysis=analysis,
        flow=analysis.flow,
        output=str(output) if output else None,
        html=page,
        comparisons=tuple(verdicts) if verdict.name else (),
        total_alpha=total_alpha,
        error_control=total or verdict.error_control,
    )
