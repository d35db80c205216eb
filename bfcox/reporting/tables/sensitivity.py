"""The tables of a sensitivity analysis, and the labels that its plots share with them."""

import math
from itertools import groupby

from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.evidence.shapes import ShapeEvidence
from bfcox.monitoring.results import Monitoring
from bfcox.reporting.text.thresholds import format_conclusion_label
from bfcox.robustness.censoring.results import Censoring
from bfcox.robustness.results import Sensitivity, Sweep
from bfcox.robustness.shapes import EffectOverTime
from bfcox.robustness.subgroups.results import Level, Subgroups


def tabulate_sweeps(result: Sensitivity) -> TextTable:
    header = ["priors", "tried", "BF10", "conclusion holds", "tipping points"]
    return TextTable(header, [_format_sweep_row(sweep) for sweep in result.curves])


def _format_sweep_row(sweep: Sweep) -> list[str]:
    log_bf10 = [point.log_bf10 for point in sweep.points]
    ranges = "; ".join(f"{low:.3g} to {high:.3g}" for low, high in sweep.holds) or "nowhere"
    tipping_points = ", ".join(f"{point.value:.3g}" for point in sweep.tipping_points) or "none"
    if not all(point.conclusion for point in sweep.points):
        ranges = tipping_points = "-"
    return [
        f"{sweep.family}, by {sweep.varies}",
        f"{sweep.points[0].value:.3g} to {sweep.points[-1].value:.3g}",
        f"{formats.format_ratio(min(log_bf10))} to {formats.format_ratio(max(log_bf10))}",
        "throughout" if sweep.holds_throughout else ranges,
        tipping_points,
    ]


def tabulate_named_priors(result: Sensitivity) -> TextTable:
    """A row for the chosen prior, and then one for each of `result.others`."""
    points, look = (result.chosen, *result.others), result.thresholds
    columns = {
        "prior": [point.prior.label for point in points],
        "BF10": [formats.format_ratio(point.log_bf10) for point in points],
        "E": [formats.format_ratio(point.log_e) for point in points if point.log_e is not None],
    }
    if look.is_solved:
        columns["lower"] = [_format_threshold(point.lower) for point in points]
        columns["upper"] = [_format_threshold(point.upper) for point in points]
    columns["conclusion"] = [format_conclusion_label(point.conclusion, look) for point in points]
    return _build_table(columns)


def _format_threshold(threshold: float | None) -> str:
    return formats.format_ratio(math.log(threshold)) if threshold and threshold < math.inf else "-"


def _build_table(columns: dict[str, list[str]]) -> TextTable:
    """A table of those `columns` that have a value other than "-"."""
    used = {name: cells for name, cells in columns.items() if set(cells) - {"-"}}
    return TextTable(list(used), [list(row) for row in zip(*used.values(), strict=True)])


def tabulate_stopping(result: Sensitivity, monitoring: Monitoring) -> TextTable:
    """A row for each of the user's priors, and for each run of widths with the same outcome."""
    header = ["prior", "decision", "stops at"]
    paths = monitoring.trajectories[: 1 if result.thresholds.is_solved_by_simulation else None]
    outcomes = {
        path.prior: [
            format_conclusion_label(path.decision, result.thresholds),
            f"look {stop.number}" if (stop := path.stopped_at) else "-",
        ]
        for path in paths
    }
    width_points = result.curves[0].points
    if any(point.prior not in outcomes for point in width_points):  # a log has only its plan's
        return TextTable(header, [[prior.label, *outcome] for prior, outcome in outcomes.items()])
    priors = (result.analysis.prior, *(point.prior for point in result.others))
    rows = [[prior.label, *outcomes[prior]] for prior in priors if prior in outcomes]
    for outcome, run in groupby(width_points, key=lambda point: outcomes[point.prior]):
        first, *rest = (f"{point.value:.3g}" for point in run)
        rows.append([f"widths {first} to {rest[-1]}" if rest else f"width {first}", *outcome])
    return TextTable(header, rows)


def tabulate_shapes(result: EffectOverTime) -> TextTable:
    shapes, look = result.shapes, result.thresholds
    columns = {
        "effect": [format_shape_label(shape) for shape in shapes],
        "BF10": [formats.format_ratio(shape.log_bf10) for shape in shapes],
        "probability, given H1": [formats.format_probability(s.probability) for s in shapes],
    }
    if not look.is_solved:  # solved thresholds belong to one shape
        conclusions = (look.classify_evidence(shape.log_bf10) for shape in shapes)
        columns["conclusion"] = [format_conclusion_label(name, look) for name in conclusions]
    return _build_table(columns)


def format_shape_label(shape: ShapeEvidence) -> str:
    if shape.change is None:
        return shape.shape
    return f"{'only after' if shape.shape == 'delayed' else 'only up to'} {shape.change:g}"


def tabulate_subgroups(result: Subgroups) -> TextTable:
    """A row for the whole trial, and then one for each level of each column."""
    rows = [_format_level_row(result.overall.level, result.overall)]
    for subgroup in result.columns:
        for level in subgroup.levels:
            rows.append(_format_level_row(f"{subgroup.column} = {level.level}", level))
    return TextTable(["", "treated", "control", "BF10", "HR", "shrunk HR", "Cox HR"], rows)


def _format_level_row(label: str, level: Level) -> list[str]:
    cox = level.cox and formats.format_estimate(level.cox.hr, level.cox.lower, level.cox.upper)
    estimates = [str(estimate or "-") for estimate in (level.posterior, level.shrunk, cox)]
    return [label, *format_level_counts(level), formats.format_ratio(level.log_bf10), *estimates]


def format_level_counts(level: Level) -> list[str]:
    """Events/patients in the treated arm, and in the control arm."""
    return [f"{arm.events:,}/{arm.n:,}" for arm in (level.treated, level.control)]


def tabulate_censoring(result: Censoring) -> TextTable:
    rows = [
        [
            arm.name,
            format_hazard_factor(scenario.factor),
            formats.format_hazard_ratio(scenario.hr),
            formats.format_ratio(scenario.log_bf10),
            f"{scenario.log_bf10_error:.3f}",
            *([] if scenario.log_e is None else [formats.format_ratio(scenario.log_e)]),
            format_conclusion_label(scenario.conclusion, result.thresholds),
        ]
        for arm in result.arms
        for scenario in arm.scenarios
    ]
    e_value = [] if result.log_e is None else ["E"]
    header = ["lost from", "hazard factor", "HR", "BF10", "error of log", *e_value, "conclusion"]
    return TextTable(header, rows)


def format_hazard_factor(factor: float) -> str:
    return {0: "no event", math.inf: "event at once"}.get(factor, f"{factor:g}")
