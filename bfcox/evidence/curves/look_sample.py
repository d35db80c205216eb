"""The result of bridge sampling at one look."""

from collections.abc import Sequence

import numpy as np

from bfcox.evidence.shapes import Shape, average_over_shapes
lazy from bfcox.evidence.bridge.posteriors import SampledEvidence
lazy from bfcox.evidence.bridge_run import BridgeRun


class LookSample:
    """`shape_log_bf10` and its Monte Carlo `shape_errors`, each of shape (priors, shapes).

    The first of the `shapes` is the constant effect, whose `constant_run` gives the posterior.
    """

    def __init__(
        self,
        shapes: Sequence[Shape],
        estimates: Sequence[Sequence[SampledEvidence] | None],
        constant_run: BridgeRun,
        prior_count: int,
    ) -> None:
        """`estimates` has, for each shape, one estimate per prior, or None for log BF10 = 0."""
        self.shapes, self.constant_run = shapes, constant_run
        self.shape_log_bf10, self.shape_errors = np.zeros((2, prior_count, len(shapes)))
        for column, by_prior in enumerate(estimates):
            if by_prior is not None:
                self.shape_log_bf10[:, column] = [estimate.log_bf10 for estimate in by_prior]
                self.shape_errors[:, column] = [estimate.error for estimate in by_prior]

    def average_shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """log BF10 and its error, each of shape (priors,)."""
        return average_over_shapes(self.shapes, self.shape_log_bf10, self.shape_errors)[:2]

    def sample_posterior(self) -> SampledEvidence:
        """The constant effect under the first prior, with posterior draws of the log HR."""
        estimate = self.constant_run.sample_posterior()
        self.shape_log_bf10[0, 0], self.shape_errors[0, 0] = estimate.log_bf10, estimate.error
        return estimate
