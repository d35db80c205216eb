"""`bfcox.report`: one self-contained page for a monitoring committee."""

from bfcox.api.command_line import format_command_line
from bfcox.api.options.reading import read_all_comparisons, read_selected_comparisons
from bfcox.api.options.report import ReportOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.design import resolve_forecast
from bfcox.api.resolve.log import resolve_log
from bfcox.api.resolve.robustness import resolve_robustness
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.base.files import write_text
from bfcox.committee.closed_report import build_closed_sections
from bfcox.committee.open_report import build_open_sections
from bfcox.committee.results import Report
from bfcox.committee.spec import SectionSpec
from bfcox.monitoring.spec import TrialPlan
from bfcox.reporting.pages.report import build_closed_report, build_open_report


@public_api(ReportOptions)
def report(options: ReportOptions) -> Report:
    """One web page for a monitoring committee, which prints, and holds no patient's row.

    The closed report has the decision, results by arm, the outlook, sensitivity analyses and
    methods. With a `log`, the data must be those of a logged look. Without enrolment dates it shows
    a replay only if looks are asked for. The `open` report pools all patients, and is blind.

    Returns
    -------
    Report
        With the `decision`, the `headline`, the `analysis` of all the data, and the `html`.

    Examples
    --------
    >>> bfcox.report(
    ...     bfcox.example("cgd"), enrolled="enrolled", end="ended", event="infection",
    ...     arm="arm", control="placebo", output="report.html",
    ... )
    """
    result = _run_open_report(options) if options.open else _run_closed_report(options)
    if options.output:
        write_text(options.output, result.html)
    return result


def _resolve_section(options: ReportOptions) -> SectionSpec:
    return SectionSpec(
        comparison=resolve_comparison(options),
        forecast=resolve_forecast(options),
        robustness=resolve_robustness(options),
        baseline=options.baseline,
        horizon=options.horizon,
        requires_horizon=options.is_set_by_caller("horizon"),
    )


def _run_open_report(options: ReportOptions) -> Report:
    specs = [_resolve_section(comparison) for comparison in read_selected_comparisons(options)]
    # Blinding depends on every comparison, so none may be left out of the plan.
    plan = TrialPlan(
        tuple(map(resolve_comparison, read_all_comparisons(options))), total_alpha=None
    )
    sections = build_open_sections(specs, plan, options.log and options.log.expanduser())
    return build_open_report(sections, options.title, options.output)


def _run_closed_report(options: ReportOptions) -> Report:
    inputs = (
        (_resolve_section(comparison), load_patients(comparison))
        for comparison in read_selected_comparisons(options)
    )
    sections = build_closed_sections(inputs, resolve_log(options))
    total_alpha = options.plan.total_alpha if options.plan else None
    command = format_command_line("report", options)
    return build_closed_report(sections, total_alpha, command, options.title, options.output)
