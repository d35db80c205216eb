"""Read the trials of a meta-analysis from a table of published results."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, escape_unprintable
from bfcox.base.presentation import Note
from bfcox.base.values import ColumnName
from bfcox.data.flow import Flow, LeftOut
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import PublishedEstimate, PublishedLikelihood
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.published_table import ResultTableSpec, parse_included_rows, read_results
from bfcox.io.cells import build_cell_error, format_row_numbers, to_numbers
from bfcox.io.estimates.checks import (
    find_named_columns,
    find_repeated_keys,
    reject_repeated_trials,
    validate_studies,
)
from bfcox.io.estimates.table import AUTHOR_NAMES, TRIAL_NAMES, EstimateTable, format_cell
from bfcox.io.tables import find_column, find_optional_column
from bfcox.meta_analysis.trials import (
    DuplicateEstimatesNote,
    TrialEntry,
    Trials,
    UnreadableYearsNote,
    parse_years,
    validate_trial_count,
)

_MAX_DUPLICATE_NOTES = 5
_MAX_LOG_HR = math.log(1e8)


def read_published_trials(
    spec: ResultTableSpec, trial_column: ColumnName | None, year_column: ColumnName | None
) -> Trials:
    table = read_results(spec, trial_column)
    is_kept = table.is_included
    cells = table.cells[is_kept]
    validate_trial_count(len(cells))
    validate_studies(table)
    if (blank := np.isnan(table.rows["hr"].to_numpy()[is_kept])).any():
        raise InputError(
            f"There is no result in {format_row_numbers(cells.index[blank])}. Fill it in, or give"
            " a reason in a column called 'excluded'."
        )
    if "hr" in table.labels or spec.events is not None:
        results = _read_intervals(table, spec)
        likelihood, estimates = (
            PublishedLikelihood.from_estimates(results),
            map(_to_estimate, results),
        )
    else:
        likelihood = _read_log_estimates(table, cells)
        estimates = map(
            CoxEstimate.from_log, likelihood.log_hr.tolist(), likelihood.se.tolist(), strict=False
        )
    names, notes = _read_trial_names(table, cells, likelihood)

    years: Sequence[int | None] = [None] * len(cells)
    if year_column is not None:
        years = parse_years(cells[find_column(cells, year_column)])
    elif (label := find_optional_column(cells, "year")) is not None:
        try:
            years = parse_years(cells[label])
        except InputError as error:
            notes.append(UnreadableYearsNote(str(error)))
    reasons = table.rows["excluded"].value_counts().drop("", errors="ignore")
    left_out = [
        LeftOut(f"excluded: {escape_unprintable(str(reason))}", rows)
        for reason, rows in reasons.items()
    ]
    return Trials(
        entries=tuple(map(TrialEntry, names, years, estimates, strict=False)),
        curve=LogLikelihoodCurve.from_likelihood(likelihood),
        flow=Flow(len(table.cells), len(cells), tuple(left_out)),
        notes=tuple(notes),
    )


def _read_intervals(table: EstimateTable, spec: ResultTableSpec) -> list[PublishedEstimate]:
    rows = list(parse_included_rows(table, spec))
    if invalid_rows := [row for row in rows if row.problem]:
        raise InputError(
            f"Cannot pool {format_row_numbers([row.row for row in invalid_rows])}."
            f" Row {invalid_rows[0].row}: {invalid_rows[0].problem} Every row must be a hazard"
            " ratio with its limits, not their logarithms."
        )
    return [row.result for row in rows if row.result]


def _to_estimate(result: PublishedEstimate) -> CoxEstimate:
    """The estimate with its published limits if they are 95% limits, otherwise converted to 95%."""
    estimate = CoxEstimate.from_log(result.log_hr, result.se)
    if result.level != estimate.level:
        return estimate
    return replace(estimate, lower=result.limits[0], upper=result.limits[1])


def _read_log_estimates(table: EstimateTable, cells: pd.DataFrame) -> PublishedLikelihood:
    """Parse log_hr and se from `cells`, since the intervals in `table` have lost precision."""
    columns = cells[table.labels["log_hr"]], cells[table.labels["se"]]
    log_hr, se = (to_numbers(column, table.decimal) for column in columns)
    if (is_invalid := ~(np.abs(log_hr) <= _MAX_LOG_HR)).any():
        raise build_cell_error(columns[0], is_invalid, "is not a log hazard ratio")
    if (is_invalid := ~(se >= 1e-7)).any():
        raise build_cell_error(columns[1], is_invalid, "is not a standard error")
    return PublishedLikelihood(log_hr, se, np.full(len(se), np.nan))


def _read_trial_names(
    table: EstimateTable, cells: pd.DataFrame, likelihood: PublishedLikelihood
) -> tuple[list[str], list[Note]]:
    """Each row's trial name, and notes on equal estimates. Raises if a trial is repeated."""
    labels, authors = find_named_columns(cells, ("id", *TRIAL_NAMES)), []
    if "trial" in table.labels:
        labels = [table.labels["trial"]]
    elif not any(_has_words(cells[label]) for label in labels):
        authors = find_named_columns(cells, AUTHOR_NAMES)
    advice = "keep one row, or name different trials differently"
    for label in [*labels, *find_named_columns(cells, ["registry_id"])]:
        reject_repeated_trials(cells, label, advice)
    year = find_optional_column(cells, "year")
    years = None if year is None else list(map(format_cell, cells[year].tolist()))
    for label in authors:
        reject_repeated_trials(cells, label, advice, group_keys=years)

    name_columns = sorted([*labels, *authors], key=lambda label: not _has_words(cells[label]))
    cell_names = (
        list(map(format_cell, cells[name_columns[0]].tolist()))
        if name_columns
        else [""] * len(cells)
    )
    if any(cell_names) and not all(cell_names):
        blank_rows = cells.index[np.equal(cell_names, "")]
        raise InputError(
            f"Column '{name_columns[0]}' is blank in {format_row_numbers(blank_rows)}. Name"
            " the trial or, if it is a pooled result, remove it."
        )
    notes: list[Note] = []
    for indices in find_repeated_keys(
        zip(likelihood.log_hr.tolist(), likelihood.se.tolist(), strict=True)
    ):
        rows = tuple(cells.index[indices])
        if not any(cell_names):
            raise InputError(
                f"The figures are the same in {format_row_numbers(rows)}. If that repeats a"
                " trial, keep one row; if not, name the trials in a column called 'id'."
            )
        notes.append(DuplicateEstimatesNote(rows))
    names = [
        escape_unprintable(name) or f"row {row}"
        for name, row in zip(cell_names, cells.index, strict=True)
    ]
    return names, notes[:_MAX_DUPLICATE_NOTES]


def _has_words(column: pd.Series) -> bool:
    """Whether `column` holds more than serial numbers, which identify rows but not trials."""
    return not all(format_cell(cell).isdecimal() for cell in column.tolist())
