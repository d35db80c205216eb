"""Loading a validated `SurvivalTable` as a `DataSpec` describes it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list
from bfcox.data.coding import read_arms, read_covariates, validate_covariates
from bfcox.data.columns import ColumnReader, read_source
from bfcox.data.flow import Flow
from bfcox.data.identifiers import identify_patients
from bfcox.data.notes import EmptyInterval, SingletonStrata
from bfcox.data.outcomes import read_outcomes
from bfcox.data.spec import DataSpec
from bfcox.data.summary_rows import handle_summary_rows
from bfcox.data.table import CENSORED, EVENT, TIE_TOLERANCE, ColumnLabels, SurvivalTable
from bfcox.data.timing import read_start, read_timing
from bfcox.io.cells import build_cell_error, to_labels
from bfcox.io.tables import find_optional_column


@dataclass(frozen=True)
class TrialData:
    """A trial's patients, read and validated once.

    `table` is what was known at the cutoff, and `uncut_table` ignores the cutoff. The source in
    `spec` is the data frame in memory, from which further columns can be read. `path` is the file
    that it came from, if any.
    """

    table: SurvivalTable
    uncut_table: SurvivalTable
    spec: DataSpec
    path: Path | None


def load_data(spec: DataSpec) -> TrialData:
    """Read and validate a trial."""
    if spec.control is not None or spec.treated is not None:
        require_arm(spec)
    path = Path(spec.source) if isinstance(spec.source, str | os.PathLike) else None
    spec = replace(spec, source=read_source(spec))
    uncut_table = read_patients(select_rows(replace(spec, cutoff=None)))
    table = uncut_table if spec.cutoff is None else _apply_cutoff(uncut_table, spec.cutoff)
    return TrialData(table, uncut_table, spec, path)


def require_arm(spec: DataSpec) -> None:
    if spec.arm is None:
        raise InputError("Name the column that holds the two arms with --arm.")


def select_rows(spec: DataSpec) -> ColumnReader:
    """Return a reader of the rows that are patients and meet `spec.where`."""
    columns = ColumnReader(spec)
    handle_summary_rows(columns)
    columns.apply_conditions()
    return columns


def read_patients(columns: ColumnReader) -> SurvivalTable:
    """Build the validated table of the selected rows, cut at `spec.cutoff` if that is set."""
    spec = columns.spec
    _validate_distinct_roles(columns)
    _validate_single_endpoint(columns)
    table = _read_columns(columns)
    if (complete := columns.exclude_incomplete_rows()) is not None:
        table = table.take(complete)
    table = _drop_empty_intervals(table, columns)
    identifier, patient = identify_patients(table, columns)
    table = replace(
        table,
        patient=patient,
        ids=None if identifier is None else np.asarray(columns[identifier].array),
        flow=Flow(columns.rows_read, len(table), tuple(columns.left_out)),
    ).with_updated_flow()
    if table.covariates:
        validate_covariates(table)
    return table if spec.cutoff is None else _apply_cutoff(table, spec.cutoff)


def _read_columns(columns: ColumnReader) -> SurvivalTable:
    """Build the table of the two arms' rows, still including those with missing values."""
    spec = columns.spec
    is_treated, control, treated = None, "control", "treated"
    if spec.arm is not None:
        is_treated, control, treated = read_arms(columns)
    time, calendar, unit = read_timing(columns)
    outcome, values = read_outcomes(columns)
    start = read_start(columns, time, unit)
    stratum, stratum_values = _read_strata(columns, spec.strata)
    frailty = None if spec.frailty is None else columns.read_labels(spec.frailty)
    return SurvivalTable(
        time,
        np.array([*(value.cause == EVENT for value in values), False])[outcome],
        is_treated,
        start,
        stratum,
        group=frailty.codes if frailty else None,
        rows=columns.rows,
        covariates=read_covariates(columns),
        calendar=calendar,
        outcome=outcome,
        labels=ColumnLabels(
            time=_format_column_name(spec.time) or "follow-up",
            time_unit=unit,
            arm=_format_column_name(spec.arm),
            control=control,
            treated=treated,
            strata=tuple(escape_unprintable(str(name)) for name in spec.strata),
            stratum_values=stratum_values,
            frailty=_format_column_name(spec.frailty),
            groups=frailty.names if frailty else (),
            outcomes=values,
            notes=tuple(columns.notes),
        ),
    )


def _format_column_name(name: Any) -> str | None:
    return None if name is None else escape_unprintable(str(name))


def _validate_distinct_roles(columns: ColumnReader) -> None:
    role_by_column: dict[Any, str] = {}
    for role in ("time", "end", "event", "censor", "arm"):
        for name in columns.find_columns(getattr(columns.spec, role)):
            if role_by_column.setdefault(name, role) != role:
                raise InputError(
                    f"--{role_by_column[name]} and --{role} both name the column '{name}'."
                )


def _validate_single_endpoint(columns: ColumnReader) -> None:
    name = find_optional_column(columns.frame, "PARAMCD")
    if name is None:
        return
    is_complete = ~np.any(
        [np.zeros(len(columns.frame), dtype=bool), *columns.missing_masks.values()], axis=0
    )
    endpoints = to_labels(columns[name][is_complete]).names
    if len(endpoints) > 1:
        raise InputError(
            f"Column '{name}' holds several endpoints: {format_list(endpoints)}."
            f" Pick one, as in `--where {name}={endpoints[0]}`."
        )


def _drop_empty_intervals(table: SurvivalTable, columns: ColumnReader) -> SurvivalTable:
    """Exclude censored rows with start = time, which are never at risk. Reject such an event."""
    if table.start is None:
        return table
    empty = table.start * (1 + TIE_TOLERANCE) >= table.time
    if (is_invalid := empty & (table.cause != CENSORED)).any() or empty.all():
        problem = "is not before the end of follow-up"
        advice = "An event needs an interval: move its start a little earlier."
        raise build_cell_error(
            columns[columns.spec.start], is_invalid | empty.all(), problem, advice
        )
    columns.exclude_rows(empty, EmptyInterval())
    return table.take(~empty) if empty.any() else table


def _read_strata(
    columns: ColumnReader, names: Sequence[Any]
) -> tuple[np.ndarray | None, tuple[tuple[str, ...], ...]]:
    """Return each row's stratum code, and for each code the values of the columns `names`."""
    if not names:
        return None, ()
    labels = [columns.read_labels(name) for name in names]
    stratum = np.maximum(labels[0].codes, 0)  # rows with a missing value are rejected or dropped
    for next_labels in labels[1:]:
        stratum = pd.factorize(
            stratum * len(next_labels.names) + np.maximum(next_labels.codes, 0), sort=True
        )[0]
    sizes = np.bincount(stratum)
    representative_row = np.zeros(len(sizes), dtype=np.intp)
    representative_row[stratum] = np.arange(len(stratum))
    value_texts = [
        np.array([*column_labels.names, ""], object)[
            column_labels.codes[representative_row]
        ].tolist()
        for column_labels in labels
    ]
    values = tuple(zip(*value_texts, strict=True))
    if singletons := ["/".join(values[code]) for code in np.flatnonzero(sizes == 1).tolist()]:
        columns.notes.append(SingletonStrata(tuple(singletons)))
    return stratum, values


def _apply_cutoff(table: SurvivalTable, cutoff: Any) -> SurvivalTable:
    assert table.calendar is not None
    cut_table = table.cut(table.calendar.parse_time("cutoff", cutoff))
    if not len(cut_table):
        raise InputError(f"Nobody was enrolled by the cutoff, {cutoff}.")
    return cut_table
