"""The printed text of a design, and its notes."""

from bfcox.base import formats
from bfcox.base.formats import TextTable, format_count, format_table
from bfcox.base.presentation import register_formatter
from bfcox.planning import notes
from bfcox.planning.results import Design, RejectionRate
from bfcox.reporting.tables import design as tables
from bfcox.reporting.tables.boundaries import format_threshold
from bfcox.reporting.text.evidence import format_shape


@register_formatter(Design)
def format_design(design: Design) -> str:
    sections = [format_header(design)]
    boundaries = (
        tables.build_planned_boundary_table(design.boundaries, tables.get_lower_label(design))
        if design.boundaries
        else None
    )
    if boundaries:
        sections.append(_format_table("Boundaries", boundaries))
    if design.type_1_error:
        rates = tables.build_rate_table(design.type_1_error, design.power)
        sections.append(_format_table("Error rates", rates))
    sections += format_scenario_tables(design)
    if design.conflicts:
        conflicts = tables.build_conflict_table(design.conflicts)
        sections.append(_format_table(format_conflict_caption(design), conflicts))
    lines = list(design.notes)
    if design.output:
        lines.append(f"The protocol's section is in {design.output}.")
    if design.saved_plan:
        lines.append(f"The plan is in {design.saved_plan}.")
    return "\n\n".join([*sections, "\n".join(lines)]).rstrip()


def format_header(design: Design) -> str:
    """Three lines: the headline, the hypotheses with the prior, and the stopping rule."""
    analysis = f"{design.hypotheses}; prior {design.prior.label}"
    if design.shapes:
        analysis += f"; effect: {design.shapes}"
    return f"{design.headline}\n{analysis}\nRule: {design.rule}."


def format_scenario_tables(design: Design) -> list[str]:
    return [
        _format_table(
            format_scenario_caption(design),
            tables.build_scenario_table(design.scenarios, tables.get_lower_label(design)),
        ),
        _format_table(
            format_stopping_caption(design), tables.build_stopping_table(design.scenarios)
        ),
    ]


def _format_table(caption: str, table: TextTable) -> str:
    return f"{caption}:\n{format_table(table.header, table.rows)}"


@register_formatter(Design, "headline")
def format_headline(design: Design) -> str:
    extent = "with about" if design.times else "up to"
    size = (
        f"{format_count(len(design.looks), 'look')}, {extent}"
        f" {format_count(design.looks[-1], 'event')}"
    )
    if design.patients:
        size += f" in {design.patients:,} patients"
    if design.duration:
        time = f"{design.duration:,.1f}"
        time = f"{time} {design.time_unit}" if design.time_unit else f"time {time}"
        size += f"; the last is {'at' if design.times else 'expected at'} {time}"
    return size + "."


@register_formatter(Design, "shapes")
def format_effect_shape(design: Design) -> str | None:
    return format_shape(design.effect_shape, design.change_points) if design.effect_shape else None


@register_formatter(RejectionRate, "name")
def format_rate_name(rate: RejectionRate) -> str:
    return rate.scenario_name + (", stops for H0 overruled" if rate.ignores_futility else "")


def format_scenario_caption(design: Design) -> str:
    if design.runs:
        return f"{design.runs:,} simulated trials for each scenario (+- Monte Carlo error)"
    return "By the Normal formula, without simulation"


def format_stopping_caption(design: Design) -> str:
    sides = " (on either side)" if design.hypotheses.is_two_sided else ""
    return f"Cumulative chance of stopping for H1{sides} / for {tables.get_lower_label(design)}"


def format_conflict_caption(design: Design) -> str:
    thresholds = "the default thresholds, 20 and 1/20" if design.rule.alpha else "these thresholds"
    return (
        f"The error rates of {thresholds}, were the prior moved to each distance from the"
        " truth (by formula)"
    )


@register_formatter(notes.StrataNotSimulated)
def format_strata_not_simulated(note: notes.StrataNotSimulated) -> str:
    return "The plan's strata are not simulated: describe them with --stratum-hrs."


@register_formatter(notes.CovariatesNotSimulated)
def format_covariates_not_simulated(note: notes.CovariatesNotSimulated) -> str:
    return "The plan's covariates are not simulated: describe them with --covariate-hr."


@register_formatter(notes.FrailtyNotSimulated)
def format_frailty_not_simulated(note: notes.FrailtyNotSimulated) -> str:
    return "The plan's frailty is not simulated."


@register_formatter(notes.EventsSolved)
def format_events_solved(note: notes.EventsSolved) -> str:
    return (
        f"Solved: a last look at {note.event_count:,} events gives power {note.power:g}"
        f" at {note.scenario_name}."
    )


