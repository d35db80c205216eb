"""The result of a sensitivity analysis."""

from dataclasses import dataclass, field

import pandas as pd

from bfcox.base.presentation import TextAttribute
from bfcox.base.results import Result
from bfcox.data.flow import Flow
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.shapes import ShapeEvidence
from bfcox.monitoring.results import Monitoring
from bfcox.monitoring.single_cut import CutLook
from bfcox.priors.distributions import Prior
from bfcox.robustness.censoring.results import Censoring
from bfcox.robustness.shapes import EffectOverTime
from bfcox.robustness.subgroups.results import Subgroup, Subgroups
from bfcox.sequential.error_control import ErrorControl
from bfcox.sequential.stopping import StoppingRule


@dataclass(frozen=True)
class PriorPoint:
    """The evidence under one prior. `value` is the varied parameter in a `Sweep`, else None.

    `upper` and `lower` are this prior's own thresholds. They and the `conclusion` are None where
    only a design's simulation could solve them. `log_e` is given where the rule needs it.
    """

    prior: Prior
    value: float | None
    log_bf10: float
    log_bf10_error: float
    conclusion: str | None
    method: str  # as for a `Look`
    upper: float | None
    lower: float | None
    log_e: float | None

    json_keys = "prior value log_bf10 log_bf10_error conclusion method upper lower log_e"


@dataclass(frozen=True)
class TippingPoint:
    """The value at which the evidence equals a threshold, and the conclusion on each side."""

    value: float
    below: str
    above: str

    json_keys = "value below above"


@dataclass(frozen=True)
class Sweep:
    """The Bayes factor over one parameter of a `family` of priors.

    `varies` is "width" (scale on the log hazard ratio), "centre" (a hazard ratio) or "weight" (of a
    mixture's borrowed component). `chosen` is the chosen prior's value, if it is in this family.
    `holds` lists the ranges, within the values tried, that give the chosen prior's conclusion.
    """

    varies: str
    family: str
    chosen: float | None
    points: tuple[PriorPoint, ...]
    tipping_points: tuple[TippingPoint, ...]
    holds: tuple[tuple[float, float], ...]

    json_keys = "varies family chosen points tipping_points holds"

    @property
    def holds_throughout(self) -> bool:
        return self.holds == ((self.points[0].value, self.points[-1].value),)


@dataclass(frozen=True, repr=False)
class Sensitivity(Result):
    """The sensitivity of the `conclusion`, which is that of `analysis` at the `thresholds`.

    `curves` vary the chosen prior. `others` are any further priors of the user's, and the named
    priors for trials. `across_looks` monitors the user's priors and a range of widths. `over_time`
    summarises the `shapes`, and `by_subgroup` the `subgroups`; these two and `censoring` can each
    be printed and plotted. `chosen` is the point of the chosen prior.
    """

    conclusion: str
    analysis: BayesFactor
    thresholds: CutLook
    curves: tuple[Sweep, ...]
    others: tuple[PriorPoint, ...]
    chosen: PriorPoint = field(repr=False)
    across_looks: Monitoring | None = None
    over_time: EffectOverTime | None = None
    censoring: Censoring | None = None
    by_subgroup: Subgroups | None = field(default=None, repr=False)

    json_keys = """
        conclusion analysis thresholds curves others across_looks over_time censoring rule flow
        shapes subgroups headline error_control
    """
    text_module = "sensitivity"
    headline = TextAttribute[str]()

    @property
    def flow(self) -> Flow | None:
        return self.analysis.flow

    @property
    def rule(self) -> StoppingRule:
        return StoppingRule(self.thresholds.upper, self.thresholds.lower)

    @property
    def error_control(self) -> ErrorControl:
        return self.thresholds.error_control

    @property
    def points(self) -> list[PriorPoint]:
        """The points of all the priors tried."""
        return [self.chosen, *self.others, *(p for sweep in self.curves for p in sweep.points)]

    @property
    def shapes(self) -> tuple[ShapeEvidence, ...]:
        return self.over_time.shapes if self.over_time else ()

    @property
    def subgroups(self) -> tuple[Subgroup, ...]:
        return self.by_subgroup.columns if self.by_subgroup else ()

    def to_frame(self) -> pd.DataFrame:
        """A row for each prior, and then for each subgroup level and hazard factor analysed."""
        groups = [(curve.varies, curve.family, curve.points) for curve in self.curves]
        priors = pd.DataFrame(
            {
                "varies": varies,
                "family": family,
                "prior": point.prior.label,
                "value": point.value,
                "log_bf10": point.log_bf10,
                "log_bf10_error": point.log_bf10_error,
                "conclusion": point.conclusion,
                "method": point.method,
                "upper_threshold": point.upper,
                "lower_threshold": point.lower,
                **({} if point.log_e is None else {"log_e": point.log_e}),
            }
            for varies, family, points in [*groups, ("name", None, self.others)]
            for point in points
        )
        analyses = {"subgroup": self.by_subgroup, "censoring": self.censoring}
        frames = [
            analysis.to_frame().assign(varies=name)
            for name, analysis in analyses.items()
            if analysis
        ]
        return pd.concat([priors, *(frame for frame in frames if len(frame))], ignore_index=True)
