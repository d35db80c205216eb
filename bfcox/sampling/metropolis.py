"""The built-in sampler: independence Metropolis in a target's standard coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices
from bfcox.sampling.draws import CHAIN_COUNT, Batch, Sampler, SamplerFailure
from bfcox.sampling.proposal import Proposal, compute_efficiency

MAX_PARETO_K = 0.7
MIN_EFFICIENCY = 0.05
MIN_EFFECTIVE_WEIGHTS = 400  # halved where the efficiency exceeds _GOOD_EFFICIENCY
# Pareto k is checked only if the largest weight exceeds this multiple of the mean.
_PARETO_CHECK_WEIGHT = 15
_MAX_CANDIDATES = 30_000  # before failed diagnostics become an error
_ABORT_EFFICIENCY = 0.002
_CELLS_PER_BATCH = 2_000_000
_STRATIFIED_SERIES = 1
_WARMUP = 10
_GOOD_EFFICIENCY = 0.5
_PILOT_SIZES = (3000, 6000, 12_000)
_LARGE_ROW_COUNT = 4000  # above this row count draws are slow, so batches are smaller


class BuiltinSampler(Sampler):
    name = "builtin"
    max_draws = 10_000_000
    _proposal: Proposal | None = None  # set by the first batch

    def get_batch_size(self, index: int) -> int:
        base_size = 300 if self.target.model.row_count > _LARGE_ROW_COUNT else 1000
        max_multiple = max(_CELLS_PER_BATCH // (base_size * self.target.model.size), 1)
        return base_size * min(1 << min(index // 6, 4), max_multiple)

    def check_diagnostics(self, log_weights: Sequence[Floats]) -> dict[str, float] | None:
        """Check the efficiency and the Pareto k of the candidates' importance weights."""
        logs = np.concatenate(log_weights)
        weights, weight_efficiency = np.exp(logs - logs.max()), compute_efficiency(logs)
        diagnostics = {"efficiency": weight_efficiency}
        if weights.mean() < 1 / _PARETO_CHECK_WEIGHT:
            diagnostics["pareto_k"] = pareto_k(weights)
        light_tailed = diagnostics.get("pareto_k", 0) <= MAX_PARETO_K
        required_ess = MIN_EFFECTIVE_WEIGHTS / (2 if weight_efficiency > _GOOD_EFFICIENCY else 1)
        if light_tailed and weight_efficiency >= max(MIN_EFFICIENCY, required_ess / len(logs)):
            return diagnostics
        if len(logs) < _MAX_CANDIDATES and weight_efficiency > _ABORT_EFFICIENCY:
            return None
        raise SamplerFailure(
            f"efficiency {weight_efficiency:.3f} (at least {MIN_EFFICIENCY} is needed),"
            f" Pareto k {pareto_k(weights):.2f} (at most {MAX_PARETO_K})"
        )

    def sample_log_hr(self, min_ess: int) -> Floats:
        """2 * `min_ess` draws, by systematic resampling of candidates stratified in log HR.

        Only the weights are random, so quantiles are several times more precise than a chain's.
        With many rows, sampling stops once they are as precise as from `min_ess` independent draws.
        """
        log_weights: list[Floats] = []
        log_hr_batches: list[Floats] = []
        self.get_batch(0)
        assert self._proposal is not None
        while True:
            rng = self._create_rng(len(log_hr_batches), _STRATIFIED_SERIES)
            count = self.get_batch_size(len(log_hr_batches))
            candidates = self._draw_candidates(self._proposal, count, rng, stratified=True)
            log_hr_batches.append(candidates.points[0].copy())
            log_weights.append(candidates.log_weights)
            logs = np.concatenate(log_weights)
            weight_efficiency = compute_efficiency(logs)
            variance_fraction = (
                max(1 - weight_efficiency, 1 / 8)
                if self.target.model.row_count > _LARGE_ROW_COUNT
                else 1
            )
            if (
                self.check_diagnostics(log_weights)
                and weight_efficiency * len(logs) >= variance_fraction * min_ess
            ):
                break
        values = np.concatenate(log_hr_batches)
        order = np.argsort(values)
        cumulative_weights = np.cumsum(np.exp(logs[order] - logs.max()))
        levels = (np.arange(2 * min_ess) + 0.5) / (2 * min_ess) * cumulative_weights[-1]
        return values[order[np.searchsorted(cumulative_weights, levels)]]

    def _draw_batch(self, count: int, rng: np.random.Generator) -> Batch:
        count += CHAIN_COUNT * _WARMUP
        if self._proposal is None:
            self._proposal = Proposal.create_standard(self.target.model.size)
            candidates = self._draw_candidates(self._proposal, count, rng)
            if compute_efficiency(candidates.log_weights) < _GOOD_EFFICIENCY:
                self._proposal = self._adapt_proposal(self._proposal, rng)
                candidates = self._draw_candidates(self._proposal, count, rng)
        else:
            candidates = self._draw_candidates(self._proposal, count, rng)
        states = _run_metropolis(candidates.log_weights, rng)[:, _WARMUP:]
        visited, path = np.unique(states, return_inverse=True)
        return Batch(
            standard=candidates.standard[:, visited],
            points=candidates.points[:, visited],
            log_density=candidates.log_density[visited],
            path=path.reshape(CHAIN_COUNT, -1),
            log_weights=candidates.log_weights,
        )

    def _adapt_proposal(self, proposal: Proposal, rng: np.random.Generator) -> Proposal:
        """Refit `proposal` to its own weighted draws, at most once for each pilot size."""
        for count in _PILOT_SIZES:
            max_count = _CELLS_PER_BATCH // self.target.model.size
            pilot = self._draw_candidates(proposal, min(count, max_count), rng)
            proposal = Proposal.fit_to_draws(pilot.standard, pilot.log_weights)
            if compute_efficiency(pilot.log_weights) > _GOOD_EFFICIENCY / 2:
                break
        return proposal

    def _draw_candidates(
        self, proposal: Proposal, count: int, rng: np.random.Generator, *, stratified: bool = False
    ) -> Batch:
        standard, log_proposal = proposal.draw_coordinates(count, rng, stratified=stratified)
        points, log_density = self.target.evaluate_standard(standard)
        if np.isnan(log_density).any():
            raise SamplerFailure("a density could not be computed")
        return Batch(standard, points, log_density, np.arange(count), log_density - log_proposal)


