"""Priors on the log hazard ratio: Normal, Student-t and mixtures of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtr

from bfcox.base.errors import InputError

MAX_LOG_HR = 20.0
_SCALE_RANGE = (1e-9, 1e9)
_DF_RANGE = (0.1, 1e9)


@dataclass(frozen=True, repr=False)
class Prior(ABC):
    """A distribution of the log hazard ratio. `str` gives a spec that `bfcox.prior` reads back."""

    name: str | None = field(default=None, kw_only=True, compare=False)

    @abstractmethod
    def logpdf(self, beta: ArrayLike) -> Any:
        """The log density at a log hazard ratio, or at an array of them."""

    @abstractmethod
    def log_mass(self, lower: float, upper: float) -> float:
        """The log probability of an interval, accurate far into the tails."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Independent draws."""

    @property
    @abstractmethod
    def components(self) -> Sequence[tuple[float, Component]]:
        """(weight, Normal or Student-t) for each part."""

    @property
    def mean(self) -> float:
        """The weighted mean of the components' centres."""
        return sum(weight * part.loc for weight, part in self.components)

    @property
    def sd(self) -> float:
        """The standard deviation, infinite for a Student-t with 2 degrees of freedom or fewer."""
        mean = self.mean
        return math.sqrt(sum(w * (p.variance + (p.loc - mean) ** 2) for w, p in self.components))

    @property
    def label(self) -> str:
        """The name if there is one, else a short form of the spec."""
        count = len(self.components)
        return self.name or (
            self.spec(".3g") if count <= 2 else f"mixture of {count}, SD {self.sd:.3g}"
        )

    @abstractmethod
    def spec(self, style: str = "") -> str:
        """The formula, with numbers in the format `style`, by default at full precision."""

    def quantile(self, probability: float) -> float:
        """The quantile of ln HR, by bisection, which avoids the slow import of scipy.optimize."""
        lower, upper = -300.0, 300.0
        while upper - lower > 1e-13:
            middle = (lower + upper) / 2
            if math.exp(self.log_mass(-math.inf, math.sinh(middle))) < probability:
                lower = middle
            else:
                upper = middle
        return math.sinh((lower + upper) / 2)

    def named(self, name: str | None) -> Self:
        return replace(self, name=name)

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.label, "spec": self.spec()}

    def __repr__(self) -> str:
        return self.spec()


@dataclass(frozen=True, repr=False)
class Component(Prior):
    """A symmetric distribution with one mode."""

    loc: float
    scale: float

    def __post_init__(self) -> None:
        _validate_range("centre", self.loc, -MAX_LOG_HR, MAX_LOG_HR)
        _validate_range("scale", self.scale, *_SCALE_RANGE)

    @property
    @abstractmethod
    def variance(self) -> float: ...

    @abstractmethod
    def _log_tail(self, z: float) -> float:
        """log P(Z > z) for z >= 0, at centre 0 and scale 1."""

    @property
    def components(self) -> Sequence[tuple[float, Component]]:
        return ((1.0, self),)

    def log_mass(self, lower: float, upper: float) -> float:
        near, far = (lower - self.loc) / self.scale, (upper - self.loc) / self.scale
        if near + far < 0:
            near, far = -far, -near
        if far - near < 1e-6 / max(1, abs(near)):  # too short for a difference of tails
            width = upper - lower
            return float(self.logpdf(lower + width / 2)) + math.log(width) if width else -math.inf
        beyond = self._log_tail(far) if far < math.inf else -math.inf
        if near < 0:
            before = self._log_tail(-near) if near > -math.inf else -math.inf
            return math.log1p(-math.exp(before) - math.exp(beyond))
        tail = self._log_tail(near)
        return tail + math.log(-math.expm1(beyond - tail))


@dataclass(frozen=True, repr=False)
class Normal(Component):
    def logpdf(self, beta: ArrayLike) -> Any:
        z = (np.asarray(beta, dtype=float) - self.loc) / self.scale
        return -0.5 * z * z - math.log(self.scale * math.sqrt(2 * math.pi))

    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.normal(self.loc, self.scale, size)

    @property
    def variance(self) -> float:
        return self.scale**2

    def spec(self, style: str = "") -> str:
        return f"normal({_format_numbers(style, self.loc, self.scale)})"

    def _log_tail(self, z: float) -> float:
        if z < 30:
            return math.log(math.erfc(z / math.sqrt(2)) / 2)
        # Mills' ratio, where erfc would underflow; the next term is below 2e-12.
        v = z**-2
        series = 1 - v * (1 - 3 * v * (1 - 5 * v * (1 - 7 * v)))
        return -z * z / 2 + math.log(series / (z * math.sqrt(2 * math.pi)))


