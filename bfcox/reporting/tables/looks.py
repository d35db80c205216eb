"""Tables of a monitored trial's looks, and of its decision under each prior."""

from collections.abc import Sequence

import numpy as np

from bfcox.base import formats
from bfcox.base.formats import TextTable
from bfcox.monitoring.looks import Look, Trajectory
from bfcox.monitoring.results import Monitoring
from bfcox.reporting.tables.boundaries import format_threshold

_MAX_PRINTED_LOOKS = 12


def select_printed_looks(result: Monitoring) -> list[Look]:
    """Up to _MAX_PRINTED_LOOKS evenly spaced looks, plus the stop and the look before it."""
    count = len(result.looks)
    indices = set(np.linspace(0, count - 1, min(count, _MAX_PRINTED_LOOKS)).round().astype(int))
    if result.stopped_at:
        indices |= {max(result.stopped_at.number - 2, 0), result.stopped_at.number - 1}
    return [result.looks[index] for index in sorted(indices)]


def build_look_table(result: Monitoring) -> TextTable:
    """A row for each of `select_printed_looks`, without the uninformative columns."""
    looks = select_printed_looks(result)
    columns = {"look": [str(look.number) for look in looks]}
    if any(look.date is not None for look in looks):
        columns["date"] = [format_look_date(look) for look in looks]
    columns["patients"] = [f"{look.n:,}" for look in looks]
    columns["events"] = [f"{look.events:,}" for look in looks]
    columns["BF10"] = [formats.format_ratio(look.log_bf10) for look in looks]
    if result.rule.needs_e_value:
        columns["E"] = [
            "-" if look.log_e is None else formats.format_ratio(look.log_e) for look in looks
        ]
    for name in ("lower", "upper"):
        cells = [format_threshold(getattr(look, name)) for look in looks]
        if len(set(cells)) > 1 or (not result.rule.is_constant and set(cells) != {"-"}):
            columns[name] = cells
    if any(look.log_bf_harm is not None for look in looks):
        columns["BF harm"] = [
            "-" if look.log_bf_harm is None else formats.format_ratio(look.log_bf_harm)
            for look in looks
        ]
    if any(look.repeated_lower is not None for look in looks):
        label = f"HR ({100 * result.level:g}% repeated CI)"
        columns[label] = [_format_repeated_interval(look) for look in looks]
    columns[""] = [_format_status(result, look) for look in looks]
    return TextTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def build_decision_table(trajectories: Sequence[Trajectory]) -> TextTable:
    rows = [
        [trajectory.prior.label, trajectory.decision, str(trajectory.stopped_at or "-")]
        for trajectory in trajectories
    ]
    return TextTable(["prior", "decision", "stops at"], rows)


def format_look_date(look: Look) -> str:
    return f"{look.date:.6g}" if isinstance(look.date, float) else str(look.date or "-")


def _format_repeated_interval(look: Look) -> str:
    ratios = [look.hr, look.repeated_lower, look.repeated_upper]
    hr, lower, upper = (
        "-" if ratio is None else formats.format_hazard_ratio(ratio) for ratio in ratios
    )
    return hr if look.repeated_lower is None else f"{hr} ({lower} to {upper})"


def _format_status(result: Monitoring, look: Look) -> str:
    labels = [] if look.kind == "interim" else [look.kind]
    if look.number in result.overruled:
        labels.append("overruled")
    if result.stopped_at and look.number == result.stopped_at.number:
        labels.append("<- stop")
    return " ".join(labels)
