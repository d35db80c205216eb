"""The log-likelihood of the log hazard ratio, from which every Bayes factor is computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from bfcox.evidence.curves.adjustment import Adjustment
from bfcox.evidence.curves.look_sample import LookSample
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.shapes import Shape
from bfcox.priors.distributions import Prior

# Bridge sampling of one look, from (priors, hypotheses, target error of log BF10).
LookSampler = Callable[[Sequence[Prior], Hypotheses, float], LookSample]


class ClosedForm(Protocol):
    """A concave log-likelihood at each look, with an absolute error of at most `error`."""

    @property
    def error(self) -> float: ...
    @property
    def informative(self) -> np.ndarray: ...
    @property
    def peak(self) -> tuple[float, float]: ...
    def __call__(self, beta: np.ndarray) -> np.ndarray: ...
    def __len__(self) -> int: ...
    def __getitem__(self, looks: np.ndarray) -> Self: ...


@dataclass(frozen=True)
class LogLikelihoodCurve:
    """The log-likelihood of the log hazard ratio b at each look, with all else integrated out.

    It is the sum of the `terms` and the `adjustments`, and is known up to a constant for each look.
    `samplers` compute each look's BF10 by bridge sampling; a sum of curves has none.

    Where H1 has `shapes`, `by_shape` holds a curve for each shape of each look, look by look, and
    Bayes factors and `samplers` average over them. The values are still those of a constant effect.
    """

    terms: tuple[ClosedForm, ...]
    adjustments: tuple[Adjustment, ...] = ()
    samplers: tuple[LookSampler, ...] = ()
    shapes: tuple[Shape, ...] = ()
    by_shape: LogLikelihoodCurve | None = None

    @classmethod
    def from_likelihood(cls, likelihood: ClosedForm) -> LogLikelihoodCurve:
        return cls((likelihood,))

    @classmethod
    def from_shapes(
        cls,
        shapes: tuple[Shape, ...],
        by_shape: LogLikelihoodCurve,
        samplers: tuple[LookSampler, ...] = (),
    ) -> LogLikelihoodCurve:
        """From `by_shape`, whose look k * len(shapes) + s is shape s at look k."""
        constant = by_shape[:: len(shapes)]
        return cls(constant.terms, constant.adjustments, samplers, shapes, by_shape)

    @property
    def constant(self) -> LogLikelihoodCurve:
        """Without the shapes, for Bayes factors of a constant effect."""
        return self if self.by_shape is None else self.by_shape[:: len(self.shapes)]

    def discard_approximation(self) -> LogLikelihoodCurve:
        """A copy whose error is unknown at every approximate look, which forces sampling there."""
        by_shape = None if self.by_shape is None else self.by_shape.discard_approximation()
        return replace(
            self, adjustments=(Adjustment.create_unknown(~self.exact),), by_shape=by_shape
        )

    def __len__(self) -> int:
        return len(self.terms[0])

    def __getitem__(self, looks: int | slice | Sequence[int] | np.ndarray) -> LogLikelihoodCurve:
        indices = np.atleast_1d(np.arange(len(self))[looks])
        by_shape = self.by_shape
        if by_shape is not None:
            by_shape = by_shape[np.arange(len(by_shape)).reshape(len(self), -1)[indices].ravel()]
        return LogLikelihoodCurve(
            tuple(term[indices] for term in self.terms),
            tuple(adjustment[indices] for adjustment in self.adjustments),
            tuple(self.samplers[look] for look in indices) if self.samplers else (),
            self.shapes,
            by_shape,
        )

    def __add__(self, other: LogLikelihoodCurve) -> LogLikelihoodCurve:
        """Independent evidence on the same b, look by look."""
        if len(self) != len(other):
            raise ValueError(f"Curves of {len(self)} and {len(other)} looks cannot be added.")
        if self.shapes != other.shapes:
            raise ValueError("Curves with different shapes cannot be added.")
        if self.by_shape is not None and other.by_shape is not None:
            return LogLikelihoodCurve.from_shapes(self.shapes, self.by_shape + other.by_shape)
        return LogLikelihoodCurve(self.terms + other.terms, self.adjustments + other.adjustments)

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        """log L, of shape (beta, looks)."""
        first, *others = (term(beta) for term in self.terms)
        return sum((adjustment(beta) for adjustment in self.adjustments), sum(others, first))

    def evaluate_error(self, beta: np.ndarray) -> np.ndarray:
        """The error of log L, of shape (beta, looks)."""
        bound = np.full((len(beta), len(self)), self.error)
        return sum((adjustment.get_error(beta) for adjustment in self.adjustments), bound)

    @property
    def error(self) -> float:
        """The error bound of the `terms`, which is the total error at an `exact` look."""
        return sum(term.error for term in self.terms)

    @property
    def exact(self) -> np.ndarray:
        """True at looks that rest on no approximation of nuisance parameters."""
        return (
            sum((adjustment.half_range for adjustment in self.adjustments), np.zeros(len(self)))
            == 0
        )

    @property
    def informative(self) -> np.ndarray:
        """False at looks where the likelihood is constant."""
        return np.any([~self.exact, *(term.informative for term in self.terms)], axis=0)

    @property
    def peak(self) -> tuple[float, float]:
        """The approximate mode and standard deviation in b of the most informative look."""
        centres, widths = np.transpose([term.peak for term in self.terms])
        weights = widths**-2
        return float(np.average(centres, weights=weights)), float(weights.sum() ** -0.5)
