"""Bridge sampling of one table, resumable to draw the posterior without repeating the bridge."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bfcox.data.table import SurvivalTable
from bfcox.evidence.bridge.posteriors import (
    POSTERIOR_ESS,
    POSTERIOR_STREAM,
    HypothesisComparison,
    SampledEvidence,
)
from bfcox.evidence.hypotheses import WHOLE_LINE, Hypotheses, Interval
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Prior
from bfcox.sampling.draws import Sampler
from bfcox.sampling.laplace.lattice import Lattice
from bfcox.sampling.model import build_regression
from bfcox.sampling.samplers import run_with_sampler


class BridgeRun:
    """The bridge estimates of a constant effect, for each of `settings.priors`.

    Nothing is sampled until it is requested. The seed determines all draws, so `release_draws`
    changes no result. `get_table` is called on demand, so that a run does not keep its table alive.
    """

    def __init__(
        self, get_table: Callable[[], SurvivalTable], settings: AnalysisSpec, target_error: float
    ) -> None:
        self._get_table, self._settings, self._target_error = get_table, settings, target_error
        self._comparison: _CachingComparison | None = None

    @cached_property
    def estimates(self) -> Sequence[SampledEvidence]:
        """One for each prior, without posterior draws."""
        estimate = self._get_comparison().estimate_evidence
        return [
            run_with_sampler(self._settings.sampling.sampler, partial(estimate, prior))
            for prior in self._settings.priors
        ]

    def sample_posterior(self) -> SampledEvidence:
        """The first prior's estimate, with draws of the log HR under the whole prior.

        If the built-in sampler fails at this stage, Stan repeats the bridge too.
        """
        comparison, estimate = self._get_comparison(), self.estimates[0]

        def add_draws(sampler_class: type[Sampler]) -> SampledEvidence:
            result = estimate
            if result.sampler != sampler_class.name:
                result = comparison.estimate_evidence(self._settings.prior, sampler_class)
            return replace(result, log_hr=comparison.sample_log_hr(sampler_class))

        sampler_name = "stan" if estimate.sampler == "stan" else self._settings.sampling.sampler
        return run_with_sampler(sampler_name, add_draws)

    def release_draws(self) -> None:
        """Free the model and the cached draws. The `estimates` remain."""
        self._comparison = None

    def _get_comparison(self) -> _CachingComparison:
        if self._comparison is None:
            settings = self._settings
            lattice = Lattice(build_regression(self._get_table(), settings.ties, settings.sampling))
            self._comparison = _CachingComparison(
                lattice, settings.hypotheses, self._target_error, settings.prior
            )
        return self._comparison


class _CachingComparison(HypothesisComparison):
    """Caches the sampler, and so the draws, of the posterior under the whole of `prior`."""

    def __init__(
        self, lattice: Lattice, hypotheses: Hypotheses, target_error: float, prior: Prior
    ) -> None:
        super().__init__(lattice, hypotheses, target_error, posterior=False)
        self._prior = prior
        self._posterior_samplers: dict[type[Sampler], Sampler] = {}

    def sample_log_hr(self, sampler_class: type[Sampler]) -> np.ndarray:
        # If H1 is the whole line, its sampler (stream 0) already targets this posterior.
        stream = 0 if self._hypotheses.h1 == (WHOLE_LINE,) else POSTERIOR_STREAM
        sampler = self._get_sampler(sampler_class, self._prior, WHOLE_LINE, stream)
        return sampler.sample_log_hr(POSTERIOR_ESS)

    def _get_sampler(
        self, sampler_class: type[Sampler], prior: Prior, interval: Interval, stream: int
    ) -> Sampler:
        if prior is not self._prior or interval != WHOLE_LINE:
            return super()._get_sampler(sampler_class, prior, interval, stream)
        if sampler_class not in self._posterior_samplers:
            sampler = super()._get_sampler(sampler_class, prior, interval, stream)
            self._posterior_samplers[sampler_class] = sampler
        return self._posterior_samplers[sampler_class]