def pareto_k(weights: Floats) -> float:
    """The generalised Pareto shape of the largest weights (Zhang and Stephens 2009).

    arviz-stats has it too, but takes longer to import than a default fit takes.
    """
    count = int(min(len(weights) / 5, 3 * math.sqrt(len(weights))))
    largest = np.sort(weights)[-count - 1 :]
    excess = largest[1:] - largest[0]
    quartile = excess[count // 4]
    if quartile <= 0:
        return math.inf
    grid_size = 30 + int(math.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))) / (
        3 * quartile
    )
    shapes = np.log1p(-np.outer(rates, excess)).mean(axis=1)
    profile = count * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(profile - profile.max()))
    return float(np.log1p(-rate * excess).mean())


def _run_metropolis(log_weights: Floats, rng: np.random.Generator) -> Indices:
    """The candidate index of each chain at each step. Initial states are drawn by weight."""
    weights = np.exp(log_weights - log_weights.max())
    starts = rng.choice(len(weights), CHAIN_COUNT, p=weights / weights.sum()).tolist()
    state_log_weights = log_weights.tolist()
    acceptance_limits = (log_weights + rng.standard_exponential(len(weights))).tolist()
    length, path = len(weights) // CHAIN_COUNT, []
    for chain, state in enumerate(starts):
        for candidate in range(chain * length, (chain + 1) * length):
            if acceptance_limits[candidate] > state_log_weights[state]:
                state = candidate
            path.append(state)
    return np.array(path).reshape(CHAIN_COUNT, length)
