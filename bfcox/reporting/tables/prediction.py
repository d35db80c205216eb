"""The table of predictive probability and conditional power in a closed report."""

from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.prediction.conditional_power import DecisionProbabilities, PowerPrediction


def build_power_prediction_table(prediction: PowerPrediction) -> TextTable:
    """A row for each assumed effect, and a column for success and for each other possible stop."""
    scenarios = [prediction.predictive, *prediction.conditional] if prediction.predictive else []
    labels = {
        "p_benefit": "stop for benefit" if prediction.is_two_sided else "stop for H1",
        "p_h0": "stop for H0",
        "p_harm": "stop for harm",
    }
    keys = [
        key
        for key in labels
        if key == "p_benefit" or any(getattr(scenario, key) for scenario in scenarios)
    ]
    rows = [
        [_format_effect(scenario), *(_format_percent(getattr(scenario, key)) for key in keys)]
        for scenario in scenarios
    ]
    return TextTable(["effect from now on", *(labels[key] for key in keys)], rows)


def _format_effect(scenario: DecisionProbabilities) -> str:
    if scenario.hr is None:
        return "its posterior (predictive probability)"
    if scenario.is_estimate:
        return f"HR {formats.format_hazard_ratio(scenario.hr)}, as estimated so far"
    return f"HR {scenario.hr:g} (conditional power)"


def _format_percent(probability: float) -> str:
    if probability < 0.005:
        return "< 1%"
    return "> 99%" if probability > 0.995 else f"{probability:.0%}"
