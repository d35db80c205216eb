"""Sensitivity of the Bayes factor to a delayed or waning effect."""

from dataclasses import dataclass, replace

import pandas as pd

from bfcox.base.presentation import Note, TextAttribute
from bfcox.base.results import Result, WithNotes
from bfcox.cox.classical.kaplan_meier import get_time_label
from bfcox.cox.likelihood.counting import count_table_at_risk
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.evaluation import MAX_ERROR
from bfcox.evidence.inference import compute_shape_bayes_factors
from bfcox.evidence.patients import analyse_table, find_unreached_changes
from bfcox.evidence.periods import Period, compute_event_quantiles, fit_periods
from bfcox.evidence.results import BayesFactor
from bfcox.evidence.shapes import ShapeEvidence, average_over_shapes
from bfcox.evidence.spec import AnalysisSpec
from bfcox.monitoring.single_cut import CutLook


@dataclass(frozen=True, repr=False)
class EffectOverTime(WithNotes, Result):
    """The evidence averaged over effect `shapes`, and the hazard ratios by period.

    It is `exploratory` if the change points, `changes`, were derived from the data. The
    `conclusion` is None if the thresholds were solved for another shape than this average.
    """

    exploratory: bool
    changes: tuple[float, ...]
    log_bf10: float
    log_bf10_error: float
    conclusion: str | None
    thresholds: CutLook
    shapes: tuple[ShapeEvidence, ...]
    periods: tuple[Period, ...]
    time: str  # the label of the time axis
    typed_notes: tuple[Note, ...]

    json_keys = """
        exploratory changes log_bf10 log_bf10_error conclusion thresholds shapes periods time
        notes headline
    """
    text_module = "effect_over_time"
    headline = TextAttribute[str]()

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "shape": shape.shape,
                "change": shape.change,
                "prior_probability": shape.prior_probability,
                "log_bf10": shape.log_bf10,
                "probability": shape.probability,
                "exploratory": self.exploratory,
            }
            for shape in self.shapes
        )


@dataclass(frozen=True)
class ConstantEffectAssumed(Note):
    """The analysis assumes a constant effect, whereas the decision uses this `shape`."""

    shape: str

    text_module = "effect_over_time"


def with_constant_effect(
    table: SurvivalTable, analysis: BayesFactor, settings: AnalysisSpec
) -> tuple[BayesFactor, AnalysisSpec, tuple[Note, ...]]:
    """Convert `analysis` and `settings` to a constant effect, with a note if they had a shape."""
    constant = replace(settings, shape="constant", changes=())
    if not settings.is_shaped:
        return analysis, constant, ()
    return analyse_table(table, constant), constant, (ConstantEffectAssumed(settings.shape),)


def explore_shapes(
    table: SurvivalTable, settings: AnalysisSpec, thresholds: CutLook
) -> EffectOverTime | None:
    """Average the Bayes factor over constant, delayed and waning effects.

    Change points default to quantiles of the event times. Returns None unless the model is Cox's,
    H0 is HR = 1, and there is more than one event time.
    """
    if settings.model != "cox" or settings.hypotheses.point_null != 0:
        return None
    fractions = (0.25, 0.5, 0.75) if settings.is_exact else (0.5,)  # adjusted curves are costly
    changes = settings.changes or compute_event_quantiles(table, fractions)
    if not changes:
        return None
    averaged = replace(settings, shape="averaged", changes=changes)
    log_bf10, error, shapes = _average_shapes(table, averaged)
    unreached = find_unreached_changes(table, averaged)
    has_thresholds = not thresholds.is_solved or settings.shape == "averaged"
    return EffectOverTime(
        exploratory=not settings.changes,
        changes=changes,
        log_bf10=log_bf10,
        log_bf10_error=error,
        conclusion=thresholds.classify_evidence(log_bf10) if has_thresholds else None,
        thresholds=thresholds,
        shapes=shapes,
        periods=fit_periods(table, count_table_at_risk(table), changes, settings),
        time=get_time_label(table),
        typed_notes=(unreached,) if unreached else (),
    )


def _average_shapes(
    table: SurvivalTable, settings: AnalysisSpec
) -> tuple[float, float, tuple[ShapeEvidence, ...]]:
    """Return the averaged log BF10, its error, and the result of each shape.

    The likelihood curves are used if they are accurate enough, and bridge sampling otherwise.
    """
    curve = build_table_curve(table, settings, thorough=False)
    log_bf10, errors = (
        array[0, 0]
        for array in compute_shape_bayes_factors(curve, [settings.prior], settings.hypotheses)
    )
    if not errors.max() <= MAX_ERROR:
        analysis = analyse_table(table, settings)
        return analysis.log_bf10, analysis.log_bf10_error, analysis.shapes
    averaged, error, probabilities = average_over_shapes(settings.shapes, log_bf10, errors)
    shapes = (
        ShapeEvidence(
            shape.shape, shape.change, shape.weight, float(shape_log_bf10), float(probability)
        )
        for shape, shape_log_bf10, probability in zip(
            settings.shapes, log_bf10, probabilities, strict=True
        )
    )
    return float(averaged), float(error), tuple(shapes)
