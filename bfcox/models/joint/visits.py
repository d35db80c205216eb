"""Reading markers from a long table, which has a row for each visit of each patient."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, format_list
from bfcox.base.presentation import Note
from bfcox.cox.likelihood.risk_sets import Floats, Indices
from bfcox.data.columns import ColumnReader
from bfcox.data.identifiers import find_identifier_column
from bfcox.data.load import read_patients, select_rows
from bfcox.data.spec import DataSpec
from bfcox.data.table import TIE_TOLERANCE, SurvivalTable
from bfcox.io.cells import (
    build_cell_error,
    format_identifier,
    format_row_numbers,
    normalise_label,
    to_identifiers,
    to_labels,
    to_numbers,
)
from bfcox.models.notes import ExcludedVisitsNote, MergedVisitsNote, VisitExclusion
from bfcox.models.spec import MarkerSpec

MAX_MARKERS = 20
MAX_MARKER_CELLS = 100_000
_WINDOW_FRACTION = 0.05
_PATIENT_LEVEL_ROLES = ("time", "event", "censor", "arm", "start", "enrolled", "end")


@dataclass(frozen=True)
class Visits:
    """Visits sorted by `patient` (a row index of the survival table) and `time`.

    `values` is shaped (visits, markers), with NaN for a missing value.
    """

    patient: Indices
    time: Floats
    values: Floats
    names: tuple[str, ...]
    notes: tuple[Note, ...] = ()  # on the rows that were excluded or merged


def load_visits(data: DataSpec, spec: MarkerSpec) -> tuple[SurvivalTable, Visits]:
    """The patients, one row each, and their visits during follow-up."""
    patients = select_rows(data)
    identifier = find_identifier_column(patients)
    if identifier is None:
        raise InputError("The joint model needs --id, which says whose visit a row is.")
    patients.spec = replace(patients.spec, id=identifier)
    if spec.source is not None:
        long_table = ColumnReader(
            replace(data, source=spec.source, id=identifier, time=spec.visit_column, sheet=None)
        )
    else:
        long_table = copy(patients)
        _collapse_patient_rows(patients, identifier)
    known_ids = patients[identifier]
    _encode_patient_ids(known_ids)
    table = read_patients(patients)
    if spec.source is None:  # sort by identifier, so that the draws do not depend on the row order
        ids = pd.Series(table.ids)
        table = table.take(np.lexsort((ids.to_numpy(str), to_labels(ids, missing=()).codes)))
    if table.patient is not None:
        raise InputError("The joint model takes one row, not several intervals, for each patient.")

    measurements = _read_measurements(long_table, spec, table, identifier, known_ids)
    _check_variation(measurements)
    window = _choose_window(measurements, spec.window)
    visits = _merge_assays(measurements, window)
    notes = measurements.notes
    if merged_count := len(measurements.time) - len(visits.time):
        notes += (MergedVisitsNote(window, merged_count),)
    return table, replace(visits, notes=notes)


def _read_measurements(
    long_table: ColumnReader,
    spec: MarkerSpec,
    table: SurvivalTable,
    identifier: Any,
    known_ids: pd.Series,
) -> Visits:
    """One row per patient of `table` and measurement time, within that patient's follow-up."""
    names = [long_table[name].name for name in spec.columns]
    _validate_markers(names, table, len(long_table.frame))
    time, *markers = (
        _read_finite_numbers(long_table, name) for name in [spec.visit_column, *names]
    )
    values = np.column_stack(markers)
    patient = _match_patients(long_table[identifier], known_ids, table)
    undated = np.isnan(time) & ~np.isnan(values).all(axis=1) & (patient >= 0)
    if undated.any() and not long_table.spec.drop_missing:
        raise InputError(
            f"Missing values in column '{spec.visit_column}',"
            f" {format_row_numbers(long_table.frame.index[undated])}. --drop-missing leaves these"
            " rows out."
        )
    # A value applies from just after its visit, so one measured at the end of follow-up is unused.
    late = (patient >= 0) & (time > 0) & (time * (1 + TIE_TOLERANCE) >= table.time[patient])
    exclusions: dict[VisitExclusion, np.ndarray] = {
        "undated": undated,
        "unmatched": patient < 0,
        "late": late,
    }
    notes = tuple(
        ExcludedVisitsNote(reason, int(mask.sum()))
        for reason, mask in exclusions.items()
        if mask.any()
    )
    included = (patient >= 0) & ~np.isnan(time) & ~late
    rows = pd.DataFrame(values, index=long_table.frame.index)[included]
    visits = _merge_simultaneous_rows(
        rows, patient[included], time[included], tuple(map(str, names))
    )
    return replace(visits, notes=notes)


def _collapse_patient_rows(columns: ColumnReader, identifier: Any) -> None:
    """Reduce `columns` to one row per patient. Non-missing patient-level values must agree."""
    patient = _encode_patient_ids(columns[identifier])
    first_row = np.unique(patient, return_index=True)[1]
    frame = columns.frame.copy()
    spec = columns.spec
    names = [name for role in _PATIENT_LEVEL_ROLES if (name := getattr(spec, role)) is not None]
    names += [*spec.strata, *spec.covariates, *spec.categorical]
    for name in names:
        column = columns[name]
        codes = to_labels(column, columns.missing).codes
        filled = np.flatnonzero(codes >= 0)
        source_row = first_row.copy()
        filled_patients, first_filled = np.unique(patient[filled], return_index=True)
        source_row[filled_patients] = filled[first_filled]
        differs = (codes >= 0) & (codes != codes[source_row][patient])
        if differs.any():
            advice = "Repeat a patient's follow-up, outcome and covariates on all of their rows."
            raise build_cell_error(column, differs, "changes within a patient", advice)
        frame[column.name] = column.array[source_row[patient]]
    columns.frame = frame
    is_repeat = first_row[patient] != np.arange(len(patient))
    columns.exclude_rows(is_repeat, "a patient's further rows, read for their markers alone")


