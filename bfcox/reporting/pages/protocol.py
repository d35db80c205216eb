"""The page with the statistical section of a protocol."""

from bfcox.base import formats
from bfcox.planning.notes import AlphaExceeded
from bfcox.planning.results import Design
from bfcox.priors.summary import PriorSummary
from bfcox.reporting.pages.rendering import render_page
from bfcox.reporting.tables import design as tables
from bfcox.reporting.text.design import (
    format_conflict_caption,
    format_scenario_caption,
    format_stopping_caption,
)
from bfcox.reporting.text.design_assumptions import format_assumptions


def render_protocol_page(
    design: Design,
    prior_summary: PriorSummary,
    *,
    title: str | None,
    allocation: float,
    time_unit: str | None,
    command: str,
    plan: str,
    plan_name: str,
) -> str:
    """The HTML page. `command` reproduces it, and `plan` is the TOML saved as `plan_name`."""
    lower_label = tables.get_lower_label(design)
    return render_page(
        "design.html",
        title=title or "Sequential design with a Bayes factor",
        design=design,
        analysis=_format_analysis(design),
        assumptions=format_assumptions(design.assumptions) if design.assumptions else None,
        allocation=allocation,
        time_unit=time_unit,
        prior_facts=_list_prior_facts(prior_summary),
        conflict_caption=format_conflict_caption(design),
        conflict_table=tables.build_conflict_table(design.conflicts) if design.conflicts else None,
        boundary_table=tables.build_planned_boundary_table(design.boundaries, lower_label),
        rate_table=tables.build_rate_table(design.type_1_error, design.power)
        if design.type_1_error
        else None,
        scenario_caption=format_scenario_caption(design),
        scenario_table=tables.build_scenario_table(design.scenarios, lower_label),
        stopping_caption=format_stopping_caption(design),
        stopping_table=tables.build_stopping_table(design.scenarios),
        range_table=tables.build_range_table(design.hr_range, lower_label),
        command=command,
        plan=plan,
        plan_name=plan_name,
    )


def _format_analysis(design: Design) -> str:
    hypotheses, rule = design.hypotheses, design.rule
    looks = ", ".join(map(formats.format_number, design.times)) if design.times else None
    schedule = f"at the times {looks}" if looks else "at the numbers of events below"
    sentences = [
        "The hazard ratio (HR) of treated to control will be analysed by Cox's partial likelihood,"
        f" with {design.ties.capitalize()}'s method for ties, {schedule}. At each look the Bayes"
        f" factor BF10 compares H1 ({hypotheses.h1_text}) with H0 ({hypotheses.h0_text}). The prior"
        " on the log HR is truncated to a hypothesis's region and renormalised."
    ]
    if design.shapes:
        sentences.append(f"Under H1 the effect is {design.shapes}.")
    if design.end_time:
        sentences.append(
            f"A trial that has not reached its events by time {design.end_time:.4g} has its final"
            " analysis then."
        )
    if design.type_1_error and design.type_1_error.target:
        sides = "two-sided" if hypotheses.is_two_sided else "one-sided"
        claim = f"a {sides} type I error of {design.type_1_error.target:g}"
        is_exceeded = any(isinstance(note, AlphaExceeded) for note in design.typed_notes)
        sentences.append(
            f"The thresholds exceed {claim}: see the error rates below."
            if is_exceeded
            else f"The thresholds hold {claim}, if no look is timed by the results."
        )
    if any(look.lower for look in design.boundaries[:-1]):
        stop = f"A stop for {tables.get_lower_label(design)}"
        sentences.append(
            f"{stop} binds: the type I error counts on its being obeyed."
            if rule.binding
            else f"{stop} does not bind: the type I error holds even if it is overruled."
        )
    if design.power and design.power.target:
        sentences.append(
            f"The trial is sized for a power of {design.power.target:g} at {design.power.name}."
        )
    sentences.append("A trial that passes no threshold by its last look is inconclusive.")
    return " ".join(sentences)


def _list_prior_facts(summary: PriorSummary) -> list[tuple[str, str]]:
    prior = summary.prior
    name = [("Name", prior.name)] if prior.name else []
    return [
        *name,
        ("On the log HR", prior.spec(".4g")),
        (
            "Hazard ratio",
            f"median {summary.median:.3g}, 95% within {summary.lower:.3g} to {summary.upper:.3g}",
        ),
        ("P(HR < 1)", f"{summary.p_below_1:.3f}"),
        ("Worth", f"{summary.events:,.1f} events in a trial with equal arms"),
    ]
