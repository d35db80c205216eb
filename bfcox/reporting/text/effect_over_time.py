"""The text of the sensitivity analysis for delayed and waning effects."""

from bfcox.base import formats
from bfcox.base.presentation import register_formatter
from bfcox.reporting.tables.sensitivity import tabulate_shapes
from bfcox.reporting.text.evidence import (
    format_period_ratios,
)
from bfcox.reporting.text.section import Section
from bfcox.reporting.text.thresholds import format_conclusion
from bfcox.robustness.shapes import ConstantEffectAssumed, EffectOverTime


@register_formatter(EffectOverTime)
def format_effect_over_time(result: EffectOverTime) -> str:
    return str(build_shapes_section(result))


def build_shapes_section(result: EffectOverTime) -> Section:
    notes = list(filter(None, [format_period_ratios(result.periods), *result.notes]))
    if result.exploratory:
        notes.append(
            "The change points were not planned, but taken from the event times of both arms"
            " together. So these figures have no known error rate, and decide nothing."
        )
    title = "An effect that changes over time"
    return Section(result, title, result.headline, tabulate_shapes(result), notes)


@register_formatter(EffectOverTime, "headline")
def format_headline(result: EffectOverTime) -> str:
    label = "Exploratory: averaged" if result.exploratory else "Averaged"
    evidence = f"BF10 = {formats.format_ratio(result.log_bf10)}"
    text = f"{label} over constant, delayed and waning effects, {evidence}"
    if result.conclusion is None:
        return f"{text}. The thresholds were solved for another shape, and do not apply."
    return f"{text}, which is {format_conclusion(result.conclusion, result.thresholds)}."


@register_formatter(ConstantEffectAssumed)
def format_constant_effect_assumed(note: ConstantEffectAssumed) -> str:
    return f"This is for a constant effect, and not for the {note.shape} one that decides."
