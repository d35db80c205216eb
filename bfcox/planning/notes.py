"""Typed notes on a design: what was solved or corrected, and what the user should check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bfcox.base.presentation import Note
from bfcox.data.spec import DataSpec
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.correction import Correction
from bfcox.planning.results import Design, Scenario
from bfcox.planning.sized_design import SizedDesign

_WEAK_EVIDENCE_BF10 = 3
_MAX_Z_ASYMMETRY = 0.1
_EXCESS_STANDARD_ERRORS = 3
_MIN_REACH_PROBABILITY = 0.995


class DesignNote(Note):
    text_module = "design"


@dataclass(frozen=True)
class StrataNotSimulated(DesignNote):
    pass


@dataclass(frozen=True)
class CovariatesNotSimulated(DesignNote):
    pass


@dataclass(frozen=True)
class FrailtyNotSimulated(DesignNote):
    pass


@dataclass(frozen=True)
class EventsSolved(DesignNote):
    event_count: int
    power: float
    scenario_name: str


@dataclass(frozen=True)
class LooksMerged(DesignNote):
    """Some information fractions round to the same event count."""


@dataclass(frozen=True)
class PatientsSolved(DesignNote):
    patient_count: int | None
    event_count: int
    duration: float


@dataclass(frozen=True)
class FormulaUnchecked(DesignNote):
    """A small or unbalanced trial was solved without simulation."""


@dataclass(frozen=True)
class SolvedBySimulation(DesignNote):
    pass


@dataclass(frozen=True)
class AlphaCorrected(DesignNote):
    simulated_alpha: float
    formula_alpha: float | None


@dataclass(frozen=True)
class EventsCorrected(DesignNote):
    formula_events: float
    simulated_power: float
    event_count: int


@dataclass(frozen=True)
class IndependentRuns(DesignNote):
    """The reported runs are independent of those that corrected the design."""


@dataclass(frozen=True)
class SpendingSavesEvents(DesignNote):
    event_count: int
    event_count_with_spending: int


@dataclass(frozen=True)
class WeakFinalThreshold(DesignNote):
    threshold: float


@dataclass(frozen=True)
class AlphaExceeded(DesignNote):
    target: float
    is_solved: bool


@dataclass(frozen=True)
class AsymmetricAlpha(DesignNote):
    """The prior puts most of a two-sided alpha on one side."""


@dataclass(frozen=True)
class CalendarSpending(DesignNote):
    pass


@dataclass(frozen=True)
class PlaceholderAssumptions(DesignNote):
    """A design in events alone was simulated under default enrolment and survival."""


@dataclass(frozen=True)
class FinalLookUnreached(DesignNote):
    probability: float
    is_simulated: bool


@dataclass(frozen=True)
class FinalLookEarly(DesignNote):
    """Trials that fall short of their events have the final look at `end_time`, if there is one."""

    probability: float
    end_time: float | None


@dataclass(frozen=True)
class PowerUnconverged(DesignNote):
    """The search for the events ended at its limit."""

    power: float


def list_unsimulated_notes(data: DataSpec, assumptions: Assumptions) -> list[Note]:
    """Notes on the terms of the analysis model that `assumptions` do not describe."""
    notes: list[Note] = []
    if data.strata and len(assumptions.stratum_hrs) == 1:
        notes.append(StrataNotSimulated())
    if data.covariates and not assumptions.covariate_hr:
        notes.append(CovariatesNotSimulated())
    if data.frailty:
        notes.append(FrailtyNotSimulated())
    return notes


def list_design_notes(
    design: Design, correction: Correction, uncorrected: SizedDesign
) -> list[Note]:
    """`uncorrected` is the solution by formula, before `correction` was applied."""
    notes = [
        *_list_solution_notes(design, correction),
        *_list_correction_notes(design, correction, uncorrected),
        *_list_threshold_notes(design, correction, uncorrected),
    ]
    if design.times and uncorrected.rule.has_error_spending:
        notes.append(CalendarSpending())
    if design.assumptions is None and design.runs:
        notes.append(PlaceholderAssumptions())
    if correction.power and not correction.has_converged:
        notes.append(PowerUnconverged(correction.power))
    for note in list_unreached_look_notes(design.scenarios, is_simulated=False):
        notes.append(FinalLookEarly(note.probability, design.end_time) if design.runs else note)
    return notes


def list_unreached_look_notes(
    scenarios: Sequence[Scenario], is_simulated: bool
) -> list[FinalLookUnreached]:
    """One note if any scenario may have too few events for the final look, else none."""
    probability = min(scenario.looks[-1].p_reachable for scenario in scenarios)
    if probability >= _MIN_REACH_PROBABILITY:
        return []
    return [FinalLookUnreached(1 - probability, is_simulated)]


def _list_solution_notes(design: Design, correction: Correction) -> list[Note]:
    spec = correction.spec
    notes: list[Note] = []
    if correction.power and correction.has_converged:
        notes.append(EventsSolved(design.looks[-1], correction.power, spec.scenario.name))
        if not design.times and len(design.looks) < len(spec.fractions):
            notes.append(LooksMerged())
    if spec.solves_patients:
        notes.append(PatientsSolved(design.patients, design.looks[-1], design.duration or 0))
    return notes


def _list_correction_notes(
    design: Design, correction: Correction, uncorrected: SizedDesign
) -> list[Note]:
    if not (correction.alpha or correction.power):
        return []
    if not design.runs:
        return [FormulaUnchecked()] if uncorrected.is_small_or_unbalanced else []
    if design.effect_shape:
        return [SolvedBySimulation(), IndependentRuns()]
    notes: list[Note] = []
    if correction.uncorrected_alpha:
        notes.append(
            AlphaCorrected(correction.uncorrected_alpha, correction.spec.rule.formula_alpha)
        )
    if correction.uncorrected_power:
        notes.append(
            EventsCorrected(uncorrected.events[-1], correction.uncorrected_power, design.looks[-1])
        )
    return [*notes, IndependentRuns()]


def _list_threshold_notes(
    design: Design, correction: Correction, uncorrected: SizedDesign
) -> list[Note]:
    notes: list[Note] = []
    event_count = round(uncorrected.events[-1])
    if design.events_with_spending and design.events_with_spending < event_count:
        notes.append(SpendingSavesEvents(event_count, design.events_with_spending))
    if uncorrected.rule.alpha and design.boundaries[-1].upper < _WEAK_EVIDENCE_BF10:
        notes.append(WeakFinalThreshold(design.boundaries[-1].upper))
    if (rate := design.type_1_error) and rate.target:
        lower_bound = rate.formula
        if design.runs:
            lower_bound = rate.simulated - _EXCESS_STANDARD_ERRORS * rate.error
        if lower_bound > 1.001 * rate.target:
            notes.append(AlphaExceeded(rate.target, is_solved=bool(correction.alpha)))
    if uncorrected.rule.alpha and _has_asymmetric_boundaries(design):
        notes.append(AsymmetricAlpha())
    return notes


def _has_asymmetric_boundaries(design: Design) -> bool:
    """Whether a two-sided test of a point null has unequal critical |z| at the final look."""
    hypotheses, final = design.hypotheses, design.boundaries[-1]
    if not (hypotheses.is_two_sided and hypotheses.point_null is not None and final.z_upper):
        return False
    return abs(final.z_upper + (final.z_upper_other or -math.inf)) > _MAX_Z_ASYMMETRY
