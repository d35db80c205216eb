"""The options of a Bayes factor, resolved into an `AnalysisSpec`."""

from dataclasses import fields

from bfcox.api.options.analysis import (
    AnalysisOptions,
    HypothesisOptions,
    PatientsOrPublishedOptions,
    SamplingOptions,
)
from bfcox.evidence.hypotheses import Hypotheses, build_hypotheses
from bfcox.evidence.published_table import ResultTableSpec
from bfcox.evidence.spec import AnalysisSpec
from bfcox.sampling.settings import ModelSpec


def resolve_analysis(options: AnalysisOptions) -> AnalysisSpec:
    return AnalysisSpec(
        priors=list(options.prior),
        hypotheses=resolve_hypotheses(options),
        ties=options.ties,
        method=_resolve_method(options),
        sampling=resolve_model(options),
        below=sorted(set(options.below)),
        prior_odds=options.prior_odds,
        level=options.interval_level,
        shape=options.shape,
        changes=options.changes,
    )


def _resolve_method(options: AnalysisOptions) -> str:
    if options.method == "bridge":
        return "bridge"
    if not options.has_nuisance:
        return "quadrature"
    # Stan is an independent check, so its results must not use the built-in likelihood curve.
    return "bridge" if options.sampler == "stan" else "laplace"


def resolve_hypotheses(options: HypothesisOptions) -> Hypotheses:
    return build_hypotheses(
        options.alternative,
        options.null,
        options.null_interval,
        options.noninferiority,
        options.equivalence,
    )


def resolve_model(options: SamplingOptions) -> ModelSpec:
    return ModelSpec(**{f.name: getattr(options, f.name) for f in fields(ModelSpec)})


def resolve_result_table(options: PatientsOrPublishedOptions) -> ResultTableSpec:
    return ResultTableSpec(
        source=options.data,
        sheet=options.sheet,
        encoding=options.encoding,
        decimal_mark=options.decimal_mark,
        hr=options.hr,
        ci=options.ci,
        level=options.level,
        events=options.events,
    )
