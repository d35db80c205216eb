"""Seeded trials of a configuration, and the comparison of their error rate with its claim."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

import bfcox

from .configurations import CONFIGURATIONS
from .generator import generate_patients

MAXIMUM_RATIO = 1.1
# A rate exactly at the limit exceeds it by 2.5 standard errors in 0.6% of simulations. At 2 that
# is 2.3%, so a table of 60 such rows would fail by Monte Carlo error alone three times in four.
STANDARD_ERROR_ALLOWANCE = 2.5


@dataclass(frozen=True)
class Outcome:
    """The decision of one trial and its claimed alpha, or the `refusal` message that ended it."""

    decision: str | None = None
    claim: float | None = None
    refusal: str | None = None


def generate_trial(name: str, trial_index: int) -> pd.DataFrame:
    """Return patients whose seed depends only on the configuration's `name` and `trial_index`."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), trial_index])
    return generate_patients(CONFIGURATIONS[name].population, rng)


def simulate_trial(name: str, trial_index: int) -> Outcome:
    patients = generate_trial(name, trial_index)
    try:
        result = CONFIGURATIONS[name].procedure.run_trial(patients)
    except bfcox.BfcoxError as error:
        return Outcome(refusal=str(error))
    return Outcome(result.decision, result.error_control.alpha)


@dataclass(frozen=True)
class ErrorRate:
    """Counts over the trials of one configuration.

    `claim` is the smallest alpha that any trial claimed. `rejection_count` counts decisions for
    H1 that made a claim. The denominator of `rate` is all the trials that reached a decision,
    since whether a trial makes a claim can depend on its data.
    """

    trial_count: int
    claim: float | None
    rejection_count: int
    no_claim_count: int = 0
    refusal_count: int = 0

    @classmethod
    def from_outcomes(cls, outcomes: Iterable[Outcome]) -> Self:
        outcomes = list(outcomes)
        decided = [outcome for outcome in outcomes if outcome.refusal is None]
        claimed = [outcome for outcome in decided if outcome.claim is not None]
        return cls(
            trial_count=len(outcomes),
            claim=min((outcome.claim for outcome in claimed), default=None),
            rejection_count=sum(outcome.decision == "H1" for outcome in claimed),
            no_claim_count=len(decided) - len(claimed),
            refusal_count=len(outcomes) - len(decided),
        )

    @property
    def decision_count(self) -> int:
        return self.trial_count - self.refusal_count

    @property
    def rate(self) -> float:
        return self.rejection_count / self.decision_count

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.rate * (1 - self.rate) / self.decision_count)

    @property
    def verdict(self) -> str:
        """One of "pass", "FAIL", "no claim" (in any trial) and "refused" (in every trial)."""
        if self.decision_count == 0:
            return "refused"
        if self.claim is None:
            return "no claim"
        limit = MAXIMUM_RATIO * self.claim + STANDARD_ERROR_ALLOWANCE * self.standard_error
        return "pass" if self.rate <= limit else "FAIL"
