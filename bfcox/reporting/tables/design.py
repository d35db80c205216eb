"""A design's tables, for the printed result and the protocol page."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from bfcox.base.formats import TextTable
from bfcox.planning.results import Design, PlannedBoundary, PriorConflict, RejectionRate, Scenario
from bfcox.reporting.tables.boundaries import build_boundary_table

_MAX_PRINTED_LOOKS = 25
_MAX_EVIDENCE_FOR_H0 = 1 / 3  # a higher lower threshold is a futility boundary
_SCENARIO_ROWS = {
    "mean_events": ("mean events", 1),
    "mean_patients": ("mean patients", 1),
    "mean_duration": ("mean duration", 2),
    "bias": ("bias of log HR", 4),
    "coverage": ("95% interval covers", 4),
}
_ABSENT = "-"


def get_lower_label(design: Design) -> str:
    """What a stop at the lower threshold is for: "futility", unless it is evidence for "H0"."""
    is_weak = any(look.lower > _MAX_EVIDENCE_FOR_H0 for look in design.rule.boundaries)
    return "futility" if design.rule.futility or is_weak else "H0"


def list_outcome_labels(scenarios: Sequence[Scenario], lower_label: str) -> dict[str, str]:
    """The label of each `Scenario` field of a set of outcomes whose probabilities sum to 1."""
    is_two_sided = any(scenario.p_benefit != scenario.p_h1 for scenario in scenarios)
    labels = {
        "p_benefit": "stop for benefit" if is_two_sided else "stop for H1",
        "p_h0": f"stop for {lower_label}",
    }
    if any(scenario.p_harm for scenario in scenarios):
        labels["p_harm"] = "stop for harm"
    return labels | {"p_inconclusive": "inconclusive"}


def build_planned_boundary_table(
    boundaries: Sequence[PlannedBoundary], lower_label: str
) -> TextTable | None:
    """A row for each boundary of each look; None for a rule that never stops."""
    selected = dict(_select_looks(boundaries))
    header, rows = build_boundary_table(list(selected.values()), list(selected))
    cells = []
    for row in rows:
        look = selected[int(row[header.index("look")])]
        expected = {
            "time": _format_fixed(look.time, 1),
            "date": str(look.date or _ABSENT),
            "patients": _format_fixed(look.patients, 0),
        }
        named = [
            (name, lower_label if cell == "H0" else cell)
            for name, cell in zip(header, row, strict=True)
        ]
        cells.append(dict([*named[:3], *expected.items(), *named[3:]]))
    return _build_table(cells) if cells else None


def build_rate_table(type_1_error: RejectionRate | None, power: RejectionRate | None) -> TextTable:
    return _build_table(
        {
            "": f"{label} at {rate.name}",
            "target": _ABSENT if rate.target is None else f"{rate.target:g}",
            "by formula": _format_fixed(rate.formula, 4),
            "simulated": _format_with_error(rate.simulated, rate.error, 4),
        }
        for label, rate in (("type I error", type_1_error), ("power", power))
        if rate
    )


def build_scenario_table(scenarios: Sequence[Scenario], lower_label: str) -> TextTable:
    """A column for each scenario."""
    labels = list_outcome_labels(scenarios, lower_label)
    row_formats = {key: (label, 4) for key, label in labels.items()} | _SCENARIO_ROWS
    rows = [
        [
            label,
            *(
                _format_with_error(getattr(scenario, key), scenario.errors[key], digits)
                for scenario in scenarios
            ),
        ]
        for key, (label, digits) in row_formats.items()
    ]
    filled = [row for row in rows if set(row[1:]) != {_ABSENT}]
    return TextTable(["", *(scenario.name for scenario in scenarios)], filled)


def build_stopping_table(scenarios: Sequence[Scenario]) -> TextTable:
    """The cumulative probabilities of stopping for H1 and for H0."""
    rows = []
    for number, first in _select_looks(scenarios[0].looks):
        looks = [scenario.looks[number - 1] for scenario in scenarios]
        probabilities = [
            f"{look.cumulative_p_h1:.4f} / {look.cumulative_p_h0:.4f}" for look in looks
        ]
        rows.append([str(number), f"{first.events:,}", *probabilities])
    return TextTable(["look", "events", *(scenario.name for scenario in scenarios)], rows)


def build_range_table(scenarios: Sequence[Scenario], lower_label: str) -> TextTable:
    """A row for each true hazard ratio."""
    labels = list_outcome_labels(scenarios, lower_label)
    return _build_table(
        {
            "true HR": f"{scenario.hr:.3g}",
            **{label: _format_fixed(getattr(scenario, key), 4) for key, label in labels.items()},
            "mean events": _format_fixed(scenario.mean_events, 0),
            "mean patients": _format_fixed(scenario.mean_patients, 0),
            "mean duration": _format_fixed(scenario.mean_duration, 1),
        }
        for scenario in scenarios
    )


def build_conflict_table(conflicts: Sequence[PriorConflict]) -> TextTable:
    return _build_table(
        {
            "truth minus centre, in prior SDs": f"{conflict.distance:.3g}",
            "type I error": _format_fixed(conflict.type_1_error, 4),
            "power": _format_fixed(conflict.power, 4),
        }
        for conflict in conflicts
    )


def _build_table(cells: Iterable[dict[str, str]]) -> TextTable:
    """A table from rows of {column: cell}, without the columns whose cells are all absent."""
    rows = list(cells)
    header = [name for name in rows[0] if any(row[name] != _ABSENT for row in rows)]
    return TextTable(header, [[row[name] for name in header] for row in rows])


def _select_looks[AnyLook](looks: Sequence[AnyLook]) -> list[tuple[int, AnyLook]]:
    """Up to `_MAX_PRINTED_LOOKS` evenly spaced looks, with their numbers from 1."""
    indices = np.unique(np.linspace(0, len(looks) - 1, _MAX_PRINTED_LOOKS).round().astype(int))
    return [(index + 1, looks[index]) for index in indices]


def _format_fixed(value: float | None, digits: int) -> str:
    return f"{value:z,.{digits}f}" if value is not None and math.isfinite(value) else _ABSENT


def _format_with_error(value: float, error: float, digits: int) -> str:
    text = _format_fixed(value, digits)
    return f"{text} +- {error:.{digits}f}" if math.isfinite(value) and error > 0 else text
