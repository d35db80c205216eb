"""What a trial's history does to its type I error: floors on thresholds, and deviations.

A committee that has seen a result could end the trial, add a look or amend the plan because of it.
So data that a logged look has shown get no easier threshold at a look that was not planned.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from bfcox.audit_log.amendments import find_subjects, find_subjects_since
from bfcox.audit_log.history import History, LoggedLook
from bfcox.audit_log.spec import LogSpec
from bfcox.base.formats import safe_exp
from bfcox.data.table import SurvivalTable
from bfcox.monitoring.rule import build_rule
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.sequential.boundaries import Boundary
from bfcox.sequential.decision import LookHistory, solve_history
from bfcox.sequential.error_control import Basis
from bfcox.sequential.stopping import StoppingRule

MIN_FINAL_FRACTION = 0.8  # of the planned events; an earlier final look needs a reason
_MAX_SHOWN_RATIO = 1.03  # a look has shown the data up to this multiple of its events
_MAX_RECENT_RATIO = 1.1  # up to this multiple, it may have prompted an early end


def build_logged_rule(
    comparison: ComparisonSpec, history: History, table: SurvivalTable | None = None
) -> StoppingRule:
    """The comparison's rule. A trial that began under an earlier format keeps its sealed one."""
    rule = build_rule(comparison, table)
    return replace(rule, is_sealed=True, needs_e_value=False) if history.is_legacy else rule


def is_premature(rule: StoppingRule, events: int) -> bool:
    return events < MIN_FINAL_FRACTION * (rule.target_events or 0)


def find_threshold_floor(
    rule: StoppingRule,
    log: LogSpec,
    versions: Sequence[LoggedLook],
    number: int,
    look: Boundary,
    *,
    is_unplanned: bool,
) -> tuple[float, int | None]:
    """The lowest upper threshold that `look` may have as look `number`, and the look that sets it.

    `versions` are the comparison's entries so far, and `rule` is that of an interim look.
    `is_unplanned` says that the look is off the schedule, or ends the trial early.
    """
    floors: list[tuple[float, int | None]] = [(0.0, None)]
    for shown in versions:
        if shown.number > number or shown.events * _MAX_SHOWN_RATIO < look.events:
            continue
        is_correction = shown.number == number and shown.kind == look.kind
        amended = find_subjects_since(shown, log)
        if not (amended or (is_unplanned and not is_correction)):
            continue
        boundary = shown.boundary
        # `rule` gives a safety look's interim threshold only if the looks and thresholds are as
        # they were. Otherwise its logged threshold, which is infinite, is the floor.
        if shown.kind == "safety" and not amended & {"schedule", "thresholds"}:
            boundary = _solve_as_interim(rule, versions, shown)
        floors.append((_convert_threshold(rule, boundary, look), shown.number))
    return max(floors, key=lambda floor: floor[0])


def _solve_as_interim(
    rule: StoppingRule, versions: Sequence[LoggedLook], shown: LoggedLook
) -> Boundary:
    """The boundary of the safety look `shown`, had it and the earlier ones spent alpha."""
    earlier = [look for look in versions if look.number < shown.number and not look.superseded]
    earlier.sort(key=lambda look: look.number)
    looks = [
        Boundary(look.events, efficiency=look.boundary.efficiency) for look in (*earlier, shown)
    ]
    history = LookHistory(new=looks)
    if not rule.has_alpha_spending:
        history = LookHistory([look.boundary for look in earlier], looks[-1:])
    return solve_history(rule, history).boundaries[-1]


def _convert_threshold(rule: StoppingRule, shown: Boundary, look: Boundary) -> float:
    """The upper threshold at `look` that is as hard to cross as that of `shown`."""
    if shown.z_upper is None or not rule.nominal_alpha or not math.isfinite(shown.upper):
        return shown.upper
    return safe_exp(float(rule.z_scale.to_log_bf10(shown.z_upper, look.effective_events)))


def find_deviation(
    history: History, log: LogSpec, comparison: ComparisonSpec, rule: StoppingRule
) -> Basis | None:
    """The gravest departure from the plan, at the looks of the rule's boundaries."""
    changes = [
        change
        for amendment in history.amendments
        for change in amendment.changes
        if change.comparison in (None, comparison.name)
    ]
    if subjects := find_subjects(changes, log):
        return Basis.RESCHEDULED if subjects == {"schedule"} else Basis.AMENDED
    looks = history.list_looks(comparison.name)[: len(rule.boundaries)]
    has_less_information = comparison.data.frailty is not None or any(
        look.boundary.efficiency < 1 for look in looks
    )
    if has_less_information and any(look.is_legacy and look.kind != "safety" for look in looks):
        return Basis.MISSPECIFIED
    versions = history.list_versions(comparison.name)
    if any(_refunds_alpha(old, look) for look in looks for old in versions):
        return Basis.CORRECTED
    if any(_spends_alpha_early(rule, look, versions) for look in looks):
        return Basis.ENDED_EARLY
    return Basis.PROMPTED if any(_is_prompted_stop(look, versions) for look in looks) else None


def _refunds_alpha(old: LoggedLook, look: LoggedLook) -> bool:
    """Whether `old` is a version of `look` whose chance to stop for H1 is no longer counted.

    That is so if the correction changed the kind of the look to one with a higher threshold, or
    replaced its data by those of another time.
    """
    if not old.superseded or old.number != look.number or old.kind == "safety":
        return False
    if old.kind != look.kind and old.boundary.upper < look.boundary.upper:
        return True
    fewer_events, more_events = sorted((old.events, look.events))
    is_same_date = old.date is not None and old.date == look.date
    return not is_same_date and more_events > _MAX_RECENT_RATIO * fewer_events


def _is_prompted_stop(look: LoggedLook, versions: Sequence[LoggedLook]) -> bool:
    """Whether `look` was not planned, and crossed its boundary soon after a safety look.

    A safety look spends nothing, so the option to add a look after it is a further chance to stop.
    """
    is_crossed = look.log_bf10[0] >= look.boundary.log_bounds[1]
    follows_safety_look = any(
        entry.kind == "safety"
        and entry.number <= look.number
        and entry.events * _MAX_RECENT_RATIO >= look.events
        for entry in versions
    )
    return is_crossed and follows_safety_look and (look.off_schedule or look.ends_early)


def _spends_alpha_early(
    rule: StoppingRule, look: LoggedLook, versions: Sequence[LoggedLook]
) -> bool:
    """Whether `look` spent the remaining alpha prematurely, or on data that had been shown."""
    is_early = look.ends_early or (
        look.is_legacy and look.declared_final and look.events < (rule.max_events or 0)
    )
    shown = [entry for entry in versions if entry.number <= look.number and entry.kind != "final"]
    if not (is_early and shown) or look.floor_look is not None:
        return False
    latest_events = max(entry.events for entry in shown)
    return is_premature(rule, look.events) or latest_events * _MAX_RECENT_RATIO >= look.events
