"""Typed notes on a fit."""

from dataclasses import dataclass
from typing import Literal

from bfcox.base.presentation import Note

type VisitExclusion = Literal["undated", "unmatched", "late"]


@dataclass(frozen=True)
class ArmCountsNote(Note):
    """The event count of each arm, which reveals a wrong coding of the arm or the outcome."""

    arms: tuple[tuple[str, int, int], ...]  # (name, events, patients), control first

    text_module = "fits"


@dataclass(frozen=True)
class SingleFrailtyGroupNote(Note):
    """The frailty `column` has one group, so the model has no frailty."""

    column: str

    text_module = "fits"


@dataclass(frozen=True)
class ExcludedVisitsNote(Note):
    reason: VisitExclusion
    row_count: int

    text_module = "fits"


@dataclass(frozen=True)
class MergedVisitsNote(Note):
    """`row_count` rows were merged with a later row of other markers within `window`."""

    window: float
    row_count: int

    text_module = "fits"
