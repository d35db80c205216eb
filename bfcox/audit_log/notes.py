"""Typed notes on a logged trial: what a call did, cautions, and deviations from the plan."""

from dataclasses import dataclass
from pathlib import Path

from bfcox.audit_log.history import Amendment, History, LoggedLook
from bfcox.base.presentation import Note


class LogNote(Note):
    text_module = "audit_log"


@dataclass(frozen=True)
class LookLogged(LogNote):
    number: int
    comparison: str | None
    path: Path
    is_correction: bool


@dataclass(frozen=True)
class LookRepeated(LogNote):
    """The call repeated a logged look, or its correction, so the log is unchanged."""

    number: int
    is_correction: bool = False


@dataclass(frozen=True)
class LookNotLogged(LogNote):
    """An amendment came with data for which no look is due. `message` is that error's."""

    message: str


@dataclass(frozen=True)
class AmendmentLogged(LogNote):
    is_repeat: bool


@dataclass(frozen=True)
class HarmAfterStop(LogNote):
    number: int


@dataclass(frozen=True)
class AlphaExhausted(LogNote):
    """The look was logged as final and spent all alpha, but the trial has since been extended."""

    number: int


@dataclass(frozen=True)
class AnalysisUnderAmendedPlan(LogNote):
    """The look was logged under an earlier plan than the one that its full analysis uses."""

    number: int


@dataclass(frozen=True)
class IntervalAtEarlierLevel(LogNote):
    number: int
    level: float


@dataclass(frozen=True)
class ThresholdFloored(LogNote):
    """Look `floor_look` had shown the data of look `number`, which so has no easier threshold."""

    number: int
    floor_look: int


@dataclass(frozen=True)
class LookCorrected(LogNote):
    superseded: LoggedLook
    reason: str | None


@dataclass(frozen=True)
class LookKindChanged(LogNote):
    number: int
    old_kind: str
    new_kind: str


@dataclass(frozen=True)
class DataWarningsOverridden(LogNote):
    """The look was logged despite data-quality warnings. A correction has its own reason note."""

    look: LoggedLook
    is_correction: bool


@dataclass(frozen=True)
class LookReason(LogNote):
    number: int
    reason: str


@dataclass(frozen=True)
class LookOffSchedule(LogNote):
    number: int


@dataclass(frozen=True)
class LooksSkipped(LogNote):
    """At look `number`, the data had passed the planned looks `skipped`, which are not logged."""

    number: int
    skipped: tuple[str, ...]


@dataclass(frozen=True)
class PlanAmended(LogNote):
    amendment: Amendment


def list_deviations(history: History, comparison: str | None, look_count: int) -> list[Note]:
    """Return the deviations from the plan in the first `look_count` looks, and all amendments."""
    notes: list[Note] = []
    previous_versions: dict[int, LoggedLook] = {}
    for look in history.list_versions(comparison):
        if look.number <= look_count:
            notes += _list_look_deviations(look, previous_versions.get(look.number))
        previous_versions[look.number] = look
    return [*notes, *map(PlanAmended, history.amendments)]


def _list_look_deviations(look: LoggedLook, replaced: LoggedLook | None) -> list[Note]:
    notes: list[Note] = []
    if replaced:
        notes.append(LookCorrected(replaced, look.reason))
        if replaced.kind != look.kind and not look.floor_look:
            notes.append(LookKindChanged(look.number, replaced.kind, look.kind))
    if look.doubts and not look.superseded:
        notes.append(DataWarningsOverridden(look, is_correction=replaced is not None))
    elif look.reason and not replaced:
        notes.append(LookReason(look.number, look.reason))
    if look.floor_look and not look.superseded:
        notes.append(ThresholdFloored(look.number, look.floor_look))
    if look.off_schedule and not look.superseded:
        notes.append(LookOffSchedule(look.number))
    if look.skipped and not look.superseded:
        notes.append(LooksSkipped(look.number, look.skipped))
    return notes
