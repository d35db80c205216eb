"""Typed notes on a forecast, on conditional power and on a simulated prediction."""

from dataclasses import dataclass
from enum import Enum, auto

from bfcox.base.presentation import Note
from bfcox.planning.assumptions import Assumptions


class PredictionNote(Note):
    text_module = "prediction"


class EnrolmentModel(Enum):
    """What determines the enrolment rate of future patients."""

    PLANNED_RATES = auto()
    PLANNED_END = auto()
    OBSERVED_RATE = auto()


@dataclass(frozen=True)
class TimeOrigin(PredictionNote):
    current_time: float  # from the first enrolment
    time_unit: str | None


@dataclass(frozen=True)
class FollowUpCounts(PredictionNote):
    followed_count: int
    lost_count: int
    is_dropout_estimated: bool


@dataclass(frozen=True)
class FutureEnrolment(PredictionNote):
    model: EnrolmentModel
    patient_count: int
    end_time: float
    time_unit: str | None


@dataclass(frozen=True)
class EnrolmentComplete(PredictionNote):
    pass


@dataclass(frozen=True)
class TimeVaryingEffect(PredictionNote):
    assumptions: Assumptions


@dataclass(frozen=True)
class DatesConvertedToEvents(PredictionNote):
    pass


@dataclass(frozen=True)
class FutilityOverruled(PredictionNote):
    pass


@dataclass(frozen=True)
class InterimEvidence(PredictionNote):
    event_count: int
    log_bf10: float


@dataclass(frozen=True)
class ScenarioLegend(PredictionNote):
    has_conditional_power: bool
    is_two_sided: bool


@dataclass(frozen=True)
class NormalApproximation(PredictionNote):
    pass


@dataclass(frozen=True)
class PowerPredictionUnavailable(PredictionNote):
    error_message: str


@dataclass(frozen=True)
class ForecastUnavailable(PredictionNote):
    error_message: str


@dataclass(frozen=True)
class PooledForecastBasis(PredictionNote):
    follow_up: Note
    enrolment: Note
    is_reachable: bool  # whether the median run reaches the event count