def _encode_patient_ids(ids: pd.Series) -> Indices:
    codes = to_identifiers(ids, missing=())
    if (codes < 0).any():
        raise build_cell_error(ids, codes < 0, "is empty", "Every row must name its patient.")
    return codes


def _match_patients(ids: pd.Series, known_ids: pd.Series, table: SurvivalTable) -> Indices:
    """For each of `ids`, the patient's row index in `table`, or -1 if the patient is not in it.

    An identifier without an exact match is matched ignoring case, provided that this is unique.
    """
    _encode_patient_ids(ids)
    row_of = dict.fromkeys(map(format_identifier, known_ids.tolist()), -1)
    analysed = map(format_identifier, np.asarray(table.ids).tolist())
    row_of |= {text: row for row, text in enumerate(analysed)}
    rows_by_key = defaultdict(list)
    for text, row in row_of.items():
        rows_by_key[normalise_label(text)].append(row)
    texts = map(format_identifier, ids.tolist())
    matches = [
        [row_of[t]] if t in row_of else rows_by_key.get(normalise_label(t), [-1]) for t in texts
    ]
    if (is_ambiguous := np.array([len(rows) > 1 for rows in matches])).any():
        raise build_cell_error(
            ids, is_ambiguous, "could name several patients", "Spell it as theirs is."
        )
    rows = np.array([rows[0] for rows in matches])
    if (rows < 0).all():
        raise InputError(f"No value of '{ids.name}' in the marker table names a known patient.")
    return rows


def _read_finite_numbers(columns: ColumnReader, name: Any) -> Floats:
    values = to_numbers(columns[name], columns.decimal, columns.missing, offer_missing=True)
    if np.isinf(values).any():
        raise build_cell_error(columns[name], np.isinf(values), "is infinite")
    return values


def _validate_markers(names: list[Any], table: SurvivalTable, row_count: int) -> None:
    regressor_names = [table.labels.arm, *(covariate.name for covariate in table.covariates)]
    if duplicates := {name for name in names if [*names, *regressor_names].count(name) > 1}:
        raise InputError(
            f"Name each marker once, and not as a covariate too: {format_list(duplicates)}."
        )
    cell_count = len(names) * max(row_count, len(table))
    if len(names) > MAX_MARKERS or cell_count > MAX_MARKER_CELLS:
        raise InputError(
            f"There are {len(names)} markers and {cell_count:,} marker values, missing ones"
            f" included; the limits are {MAX_MARKERS} and {MAX_MARKER_CELLS:,}."
        )


def _merge_simultaneous_rows(
    rows: pd.DataFrame, patient: Indices, time: Floats, names: tuple[str, ...]
) -> Visits:
    same_time = rows.groupby([patient, time])
    has_conflict = (same_time.transform("min") < same_time.transform("max")).any(axis=1)
    if has_conflict.any():
        raise InputError(
            "A patient has two values of a marker at one time:"
            f" {format_row_numbers(rows.index[has_conflict])}."
        )
    merged = same_time.last()
    patient, time = (merged.index.get_level_values(level).to_numpy() for level in (0, 1))
    return Visits(patient, time, merged.to_numpy(dtype=float), names)


def _choose_window(visits: Visits, requested: float | None) -> float:
    """The requested window, or else 5% of the median gap between measurements of one marker."""
    if requested is not None:
        return requested
    intervals = [
        np.diff(visits.time[measured])[np.diff(visits.patient[measured]) == 0]
        for measured in ~np.isnan(visits.values.T)
    ]
    return _WINDOW_FRACTION * float(np.median(np.concatenate(intervals)))


def _merge_assays(visits: Visits, window: float) -> Visits:
    """Merge a patient's rows of different markers within `window`, such as assays of one sample.

    The merged visit has the last row's time, so that no value is used before it was measured.
    """
    measured = (~np.isnan(visits.values)) @ (1 << np.arange(len(visits.names)))
    first_rows = np.empty(len(measured), dtype=np.intp)
    first, visit_markers = 0, 0
    for row, markers in enumerate(measured.tolist()):
        is_within_window = visits.time[row] - visits.time[first] <= window * (1 + TIE_TOLERANCE)
        if (
            visit_markers & markers
            or not is_within_window
            or visits.patient[row] != visits.patient[first]
        ):
            first, visit_markers = row, 0
        first_rows[row], visit_markers = first, visit_markers | markers
    last = np.append(np.diff(first_rows) > 0, True)
    values = pd.DataFrame(visits.values).groupby(first_rows).last().to_numpy(dtype=float)
    return Visits(visits.patient[last], visits.time[last], values, visits.names)


def _check_variation(visits: Visits) -> None:
    by_patient = pd.DataFrame(visits.values, columns=visits.names).groupby(visits.patient)
    changes = (by_patient.max() > by_patient.min()).any()
    if not changes.all():
        raise InputError(
            f"No patient has two different values of {format_list(changes.index[~changes])} during"
            " follow-up. A marker must be measured repeatedly; a fixed value goes in --covariates."
        )
