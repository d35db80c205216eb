"""Checking a solved design by simulating the exact Bayes factor, and correcting it.

Batches of trials are simulated until an error rate is significantly within its margin. Only a rate
that deviates significantly after the last batch is corrected, so that Monte Carlo noise changes no
design. These runs are never reported.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from bfcox.base.errors import InputError
from bfcox.planning.populations import PlannedTrial
from bfcox.planning.run_decisions import GroupedRule
from bfcox.planning.simulation import SimulatedRuns, Simulator, concatenate_runs
from bfcox.planning.sized_design import SizedDesign
from bfcox.planning.solving import DesignSpec, solve_for_power
from bfcox.sequential.crossing import find_root, probit
from bfcox.sequential.decision import H1, LookEvidence
from bfcox.sequential.stopping import StoppingRule

_MAX_BATCHES, _MAX_TOTAL_RUNS = 8, 80_000
_ACCEPT_Z, _REJECT_Z = 1.645, 2.5  # standard errors
_SMALL_TRIAL_REJECT_Z = 1.0  # lower, since the formula understates a small trial's alpha
_ALPHA_MARGIN, _POWER_MARGIN = 0.1, 0.01  # deviations to exclude: relative; absolute
_MIN_MARGIN_ERRORS = 4.5  # of all batches; the margin where there are few runs
_MIN_FALSE_POSITIVES = 20
_ALPHA_RECHECK_CHANGE = 0.15  # relative change in the events
_MAX_ITERATIONS = 12
_MAX_GROWTH, _MIN_GROWTH_LIMIT = 0.5, 10  # added events: relative to the formula's; absolute
_LARGE_INFORMATION = 500  # 2,000 events in equal arms: larger trials are not checked


@dataclass
class Correction:
    """Adjusts a design's nominal alpha and event count until simulation meets `alpha` and `power`.

    After the call, `uncorrected_alpha` and `uncorrected_power` hold the simulated rates that first
    required a correction, or None. `has_converged` is false if the search for the events ended
    at its limit of size or of iterations.
    """

    spec: DesignSpec
    simulator: Simulator
    alpha: float | None
    power: float | None
    uncorrected_alpha: float | None = None
    uncorrected_power: float | None = None
    has_converged: bool = True
    _streams: Iterator[int] = field(default_factory=lambda: count(1))

    def __call__(self, sized_design: SizedDesign) -> SizedDesign:
        if self._is_formula_accurate(sized_design):
            return sized_design
        events_at_alpha_check = 0.0
        power_gaps: dict[float, float] = {}
        event_limit = self._compute_event_limit(sized_design.events[-1])
        for _ in range(_MAX_ITERATIONS):
            if (
                self.alpha
                and abs(sized_design.events[-1] - events_at_alpha_check)
                > _ALPHA_RECHECK_CHANGE * events_at_alpha_check
            ):
                events_at_alpha_check = sized_design.events[-1]
                if level := self._calibrate_level(sized_design, self.alpha):
                    self.spec = self.spec.with_formula_alpha(level)
                    sized_design = self._solve_at_new_level(sized_design, may_resize=not power_gaps)
            if (
                not self.power
                or (simulated_power := self._detect_power_deviation(sized_design, self.power))
                is None
            ):
                return sized_design
            self.uncorrected_power = self.uncorrected_power or simulated_power
            power_gaps[sized_design.events[-1]] = float(
                np.clip(probit(simulated_power) - probit(self.power), -2, 2)
            )
            if (events := self._propose_event_count(sized_design, power_gaps, self.power)) is None:
                return sized_design
            if min(events, event_limit) <= round(sized_design.events[-1]) < events:
                break
            sized_design = self.spec.build_with_size(min(events, event_limit))
        self.has_converged = False
        return sized_design

    def _compute_event_limit(self, formula_events: float) -> float:
        """The most events after correction. A shape has no formula, and so no limit."""
        if self.simulator.settings.is_shaped:
            return math.inf
        return math.floor(formula_events + max(_MAX_GROWTH * formula_events, _MIN_GROWTH_LIMIT))

    def _solve_at_new_level(self, sized_design: SizedDesign, may_resize: bool) -> SizedDesign:
        if self.power and may_resize and not self.simulator.settings.is_shaped:
            return solve_for_power(self.spec, self.power)
        return self.spec.rebuild_design(sized_design)

    def _propose_event_count(
        self, sized_design: SizedDesign, power_gaps: dict[float, float], power: float
    ) -> int | None:
        """The next event count to simulate; None if the current one is the sufficient minimum.

        `power_gaps` maps event counts to probit(simulated power) - probit(`power`). The root is
        interpolated once it is bracketed, and extrapolated until then.
        """
        events, max_events = sized_design.events[-1], math.floor(self.spec.compute_max_events())
        lower = max((count for count in power_gaps if power_gaps[count] < 0), default=0)
        upper = min((count for count in power_gaps if power_gaps[count] > 0), default=math.inf)
        if 0 < lower < upper < math.inf:
            if upper - lower < 1.5:
                return None if events == upper else round(upper)
            interpolated = np.interp(0, [power_gaps[lower], power_gaps[upper]], [lower, upper])
            return min(math.ceil(interpolated), round(upper) - 1)
        if power_gaps[events] < 0 and round(events) >= max_events:
            advice = "End the trial later" if self.spec.solves_patients else "Raise --n"
            raise InputError(
                f"In simulation, the power stays below {power:g} with all the events that can be"
                f" counted on. {advice}, or lower --power."
            )
        # The mean of z at the last look grows as the root of the events.
        drift = max(np.clip(sized_design.rule.stages[-1].upper.z, 1, 4) + probit(power), 1)
        extrapolated = math.ceil(events * math.exp(-2 * power_gaps[events] / drift))
        return None if extrapolated == events else min(extrapolated, max_events)

    def _is_formula_accurate(self, sized_design: SizedDesign) -> bool:
        assumptions = sized_design.assumptions
        return bool(
            sized_design.rule.z_scale.compute_information(sized_design.events[-1])
            >= _LARGE_INFORMATION
            and sized_design.events[-1] < 0.9 * self.spec.compute_final_events(assumptions)
            and assumptions.has_constant_effect
            and not (assumptions.covariate_hr or self.simulator.settings.is_shaped)
        )

    @property
    def _batch_count(self) -> int:
        return min(_MAX_BATCHES, math.ceil(_MAX_TOTAL_RUNS / self.simulator.runs))

    def _calibrate_level(self, sized_design: SizedDesign, alpha: float) -> float | None:
        """The nominal level for the formula; None if the current one controls `alpha`.

        With effect shapes the formula is only a family of thresholds, so the level is always set.
        """
        is_shaped = self.simulator.settings.is_shaped
        max_batches = self._batch_count * (
            2 if sized_design.is_small else 1
        )  # small trials are quick to simulate
        if is_shaped and alpha * max_batches * self.simulator.runs < _MIN_FALSE_POSITIVES:
            needed = math.ceil(_MIN_FALSE_POSITIVES / alpha)
            raise InputError(f"Thresholds for a type I error of {alpha:g} need --runs {needed}.")
        null_runs: dict[float, list[SimulatedRuns]] = {
            edge: [] for edge in sized_design.rule.z_scale.null_edges
        }

        def simulate_alpha(rule: StoppingRule) -> float:
            return max(
                float((find_h1_stops(rule, concatenate_runs(batches)) >= 0).mean())
                for batches in null_runs.values()
            )

        margin = max(
            alpha * _ALPHA_MARGIN,
            _MIN_MARGIN_ERRORS * self._compute_standard_error(alpha, max_batches),
        )
        max_alpha = alpha if sized_design.is_small_or_unbalanced else alpha + margin
        reject_z = _SMALL_TRIAL_REJECT_Z if sized_design.is_small else _REJECT_Z
        # An excess in a large trial is more often noise, so further batches must confirm it.
        for batch_count in range(1, (max_batches if is_shaped else 2 * self._batch_count) + 1):
            for edge, batches in null_runs.items():
                trial = sized_design.build_null_trial(edge)
                batches.append(self.simulator(trial, sized_design.looks, None, next(self._streams)))
            simulated_alpha, error = (
                simulate_alpha(sized_design.rule),
                self._compute_standard_error(alpha, batch_count),
            )
            is_acceptable = simulated_alpha + _ACCEPT_Z * error < max_alpha
            if not is_shaped and (
                is_acceptable
                or (batch_count >= max_batches and simulated_alpha < alpha + reject_z * error)
            ):
                return None
        self.uncorrected_alpha = self.uncorrected_alpha or simulated_alpha

        def compute_log_excess(log_level: float) -> float:
            rule = (
                self.spec.with_formula_alpha(math.exp(log_level)).rebuild_design(sized_design).rule
            )
            return math.log(max(simulate_alpha(rule), alpha / 100) / alpha)

        start = math.log(self.spec.rule.formula_alpha or alpha)
        max_log_level = math.log(max(alpha, min(0.45, 0.9 * (self.power or 1))))
        log_level = find_root(
            compute_log_excess, math.log(alpha / 1000), max_log_level, start, 2e-3
        )
        return float(f"{math.exp(log_level):.3g}")

    def _detect_power_deviation(self, sized_design: SizedDesign, power: float) -> float | None:
        """The simulated power if it deviates significantly from `power`, else None.

        Excess power counts only where the formula does not describe the trial's analysis.
        """
        is_two_sided = (
            self.simulator.settings.is_shaped or not sized_design.assumptions.has_constant_effect
        )
        margin = max(
            _POWER_MARGIN,
            _MIN_MARGIN_ERRORS * self._compute_standard_error(power, self._batch_count),
        )
        if sized_design.is_small_or_unbalanced or is_two_sided:
            margin = _POWER_MARGIN / 2
        is_above_null = self.spec.scenario.is_above_null(self.simulator.settings.hypotheses)
        trial, batch_powers = PlannedTrial(sized_design.assumptions, self.spec.scenario.effect), []
        for batch_count in range(1, self._batch_count + 1):
            runs = self.simulator(trial, sized_design.looks, sized_design.rule, next(self._streams))
            is_success = (runs.decision == H1) & (runs.is_above_null == is_above_null)
            batch_powers.append(is_success.mean())
            simulated_power, error = (
                float(np.mean(batch_powers)),
                self._compute_standard_error(power, batch_count),
            )
            gap = abs(power - simulated_power) if is_two_sided else power - simulated_power
            if gap + _ACCEPT_Z * error < margin:
                return None
            if gap > 8 * error:
                break
        return simulated_power if gap > max(_REJECT_Z * error, _POWER_MARGIN / 2) else None

    def _compute_standard_error(self, probability: float, batch_count: int) -> float:
        """The binomial standard error of a simulated probability."""
        return math.sqrt(probability * (1 - probability) / (batch_count * self.simulator.runs))


def find_h1_stops(rule: StoppingRule, runs: SimulatedRuns) -> np.ndarray:
    """The index of the look at which each run stops for H1, or -1, for the type I error.

    Harm boundaries are ignored, and so is futility unless it is binding.
    """
    evidence = LookEvidence(runs.events, runs.log_bf10, runs.log_e)
    decision, stop_index = GroupedRule.from_histories(rule, runs.histories).decide_runs(
        evidence, runs.histories, obeys_futility=rule.binding
    )
    return np.where(decision == H1, stop_index, -1)
