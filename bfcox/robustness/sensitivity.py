"""All the sensitivity analyses of one comparison."""

from dataclasses import replace

from bfcox.audit_log.append import load_monitoring_for_data
from bfcox.audit_log.spec import LogSpec
from bfcox.data.load import TrialData
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.curves.published import PublishedEstimate, PublishedLikelihood
from bfcox.evidence.patients import analyse_table
from bfcox.evidence.reanalysis import reanalyse_estimate
from bfcox.evidence.results import BayesFactor
from bfcox.monitoring.monitor import monitor_table
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.single_cut import CutLook, identify_published_look, identify_table_look
from bfcox.monitoring.spec import ComparisonSpec
from bfcox.robustness.censoring.tipping import explore_censoring
from bfcox.robustness.priors import explore_priors
from bfcox.robustness.results import Sensitivity
from bfcox.robustness.shapes import explore_shapes
from bfcox.robustness.spec import GridSpec, RobustnessSpec
from bfcox.robustness.subgroups.analysis import explore_subgroups


def analyse_published_sensitivity(
    published: PublishedEstimate, comparison: ComparisonSpec, grid: GridSpec
) -> Sensitivity:
    """Vary the prior, which is the only analysis possible without patient-level data."""
    settings, curve = (
        comparison.analysis,
        LogLikelihoodCurve.from_likelihood(PublishedLikelihood.from_estimates([published])),
    )
    analysis = reanalyse_estimate(published, settings)
    look = identify_published_look(analysis.events, published.se, curve, comparison)
    return explore_priors(curve, analysis, settings, look, grid)


def analyse_sensitivity(
    data: TrialData,
    comparison: ComparisonSpec,
    spec: RobustnessSpec,
    log: LogSpec | None,
    *,
    across_looks: bool,
) -> Sensitivity:
    """Run the analyses of `spec` and of the effect's shape, and optionally monitor each prior.

    With a `log`, `data` must be those of a logged look, whose thresholds then apply.
    """
    table, settings = data.table, comparison.analysis
    monitoring: Monitoring | None = load_monitoring_for_data(log, comparison, data) if log else None
    analysis = (monitoring and monitoring.analysis) or analyse_table(table, settings)
    result = explore_robustness(data, analysis, comparison, monitoring, spec)
    if across_looks and not monitoring:
        by_width = [point.prior for point in result.curves[0].points if point.conclusion]
        all_priors = replace(settings, priors=list(dict.fromkeys([*settings.priors, *by_width])))
        monitoring = monitor_table(table, replace(comparison, analysis=all_priors))
    over_time = explore_shapes(table, settings, result.thresholds)
    return replace(result, across_looks=monitoring, over_time=over_time)


def explore_robustness(
    data: TrialData,
    analysis: BayesFactor,
    comparison: ComparisonSpec,
    logged: Monitoring | None,
    spec: RobustnessSpec,
) -> Sensitivity:
    """Vary the prior, and run the censoring and subgroup analyses that `spec` requests.

    `logged` has the logged looks up to that of `data`, if there is a log.
    """
    settings = comparison.analysis
    curve = build_table_curve(data.table, settings)
    if logged:
        look = CutLook.from_log(logged, comparison)
    else:
        look = identify_table_look(data.table, curve, comparison)
    result = explore_priors(curve, analysis, settings, look, spec.grid)
    if spec.censoring:
        censoring = explore_censoring(data, analysis, settings, result.thresholds, spec.censoring)
        result = replace(result, censoring=censoring)
    if spec.subgroups:
        subgroups = explore_subgroups(data, analysis, settings, spec.subgroups)
        result = replace(result, by_subgroup=subgroups)
    return result
