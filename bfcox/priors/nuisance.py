"""Priors on a standard deviation, such as that of the frailties."""

import math
import re
from dataclasses import dataclass

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.values import format_flag, parse_numbers
from bfcox.priors.distributions import Component, Normal, StudentT

_SPEC = re.compile(r"\s*(?:half[-_ ]?)?(normal|cauchy|t|gamma)\s*\(([^()]*)\)\s*", re.I)
_HALF_FAMILIES = "half-normal(0, scale), half-cauchy(0, scale) or half-t(0, scale, df)"


@dataclass(frozen=True)
class HalfPrior:
    """A prior on an SD: the positive half of a distribution centred on 0."""

    distribution: Component

    def logpdf(self, log_sd: np.ndarray) -> np.ndarray:
        """The log density of log SD."""
        density: np.ndarray = math.log(2) + self.distribution.logpdf(np.exp(log_sd)) + log_sd
        return density

    @property
    def bulk(self) -> tuple[float, float]:
        """The approximate location and scale of log SD."""
        return math.log(self.distribution.scale), 0.5

    def __str__(self) -> str:
        return f"half-{self.distribution}"


@dataclass(frozen=True)
class GammaPrecision:
    """The frailties' precision, 1 / SD^2, follows a gamma distribution, as is usual in BUGS."""

    shape: float
    rate: float

    def logpdf(self, log_sd: np.ndarray) -> np.ndarray:
        """The log density of log SD."""
        scaled = math.log(self.rate) - 2 * log_sd
        return math.log(2) - math.lgamma(self.shape) + self.shape * scaled - np.exp(scaled)

    @property
    def bulk(self) -> tuple[float, float]:
        """The approximate location and scale of log SD."""
        shape = max(self.shape, 1)
        return math.log(self.rate / shape) / 2, 0.5 / math.sqrt(shape)

    def __str__(self) -> str:
        return f"gamma({self.shape:.15g}, {self.rate:.15g})"


FrailtyPrior = HalfPrior | GammaPrecision


def parse_frailty_prior(option: str, spec: object) -> FrailtyPrior:
    """Parse a half-normal, half-Cauchy, half-t or gamma `spec`. Errors name `option`."""
    if prior := _parse_sd_prior(option, spec):
        return prior
    raise InputError(
        f"{format_flag(option)} must be {_HALF_FAMILIES} for the SD, or gamma(shape, rate) for the"
        f" precision with both from 1e-6 to 1e6; not {str(spec)[:100]!r}."
    )


def parse_heterogeneity_prior(option: str, spec: object) -> HalfPrior:
    """Parse the prior of the between-trial SD. Errors name `option`.

    A gamma prior on the precision is rejected: with few trials its parameters dominate the result.
    """
    prior = _parse_sd_prior(option, spec)
    if isinstance(prior, HalfPrior) and 1e-3 <= prior.distribution.scale <= 10:
        return prior
    raise InputError(
        f"{format_flag(option)} must be {_HALF_FAMILIES}, with a scale from 0.001 to 10;"
        f" not {str(spec)[:100]!r}."
    )


def _parse_sd_prior(option: str, spec: object) -> FrailtyPrior | None:
    if spec_match := _SPEC.fullmatch(str(spec)):
        numbers = parse_numbers(option, spec_match[2])
        match spec_match[1].lower(), numbers:
            case "gamma", [shape, rate] if all(1e-6 <= number <= 1e6 for number in numbers):
                return GammaPrecision(shape, rate)
            case "normal", [0, scale] | [scale]:
                return HalfPrior(Normal(0, scale))
            case "cauchy", [0, scale] | [scale]:
                return HalfPrior(StudentT(0, scale, 1))
            case "t", [0, scale, df]:
                return HalfPrior(StudentT(0, scale, df))
    return None
