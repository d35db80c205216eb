"""Bayes factors for Cox regression, with priors mined from the literature."""

# The lazy imports run on first use, so that a command loads only what it needs.
from bfcox.base.version import __version__ as __version__
lazy from bfcox.api.bayes_factor import bayes_factor
lazy from bfcox.api.describe import describe
lazy from bfcox.api.describe_prior import describe_prior
lazy from bfcox.api.design import design
lazy from bfcox.api.elicit import elicit
lazy from bfcox.api.fetch import fetch
lazy from bfcox.api.fit import fit
lazy from bfcox.api.marginal_likelihood import marginal_likelihood
lazy from bfcox.api.meta import meta
lazy from bfcox.api.mine import mine
lazy from bfcox.api.monitor import monitor
lazy from bfcox.api.plot import plot
lazy from bfcox.api.report import report
lazy from bfcox.api.sensitivity import sensitivity
lazy from bfcox.api.setup_stan import setup_stan
lazy from bfcox.api.trial import Trial
lazy from bfcox.base.errors import BfcoxError, EstimationError, InputError
lazy from bfcox.committee.results import Report
lazy from bfcox.cox.classical.description import Description
lazy from bfcox.data.examples import example
lazy from bfcox.evidence.bridge.marginal import MarginalLikelihood
lazy from bfcox.evidence.reanalysis import Reanalysis
lazy from bfcox.evidence.results import BayesFactor
lazy from bfcox.literature.extraction.ratios import Triple, extract
lazy from bfcox.literature.fetching.download import Download
lazy from bfcox.literature.mining.results import Mining
lazy from bfcox.literature.pooling.analyses import Analysis
lazy from bfcox.literature.pooling.results import Elicitation
lazy from bfcox.meta_analysis.results import MetaAnalysis
lazy from bfcox.models.fitted import Fit
lazy from bfcox.monitoring.results import Monitoring
lazy from bfcox.planning.results import Design
lazy from bfcox.prediction.results import InterimPrediction
lazy from bfcox.priors.distributions import Prior
lazy from bfcox.priors.named import NamedPriors, named_priors
lazy from bfcox.priors.spec import prior
lazy from bfcox.priors.summary import PriorSummary
lazy from bfcox.robustness.results import Sensitivity
lazy from bfcox.sampling.stan.setup import StanSetup

__all__ = [
    "Analysis",
    "BayesFactor",
    "BfcoxError",
    "Description",
    "Design",
    "Download",
    "Elicitation",
    "EstimationError",
    "Fit",
    "InputError",
    "InterimPrediction",
    "MarginalLikelihood",
    "MetaAnalysis",
    "Mining",
    "Monitoring",
    "NamedPriors",
    "Prior",
    "PriorSummary",
    "Reanalysis",
    "Report",
    "Sensitivity",
    "StanSetup",
    "Trial",
    "Triple",
    "bayes_factor",
    "describe",
    "describe_prior",
    "design",
    "elicit",
    "example",
    "extract",
    "fetch",
    "fit",
    "marginal_likelihood",
    "meta",
    "mine",
    "monitor",
    "named_priors",
    "plot",
    "prior",
    "report",
    "sensitivity",
    "setup_stan",
]
