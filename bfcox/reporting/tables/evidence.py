"""Tables of the Bayes factor by shape and of the hazard ratio by period."""

from collections.abc import Sequence

from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.evidence.periods import Period
from bfcox.evidence.shapes import ShapeEvidence
from bfcox.reporting.text.evidence import format_period, format_time


def build_shape_table(shapes: Sequence[ShapeEvidence]) -> TextTable:
    rows = [
        [
            shape.shape + ("" if shape.change is None else f", at {format_time(shape.change)}"),
            formats.format_ratio(shape.log_bf10),
            formats.format_probability(shape.prior_probability),
            formats.format_probability(shape.probability),
        ]
        for shape in shapes
    ]
    return TextTable(["Shape", "BF10", "prior, given H1", "posterior, given H1"], rows)


def build_period_table(periods: Sequence[Period]) -> TextTable:
    rows = [
        [
            format_period(period),
            f"{period.treated_events:,}",
            f"{period.events - period.treated_events:,}",
            str(period.cox or "none"),
        ]
        for period in periods
    ]
    return TextTable(["Period", "treated events", "control events", "Cox estimate of HR"], rows)
