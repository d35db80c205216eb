"""Proposals: a mixture of Normal and Student-t, whose tails keep importance weights bounded."""

import math
from dataclasses import dataclass

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats

_STUDENT_T_WEIGHT = 0.2
_DEGREES_OF_FREEDOM = 4
_BIN_COUNT = 12
_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)


def draw_scores(size: int, count: int, rng: np.random.Generator) -> Floats:
    """`count` independent draws of the standard mixture, shaped (size, count)."""
    scores = rng.standard_normal((size, count))
    student_t_columns = np.flatnonzero(rng.random(count) < _STUDENT_T_WEIGHT)
    scores[:, student_t_columns] *= np.sqrt(
        _DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, len(student_t_columns))
    )
    return scores


def compute_score_logpdf(scores: Floats) -> Floats:
    """The log density of the standard mixture at each column of `scores`."""
    size, squares = len(scores), np.einsum("ij,ij->j", scores, scores)
    normal = -(squares + size * math.log(2 * math.pi)) / 2
    power = (_DEGREES_OF_FREEDOM + size) / 2
    log_constant = (
        math.lgamma(power)
        - math.lgamma(_DEGREES_OF_FREEDOM / 2)
        - size * math.log(_DEGREES_OF_FREEDOM * math.pi) / 2
    )
    student_t = log_constant - power * np.log1p(squares / _DEGREES_OF_FREEDOM)
    mixed: Floats = np.logaddexp(
        normal + math.log(1 - _STUDENT_T_WEIGHT), student_t + math.log(_STUDENT_T_WEIGHT)
    )
    return mixed


def compute_efficiency(log_weights: Floats) -> float:
    """mean(w)^2 / mean(w^2): the effective sample size per importance-weighted draw."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / np.mean(weights**2))


@dataclass(frozen=True)
class Proposal:
    """A distribution of standard coordinates: two-piece scores, and histograms for the uniforms.

    Each score has a scale on each side of its mode, for the skewness of a group or covariate with
    few events. `mode`, `left` and `right` are shaped (size - 2, 1).
    """

    mode: Floats
    left: Floats
    right: Floats
    bins: Floats  # (2, bins) probabilities

    @classmethod
    def create_standard(cls, size: int) -> Proposal:
        ones = np.ones((size - 2, 1))
        return cls(0 * ones, ones, ones, np.ones((2, 1)))

    @classmethod
    def fit_to_draws(cls, standard: Floats, log_weights: Floats) -> Proposal:
        """Match each score's weighted mean, variance and skewness, and the uniforms' histograms."""
        weights = np.exp(log_weights - log_weights.max())
        weights = np.minimum(weights, weights.mean() * math.sqrt(len(weights)))  # Ionides 2008
        weights /= weights.sum()
        noise_variance, scores = weights @ weights, standard[1:-1]
        centred = scores - (scores @ weights)[:, None]
        squares = np.square(centred)
        mean = _shrink_estimates(scores @ weights, noise_variance)
        sd = np.exp(_shrink_estimates(np.log(squares @ weights) / 2, noise_variance / 2))
        skewness = _shrink_estimates(
            (squares * centred) @ weights / (squares @ weights) ** 1.5, 6 * noise_variance
        )
        # A two-piece Normal's scales differ by about its skewness / _HALF_NORMAL_MEAN.
        scale_difference = np.clip(skewness / _HALF_NORMAL_MEAN, -0.9, 0.9) * sd
        mean_scale = np.sqrt(sd**2 + (2 / math.pi - 0.75) * scale_difference**2)
        cells = (standard[[0, -1]] * _BIN_COUNT).astype(np.intp).clip(max=_BIN_COUNT - 1)
        bins = np.array([np.bincount(row, weights, _BIN_COUNT) for row in cells])
        return cls(
            mode=(mean - _HALF_NORMAL_MEAN * scale_difference)[:, None],
            left=(mean_scale - scale_difference / 2)[:, None],
            right=(mean_scale + scale_difference / 2)[:, None],
            bins=0.8 * bins + 0.2 / _BIN_COUNT,
        )

    def draw_coordinates(
        self, count: int, rng: np.random.Generator, *, stratified: bool = False
    ) -> tuple[Floats, Floats]:
        """Draws (size, count) and their log density; if `stratified`, stratified in log HR."""
        scores, width = draw_scores(len(self.mode), count, rng), self.left + self.right
        log_density = compute_score_logpdf(scores) - np.log(width / 2).sum()
        if (self.left != self.right).any():
            rightward = rng.random(scores.shape) < self.right / width
            scores = np.abs(scores) * np.where(rightward, self.right, -self.left)
        else:
            scores *= self.right
        scores += self.mode
        uniforms = rng.random((2, count))
        if stratified:
            uniforms[0] = (np.arange(count) + uniforms[0]) / count
        for row, masses in zip(uniforms, self.bins, strict=True):
            starts = np.cumsum(masses) - masses
            cell = np.searchsorted(starts[1:], row, side="right")
            row[:] = (cell + (row - starts[cell]) / masses[cell]) / len(masses)
            log_density += np.log(masses * len(masses))[cell]
        return np.vstack([uniforms[0], scores, uniforms[1]]), log_density


def _shrink_estimates(estimates: Floats, noise_variance: float) -> Floats:
    """James-Stein shrinkage towards the mean, for estimates with variance `noise_variance`."""
    if len(estimates) < 4:
        return estimates
    centre = estimates.mean()
    shrunk: Floats = centre + (estimates - centre) * (
        1 - noise_variance / max(estimates.var(), noise_variance)
    )
    return shrunk
