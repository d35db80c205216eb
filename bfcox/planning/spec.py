"""The stated enrolment, event-time and drop-out parameters of a trial."""

from dataclasses import dataclass

MAX_PATIENTS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class AssumptionSpec:
    """The options of the same names, in one unit of time. None or () is a value not stated.

    It may be incomplete: `build_assumptions` derives the rest, or says what is missing.
    """

    n: int | None
    allocation: float
    accrual: float | None
    accrual_rates: tuple[float, ...]
    accrual_breaks: tuple[float, ...]
    median: float | None
    hazards: tuple[float, ...]
    breaks: tuple[float, ...]
    dropout: float  # a hazard
    delay: float
    effect_shares: tuple[float, ...]
    effect_breaks: tuple[float, ...]
    stratum_hrs: tuple[float, ...]
    stratum_shares: tuple[float, ...]
    covariate_hr: float | None
    hr: tuple[float, ...]
    lost_after: float | None
