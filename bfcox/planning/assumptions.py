"""The enrolment, event-time and drop-out model of a design."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.values import format_flag
from bfcox.planning.rates import PiecewiseRate
from bfcox.planning.spec import MAX_PATIENTS, AssumptionSpec
from bfcox.priors.distributions import MAX_LOG_HR


@dataclass(frozen=True)
class Assumptions:
    """The distribution of enrolment, event and drop-out times. All times share one unit.

    `n` patients enrol within `accrual`; `accrual_rates` give only the relative rates. The hazard at
    follow-up t is h0(t) * stratum HR * `covariate_hr`^x * HR^(treated * s(t)), where h0 is
    `hazards` between `breaks`, x is standard Normal, and s is `effect_shares` between
    `effect_breaks` (or 0 before `delay` and 1 after it).
    """

    n: int
    accrual: float
    allocation: float  # treated patients for each control
    hazards: tuple[float, ...] = ()
    breaks: tuple[float, ...] = ()
    dropout_rate: float = 0.0
    delay: float = 0.0
    accrual_rates: tuple[float, ...] = (1.0,)
    accrual_breaks: tuple[float, ...] = ()
    fixed_rates: bool = False  # if set, changing `n` changes `accrual`, not the enrolment rates
    effect_shares: tuple[float, ...] = (1.0,)
    effect_breaks: tuple[float, ...] = ()
    stratum_hrs: tuple[float, ...] = (1.0,)
    stratum_shares: tuple[float, ...] = (1.0,)
    covariate_hr: float | None = None

    json_keys = """
        n accrual allocation hazards breaks dropout_rate delay accrual_rates accrual_breaks
        fixed_rates effect_shares effect_breaks stratum_hrs stratum_shares covariate_hr
    """

    @property
    def treated_fraction(self) -> float:
        return self.allocation / (1 + self.allocation)

    @property
    def has_constant_effect(self) -> bool:
        return not self.delay and set(self.effect_shares) == {1}

    @property
    def enrolment_rate(self) -> PiecewiseRate:
        """Patients per unit of time, scaled to enrol `n` by `accrual`, which must be above 0."""
        shape = PiecewiseRate(np.array([self.accrual_rates]), np.array(self.accrual_breaks))
        scale = self.n / shape.integrate(np.array([self.accrual]))
        return replace(shape, rates=shape.rates * scale)

    def with_patients(self, n: float) -> Assumptions:
        """A copy with `n` patients. `accrual` is recomputed with `fixed_rates`, else unchanged."""
        accrual = self.accrual
        if self.fixed_rates:
            accrual = self.enrolment_rate.invert_integral(np.array([[n]])).item()
        return replace(self, n=n, accrual=accrual)  # type: ignore[arg-type]

    def without_periods(self) -> Assumptions:
        return replace(self, delay=0.0, effect_shares=(1.0,), effect_breaks=())

    def split_periods(self, hazard_breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Split follow-up wherever the hazard or the effect changes.

        Returns the merged breaks and, for each resulting period, the index of its hazard interval
        and the fraction of the log HR that acts in it.
        """
        fractions, changes = self.effect_shares, self.effect_breaks
        if self.delay:
            fractions, changes = (0.0, 1.0), (self.delay,)
        breaks = np.union1d(hazard_breaks, changes)
        starts = np.append(0, breaks)
        hazard_index = hazard_breaks.searchsorted(starts, side="right")
        return (
            breaks,
            hazard_index,
            np.array(fractions)[np.searchsorted(changes, starts, side="right")],
        )

    def compute_treated_hazard(self, control: PiecewiseRate, log_hr: np.ndarray) -> PiecewiseRate:
        """The treated arm's hazard, with rates (runs, periods), for `log_hr` of shape (runs,)."""
        breaks, hazard_index, fractions = self.split_periods(control.breaks)
        effect = np.outer(log_hr, fractions).clip(-MAX_LOG_HR, MAX_LOG_HR)
        return PiecewiseRate(control.rates[:, hazard_index] * np.exp(effect), breaks)

    def assign_arms(self, patient_count: int) -> np.ndarray:
        """A boolean mask of the treated patients, who come first."""
        return np.arange(patient_count) < round(patient_count * self.treated_fraction)

    def assign_strata(self, patient_count: int) -> np.ndarray:
        """Each patient's stratum index, in consecutive blocks sized by `stratum_shares`."""
        return np.cumsum(self.stratum_shares).searchsorted(
            (np.arange(patient_count) + 0.5) / patient_count
        )

    def draw_enrolment_times(
        self, rng: np.random.Generator, shape: tuple[int, int], after: float = 0.0
    ) -> np.ndarray:
        """Unsorted enrolment times between `after` and `accrual`."""
        if not self.accrual_breaks or self.accrual <= after:
            return rng.uniform(after, max(after, self.accrual), shape)
        enrolled_count = self.enrolment_rate.integrate(np.array([after])).item()
        return self.enrolment_rate.invert_integral(rng.uniform(enrolled_count, self.n, shape))

    def apply_dropout(
        self, rng: np.random.Generator, time: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Censor the event times `time` by exponential drop-out. Returns (time, event)."""
        if not self.dropout_rate:
            return time, np.ones(time.shape, dtype=bool)
        dropout_time = rng.standard_exponential(time.shape) / self.dropout_rate
        return np.minimum(time, dropout_time), time <= dropout_time


def build_assumptions(spec: AssumptionSpec, with_hazard: bool, n: int | None = None) -> Assumptions:
    """Validate `spec` and derive the values that it omits.

    `n` is the default patient count. Without `with_hazard`, the control hazard, strata and
    covariate are omitted, because interim data supply them.
    """
    rates = _get_piecewise_values(spec, "accrual_rates", "accrual_breaks")
    n, accrual = _resolve_accrual(spec, spec.n or n, needs_duration=with_hazard)
    if spec.delay and spec.effect_shares:
        raise InputError("--delay and --effect-shares both say when the effect acts: give one.")
    assumptions = Assumptions(
        n=n,
        accrual=accrual,
        allocation=spec.allocation,
        dropout_rate=spec.dropout,
        delay=spec.delay,
        accrual_rates=rates,
        accrual_breaks=spec.accrual_breaks,
        fixed_rates=bool(spec.accrual_rates) and spec.accrual is None,
        effect_shares=_get_piecewise_values(spec, "effect_shares", "effect_breaks"),
        effect_breaks=spec.effect_breaks,
    )
    if not 0 < assumptions.assign_arms(assumptions.n).sum() < assumptions.n:
        raise InputError("That --allocation leaves one arm empty.")
    if not with_hazard:
        return assumptions
    return replace(
        assumptions,
        hazards=_resolve_control_hazards(spec),
        breaks=spec.breaks,
        stratum_hrs=spec.stratum_hrs or (1.0,),
        stratum_shares=_resolve_stratum_fractions(spec),
        covariate_hr=spec.covariate_hr,
    )


def validate_accrual_breaks(breaks: tuple[float, ...], accrual: float) -> None:
    """Raise if an enrolment rate would start only after the enrolment has ended."""
    if unused := [time for time in breaks if time >= accrual]:
        raise InputError(
            f"The enrolment ends at time {accrual:.4g}, so the --accrual-rates from time"
            f" {unused[0]:g} on have no effect. Leave them out, with their --accrual-breaks."
        )


def _resolve_accrual(
    spec: AssumptionSpec, n: int | None, needs_duration: bool
) -> tuple[int, float]:
    """The patient count and accrual duration. `accrual_rates` determine either from the other."""
    has_duration = spec.accrual is not None
    if spec.accrual_rates:
        rate = PiecewiseRate(np.array([spec.accrual_rates]), np.array(spec.accrual_breaks))
        if has_duration and not spec.accrual:
            raise InputError("--accrual-rates need an --accrual above 0.")
        if n and not has_duration:
            return n, rate.invert_integral(np.array([[n]])).item()
        if has_duration and not n:
            n = round(rate.integrate(np.array([spec.accrual])).item())
            if not 2 <= n <= MAX_PATIENTS:
                raise InputError(
                    f"Those --accrual-rates enrol {n:,} patients, not 2 to {MAX_PATIENTS:,}."
                )
    if n is None or (needs_duration and not has_duration):
        raise InputError(
            "A design needs --n, the patients in all, and --accrual, its length. With"
            " --accrual-rates, one of the two is enough."
        )
    return n, spec.accrual or 0.0


def _get_piecewise_values(
    spec: AssumptionSpec, values_field: str, breaks_field: str
) -> tuple[float, ...]:
    """A piecewise-constant field of `spec`, validated against the field with its breaks."""
    values = getattr(spec, values_field) or (1.0,)
    if len(values) != len(getattr(spec, breaks_field)) + 1:
        raise InputError(
            f"{format_flag(values_field)} needs one more number than {format_flag(breaks_field)}."
        )
    return values


def _resolve_control_hazards(spec: AssumptionSpec) -> tuple[float, ...]:
    if bool(spec.median) == bool(spec.hazards):
        raise InputError("Give the control arm's --median, or its --hazards with --breaks.")
    hazards = _get_piecewise_values(spec, "hazards", "breaks")
    return (math.log(2) / spec.median,) if spec.median else hazards


def _resolve_stratum_fractions(spec: AssumptionSpec) -> tuple[float, ...]:
    if len(spec.stratum_hrs) == 1:
        raise InputError("--stratum-hrs needs a number for each of two or more strata, as in 1,2.")
    if spec.stratum_shares and len(spec.stratum_shares) != len(spec.stratum_hrs):
        raise InputError("--stratum-shares needs as many numbers as --stratum-hrs.")
    sizes = spec.stratum_shares or (1.0,) * max(1, len(spec.stratum_hrs))
    return tuple(size / sum(sizes) for size in sizes)