@dataclass(frozen=True, repr=False)
class StudentT(Component):
    """With one degree of freedom, the Cauchy distribution."""

    df: float

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_range("degrees of freedom", self.df, *_DF_RANGE)

    def logpdf(self, beta: ArrayLike) -> Any:
        z = (np.asarray(beta, dtype=float) - self.loc) / self.scale
        return self._log_peak - math.log(self.scale) - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return self.loc + self.scale * rng.standard_t(self.df, size)

    @property
    def variance(self) -> float:
        return self.scale**2 * self.df / (self.df - 2) if self.df > 2 else math.inf

    def spec(self, style: str = "") -> str:
        if self.df == 1:
            return f"cauchy({_format_numbers(style, self.loc, self.scale)})"
        return f"t({_format_numbers(style, self.loc, self.scale, self.df)})"

    @property
    def _log_peak(self) -> float:
        df = self.df
        if df > 1e4:  # the gamma functions would cancel
            return -math.log(2 * math.pi) / 2 - 1 / (4 * df)
        return math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2

    def _log_tail(self, z: float) -> float:
        if self.df == 1:
            return math.log(math.atan2(1, z) / math.pi)
        df = self.df
        if (tail := stdtr(df, -z)) > 1e-290:
            return math.log(tail)
        # Past underflow: density / hazard, by the asymptotic series of the hypergeometric form.
        w, half = df / z**2, df / 2
        series = 1 - w / (2 * (half + 1)) * (1 - 3 * w / (2 * (half + 2)))
        log_density = self._log_peak - (df + 1) / 2 * math.log1p(1 / w)
        return log_density + math.log(series * (1 + w) * z / df)


@dataclass(frozen=True, repr=False)
class Mixture(Prior):
    """A weighted sum of priors. The weights are scaled to add up to 1."""

    weights: Sequence[float]
    parts: Sequence[Prior]

    def __post_init__(self) -> None:
        total = math.fsum(self.weights)
        if not (0 < total < math.inf and min(self.weights) >= 0):
            raise InputError("The weights of a mixture must be positive numbers.")
        total = 1.0 if abs(total - 1) < 1e-12 else total  # so that a stored prior reads back equal
        flat = [
            (float(weight / total * component_weight), component)
            for weight, part in zip(self.weights, self.parts, strict=True)
            for component_weight, component in part.components
            if weight > 0
        ]
        object.__setattr__(self, "weights", tuple(weight for weight, _ in flat))
        object.__setattr__(self, "parts", tuple(part for _, part in flat))

    @property
    def components(self) -> Sequence[tuple[float, Component]]:
        return [
            (w, part.components[0][1]) for w, part in zip(self.weights, self.parts, strict=True)
        ]

    def logpdf(self, beta: ArrayLike) -> Any:
        terms = np.array([math.log(weight) + part.logpdf(beta) for weight, part in self.components])
        maximum = np.maximum(terms.max(axis=0), -np.finfo(float).max)
        return maximum + np.log(np.exp(terms - maximum).sum(axis=0))

    def log_mass(self, lower: float, upper: float) -> float:
        terms = [math.log(weight) + part.log_mass(lower, upper) for weight, part in self.components]
        return float(np.logaddexp.reduce(terms))

    def sample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        component_indices = rng.choice(len(self.parts), size, p=self.weights)
        return np.array([part.sample(rng, size) for part in self.parts])[
            component_indices, np.arange(size)
        ]

    def spec(self, style: str = "") -> str:
        terms = (f"{_format_numbers(style, w)} * {part.spec(style)}" for w, part in self.components)
        return " + ".join(terms)


def _validate_range(name: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise InputError(
            f"A prior's {name} must lie between {minimum:g} and {maximum:g}, not {value:g}."
            " Priors are on the log hazard ratio."
        )


def _format_numbers(style: str, *values: float) -> str:
    return ", ".join(format(float(value) + 0.0, style).removesuffix(".0") for value in values)
