"""The specifications of sensitivity analyses."""

from dataclasses import dataclass

from bfcox.base.values import ColumnName, Condition
from bfcox.priors.nuisance import HalfPrior


@dataclass(frozen=True)
class GridSpec:
    """The priors to compare. Empty `widths` or `centres` stand for the default grid."""

    widths: tuple[float, ...]
    centres: tuple[float, ...]
    families: tuple[str, ...]


@dataclass(frozen=True)
class SubgroupSpec:
    """The `columns` whose levels are subgroups, and the prior on the SD between levels."""

    columns: tuple[ColumnName, ...]
    heterogeneity: HalfPrior


@dataclass(frozen=True, kw_only=True)
class CensoringSpec:
    """How patients lost to follow-up are identified, and how often their follow-up is imputed.

    A plan's `lost` may name values that have yet to occur; `requires_lost_values` forbids that.
    """

    lost: tuple[Condition, ...]
    requires_lost_values: bool
    lost_after: float | None
    planned_follow_up: float | None
    imputations: int
    seed: int


@dataclass(frozen=True)
class RobustnessSpec:
    """The priors are always varied. `subgroups` and `censoring` are None unless requested."""

    grid: GridSpec
    subgroups: SubgroupSpec | None
    censoring: CensoringSpec | None
