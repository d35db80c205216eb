"""Solving a design by the Normal formula: events from the power, and patients from the events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.errors import InputError
from bfcox.planning.assumptions import Assumptions
from bfcox.planning.expectation import compute_expected_events, solve_event_times
from bfcox.planning.sized_design import EffectScenario, SizedDesign
from bfcox.planning.spec import MAX_PATIENTS
from bfcox.priors.distributions import Prior
from bfcox.sequential.crossing import find_root, probit
from bfcox.sequential.spending_family import Spending
from bfcox.sequential.stopping import StoppingRule

_PLACEHOLDER_PATIENTS_PER_EVENT = 1.5
_MAX_EVENT_FRACTION = 0.999  # of the limiting event count, which takes infinite time
_GRID_SIZE = 40
_POWER_SLOPE = 1.6  # approximate d probit(power) / d log(events)


@dataclass(frozen=True)
class DesignSpec:
    """Design parameters other than the size, which is the events at the last look in `scenario`.

    The looks are at `fractions` of the events, or at calendar `times`. If `solves_patients`, the
    patient count follows from the events and the last look's time: the last of the `times`, the
    `duration`, or the accrual plus `follow_up`. Otherwise `times` are rescaled to give the events.
    If `is_event_only`, the `assumptions` are placeholders.
    """

    rule: StoppingRule
    scenario: EffectScenario
    assumptions: Assumptions
    fractions: tuple[float, ...] = (1.0,)
    times: tuple[float, ...] = ()
    duration: float | None = None
    follow_up: float | None = None
    solves_patients: bool = False
    is_event_only: bool = False

    @property
    def needs_calendar(self) -> bool:
        """Whether the power depends on the event times, and not only on the event count."""
        return bool(self.times) or not self.assumptions.has_constant_effect

    def build_with_size(self, events: float, rounded: bool = True) -> SizedDesign:
        """The design with `events` at its last look. `rounded` makes all counts integers."""
        assumptions = self.solve_assumptions(events, rounded)
        if self.times:
            return self.build_at_times(assumptions, self._solve_look_times(events, rounded))
        looks = [fraction * events for fraction in self.fractions]
        if rounded:
            looks = sorted({max(1, round(look)) for look in looks})
        return self.build_at_events(assumptions, looks)

    def build_at_events(self, assumptions: Assumptions, looks: Sequence[float]) -> SizedDesign:
        self.rule.check_thresholds(len(looks))
        rule = self.rule.solve_planned_boundaries(looks)
        return SizedDesign(assumptions, tuple(looks), (), rule, self.get_end_time(assumptions))

    def build_at_times(self, assumptions: Assumptions, times: Sequence[float]) -> SizedDesign:
        """Errors are spent by the events seen, out of the planned or else the expected events."""
        events = compute_expected_events(assumptions, self.scenario.mean_log_hr, times).tolist()
        under_h0 = compute_expected_events(
            assumptions.without_periods(), self.rule.z_scale.edge, times
        )
        if min(events[0], under_h0[0]) < 1:
            raise InputError(f"Less than one event is expected by time {times[0]:g}. Look later.")
        rule = self.rule
        if rule.has_error_spending and not rule.planned:
            rule = replace(rule, planned=tuple(events))
        rule = rule.solve_boundaries(events, final=True)
        return SizedDesign(assumptions, tuple(events), tuple(times), rule)

    def with_formula_alpha(self, formula_alpha: float) -> DesignSpec:
        return replace(self, rule=replace(self.rule, formula_alpha=formula_alpha))

    def rebuild_design(self, sized_design: SizedDesign) -> SizedDesign:
        """The looks and assumptions of `sized_design`, with this spec's stopping rule."""
        if sized_design.times:
            return self.build_at_times(sized_design.assumptions, sized_design.times)
        return self.build_at_events(sized_design.assumptions, sized_design.events)

    def get_end_time(self, assumptions: Assumptions) -> float:
        """The stated end of the trial; infinite without one."""
        if self.follow_up is not None:
            return assumptions.accrual + self.follow_up
        return self.duration or math.inf

    def compute_final_events(self, assumptions: Assumptions) -> float:
        """The expected events at the stated end time or, without one, with unlimited follow-up."""
        end = self.get_end_time(assumptions)
        return compute_expected_events(assumptions, self.scenario.mean_log_hr, [end]).item()

    def compute_max_events(self) -> float:
        """The upper limit on the expected events, over all permitted sizes and durations."""
        if self.is_event_only:
            return MAX_PATIENTS / _PLACEHOLDER_PATIENTS_PER_EVENT
        assumptions = self.assumptions
        if self.solves_patients:
            assumptions = assumptions.with_patients(MAX_PATIENTS)
        return _MAX_EVENT_FRACTION * self.compute_final_events(assumptions)

    def solve_assumptions(self, events: float, rounded: bool = True) -> Assumptions:
        """The assumptions, with the patient count for `events` unless that count is fixed."""
        if self.is_event_only:
            min_fraction = min(
                self.assumptions.treated_fraction, 1 - self.assumptions.treated_fraction
            )
            patients = max(_PLACEHOLDER_PATIENTS_PER_EVENT * events, 1 / min_fraction)
            return self.assumptions.with_patients(math.ceil(patients))
        if not self.solves_patients:
            return self.assumptions

        def compute_log_excess(log_n: float) -> float:
            expected = self.compute_final_events(self.assumptions.with_patients(math.exp(log_n)))
            return math.log(max(expected, 1e-300) / events)

        min_log_n = math.log(max(events, 2))
        patients = math.exp(
            find_root(compute_log_excess, min_log_n, math.log(MAX_PATIENTS), min_log_n)
        )
        return self.assumptions.with_patients(math.ceil(patients - 1e-6) if rounded else patients)

    def _solve_look_times(self, events: float, rounded: bool) -> Sequence[float]:
        if self.solves_patients:
            return self.times
        last = solve_event_times(self.assumptions, self.scenario.mean_log_hr, [events]).item()
        times = [time * last / self.times[-1] for time in self.times]
        return [float(f"{time:.5g}") for time in times] if rounded else times


