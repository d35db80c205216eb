"""Expansions on a lattice of log HR and frailty SD, made on demand and shared among priors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.cox.likelihood.risk_sets import Floats, Indices
from bfcox.priors.distributions import Prior
from bfcox.sampling.laplace.expansion import Expansion, expand_posterior
from bfcox.sampling.model import Regression

# Beyond this |log HR| a likelihood is constant or negligible, so expansions are clipped to it.
MAX_LOG_HR = 45.0
MAX_TRUNCATED_MASS = 1e-4  # the fraction of a posterior that may lie outside its cells
_CELLS_PER_CHUNK = 30_000  # few enough to stay in the cache
_TYPICAL_LOG_SD = math.log(0.3)
_MAX_LOG_SD = 7.0
_LOG_MASS_CUTOFF = 8.0  # -log of the posterior fraction allowed beyond the last expansion


@dataclass(frozen=True)
class LatticeColumn:
    """The expansions at one log HR, for a sequence of levels of the frailty SD."""

    log_hr: float
    expansions: dict[int, Expansion]  # by level
    level: Indices  # of the expansion used for each cell of log SD
    terms: Floats  # (value, slope, curvature) in log HR for each cell, with the prior mass

    def compute_log_masses(self, log_hr: Floats) -> Floats:
        """Approximate log p(data, cell of log SD | log HR), shaped (log HRs, cells)."""
        shift = (_clip_log_hr(log_hr) - self.log_hr)[:, None]
        value, slope, curvature = self.terms
        masses: Floats = value + shift * (slope - shift / 2 * curvature)
        return masses

    def transform_scores(
        self, log_hr: Floats, log_sd: Floats, cell: Indices, scores: Floats
    ) -> tuple[Floats, Floats]:
        """`Expansion.transform_scores`, using the expansion of each point's log SD `cell`."""
        nuisance = np.empty_like(scores)
        log_jacobian = np.empty(len(log_hr))
        log_hr = _clip_log_hr(log_hr)
        for expansion, indices in self._iter_chunks(cell, len(scores)):
            nuisance[:, indices], log_jacobian[indices] = expansion.transform_scores(
                log_hr[indices], log_sd[indices], scores[:, indices]
            )
        return nuisance, log_jacobian

    def compute_scores(
        self, log_hr: Floats, log_sd: Floats, cell: Indices, nuisance: Floats
    ) -> Floats:
        """Invert `transform_scores`."""
        scores, log_hr = np.empty_like(nuisance), _clip_log_hr(log_hr)
        for expansion, indices in self._iter_chunks(cell, len(scores)):
            scores[:, indices] = expansion.compute_scores(
                log_hr[indices], log_sd[indices], nuisance[:, indices]
            )
        return scores

    def _iter_chunks(self, cell: Indices, size: int) -> Iterator[tuple[Expansion, Indices]]:
        """Yield each expansion with cache-sized chunks of the indices of its points."""
        levels, length = self.level[cell], max(_CELLS_PER_CHUNK // (size or 1), 16)
        for level, expansion in self.expansions.items():
            indices = np.flatnonzero(levels == level)
            for begin in range(0, len(indices), length):
                yield expansion, indices[begin : begin + length]


class Lattice:
    """Columns are two standard errors apart near the data's estimate, and wider further out."""

    def __init__(self, model: Regression) -> None:
        self.model = model
        self.sd_edges = _build_log_sd_edges(model)
        self._log_sd = (self.sd_edges[1:] + self.sd_edges[:-1]) / 2
        self._log_sd_prior = np.zeros(1)
        if model.group_count:
            density = model.settings.frailty_prior.logpdf(self._log_sd)
            self._log_sd_prior = density + np.log(np.diff(self.sd_edges))
        self._level, self._knots = _assign_sd_levels(model, self._log_sd)
        self._origin = expand_posterior(model, 0.0, _TYPICAL_LOG_SD)
        curvature = self._origin.compute_marginal_terms(np.array([_TYPICAL_LOG_SD]))[2, 0]
        self.centre, self.standard_error = self._origin.log_hr, 1 / math.sqrt(curvature + 4)
        self._columns: dict[int, LatticeColumn] = {}

    def get_log_hr(self, index: float) -> float:
        """The log HR of column `index`, which is used from index - 1/2 to index + 1/2."""
        return self.centre + self.standard_error * 8 * math.sinh(index / 4)

    def find_index(self, log_hr: float) -> int:
        return round(4 * math.asinh((log_hr - self.centre) / (8 * self.standard_error)))

    def get_column(self, index: int) -> LatticeColumn:
        if index not in self._columns:
            # Always start from the inner neighbour, so that results do not depend on call order.
            inner = self.get_column(index - int(np.sign(index))) if index else None
            self._columns[index] = self._solve_column(self.get_log_hr(index), inner)
        return self._columns[index]

    def find_column_range(self, prior: Prior, lower: float, upper: float) -> range:
        """The columns that hold all but a negligible part of the posterior within the bounds."""
        first, last = map(self.find_index, _clip_log_hr(np.array([lower, upper])))
        begin = min(max(0, first), last)
        max_log_mass, ends = -math.inf, []
        for direction, limit in ((-1, first), (1, last)):
            for index in count(begin, direction):
                edges = np.clip(
                    [self.get_log_hr(index + side) for side in (-0.5, 0.5)], lower, upper
                )
                log_likelihoods = log_sum_exp(self.get_column(index).compute_log_masses(edges))
                max_log_mass = max(max_log_mass, log_likelihoods.min() + prior.log_mass(*edges))
                if index == limit:
                    break
                # The likelihood does not increase outwards, so its value bounds the tail mass.
                tail = (lower, edges[0]) if direction < 0 else (edges[1], upper)
                if (
                    log_likelihoods[int(direction > 0)] + prior.log_mass(*tail)
                    < max_log_mass - _LOG_MASS_CUTOFF
                ):
                    break
            ends.append(index)
        return range(ends[0], ends[1] + 1)

    def check_bounded(self, log_masses: Floats, fractions: Floats) -> None:
        """Raise EstimationError if the last cell of log SD has non-negligible posterior mass.

        `log_masses` is (log HRs, cells); `fractions` is the posterior probability of each log HR.
        """
        in_last_cell = fractions @ np.exp(log_masses[:, -1] - log_sum_exp(log_masses))
        if self.model.group_count and in_last_cell > 10 * MAX_TRUNCATED_MASS:
            raise EstimationError(
                "The data do not bound the frailty SD, and neither does its prior. Use a"
                " --frailty-prior with lighter tails, such as half-normal(0, 1)."
            )

    def build_column(self, log_hr: float) -> LatticeColumn:
        """A column at exactly `log_hr`, which is not cached in the lattice."""
        return self._solve_column(float(_clip_log_hr(np.array(log_hr))), self.get_column(0))

    def _solve_column(self, log_hr: float, inner: LatticeColumn | None) -> LatticeColumn:
        """Expand at SD levels outwards from the most probable, until the rest is negligible."""
        modal_cell = np.abs(self._log_sd - _TYPICAL_LOG_SD).argmin()
        if inner:
            modal_cell = inner.compute_log_masses(np.array([log_hr])).argmax()
        neighbours = inner.expansions if inner else {}
        first = int((inner.level if inner else self._level)[modal_cell])
        expansions: dict[int, Expansion] = {}
        terms = np.full((3, len(self._log_sd)), -math.inf)

        def fill_terms(cells: Indices, expansion: Expansion) -> bool:
            """Fill in the terms of `cells`; return whether the last has non-negligible mass."""
            terms[:, cells] = expansion.compute_marginal_terms(self._log_sd[cells])
            terms[0, cells] += self._log_sd_prior[cells]
            return bool(terms[0, cells[-1]] > terms[0].max() - _LOG_MASS_CUTOFF)

        for direction in (1, -1):
            for level in count(first, direction):
                if level not in expansions:
                    neighbour = neighbours.get(level) or expansions.get(
                        level - direction, self._origin
                    )
                    expansions[level] = expand_posterior(
                        self.model, log_hr, self._knots[level], neighbour
                    )
                level_cells = np.flatnonzero(self._level == level)[::direction]
                outer_cells = np.flatnonzero(direction * (self._level - level) > 0)
                has_mass = fill_terms(level_cells, expansions[level])
                if not len(outer_cells):
                    break
                if not has_mass:
                    fill_terms(outer_cells, expansions[level])
                    if terms[0, outer_cells].max() < terms[0].max() - _LOG_MASS_CUTOFF:
                        break
                    terms[0, outer_cells] = -math.inf
        return LatticeColumn(
            log_hr, expansions, self._level.clip(min(expansions), max(expansions)), terms
        )


def log_sum_exp(logs: Floats) -> Floats:
    """log(sum(exp(logs))) over the last axis, 4 to 12 times faster here than scipy's."""
    maximum = logs.max(axis=-1, keepdims=True)
    total: Floats = np.log(np.exp(logs - maximum).sum(axis=-1)) + maximum[..., 0]
    return total


def _clip_log_hr(log_hr: Floats) -> Floats:
    return np.clip(log_hr, -MAX_LOG_HR, MAX_LOG_HR)


def _assign_sd_levels(model: Regression, log_sd: Floats) -> tuple[Indices, Floats]:
    """The level of each cell of log SD, and the log SD at which each level is expanded.

    A group with d events has precision 1 / SD^2 + d, so its frailty varies with log(1 + d * SD^2).
    Levels are equally spaced in that quantity, and more closely with more groups.
    """
    if model.group is None:
        return np.zeros(1, np.intp), np.zeros(1)
    events = np.bincount(model.group, model.sets.event)
    typical = max(events @ events / (events.sum() or 1), 1)
    step = min(6 / math.sqrt(model.group_count), 1)
    level_indices = np.log1p(typical * np.exp(2 * log_sd)) // step
    level_indices, level = np.unique(level_indices, return_inverse=True)
    return level, np.log(np.expm1((level_indices + 0.5) * step) / typical) / 2


def _build_log_sd_edges(model: Regression) -> Floats:
    """Cells finer than the posterior of log SD. Without frailty, one cell of width 1."""
    if not model.group_count:
        return np.array([-0.5, 0.5])
    centre, scale = model.settings.frailty_prior.bulk
    edges = [
        np.arange(min(centre, 0) - 14, max(centre, 0) + _MAX_LOG_SD, 0.5),
        np.arange(-4, 2, min(0.07, 0.3 / math.sqrt(model.group_count))),
        centre + scale * np.linspace(-5, 5, 34),
    ]
    return np.unique(np.concatenate(edges).round(6))
