"""The specification of an analysis, shared by a test, its looks and its sensitivity analyses."""

import math
from dataclasses import dataclass

from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.shapes import Shape, list_shapes
from bfcox.priors.distributions import Prior
from bfcox.sampling.settings import ModelSpec


@dataclass(frozen=True)
class AnalysisSpec:
    """Decisions use the first of the `priors`. `below` lists the x for which P(HR < x) is given."""

    priors: list[Prior]
    hypotheses: Hypotheses
    ties: str
    method: str  # of the curve: "quadrature", "laplace", or "bridge" to sample everything
    sampling: ModelSpec
    below: list[float]
    prior_odds: float
    level: float = 0.95  # of intervals
    shape: str = "constant"
    changes: tuple[float, ...] = ()

    @property
    def prior(self) -> Prior:
        return self.priors[0]

    @property
    def quantiles(self) -> tuple[float, float, float]:
        """The probabilities of the median, and of the ends of the central interval."""
        return 0.5, (1 - self.level) / 2, (1 + self.level) / 2

    @property
    def log_cut_points(self) -> list[float]:
        """The logarithms of `below`."""
        return [math.log(ratio) for ratio in self.below]

    @property
    def is_shaped(self) -> bool:
        """Whether the effect may change with time under H1."""
        return self.shape != "constant"

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return list_shapes(self.shape, self.changes)

    @property
    def is_exact(self) -> bool:
        return self.method == "quadrature"

    @property
    def model(self) -> str:
        return self.sampling.model
