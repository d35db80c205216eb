"""The specifications of a Bayesian fit and of the joint model's markers."""

from dataclasses import dataclass, field
from typing import Any

from bfcox.base.values import ColumnName, Condition
from bfcox.priors.distributions import Prior
from bfcox.sampling.settings import ModelSpec


@dataclass(frozen=True, kw_only=True)
class FitSpec:
    """The model, and the `profiles` and `times` for which to predict survival, if any."""

    sampling: ModelSpec
    arm_prior: Prior
    ties: str
    min_ess: int
    references: tuple[Condition, ...]  # (covariate, reference level)
    standardize: bool
    profiles: Any  # as `read_profiles` accepts them
    times: tuple[float, ...] | None


@dataclass(frozen=True, kw_only=True)
class MarkerSpec:
    """The marker `columns` of a long table, whose `visit_column` holds the measurement times."""

    columns: tuple[ColumnName, ...]
    visit_column: ColumnName
    source: Any = field(repr=False)  # None if the patients' table is itself the long table
    window: float | None  # within which rows are merged into one visit; None for the default
