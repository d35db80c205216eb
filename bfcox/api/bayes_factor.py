"""`bfcox.bayes_factor`."""

from bfcox.api.options.analysis import BayesFactorOptions, ResultTableOptions
from bfcox.api.public_api import overload_result, public_api
from bfcox.api.resolve.analysis import resolve_analysis, resolve_result_table
from bfcox.api.resolve.data import load_patients
from bfcox.base.errors import InputError
from bfcox.evidence.curves.published import parse_published_estimate
from bfcox.evidence.patients import analyse_table, find_unreached_changes
from bfcox.evidence.reanalysis import Reanalysis, reanalyse_estimate, reanalyse_table
from bfcox.evidence.results import BayesFactor


@overload_result(Reanalysis, options_class=ResultTableOptions, otherwise=BayesFactor)
@public_api(BayesFactorOptions)
def bayes_factor(options: BayesFactorOptions) -> BayesFactor | Reanalysis:
    """The Bayes factor for the hazard ratio of treated over control.

    The evidence is patient data, one published result, or a table of published results with the
    columns `hr`, `lower` and `upper`. For such a table, `hr`, `ci`, `level` and `events` can name
    other columns.

    Returns
    -------
    BayesFactor
        With `log_bf10` and its error, the `posterior` hazard ratio, and the `flow` of rows.
        With `changes`, also the `shapes` and the hazard ratio in each of the `periods`.
    Reanalysis
        For a table of published results: a row of `results` for each.

    Examples
    --------
    >>> trial = bfcox.example("freireich")
    >>> bfcox.bayes_factor(trial, time="weeks", event="relapse", arm="arm", control="placebo")
    >>> bfcox.bayes_factor(hr=1.29, ci=(1.12, 1.49), events=(352, 399), alternative="greater")
    """
    settings = resolve_analysis(options)
    if options.has_patient_data:
        table = load_patients(options).table
        is_early = options.is_set("cutoff", "plan")
        if not is_early and (note := find_unreached_changes(table, settings)):
            raise InputError(f"{note} Check --changes and its units.")
        return analyse_table(table, settings)
    if options.data is not None:
        return reanalyse_table(resolve_result_table(options), settings)
    published = parse_published_estimate(options.hr, options.ci, options.level, options.events)
    return reanalyse_estimate(published, settings)
