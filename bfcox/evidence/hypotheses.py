"""The two hypotheses, as regions of the log hazard ratio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bfcox.base.errors import InputError
from bfcox.priors.distributions import Normal, Prior

WHOLE_LINE = (-math.inf, math.inf)
# A prior that expects benefit would all but rule harm out, so harm has a neutral one of its own.
HARM_PRIOR = Normal(0, 1)
_MIN_LOG_MASS = -1e7

Interval = tuple[float, float]


@dataclass(frozen=True)
class Hypotheses:
    """Each hypothesis is one or two intervals (lower, upper) of the log hazard ratio.

    A point null is the interval (b, b). Under any other region the prior is truncated to the
    region and renormalised; it is never re-centred.
    """

    h0: tuple[Interval, ...]
    h1: tuple[Interval, ...]

    @property
    def point_null(self) -> float | None:
        """The log hazard ratio under H0, if H0 is a single value."""
        lower, upper = self.h0[0]
        return lower if lower == upper else None

    @property
    def is_two_sided(self) -> bool:
        """Whether H1 lies on both sides of H0."""
        return self.h1 == (WHOLE_LINE,) or len(self.h1) == 2

    @property
    def harm(self) -> Hypotheses | None:
        """For a one-sided test, the same H0 against the side that neither hypothesis covers."""
        (lower, upper), *others = self.h0
        if self.is_two_sided or others or math.isinf(lower) or math.isinf(upper):
            return None
        is_less = math.isinf(self.h1[0][0])
        return Hypotheses(self.h0, ((upper, math.inf) if is_less else (-math.inf, lower),))

    @property
    def h0_text(self) -> str:
        return _format_region(self.h0, "=")

    @property
    def h1_text(self) -> str:
        if self.h1 == (WHOLE_LINE,):
            return self.h0_text.replace("=", "!=")
        return _format_region(self.h1, "")

    def to_dict(self) -> dict[str, str]:
        return {"h0": self.h0_text, "h1": self.h1_text}

    def __str__(self) -> str:
        return f"H0: {self.h0_text}; H1: {self.h1_text}"


def build_hypotheses(
    alternative: str = "two-sided",
    null: float = 1.0,
    null_interval: Sequence[float] = (),
    noninferiority: float | None = None,
    equivalence: Sequence[float] = (),
) -> Hypotheses:
    """The regions for arguments on the hazard ratio scale; by default HR = 1 against HR != 1."""
    side, region = alternative, null_interval or equivalence
    if region:
        lower, upper = map(math.log, region)
        if upper - lower < 1e-6:
            name = "--null-interval" if null_interval else "--equivalence"
            raise InputError(f"{name} takes two hazard ratios, the lower one first.")
    else:
        lower = upper = math.log(noninferiority or null)
    inside, below, above = (lower, upper), (-math.inf, lower), (upper, math.inf)

    if margin := noninferiority:
        if lower == 0:
            raise InputError("A non-inferiority margin must be a hazard ratio other than 1.")
        h1, h0, implied = (below, above, "less") if lower > 0 else (above, below, "greater")
        if side not in ("two-sided", implied):
            raise InputError(
                f"A margin of {margin:g} implies `--alternative {implied}`, not {side}."
            )
        return Hypotheses((h0,), (h1,))
    if equivalence:
        if side != "two-sided":
            raise InputError("--equivalence has no sides: leave out --alternative.")
        return Hypotheses((below, above), (inside,))
    two_sided = (below, above) if region else (WHOLE_LINE,)
    return Hypotheses(
        (inside,), {"less": (below,), "greater": (above,), "two-sided": two_sided}[side]
    )


def compute_log_prior_mass(prior: Prior, region: Sequence[Interval]) -> float:
    """The log prior probability of `region`, which renormalises the prior; 0 for a point."""
    masses = [prior.log_mass(lower, upper) for lower, upper in region if lower < upper]
    mass = float(reduce(np.logaddexp, masses)) if masses else 0.0
    if mass < _MIN_LOG_MASS:
        raise InputError(f"The prior {prior.label} all but rules out one hypothesis. Widen it.")
    return mass


def _format_region(region: tuple[Interval, ...], equals: str) -> str:
    """The region in inequalities on the HR; `equals` is "=" to include the bounds, else ""."""
    parts = []
    for lower, upper in region:
        low, high = f"{math.exp(lower):.6g}", f"{math.exp(upper):.6g}"
        if lower == upper:
            parts.append(f"HR = {low}")
        elif math.isinf(lower) or math.isinf(upper):
            parts.append(f"HR <{equals} {high}" if math.isinf(lower) else f"HR >{equals} {low}")
        else:
            parts.append(f"{low} <{equals} HR <{equals} {high}")
    return " or ".join(parts)
