"""The result of one test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base import formats
from bfcox.base.presentation import Note, Presentable, TextAttribute
from bfcox.base.results import Result, WithNotes, serialise_attributes
from bfcox.cox.classical.log_rank import LogRank
from bfcox.cox.classical.proportionality import ChiSquare
from bfcox.data.flow import Flow
from bfcox.evidence.borrowing import PriorPart
from bfcox.evidence.conflict import compute_conflict_p
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.periods import NON_PROPORTIONALITY_LEVEL, CoxEstimate, Period
from bfcox.evidence.shapes import ShapeEvidence
from bfcox.priors.distributions import Prior
from bfcox.priors.summary import compute_effective_events


@dataclass(frozen=True)
class Posterior(Presentable):
    """The posterior of the hazard ratio under the untruncated prior.

    `lower` and `upper` bound the central interval at `level`, and `below` maps x to P(HR < x).
    `p_h1_region` is the probability of H1's region, in a test with a margin.
    """

    median: float
    lower: float
    upper: float
    below: dict[float, float]
    density: Callable[[np.ndarray], np.ndarray] = field(repr=False, compare=False)  # of log HR
    level: float = 0.95
    parts: tuple[PriorPart, ...] = field(default=(), repr=False)
    p_h1_region: float | None = None

    text_module = "evidence"
    json_keys = "median lower upper below level p_h1_region"

    def to_dict(self) -> dict[str, Any]:
        return serialise_attributes(self, self.json_keys) | {
            "below": {f"{x:.12g}": p for x, p in self.below.items()}
        }


@dataclass(frozen=True)
class UnreachedChangesNote(Note):
    """The change points that lie at or beyond the longest follow-up."""

    changes: tuple[float, ...]
    max_follow_up: float
    time_unit: str | None

    text_module = "evidence"


@dataclass(frozen=True)
class Arm:
    name: str
    n: int | None
    events: int

    json_keys = "name n events"


@dataclass(frozen=True, repr=False, kw_only=True)
class BayesFactor(Result, WithNotes):
    """BF10 is how many times better H1 predicts the data than H0 does.

    `log_bf10_error` is a bound for quadrature, a Monte Carlo standard error for bridge sampling,
    and half the width of `log_bf10_range` for a published result. `cox` is None where the
    likelihood has no maximum. `adjustment` names the strata, covariates, frailty and their priors.
    In a one-sided test, `log_bf_harm` compares the other side with H0, under normal(0, 1). `log_e`
    is the log e-value, which is `log_bf10` for a point null. With `competing` events, every hazard
    ratio and Bayes factor is cause-specific.

    `log_bf10` averages over the `shapes`, if there are any; `posterior`, `cox` and `log_bf_harm`
    are always for a constant effect. There are `periods` where `changes` were given, or where
    the test of `proportional_hazards` clearly fails.
    """

    log_bf10: float
    log_bf10_error: float
    log_e: float
    log_bf_harm: float | None = None
    method: str
    sampler: str | None = None
    n: int | None
    events: int | None
    posterior: Posterior
    prior: Prior
    hypotheses: Hypotheses
    prior_odds: float
    model: str = "cox"
    ties: str | None = None
    control: Arm | None = None
    treated: Arm | None = None
    cox: CoxEstimate | None
    log_rank: LogRank | None = None
    proportional_hazards: ChiSquare | None = None
    shape: str = "constant"
    changes: tuple[float, ...] = ()
    shapes: tuple[ShapeEvidence, ...] = ()
    periods: tuple[Period, ...] = ()
    adjustment: dict[str, Any] = field(default_factory=dict)
    diagnostics: dict[str, float] = field(default_factory=dict)
    approximate: bool = False
    log_bf10_range: tuple[float, float] | None = None
    competing: tuple[str, ...] = ()
    flow: Flow | None = None
    typed_notes: tuple[Note | str, ...] = ()

    text_module = "bayes_factor"
    headline = TextAttribute[str]()

    json_keys = """
        log_bf10 log_bf10_error log_bf_harm method sampler n events posterior prior hypotheses
        prior_odds model ties control treated cox log_rank proportional_hazards shape changes
        shapes periods adjustment diagnostics approximate log_bf10_range competing flow notes bf10
        p_h1 prior_events prior_conflict_p prior_parts headline log_e
    """

    @property
    def bf10(self) -> float:
        """Infinite past 1e308; `log_bf10` is always finite."""
        return formats.safe_exp(self.log_bf10)

    @property
    def p_h1(self) -> float:
        """The posterior probability of H1, given `prior_odds`."""
        return 1 / (1 + formats.safe_exp(-self.log_bf10 - math.log(self.prior_odds)))

    @property
    def prior_parts(self) -> tuple[PriorPart, ...]:
        """Each part of a mixture prior, with its weight before and after the data."""
        return self.posterior.parts

    @cached_property
    def prior_events(self) -> float:
        """The prior's effective number of events."""
        return compute_effective_events(self.prior)

    @cached_property
    def prior_conflict_p(self) -> float | None:
        """The prior-predictive p-value of the Cox estimate; small values indicate conflict."""
        return compute_conflict_p(self.prior, self.cox.log_hr, self.cox.se) if self.cox else None

    def to_frame(self) -> pd.DataFrame:
        """One row. Shapes, periods and parts of the prior have columns numbered from 1."""
        content = self.to_dict() | {"notes": " ".join(self.notes)}
        for name in ("changes", "competing", "shapes", "periods", "prior_parts"):
            content[name] = {str(number): item for number, item in enumerate(content[name], 1)}
        return pd.json_normalize(content, sep="_")

    @property
    def hazard_ratio_changes(self) -> bool:
        """Whether the test of proportional hazards clearly fails."""
        test = self.proportional_hazards
        return test is not None and test.p < NON_PROPORTIONALITY_LEVEL
