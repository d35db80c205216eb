"""The result of a meta-analysis."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from bfcox.base import formats
from bfcox.base.presentation import Note, TextAttribute
from bfcox.base.results import Result, WithNotes
from bfcox.data.flow import Flow
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.results import BayesFactor, Posterior
from bfcox.meta_analysis.trials import PatientModel
from bfcox.models.summaries import CredibleInterval
from bfcox.priors.distributions import Prior
from bfcox.priors.summary import compute_effective_events


@dataclass(frozen=True)
class PooledTrial:
    """A trial's unpooled `estimate`, if it exists, and its `shrunk` posterior hazard ratio."""

    trial: str
    year: int | None
    n: int | None
    events: int | None
    estimate: CoxEstimate | None
    shrunk: CredibleInterval

    json_keys = "trial year n events estimate shrunk"


@dataclass(frozen=True)
class CumulativeEvidence:
    """The evidence from the `trials` up to this year."""

    year: int
    trials: int
    log_bf10: float
    log_bf10_fixed: float
    log_bf10_averaged: float

    json_keys = "year trials log_bf10 log_bf10_fixed log_bf10_averaged"


@dataclass(frozen=True, repr=False, kw_only=True)
class MetaAnalysis(WithNotes, Result):
    """The Bayes factors are on the mean log hazard ratio, whose prior is `mean_prior`.

    `log_bf10`, `log_bf_harm`, `mean`, `tau` (the SD between trials) and `prediction` (a new trial's
    hazard ratio) are under random effects. `predictive` is the mixture fitted to that prediction,
    and `prior` adds the weight `robust` of normal(0, 1) to it, for use in a new trial.
    """

    log_bf10: float
    log_bf10_fixed: float
    log_bf10_averaged: float
    log_bf10_error: float
    log_bf_harm: float | None
    log_bf_heterogeneity: float
    mean: Posterior
    mean_fixed: CredibleInterval
    tau: CredibleInterval
    prediction: CredibleInterval
    predictive: Prior
    robust: float
    prior: Prior
    mean_prior: Prior
    heterogeneity: str
    hypotheses: Hypotheses
    trials: tuple[PooledTrial, ...]
    years: tuple[CumulativeEvidence, ...]
    approximate: bool
    patient_model: PatientModel | None = field(repr=False)  # None for published results
    flow: Flow
    typed_notes: tuple[Note, ...]
    output: str | None = field(default=None, repr=False)  # where `prior` was saved
    random_effects: BayesFactor = field(repr=False)  # the test of the mean, as one result

    text_module = "meta"
    headline = TextAttribute[str]()
    method = TextAttribute[str]()
    json_keys = """
        log_bf10 log_bf10_fixed log_bf10_averaged log_bf10_error log_bf_harm log_bf_heterogeneity
        mean mean_fixed tau prediction predictive robust prior mean_prior heterogeneity hypotheses
        trials years approximate method flow notes bf10 p_h1 headline predictive_events
        prior_events
    """

    @property
    def bf10(self) -> float:
        return formats.safe_exp(self.log_bf10)

    @property
    def p_h1(self) -> float:
        """The posterior probability of H1 under random effects, given `prior_odds`."""
        return self.random_effects.p_h1

    @cached_property
    def predictive_events(self) -> float:
        """The effective number of events of `predictive`."""
        return compute_effective_events(self.predictive)

    @cached_property
    def prior_events(self) -> float:
        """The effective number of events of `prior`."""
        return compute_effective_events(self.prior)

    def to_frame(self) -> pd.DataFrame:
        """A row for each trial."""
        return pd.DataFrame(map(_tabulate_trial, self.trials))


def _tabulate_trial(trial: PooledTrial) -> dict[str, object]:
    estimate = trial.estimate
    return {
        "trial": trial.trial,
        "year": trial.year,
        "n": trial.n,
        "events": trial.events,
        "log_hr": estimate and estimate.log_hr,
        "se": estimate and estimate.se,
        "hr": estimate and estimate.hr,
        "lower": estimate and estimate.lower,
        "upper": estimate and estimate.upper,
        "level": estimate and estimate.level,
        "shrunk_median": trial.shrunk.median,
        "shrunk_lower": trial.shrunk.lower,
        "shrunk_upper": trial.shrunk.upper,
    }
