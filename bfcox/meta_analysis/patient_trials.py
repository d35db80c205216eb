"""Read the trials of a meta-analysis from one table of all their patients."""

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable, format_list
from bfcox.base.formats import format_level_names
from bfcox.base.presentation import Note
from bfcox.base.values import ColumnName
from bfcox.data.columns import ColumnReader
from bfcox.data.identifiers import find_identifier_column
from bfcox.data.load import read_patients, select_rows
from bfcox.data.spec import DataSpec
from bfcox.data.table import SurvivalTable
from bfcox.evidence.curves.patients import build_multi_table_curve
from bfcox.evidence.periods import fit_cox_estimate
from bfcox.evidence.results import Arm
from bfcox.evidence.spec import AnalysisSpec
from bfcox.io.cells import Labels, to_identifiers
from bfcox.io.estimates.checks import (
    find_repeated_keys,
)
from bfcox.io.names import make_name_key
from bfcox.meta_analysis.trials import (
    PatientModel,
    TrialEntry,
    Trials,
    UninformativeTrialsNote,
    parse_years,
    validate_trial_count,
)


def read_patient_trials(
    data: DataSpec,
    analysis: AnalysisSpec,
    trial_column: ColumnName | None,
    year_column: ColumnName | None,
) -> Trials:
    columns = select_rows(data)
    if columns.find_columns(trial_column) & columns.find_columns(data.arm, data.frailty):
        raise InputError("The column of --trial cannot also be that of --arm or --frailty.")
    labels, rows = columns.read_labels(trial_column), columns.rows
    year_cells = None if year_column is None else columns[year_column]
    _make_ids_unique(columns, labels)
    table = read_patients(columns)
    analysed = table.locate_rows(rows)
    trial_rows = pd.Series(analysed).groupby(labels.codes[analysed]).indices
    validate_trial_count(len(trial_rows))
    names = format_level_names(
        escape_unprintable(str(trial_column)), *(labels.names[code] for code in trial_rows)
    )
    tables = [table.take(trial_table) for trial_table in trial_rows.values()]
    if copies := find_repeated_keys(map(_compute_fingerprint, tables)):
        raise InputError(
            f"The trials {format_list([names[index] for index in copies[0]])} have the same"
            " patients. A trial may count once: leave the copies out with --where."
        )

    entries = []
    for name, trial_table, indices in zip(names, tables, trial_rows.values(), strict=True):
        year = None if year_cells is None else max(parse_years(year_cells.iloc[analysed[indices]]))
        estimate = fit_cox_estimate(trial_table, analysis)
        entries.append(
            TrialEntry(
                name, year, estimate, trial_table.count_patients(), int(trial_table.event.sum())
            )
        )
    curve = build_multi_table_curve(tables, analysis)
    notes: tuple[Note, ...] = table.labels.notes
    if not curve.informative.any():
        raise InputError("No trial compares the arms: each has one arm only, or no events.")
    if uninformative := [
        name for name, used in zip(names, curve.informative, strict=True) if not used
    ]:
        notes += (UninformativeTrialsNote(tuple(uninformative)),)
    arm_names = format_level_names(table.labels.arm, table.labels.control, table.labels.treated)
    control, treated = (
        Arm(name, table.count_patients(mask), int(table.event[mask].sum()))
        for name, mask in zip(arm_names, (~table.arm, table.arm), strict=True)
    )
    return Trials(
        entries=tuple(entries),
        curve=curve,
        flow=table.flow,
        notes=notes,
        arms=(control, treated),
        competing=table.labels.causes[2:],
        patient_model=_build_patient_model(data, analysis),
    )


def _build_patient_model(data: DataSpec, analysis: AnalysisSpec) -> PatientModel:
    return PatientModel(
        model=analysis.model,
        strata=tuple(map(str, data.strata)),
        covariates=tuple(map(str, dict.fromkeys([*data.covariates, *data.categorical]))),
        frailty=None if data.frailty is None else str(data.frailty),
        is_exact=analysis.is_exact,
    )


def _make_ids_unique(columns: ColumnReader, trial: Labels) -> None:
    """Prefix identifiers with the trial if trials share any: they are unique only within one.

    CDISC's USUBJID is unique across trials, and is not changed.
    """
    if (name := find_identifier_column(columns)) is None:
        return
    cells = columns.frame[name]
    patient = to_identifiers(cells, columns.missing)
    pairs = pd.DataFrame({"trial": trial.codes, "patient": patient})[patient >= 0].drop_duplicates()
    if pairs["patient"].duplicated().any() and make_name_key(name) != "usubjid":
        prefix = np.array([*trial.names, ""], dtype=object)[trial.codes] + "/"
        id_text = cells.astype(str).groupby(patient).transform("first")
        columns.replace_column(name, (prefix + id_text.astype(object)).where(patient >= 0))


def _compute_fingerprint(table: SurvivalTable) -> bytes | None:
    """A key that is independent of row order. None for a trial small enough to match by chance."""
    rows = np.array([table.time, table.event, table.arm])
    return rows[:, np.lexsort(rows)].tobytes() if len(np.unique(table.time)) >= 10 else None
