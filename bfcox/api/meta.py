"""`bfcox.meta`."""

from dataclasses import replace

from bfcox.api.options.meta import MetaOptions
from bfcox.api.public_api import public_api
from bfcox.api.resolve.analysis import resolve_analysis, resolve_result_table
from bfcox.api.resolve.data import resolve_data
from bfcox.base.tasks import limit_blas_threads
from bfcox.meta_analysis.analysis import pool_trials, save_meta_prior
from bfcox.meta_analysis.patient_trials import read_patient_trials
from bfcox.meta_analysis.published_trials import read_published_trials
from bfcox.meta_analysis.results import MetaAnalysis


@public_api(MetaOptions)
def meta(options: MetaOptions) -> MetaAnalysis:
    """A Bayesian meta-analysis, and the prior that it gives for a new trial.

    Each trial's log hazard ratio is Normal(mu, tau), with `prior` on mu and `heterogeneity` on tau.
    The data are published results, with the columns `hr`, `lower` and `upper` or `log_hr` and
    `se`; or patients, with `trial` naming each one's trial.

    Returns
    -------
    MetaAnalysis
        With `log_bf10` (random effects), `log_bf10_fixed` and `log_bf10_averaged`; the hazard
        ratio's `mean` and `prediction`; `tau`, `trials` and `years`. Any `prior` takes it.

    Examples
    --------
    >>> earlier = bfcox.meta({"log_hr": [-0.42, -0.13, -0.24], "se": [0.11, 0.08, 0.09]})
    >>> bfcox.bayes_factor(hr=0.87, ci=(0.74, 1.02), prior=earlier)
    """
    analysis = resolve_analysis(options)
    if options.has_patient_data:
        trials = read_patient_trials(resolve_data(options), analysis, options.trial, options.year)
    else:
        trials = read_published_trials(resolve_result_table(options), options.trial, options.year)
    with limit_blas_threads():
        result = pool_trials(trials, analysis, options.heterogeneity, options.robust)
    if options.output is not None:
        result = replace(result, output=str(options.output))
        save_meta_prior(options.output, result)
    return result
