"""The result of a sensitivity analysis for censoring."""

from dataclasses import dataclass

import pandas as pd

from bfcox.base.presentation import Note, TextAttribute
from bfcox.base.results import Result, WithNotes
from bfcox.monitoring.single_cut import CutLook


@dataclass(frozen=True)
class LossScenario:
    """The evidence if the lost have `factor` times the hazard of comparable retained patients.

    At 0 none of them has the event; at infinity (null in JSON) all have it immediately.
    """

    factor: float
    hr: float
    log_bf10: float
    log_bf10_error: float  # a Monte Carlo standard error
    conclusion: str | None
    log_e: float | None  # where the rule needs it

    json_keys = "factor hr log_bf10 log_bf10_error conclusion log_e"


@dataclass(frozen=True)
class HazardTippingPoint:
    """The `factor` at which the conclusion changes to `becomes`. `error` is a Monte Carlo SE."""

    factor: float
    error: float
    hr: float
    becomes: str

    json_keys = "factor error hr becomes"


@dataclass(frozen=True)
class LostArm:
    """One arm's scenarios. Each side of a factor of 1 has at most one tipping point.

    `lost` counts those of the `censored` patients who were lost to follow-up.
    """

    role: str  # "treated" or "control"
    name: str
    censored: int
    lost: int
    scenarios: tuple[LossScenario, ...]
    tipping_points: tuple[HazardTippingPoint, ...]

    json_keys = "role name censored lost scenarios tipping_points"


@dataclass(frozen=True, repr=False)
class Censoring(WithNotes, Result):
    """The scenarios by arm. `conclusion` and `log_bf10` assume non-informative censoring.

    There is no conclusion if the thresholds were solved for an effect shape, since the scenarios
    assume a constant effect. `log_e` is given where the rule needs it.
    """

    conclusion: str | None
    log_bf10: float
    log_e: float | None
    thresholds: CutLook
    arms: tuple[LostArm, ...]
    imputations: int
    seed: int
    typed_notes: tuple[Note, ...]

    json_keys = "conclusion log_bf10 log_e thresholds arms imputations seed notes headline"
    text_module = "censoring"
    headline = TextAttribute[str]()

    @property
    def has_scenarios(self) -> bool:
        return any(arm.scenarios for arm in self.arms)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "arm": arm.name,
                "lost": arm.lost,
                "factor": scenario.factor,
                "hr": scenario.hr,
                "log_bf10": scenario.log_bf10,
                "log_bf10_error": scenario.log_bf10_error,
                "conclusion": scenario.conclusion,
            }
            for arm in self.arms
            for scenario in arm.scenarios
        )


@dataclass(frozen=True)
class LossCondition:
    """One condition of `lost`, as matched against a column.

    `values` are named and occur, `absent_values` are named and do not, and `other_values` are
    those of the remaining censored rows.
    """

    column: str
    values: tuple[str, ...]
    absent_values: tuple[str, ...]
    other_values: tuple[str, ...]


class CensoringNote(Note):
    text_module = "censoring"


@dataclass(frozen=True, kw_only=True)
class LossDefinition(CensoringNote):
    """Which censored patients count as lost, and up to when their follow-up is imputed.

    `end_date` is the cutoff if `has_cutoff`, else the end of the data; None without a calendar.
    """

    conditions: tuple[LossCondition, ...]
    end_date: str | None
    has_cutoff: bool
    lost_after: float | None
    planned_follow_up: float | None
    time_unit: str | None


@dataclass(frozen=True)
class CoxImputation(CensoringNote):
    """The analysis has a frailty or another model, which the imputation ignores."""


@dataclass(frozen=True)
class CompetingEventsNotImputed(CensoringNote):
    pass


@dataclass(frozen=True)
class NoImputableEvent(CensoringNote):
    """Lost patients in whose missed follow-up no event was observed."""

    patient_count: int
    is_stratified: bool
