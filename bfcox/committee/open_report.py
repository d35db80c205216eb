"""The pooled figures of the open report. No result by arm is computed for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bfcox.audit_log.history import read_history
from bfcox.base.presentation import Presentable
from bfcox.base.values import ColumnName, parse_list
from bfcox.committee.baseline import BaselineSummary, collect_characteristics, summarise_baseline
from bfcox.committee.notes import ForecastWithheld
from bfcox.committee.spec import SectionSpec
from bfcox.data.flow import Flow, LeftOut
from bfcox.data.load import TrialData, load_data
from bfcox.data.spec import DataSpec
from bfcox.data.table import CalendarTime
from bfcox.io.names import make_name_key
from bfcox.monitoring.spec import TrialPlan
from bfcox.prediction.forecast import Forecast, forecast_next_look
from bfcox.prediction.trial_progress import TrialProgress, summarise_progress


@dataclass(frozen=True)
class Endpoint(Presentable):
    """An outcome column and the row filter, to use for a name that could reveal an arm.

    `conditions` holds (column, values) pairs.
    """

    column: str
    event_values: tuple[str, ...]
    conditions: tuple[tuple[str, tuple[str, ...]], ...]

    text_module = "report"


@dataclass(frozen=True)
class PooledSection:
    """One endpoint. `logged_looks` has the date, patient count and event count of each look."""

    name: str | Endpoint | None
    progress: TrialProgress
    baseline: BaselineSummary
    flow: Flow
    logged_looks: list[tuple[CalendarTime | None, int, int]]


def build_open_sections(
    specs: Sequence[SectionSpec], plan: TrialPlan, log_path: Path | None
) -> list[PooledSection]:
    """Summarise each comparison with its arms pooled, or each endpoint with all arms pooled.

    The second applies if the `plan`'s comparisons differ in their arms, since their separate counts
    would reveal which arm does better. It applies even if `specs` has only one of them.
    """
    planned = [comparison.data for comparison in plan.comparisons]
    if (
        len({(str(data.control), str(data.treated), _get_arm_filter_key(data)) for data in planned})
        == 1
    ):
        return [_build_comparison_section(spec, log_path) for spec in specs]
    endpoints = {}
    for spec in specs:
        data = spec.comparison.data
        where = {column: value for column, value in data.where if not _is_arm(column, data)}
        pooled = replace(data, arm=None, control=None, treated=None, where=tuple(where.items()))
        endpoints[str([data.time, data.end]), _identify_endpoint(pooled)] = pooled, spec.baseline
    return [_build_endpoint_section(pooled, baseline) for pooled, baseline in endpoints.values()]


def _identify_endpoint(data: DataSpec) -> Endpoint:
    conditions = tuple((column, tuple(map(str, parse_list(value)))) for column, value in data.where)
    event_values = tuple(map(str, parse_list(data.event_value)))
    return Endpoint(str(data.event or data.censor), event_values, conditions)


def _is_arm(column: str, data: DataSpec) -> bool:
    return make_name_key(column) == make_name_key(str(data.arm))


def _get_arm_filter_key(data: DataSpec) -> str:
    """A key for the conditions of `data.where` that filter on the arm column."""
    return str([value for column, value in data.where if _is_arm(column, data)])


def _build_comparison_section(spec: SectionSpec, log_path: Path | None) -> PooledSection:
    name, schedule = spec.comparison.name, spec.comparison.schedule
    looks = read_history(log_path).list_looks(name) if log_path and log_path.exists() else []
    data = load_data(spec.comparison.data)
    data = replace(data, table=replace(data.table, treated=None))
    look_count = sum(look.kind != "safety" for look in looks) if looks else None
    look_forecast = forecast_next_look(data.table, spec.forecast, look_count)
    planned_events = schedule.max_events or (
        None if schedule.every else max(schedule.list_counts(), default=None)
    )
    logged_looks = [(look.date, look.n, look.events) for look in looks]
    return _build_pooled_section(
        name,
        data,
        spec.baseline,
        summarise_progress(data.table, look_forecast, planned_events),
        logged_looks,
    )


def _build_endpoint_section(
    spec: DataSpec, baseline_columns: Sequence[ColumnName]
) -> PooledSection:
    data = load_data(spec)
    note = ForecastWithheld()
    progress = summarise_progress(
        data.table, Forecast(data.table.count_patients(), notes=(note,)), None
    )
    return _build_pooled_section(_identify_endpoint(spec), data, baseline_columns, progress, [])


def _build_pooled_section(
    name: str | Endpoint | None,
    data: TrialData,
    baseline_columns: Sequence[ColumnName],
    progress: TrialProgress,
    logged_looks: list[tuple[CalendarTime | None, int, int]],
) -> PooledSection:
    table = data.table
    groups = {"all patients": np.ones(len(table), dtype=bool)}
    baseline = summarise_baseline(table, collect_characteristics(data, baseline_columns), groups)
    flow = Flow(table.flow.rows, table.flow.analysed)  # its reasons may name an arm
    if excluded_count := flow.rows - flow.analysed:
        flow = replace(flow, left_out=(LeftOut("not part of this analysis", excluded_count),))
    return PooledSection(name, progress, baseline, flow, logged_looks)
