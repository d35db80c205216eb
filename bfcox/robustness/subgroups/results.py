"""The result of a subgroup analysis."""

from dataclasses import dataclass

import pandas as pd

from bfcox.base.presentation import Note, TextAttribute
from bfcox.base.results import Result, WithNotes, to_json_value
from bfcox.cox.classical.proportionality import ChiSquare
from bfcox.cox.classical.wald import Coefficient
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import Arm
from bfcox.models.summaries import CredibleInterval


@dataclass(frozen=True)
class Level:
    """The evidence from one level's patients. Only `shrunk` also uses the other levels.

    If the arms cannot be compared, BF10 is 1 and the estimates are None.
    """

    level: str
    n: int
    events: int
    treated: Arm
    control: Arm
    log_bf10: float
    log_bf10_error: float
    method: str
    posterior: CredibleInterval | None
    shrunk: CredibleInterval | None
    cox: CoxEstimate | None

    json_keys = "level n events treated control log_bf10 log_bf10_error method posterior shrunk cox"


@dataclass(frozen=True)
class InteractionModel:
    """Cox's model of arm * level with one baseline hazard, and its test against arm + level."""

    coefficients: dict[str, Coefficient]
    log_likelihood: float
    test: ChiSquare

    json_keys = "coefficients log_likelihood test"


@dataclass(frozen=True)
class Subgroup(WithNotes):
    """The levels of one column. The `missing` patients, with `missing_events`, are in no level.

    `log_bf_interaction` compares heterogeneity of the levels' log hazard ratios with none. It is
    None if its error is too large. `stratified_test` is its frequentist counterpart.
    """

    column: str
    log_bf_interaction: float | None
    log_bf_interaction_error: float | None
    levels: tuple[Level, ...]
    missing: int
    missing_events: int
    stratified_test: ChiSquare | None
    interaction_model: InteractionModel | None
    typed_notes: tuple[Note, ...]

    json_keys = """
        column log_bf_interaction log_bf_interaction_error levels missing missing_events
        stratified_test interaction_model notes
    """


@dataclass(frozen=True, repr=False)
class Subgroups(WithNotes, Result):
    """The subgroup `columns`, and the `overall` result. `level` is the intervals' probability."""

    overall: Level
    columns: tuple[Subgroup, ...]
    heterogeneity: str
    level: float
    typed_notes: tuple[Note, ...]

    json_keys = "overall columns heterogeneity level notes headline"
    text_module = "subgroups"
    headline = TextAttribute[str]()

    def to_frame(self) -> pd.DataFrame:
        return pd.json_normalize(
            to_json_value(self.columns), "levels", ["column", "log_bf_interaction"], sep="_"
        ).dropna(axis="columns", how="all")


@dataclass(frozen=True)
class SubgroupNote(Note):
    """Base of the notes on one subgroup `column`."""

    column: str

    text_module = "subgroups"


@dataclass(frozen=True)
class SingleArmLevels(SubgroupNote):
    levels: tuple[str, ...]


@dataclass(frozen=True)
class EventlessLevels(SubgroupNote):
    levels: tuple[str, ...]


@dataclass(frozen=True)
class MissingLevel(SubgroupNote):
    patient_count: int
    event_count: int


@dataclass(frozen=True)
class ImpreciseInteraction(SubgroupNote):
    """The error of the interaction's Bayes factor exceeds the limit, so it is not reported."""


@dataclass(frozen=True)
class TooFewLevels(SubgroupNote):
    """The arms can be compared in fewer than two levels."""