def solve_for_power(spec: DesignSpec, power: float) -> SizedDesign:
    """The design with the minimum integer event count whose power by formula reaches `power`."""
    max_events, required = spec.compute_max_events(), solve_required_events(spec, power)
    events = math.ceil(min(required, MAX_PATIENTS + 1) - 1e-3)
    if power == spec.rule.power and _is_scale_free(spec):
        # The effect at which beta is spent scales too, so it need not be searched for again.
        edge = spec.rule.z_scale.edge
        log_hr = edge + (spec.scenario.mean_log_hr - edge) * math.sqrt(required / max(events, 1))
        rule = replace(spec.rule, futility_hr=float(f"{math.exp(log_hr):.7g}"))
        spec = replace(spec, rule=rule)
    while events <= max_events:
        sized_design = spec.build_with_size(events)
        if (
            sized_design.compute_power(spec.scenario) >= power - 1e-6
        ):  # rounded looks may lose power
            return sized_design
        events += 1 + events // 2000
    raise _build_unattainable_power_error(spec, power, events)


def build_initial_design(spec: DesignSpec, power: float) -> SizedDesign:
    """The start of a search by simulation, for an analysis that may outperform the formula."""
    constant_spec = replace(spec, assumptions=spec.assumptions.without_periods())
    events = min(
        solve_required_events(spec, power), 2 * solve_required_events(constant_spec, power)
    )
    if math.isinf(events) and spec.solves_patients:
        raise _build_unattainable_power_error(spec, power, events)
    return spec.build_with_size(math.ceil(min(events, 0.9 * spec.compute_max_events())))