@register_formatter(notes.LooksMerged)
def format_looks_merged(note: notes.LooksMerged) -> str:
    return "Looks that would come at the same number of events are made one."


@register_formatter(notes.PatientsSolved)
def format_patients_solved(note: notes.PatientsSolved) -> str:
    return (
        f"Solved: {note.patient_count:,} patients are expected to give {note.event_count:,} events"
        f" by time {formats.format_number(note.duration)}."
    )


@register_formatter(notes.FormulaUnchecked)
def format_formula_unchecked(note: notes.FormulaUnchecked) -> str:
    return "The formula can be off in a small or unbalanced trial: simulate to check."


@register_formatter(notes.SolvedBySimulation)
def format_solved_by_simulation(note: notes.SolvedBySimulation) -> str:
    return "No formula holds for these shapes, so the design was solved by simulation."


@register_formatter(notes.AlphaCorrected)
def format_alpha_corrected(note: notes.AlphaCorrected) -> str:
    return (
        "Corrected: the formula's thresholds had a simulated type I error of"
        f" {note.simulated_alpha:.4f}, so they are solved at {note.formula_alpha:g} in its place."
    )


@register_formatter(notes.EventsCorrected)
def format_events_corrected(note: notes.EventsCorrected) -> str:
    return (
        f"Corrected: the formula asks for {note.formula_events:,.0f} events, but the"
        f" simulated power was {note.simulated_power:.3f}, so there are {note.event_count:,}."
    )


@register_formatter(notes.IndependentRuns)
def format_independent_runs(note: notes.IndependentRuns) -> str:
    return "The simulated figures come from fresh runs, so they check the solution."


@register_formatter(notes.SpendingSavesEvents)
def format_spending_saves_events(note: notes.SpendingSavesEvents) -> str:
    current, reduced = note.event_count, note.event_count_with_spending
    return (
        f"Spending would save {current - reduced:,} events: by formula, obrien-fleming spending"
        f" gives the same type I error and power with up to {reduced:,}, not {current:,}."
    )


@register_formatter(notes.WeakFinalThreshold)
def format_weak_final_threshold(note: notes.WeakFinalThreshold) -> str:
    return (
        f"The last threshold, BF10 = {format_threshold(note.threshold)}, holds the"
        " type I error but is no strong evidence for H1 under this prior. Report both."
    )


@register_formatter(notes.AlphaExceeded)
def format_alpha_exceeded(note: notes.AlphaExceeded) -> str:
    advice = "Solve again with another seed, to see whether that is chance."
    if not note.is_solved:
        advice = "The thresholds were taken as given: add alpha to the call to solve them."
    return f"The type I error is above {note.target:g}. {advice}"


@register_formatter(notes.AsymmetricAlpha)
def format_asymmetric_alpha(note: notes.AsymmetricAlpha) -> str:
    return (
        "The prior favours one side, so most of the two-sided alpha is spent there. For"
        " half on each side, centre the prior on H0, or test one side at half the alpha."
    )


@register_formatter(notes.CalendarSpending)
def format_calendar_spending(note: notes.CalendarSpending) -> str:
    return (
        "The looks are at calendar times. The thresholds shown are those at the expected events;"
        " each look solves its own from the events seen."
    )


@register_formatter(notes.FinalLookEarly)
def format_final_look_early(note: notes.FinalLookEarly) -> str:
    when = f"at time {note.end_time:.4g}" if note.end_time else "at their last event"
    return (
        f"The last look's events are not reached in up to {note.probability:.1%} of trials. These"
        f" have their final analysis {when}, with the events seen (`monitor --final`)."
    )


@register_formatter(notes.PowerUnconverged)
def format_power_unconverged(note: notes.PowerUnconverged) -> str:
    return (
        f"The correction reached its limit before the simulated power settled at {note.power:g}."
        " Go by the simulated power above, or give the events with --looks and no --power."
    )


@register_formatter(notes.PlaceholderAssumptions)
def format_placeholder_assumptions(note: notes.PlaceholderAssumptions) -> str:
    return (
        "No enrolment or survival is assumed, so the simulated trials are stand-ins: three"
        " patients for every two events, enrolled over two median survival times."
    )


@register_formatter(notes.FinalLookUnreached)
def format_final_look_unreached(note: notes.FinalLookUnreached) -> str:
    consequence = "The formula takes every look to come: simulate to allow for that."
    if note.is_simulated:
        consequence = "These end at the last look that they reach."
    return (
        f"The last look is not reached in up to {note.probability:.1%} of trials, for want of"
        f" events. {consequence}"
    )
