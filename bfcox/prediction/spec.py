"""The inputs of a forecast, other than the data."""

from dataclasses import dataclass

from bfcox.monitoring.spec import ScheduleSpec
from bfcox.planning.spec import AssumptionSpec


@dataclass(frozen=True, kw_only=True)
class ForecastSpec:
    """The looks ahead, and the planned enrolment, drop-out and course of the effect.

    `has_time_unit` says whether the unit of the assumptions' times was stated. With
    `is_size_strict`, more patients than the planned number is an error, and not an overrun.
    """

    schedule: ScheduleSpec
    assumptions: AssumptionSpec
    seed: int
    has_time_unit: bool
    is_size_strict: bool
