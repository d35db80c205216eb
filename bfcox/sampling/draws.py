"""The interface of both samplers: a sequence of batches of Markov chains."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.base.tasks import track_progress
from bfcox.cox.likelihood.risk_sets import Floats, Indices
from bfcox.sampling.coordinates import Target
from bfcox.sampling.diagnostics import check_convergence, ess_mean

CHAIN_COUNT = 4
CONVERGENCE_ADVICE = "Try tighter priors, fewer covariates, or --strata in place of --frailty."
_MAX_CACHED_BATCHES = 6
_MAX_CACHED_CELLS = 3_000_000
_PROGRESS_THRESHOLD = 2e7  # rows * draws
_MAX_DRAWS_PER_ESS = 100  # more draws per effective draw count as failure

Diagnostics = dict[str, float]


class SamplerFailure(EstimationError):
    """Draws failed the diagnostic that the message names; another sampler may succeed."""


@dataclass(frozen=True)
class Batch:
    """Distinct chain states, one per column; `path` (chains, draws) indexes the columns."""

    standard: Floats
    points: Floats
    log_density: Floats
    path: Indices
    log_weights: Floats  # of the built-in sampler's candidates


class Sampler(ABC):
    """An unbounded sequence of independent batches, determined by the seed and `stream`."""

    name: str
    max_draws: int

    def __init__(self, target: Target, stream: int) -> None:
        self.target, self._stream = target, stream
        self._cached_batches: dict[int, Batch] = {}

    def get_batch(self, index: int) -> Batch:
        if index in self._cached_batches:
            return self._cached_batches[index]
        batch = self._draw_batch(self.get_batch_size(index), self._create_rng(index))
        if index < _MAX_CACHED_BATCHES and index * batch.points.size < _MAX_CACHED_CELLS:
            self._cached_batches[index] = batch
        return batch

    def compute_log_density(self, standard: Floats) -> Floats:
        """The target's log density at `standard` (size, draws), such as another sampler's draws."""
        return self.target.evaluate_standard(standard)[1]

    def plan_batches(self, completed_count: int, draws: float) -> Iterable[int]:
        """Indices of the batches after `completed_count` (at least one) to total `draws` draws."""
        stop, total = completed_count + 1, sum(map(self.get_batch_size, range(completed_count + 1)))
        while total < draws:
            stop, total = stop + 1, total + self.get_batch_size(stop)
        indices = range(completed_count, stop)
        show_progress = self.target.model.row_count * total > _PROGRESS_THRESHOLD
        return track_progress(indices, len(indices), "Sampling") if show_progress else indices

    def sample_until_converged(self, min_ess: float) -> tuple[Floats, Diagnostics]:
        """Points (size, chains, draws) with ESS >= `min_ess` for every reported parameter."""
        select_reported = partial(
            self.target.model.select_reported, has_arm=not self.target.is_point
        )
        return self._sample_to_ess(slice(None), select_reported, min_ess)

    def sample_log_hr(self, min_ess: int) -> Floats:
        """Draws of the log HR alone, with an ESS of at least `min_ess`."""
        # Check arctan(log HR): only quantiles are reported, and the mean may not exist.
        chains, _ = self._sample_to_ess(
            slice(1), lambda log_hr: {"the arm": np.arctan(log_hr[0])}, min_ess
        )
        return chains.ravel()

    def _sample_to_ess(
        self, rows: slice, select_checked: Callable[[Floats], dict[str, Floats]], min_ess: float
    ) -> tuple[Floats, Diagnostics]:
        """Add batches until the chains that `select_checked` derives from `rows` converge."""
        parts: list[Floats] = []
        log_weights: list[Floats] = []
        requested_draws = min_ess
        while True:
            for index in self.plan_batches(len(parts), requested_draws):
                batch = self.get_batch(index)
                parts.append(batch.points[rows, batch.path])
                log_weights.append(batch.log_weights)
            chains = np.concatenate(parts, axis=2)
            count = chains[0].size
            chains_by_name = select_checked(chains)
            diagnostics = self.check_diagnostics(log_weights)
            smallest_ess = min(map(ess_mean, chains_by_name.values()), default=count)
            failures = [f"{count:,} draws gave {smallest_ess:.0f} effective ones"]
            if diagnostics is not None and smallest_ess >= min_ess:
                failures = check_convergence(chains_by_name, min_ess)
                if not failures:
                    return chains, diagnostics | {"draws": count}
            if count > _MAX_DRAWS_PER_ESS * min_ess:
                raise SamplerFailure("; ".join(failures))
            requested_draws = count * float(np.clip(1.1 * min_ess / max(smallest_ess, 1), 1.2, 4))

    def _create_rng(self, index: int, series: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._stream, series, index, self.target.model.settings.seed])

    @abstractmethod
    def get_batch_size(self, index: int) -> int: ...

    @abstractmethod
    def check_diagnostics(self, log_weights: Sequence[Floats]) -> Diagnostics | None:
        """Diagnostics if these batches pass, None if more are needed; else a SamplerFailure."""

    @abstractmethod
    def _draw_batch(self, count: int, rng: np.random.Generator) -> Batch: ...
