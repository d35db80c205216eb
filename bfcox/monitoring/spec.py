"""The specification of a monitored trial: its comparisons and their schedules."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from bfcox.base.errors import InputError
from bfcox.data.spec import DataSpec
from bfcox.evidence.spec import AnalysisSpec
from bfcox.sequential.spec import StoppingRuleSpec


@dataclass(frozen=True, kw_only=True)
class ScheduleSpec:
    """Looks at event `counts`, at `fractions` of `max_events`, `every` k events, or on `dates`.

    The dates are as written: a table's calendar gives them their meaning. Without enrolment times,
    patients are replayed, in a random order by `seed` if `shuffle`. `is_explicit` is false where
    the user named no look, so that there is one at every event.
    """

    counts: tuple[int, ...] = ()
    fractions: tuple[float, ...] = ()
    every: int | None = None
    dates: tuple[Any, ...] = ()
    expected_events: tuple[float, ...] = ()  # at each of the dates
    max_events: int | None = None
    shuffle: bool = True
    seed: int = 0
    is_explicit: bool = False
    ends_at_last_date: bool = False
    has_thresholds_by_look: bool = False

    def list_counts(self, until: int = 0) -> list[int]:
        """The event counts of the looks. Multiples of `every` go on until one reaches `until`."""
        counts = set(self.counts)
        if self.fractions and self.max_events:
            counts = {round(fraction * self.max_events) for fraction in self.fractions}
            if len(counts - {0}) < len(self.fractions):
                raise InputError(
                    f"With {self.max_events:,} events, the --fractions are less than one event"
                    " apart. Give fewer."
                )
        if self.every:
            counts.update(range(self.every, until + self.every, self.every))
        return sorted(counts)

    def list_counts_to_end(self, until: int) -> list[int]:
        """As `list_counts`, but ending at `max_events` if there is one."""
        counts = self.list_counts(until)
        if self.max_events:
            return [*(count for count in counts if count < self.max_events), self.max_events]
        return counts


class ShapeSpec(NamedTuple):
    """The name of an effect's shape, and its change points."""

    name: str
    changes: tuple[float, ...]

    def __str__(self) -> str:
        times = ", ".join(f"{time:g}" for time in self.changes)
        return f"'{self.name}', changing at {times}" if times else f"'{self.name}'"


@dataclass(frozen=True, kw_only=True)
class ComparisonSpec:
    """The settings that determine the decisions on one endpoint in two arms.

    `alpha` is the comparison's part of the trial's type I error, whether or not `stopping` is
    solved from it. `allocation` is None where it is to be taken from the data. `repeated_level` is
    the level of the repeated confidence intervals. `other_solved_shape` is the shape for which a
    design solved the thresholds, if the analysis has another one. `is_calibrated_by_simulation`
    says that a design's simulation has corrected the alpha of the formula.
    """

    name: str | None
    data: DataSpec
    analysis: AnalysisSpec
    stopping: StoppingRuleSpec
    schedule: ScheduleSpec
    alpha: float | None
    allocation: float | None
    repeated_level: float
    other_solved_shape: ShapeSpec | None
    is_calibrated_by_simulation: bool


@dataclass(frozen=True)
class TrialPlan:
    """All of a trial's comparisons. `total_alpha` is None unless they are named, and share one."""

    comparisons: tuple[ComparisonSpec, ...]
    total_alpha: float | None
