"""The specification of one comparison's section of a report."""

from dataclasses import dataclass

from bfcox.base.values import ColumnName
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.prediction.spec import ForecastSpec
from bfcox.robustness.spec import RobustnessSpec


@dataclass(frozen=True, kw_only=True)
class SectionSpec:
    """`baseline` names further columns of the baseline table.

    Absolute effects are given at the `horizon`. Follow-up that has not reached it is an error if
    `requires_horizon`, and else a note, since a plan's horizon may lie beyond an early look.
    """

    comparison: ComparisonSpec
    forecast: ForecastSpec
    robustness: RobustnessSpec
    baseline: tuple[ColumnName, ...]
    horizon: float | None
    requires_horizon: bool
