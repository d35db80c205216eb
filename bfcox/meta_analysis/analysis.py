"""Pool trials into a `MetaAnalysis`, and save its prior for a new trial."""

import math

import numpy as np

from bfcox.base.errors import EstimationError
from bfcox.base.files import PathLike
from bfcox.base.formats import format_count
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.e_values import compute_log_e
from bfcox.evidence.evaluation import compute_log_bf_harm
from bfcox.evidence.inference import compute_inference
from bfcox.evidence.patients import summarise_exact_posterior
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.meta_analysis.hierarchy import FIXED, RANDOM, Hierarchy
from bfcox.meta_analysis.mixture import fit_mixture
from bfcox.meta_analysis.posterior import HierarchyPosterior
from bfcox.meta_analysis.results import CumulativeEvidence, MetaAnalysis, PooledTrial
from bfcox.meta_analysis.trials import Trials
from bfcox.models.summaries import CredibleInterval
from bfcox.priors.borrowing import VAGUE
from bfcox.priors.distributions import Mixture
from bfcox.priors.nuisance import HalfPrior
from bfcox.priors.stored import save_priors

_MAX_ERROR = 0.1  # of log BF10, for the worst case: the sum of the trials' absolute errors


def pool_trials(
    trials: Trials, analysis: AnalysisSpec, heterogeneity: HalfPrior, robust_weight: float
) -> MetaAnalysis:
    """Fit the random-effects and fixed-effect models, and derive the prior for a new trial.

    `heterogeneity` is the prior on tau, and `robust_weight` the weight of the vague component.
    """
    hierarchy = Hierarchy(trials.curve, heterogeneity)
    evidence = hierarchy.compute_bayes_factors(analysis.prior, analysis.hypotheses)
    if not evidence.error <= _MAX_ERROR:
        raise EstimationError(
            f"The adjusted likelihoods give log BF10 only to within {evidence.error:.2g}: the"
            " trials have too few events for their covariates or frailty. Adjust for less, use"
            " --strata, or pool each trial's own estimate."
        )
    pooled = LogLikelihoodCurve.from_likelihood(hierarchy.pooled)
    random_curve = pooled[np.array([RANDOM])]
    log_thresholds = [math.log(x) for x in analysis.below]
    inference = compute_inference(
        pooled, analysis.prior, analysis.hypotheses, log_thresholds, analysis.quantiles
    )
    test = BayesFactor(
        log_bf10=evidence.random,
        log_bf10_error=evidence.error,
        log_e=compute_log_e(random_curve, [analysis.prior], analysis.hypotheses).item(),
        log_bf_harm=compute_log_bf_harm(random_curve, analysis.hypotheses),
        method="quadrature",
        n=None,
        events=None,
        posterior=summarise_exact_posterior(pooled, analysis, inference),
        prior=analysis.prior,
        hypotheses=analysis.hypotheses,
        prior_odds=analysis.prior_odds,
        control=trials.arms and trials.arms[0],
        treated=trials.arms and trials.arms[1],
        cox=None,
        competing=trials.competing,
    )

    posterior = HierarchyPosterior(hierarchy, analysis.prior)
    new_trial = posterior.compute_predictive_density()
    predictive = fit_mixture(new_trial)
    prior = Mixture([1 - robust_weight, robust_weight], [predictive, VAGUE])
    shrunk = map(CredibleInterval.from_logs, posterior.compute_trial_quantiles(analysis.quantiles))
    return MetaAnalysis(
        log_bf10=evidence.random,
        log_bf10_fixed=evidence.fixed,
        log_bf10_averaged=evidence.averaged,
        log_bf10_error=evidence.error,
        log_bf_harm=test.log_bf_harm,
        log_bf_heterogeneity=hierarchy.compute_marginals(analysis.prior).log_bf_heterogeneity,
        mean=test.posterior,
        mean_fixed=CredibleInterval.from_logs(inference.quantiles[:, FIXED]),
        tau=CredibleInterval(*posterior.compute_tau_quantiles(analysis.quantiles).tolist()),
        prediction=CredibleInterval.from_logs(new_trial.compute_quantiles(analysis.quantiles)),
        predictive=predictive,
        robust=robust_weight,
        prior=prior.named(f"meta-analysis of {format_count(len(trials.entries), 'trial')}"),
        mean_prior=analysis.prior,
        heterogeneity=str(heterogeneity),
        hypotheses=analysis.hypotheses,
        trials=tuple(
            PooledTrial(entry.name, entry.year, entry.n, entry.events, entry.estimate, interval)
            for entry, interval in zip(trials.entries, shrunk, strict=True)
        ),
        years=_accumulate_by_year(hierarchy, trials, analysis),
        approximate=trials.arms is None,
        patient_model=trials.patient_model,
        flow=trials.flow,
        typed_notes=trials.notes,
        random_effects=test,
    )


def save_meta_prior(path: PathLike, result: MetaAnalysis) -> None:
    """Write `result.prior` to a prior file. The keys of its provenance are a stored format."""
    provenance = {
        "from": "meta",
        "mean_prior": result.mean_prior,
        "heterogeneity": result.heterogeneity,
        "robust": result.robust,
        "prediction": result.prediction,
        "prior_events": result.prior_events,
        "trials": result.trials,
    }
    save_priors(path, [result.prior], [provenance])


def _accumulate_by_year(
    hierarchy: Hierarchy, trials: Trials, analysis: AnalysisSpec
) -> tuple[CumulativeEvidence, ...]:
    """The Bayes factors from the trials up to and including each year."""
    years = np.array([entry.year for entry in trials.entries if entry.year is not None])
    steps = []
    for year in np.unique(years).tolist():
        trial_indices = np.flatnonzero(years <= year)
        evidence = hierarchy.compute_bayes_factors(
            analysis.prior, analysis.hypotheses, trial_indices
        )
        steps.append(
            CumulativeEvidence(
                year, len(trial_indices), evidence.random, evidence.fixed, evidence.averaged
            )
        )
    return tuple(steps)
