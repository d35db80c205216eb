"""Bayes factors with nuisance parameters, by a bridge between the two hypotheses' posteriors.

Both posteriors are put into standard coordinates, where they nearly coincide. The nuisance
parameters' contributions to the two marginal likelihoods then cancel, whatever their number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.table import SurvivalTable
from bfcox.evidence.bridge.estimator import BridgeEstimate, estimate_log_ratio
from bfcox.evidence.hypotheses import WHOLE_LINE, Hypotheses, Interval, compute_log_prior_mass
from bfcox.priors.distributions import Prior
from bfcox.sampling.coordinates import Target
from bfcox.sampling.draws import Diagnostics, Sampler, SamplerFailure
from bfcox.sampling.laplace.lattice import Lattice, log_sum_exp
from bfcox.sampling.model import build_regression
from bfcox.sampling.samplers import run_with_sampler
from bfcox.sampling.settings import ModelSpec

POSTERIOR_ESS = 4000
POSTERIOR_STREAM = 9


@dataclass(frozen=True)
class SampledEvidence:
    """log BF10 with its Monte Carlo standard error, and draws of log HR under the whole prior."""

    log_bf10: float
    error: float
    sampler: str
    log_hr: Floats | None
    settings: dict[str, Any]
    diagnostics: Diagnostics


def sample_evidence(
    table: SurvivalTable,
    priors: Sequence[Prior],
    hypotheses: Hypotheses,
    settings: ModelSpec,
    *,
    ties: str,
    target_error: float = 0.01,
    posterior: bool = True,
) -> list[SampledEvidence]:
    """The evidence for each of `priors`; no result depends on the other priors.

    The priors share the expansions of the likelihood and the draws under a point null.
    """
    model = build_regression(table, ties, settings)
    comparison = HypothesisComparison(Lattice(model), hypotheses, target_error, posterior)
    return [
        run_with_sampler(model.settings.sampler, partial(comparison.estimate_evidence, prior))
        for prior in priors
    ]


class HypothesisComparison:
    """Bridges between the posteriors under H1 and H0 of one model, for any prior."""

    def __init__(
        self, lattice: Lattice, hypotheses: Hypotheses, target_error: float, posterior: bool
    ) -> None:
        self._lattice, self._hypotheses = lattice, hypotheses
        self._target_error, self._posterior = target_error, posterior
        self._null_samplers: dict[type[Sampler], Sampler] = {}

    def estimate_evidence(self, prior: Prior, sampler_class: type[Sampler]) -> SampledEvidence:
        """One bridge for each pair of intervals; at most one hypothesis has two of them."""
        h1, h0 = self._hypotheses.h1, self._hypotheses.h0
        log_masses = compute_log_prior_mass(prior, h1) - compute_log_prior_mass(prior, h0)
        pairs = [
            (
                self._get_sampler(sampler_class, prior, one, 2 * index),
                self._get_sampler(sampler_class, prior, zero, 2 * index + 1),
            )
            for index, (one, zero) in enumerate(product(h1, h0))
        ]
        bridges, diagnostics_by_pair = zip(
            *(_sample_bridge(*pair, self._target_error) for pair in pairs), strict=True
        )
        # Ratios add up over the intervals of H1, and their inverses over those of H0.
        sign = -1 if len(h0) > 1 else 1
        logs = np.array([sign * estimate.log_ratio for estimate in bridges])
        total = float(log_sum_exp(logs))
        errors = np.exp(logs - total) * [estimate.error for estimate in bridges]
        log_hr = None
        if self._posterior:
            unrestricted_sampler = pairs[0][0]
            if h1 != (WHOLE_LINE,):
                unrestricted_sampler = self._get_sampler(
                    sampler_class, prior, WHOLE_LINE, POSTERIOR_STREAM
                )
            log_hr = unrestricted_sampler.sample_log_hr(POSTERIOR_ESS)
        return SampledEvidence(
            log_bf10=sign * total - log_masses,
            error=math.hypot(*errors),
            sampler=sampler_class.name,
            log_hr=log_hr,
            settings=self._lattice.model.record,
            diagnostics=_combine_diagnostics(
                [
                    diagnostics
                    for pair_diagnostics in diagnostics_by_pair
                    for diagnostics in pair_diagnostics
                ]
            ),
        )

    def _get_sampler(
        self, sampler_class: type[Sampler], prior: Prior, interval: Interval, stream: int
    ) -> Sampler:
        lower, upper = interval
        if lower < upper:
            return sampler_class(Target(self._lattice, prior, lower, upper), stream)
        if sampler_class not in self._null_samplers:
            self._null_samplers[sampler_class] = sampler_class(
                Target(self._lattice, prior, lower, upper), stream
            )
        return self._null_samplers[sampler_class]


def _sample_bridge(
    one: Sampler, zero: Sampler, target_error: float
) -> tuple[BridgeEstimate, list[Diagnostics]]:
    """Draw from both posteriors until both pass their checks and the error is small enough."""
    ratios: tuple[list[Floats], ...] = ([], [])
    log_weights: tuple[list[Floats], ...] = ([], [])
    requested_draws = 0.0
    while True:
        for index in one.plan_batches(len(ratios[0]), requested_draws):
            for side, (sampler, other) in enumerate([(one, zero), (zero, one)]):
                batch = sampler.get_batch(index)
                other_log_density = other.compute_log_density(batch.standard)
                ratios[side].append((batch.log_density - other_log_density)[batch.path])
                log_weights[side].append(batch.log_weights)
        under_one, under_zero = np.hstack(ratios[0]), -np.hstack(ratios[1])
        draws = min(under_one.size, under_zero.size)
        first = one.check_diagnostics(log_weights[0])
        second = zero.check_diagnostics(log_weights[1])
        if first is None or second is None:
            requested_draws = 1.5 * draws
            continue
        estimate = estimate_log_ratio(under_one, under_zero)
        if estimate.error <= target_error:
            bridge_diagnostics = {
                "draws": under_one.size + under_zero.size,
                "overlap": estimate.overlap,
            }
            return estimate, [first | bridge_diagnostics, second]
        requested_draws = 1.05 * draws * (estimate.error / target_error) ** 2
        if requested_draws > one.max_draws:
            raise SamplerFailure(
                f"an error of {target_error:.2g} in log BF10 would take"
                f" {requested_draws:,.0f} draws"
            )
        requested_draws = min(
            requested_draws, 10 * draws
        )  # an early estimate of the error is itself imprecise


def _combine_diagnostics(all_diagnostics: Sequence[Diagnostics]) -> Diagnostics:
    """The total of the draws, and the least favourable value of each other diagnostic."""
    reducers: dict[str, Any] = {"draws": sum, "efficiency": min, "overlap": min}
    names = dict.fromkeys(name for diagnostics in all_diagnostics for name in diagnostics)
    return {
        name: reducers.get(name, max)(
            diagnostics[name] for diagnostics in all_diagnostics if name in diagnostics
        )
        for name in names
    }
