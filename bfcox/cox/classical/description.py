"""The classical summaries of a trial or a cohort, which `bfcox.describe` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from bfcox.base.presentation import Note
from bfcox.base.results import Result, WithNotes
from bfcox.base.values import Condition
from bfcox.cox.classical.absolute import (
    AbsoluteContrast,
    AbsoluteEffects,
    Risk,
    estimate_absolute_effects,
)
from bfcox.cox.classical.groups import (
    combine_groups,
    group_all_rows,
    group_by_arm,
    group_by_covariate,
)
from bfcox.cox.classical.kaplan_meier import (
    KaplanMeier,
    estimate_median_follow_up,
    get_time_label,
    kaplan_meier,
)
from bfcox.cox.classical.log_rank import LogRank
from bfcox.cox.classical.proportionality import ProportionalHazards
from bfcox.cox.classical.regression import CoxRegression, cox_regression
from bfcox.cox.classical.regressors import (
    find_absorbed_covariates,
    list_reference_notes,
    with_references,
)
from bfcox.data.flow import Flow
from bfcox.data.table import SurvivalTable


@dataclass(frozen=True, kw_only=True)
class DescriptionSpec:
    """`arm` and `by` name the columns that define the groups."""

    arm: str | None
    by: str | None
    references: tuple[Condition, ...]  # (covariate, reference level)
    times: tuple[float, ...] | None  # None for round times
    horizon: float | None
    ties: str
    has_covariates: bool  # whether any were requested besides `arm` and `by`


@dataclass(frozen=True)
class CauseSpecificNote(Note):
    """The Cox model censors competing events."""

    text_module = "descriptives"


@dataclass(frozen=True)
class UnadjustedRisksNote(Note):
    """The absolute effects ignore the strata and covariates of the Cox model."""

    text_module = "descriptives"


@dataclass(frozen=True)
class AbsorbedCovariatesNote(Note):
    """The covariates in `names` are constant within each stratum, so the Cox model omits them."""

    names: tuple[str, ...]

    text_module = "descriptives"


@dataclass(frozen=True)
class NoMaximumNote(Note):
    """The partial likelihood has no finite maximum."""

    text_module = "descriptives"


@dataclass(frozen=True, repr=False)
class Description(WithNotes, Result):
    """The result of `bfcox.describe`.

    `cox` is None if there is no arm, group or covariate, or if the likelihood has no maximum.
    """

    n: int
    events: int
    kaplan_meier: KaplanMeier
    cox: CoxRegression | None
    median_follow_up: float
    at_horizon: AbsoluteEffects | None = field(repr=False)
    flow: Flow
    typed_notes: tuple[Note, ...]

    text_module = "descriptives"
    json_keys = "n events kaplan_meier cox median_follow_up flow notes absolute contrasts incidence"

    @property
    def log_rank(self) -> LogRank | None:
        return self.kaplan_meier.log_rank

    @property
    def c_index(self) -> float | None:
        return None if self.cox is None else self.cox.concordance.c_index

    @property
    def proportional_hazards(self) -> ProportionalHazards | None:
        return None if self.cox is None else self.cox.proportional_hazards

    @property
    def incidence(self) -> tuple[Risk, ...]:
        """The risk of each outcome in each arm, at the horizon."""
        return self.at_horizon.risks if self.at_horizon else ()

    @property
    def contrasts(self) -> tuple[AbsoluteContrast, ...]:
        """Each arm against the control, at the horizon."""
        return self.at_horizon.contrasts if self.at_horizon else ()

    @property
    def absolute(self) -> AbsoluteContrast | None:
        """The only contrast if there are exactly two arms, otherwise None."""
        return self.contrasts[0] if len(self.contrasts) == 1 else None

    def to_frame(self) -> pd.DataFrame:
        """The steps of the Kaplan-Meier curves."""
        return self.kaplan_meier.to_frame()


def describe_table(table: SurvivalTable, spec: DescriptionSpec) -> Description:
    """Compute the curves, the absolute effects at `spec.horizon` and the Cox model."""
    table = with_references(table, spec.references)
    arms = group_by_arm(table, spec.arm)
    categories = None if spec.by is None else group_by_covariate(table, spec.by)
    if categories and arms:
        groups = combine_groups(categories, arms)
    else:
        groups = categories or arms or group_all_rows(table)
    curves = kaplan_meier(table, groups.codes, groups.names, spec.times)
    effects = None
    if spec.horizon is not None:
        effects = estimate_absolute_effects(
            table,
            (arms or groups).masks,
            spec.horizon,
            get_time_label(table),
            column=str(spec.arm if arms else spec.by),
            are_arms=bool(arms),
        )
    absorbed = find_absorbed_covariates(table)
    table = replace(table, covariates=tuple(c for c in table.covariates if c.name not in absorbed))
    cox = cox_regression(table, spec.ties)
    if cox and table.treated is not None:
        curves = curves.with_hazard_ratio(cox.coefficients)
    return Description(
        n=table.count_patients(),
        events=int(table.event.sum()),
        kaplan_meier=curves,
        cox=cox,
        median_follow_up=estimate_median_follow_up(table),
        at_horizon=effects,
        flow=table.flow,
        typed_notes=(*_list_notes(table, spec, cox, absorbed), *table.labels.notes),
    )


def _list_notes(
    table: SurvivalTable, spec: DescriptionSpec, cox: CoxRegression | None, absorbed: Sequence[str]
) -> list[Note]:
    notes = [] if cox is None else list_reference_notes(table)
    if cox and table.labels.has_competing:
        notes.append(CauseSpecificNote())
    if spec.horizon is not None and (table.stratum is not None or spec.has_covariates):
        notes.append(UnadjustedRisksNote())
    if absorbed:
        notes.append(AbsorbedCovariatesNote(tuple(absorbed)))
    if cox is None and (table.treated is not None or table.covariates):
        notes.append(NoMaximumNote())
    return notes