def solve_required_events(spec: DesignSpec, power: float) -> float:
    """The unrounded event count for `power`, searched from Schoenfeld's formula; infinite if none.

    It may exceed the attainable events, unless `spec.needs_calendar`.
    """
    base_rule, scenario = spec.rule, spec.scenario
    scale = base_rule.z_scale
    distance = max(min(abs(scenario.mean_log_hr - edge) for edge in scale.null_edges), 1e-9)
    if isinstance(scenario.effect, Prior):
        distance = max(distance, 0.1)
    drift = max(probit(power) - probit(base_rule.formula_alpha or base_rule.alpha or 0.005), 0.1)
    initial_events = (drift / distance) ** 2 / float(scale.compute_information(1))
    if _is_scale_free(spec):
        rule = base_rule.solve_planned_boundaries(
            [fraction * initial_events for fraction in spec.fractions]
        )
        return initial_events * ((rule.solve_detectable_log_hr(power) - scale.edge) / distance) ** 2
    max_events: float = MAX_PATIENTS
    if spec.needs_calendar:
        max_events = spec.compute_max_events()
    else:
        spec = replace(spec, solves_patients=False)

    def compute_power_gap(scaled_log_events: float) -> float:
        sized_design = spec.build_with_size(
            math.exp(scaled_log_events / _POWER_SLOPE), rounded=False
        )
        return probit(sized_design.compute_power(scenario)) - probit(power)

    min_events = max(base_rule.min_events, 2 * len(spec.times or spec.fractions))
    low, high, start = _POWER_SLOPE * np.log(
        [min_events, max(max_events, min_events), initial_events]
    )
    if not spec.assumptions.has_constant_effect:  # power is not monotonic if it wanes
        grid = np.linspace(low, high, _GRID_SIZE)
        high = start = next(
            (
                scaled_log_events
                for scaled_log_events in grid
                if compute_power_gap(scaled_log_events) >= 0
            ),
            high,
        )
        low = max(low, high - (grid[1] - grid[0]))
    scaled_log_events = find_root(compute_power_gap, low, high, start, 1e-4)
    return (
        math.inf
        if scaled_log_events == high and compute_power_gap(high) < 0
        else math.exp(scaled_log_events / _POWER_SLOPE)
    )


def solve_events_with_spending(spec: DesignSpec, power: float, spending: Spending) -> int | None:
    """The event count for `power` under another `spending` function; None if unattainable."""
    rule = replace(spec.rule, spending=spending, lower=0.0, formula_alpha=None)
    events = solve_required_events(replace(spec, rule=rule), power)
    return math.ceil(events - 1e-3) if math.isfinite(events) else None


def _is_scale_free(spec: DesignSpec) -> bool:
    """Whether the boundaries on z depend on the fractions alone, and so scale with the events."""
    rule = spec.rule
    return bool(
        rule.spending
        and not rule.spending.is_constant
        and not (rule.futility and rule.futility.is_constant)
        and not (rule.lower or rule.futility_hr or rule.harm or rule.min_events)
        and rule.z_scale.is_one_sided
        and not (spec.needs_calendar or isinstance(spec.scenario.effect, Prior))
    )


def _build_unattainable_power_error(spec: DesignSpec, power: float, events: float) -> InputError:
    max_events = spec.compute_max_events()
    prefix = f"A power of {power:g} at {spec.scenario.name} "
    if spec.is_event_only or events > MAX_PATIENTS:
        if not spec.needs_calendar:
            return InputError(
                f"{prefix}is not reached with any trial of up to {MAX_PATIENTS:,} patients. Lower"
                " --power, assume a larger effect, or stop for H0 less readily."
            )
        prefix += "needs more events"
    else:
        prefix += f"needs {events:,.0f} events"
    if spec.solves_patients:
        return InputError(
            f"{prefix}, but at most {max_events:,.0f} can come by the last look. End the trial"
            " later, enrol faster, or lower --power."
        )
    return InputError(
        f"{prefix}, but {spec.assumptions.n:,} patients give at most {math.floor(max_events):,} in"
        " any likely time. Raise --n or lower --power; or give --duration in place of --n."
    )


def build_fixed_design(spec: DesignSpec, counts: Sequence[int]) -> SizedDesign:
    """The design at `spec.times` or at the event `counts`, without solving for a power."""
    if spec.times:
        return spec.build_at_times(spec.assumptions, spec.times)
    if not counts:
        raise InputError(
            "Give the looks as event counts (--looks 100,200, or --every 50 or --fractions with"
            " --max-events), or give --power to solve for the events."
        )
    if spec.solves_patients and counts[-1] > spec.compute_max_events():
        raise InputError(
            f"At most {spec.compute_max_events():,.0f} events can come by the last look, not"
            f" {counts[-1]:,}. End the trial later, or enrol faster."
        )
    assumptions = spec.solve_assumptions(counts[-1])
    if counts[-1] > assumptions.n:
        raise InputError(
            f"A look at {counts[-1]:,} events is never reached with {assumptions.n:,} patients."
        )
    if counts[-1] < spec.rule.min_events:
        raise InputError("Every look comes before --min-events, so no trial could stop.")
    return spec.build_at_events(assumptions, counts)
