"""Detection of the patient identifier column, and of duplicate or overlapping rows."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.data.columns import ColumnReader
from bfcox.data.table import TIE_TOLERANCE, SurvivalTable
from bfcox.io.cells import build_cell_error, format_row_numbers, parse_label_number, to_identifiers
from bfcox.io.dates import is_date_column
from bfcox.io.names import make_name_key

_NUMBER = "(?:id|identifier|no|nr|num|number|nummer|numero|code|key|uid|uuid|barcode)"
_PERSON = (
    "(?:patient(?:e|en|s)?|paciente|paziente|pat|subject|subj|participant|person|proband(?:en)?)"
)
_PATIENT_NAME = re.compile(
    rf"(?:unique|study|trial|bcr)?{_PERSON}(?:study|trial)?{_NUMBER}?|{_NUMBER}{_PERSON}"
    rf"|(?:pt|sub|record|individual|nhs|medicalrecord|screening|randomi[sz]ation){_NUMBER}"
    rf"|id{_NUMBER}?|usubjid|pid|pidnum|mrn|eid|seqn"
)
# These identify a patient in some tables, and a study, a matched set or a hospital in others.
_AMBIGUOUS_NAME = re.compile(
    r"(?:case|study|trial|sample|submitter|animal|mouse|child|infant|rand|enroll?ment|hospital"
    rf"|unique|anon|pseudo){_NUMBER}|case|record|animal|mouse|individual|uid|sid|rid|identifier"
)
_CENTRE_NAME = re.compile(
    rf"(?:site|cent(?:er|re)|inst|institution|hospital|clinic|study|trial|country){_NUMBER}?"
)
_MAX_ROWS_PER_PATIENT = 4  # on average, in a column with an ambiguous name
_SCREENED_ROWS = 5000
_COINCIDENCE_PROBABILITY = 1e-6
_MIN_DISTINCT_TIMES = 20  # with fewer, all rows might be paired by coincidence


def identify_patients(table: SurvivalTable, columns: ColumnReader) -> tuple[Any, np.ndarray | None]:
    """Return the identifier's label or None, and patient codes if any patient has several rows.

    Several rows for a patient are rejected, unless they are intervals that do not overlap.
    """
    for name in _iter_identifier_columns(table, columns):
        patient = _encode_repeated_patients(columns, name)
        if patient is not None:
            _validate_repeated_patients(table, columns[name], patient)
            return name, patient
    name = find_identifier_column(columns)
    if name is None and columns.spec.id is None:
        _reject_duplicated_table(table, columns)
    return name, None


def find_identifier_column(columns: ColumnReader) -> Any:
    """Return the column that `--id` names, else the first with an identifier's name, else None."""
    if columns.spec.id is not None:
        return None if _is_identifier_disabled(columns) else columns[columns.spec.id].name
    return next(iter(_find_matching_columns(columns, _PATIENT_NAME)), None)


def _is_identifier_disabled(columns: ColumnReader) -> bool:
    return str(columns.spec.id).casefold() == "none"


def _find_matching_columns(columns: ColumnReader, pattern: re.Pattern[str]) -> list[Any]:
    """Return the unique column labels that match `pattern`, with USUBJID and then ID first."""
    labels = columns.frame.columns
    matches = [
        name for name in labels[~labels.duplicated(keep=False)] if _match_column_name(name, pattern)
    ]
    return sorted(
        matches, key=lambda name: (make_name_key(name) != "usubjid", make_name_key(name) != "id")
    )


def _match_column_name(label: Any, pattern: re.Pattern[str]) -> bool:
    """Match `label`, ignoring text in parentheses and a table prefix, as in `cases.case_id`."""
    name = re.sub(r"\(.*\)", "", str(label))
    last_part = make_name_key(name.rpartition(".")[2])
    if pattern.fullmatch(last_part) and not re.fullmatch(_NUMBER, last_part):  # not `family.id`
        return True
    return bool(pattern.fullmatch(make_name_key(name)))


def _iter_identifier_columns(table: SurvivalTable, columns: ColumnReader) -> Iterator[Any]:
    """Yield the columns that identify patients: by `spec.id`, by name, and then by content."""
    spec = columns.spec
    if spec.id is not None:
        if not _is_identifier_disabled(columns):
            yield columns[spec.id].name
        return
    clusters = columns.find_columns(*spec.strata, spec.frailty)
    named = _find_matching_columns(columns, _PATIENT_NAME)
    if clusters & set(named):  # such as a patient's two eyes
        return
    if named and make_name_key(named[0]) == "usubjid":  # unique across sites, unlike SUBJID
        yield named[0]
        return
    used = clusters | columns.find_columns(
        *(spec.time, spec.event, spec.censor, spec.arm, spec.start),
        *(spec.enrolled, spec.end, *spec.covariates, *spec.categorical),
    )
    named = [name for name in named if make_name_key(name) == "id" or name not in used]
    for name in named:
        if make_name_key(name) == "id" or not _has_only_valid_repeats(table, columns, name):
            yield name
    for name in [] if named else _find_matching_columns(columns, _AMBIGUOUS_NAME):
        if name not in used and _has_few_rows_per_patient(columns, name):
            yield name
    labels = columns.frame.columns
    others = [name for name in labels[~labels.duplicated(keep=False)] if name not in used]
    yield from _iter_duplicate_key_columns(
        table, columns, [name for name in others if name not in named]
    )


def _encode_repeated_patients(columns: ColumnReader, name: Any) -> np.ndarray | None:
    """Return each row's patient code, or None if no patient has two rows. Blanks are distinct."""
    column = columns[name]
    if _is_provably_unique(column):
        return None
    codes = to_identifiers(column, columns.missing)
    count = codes.max() + 1
    if count == np.count_nonzero(codes >= 0):
        return None
    return np.where(codes < 0, count + np.arange(len(codes)), codes)


def _is_provably_unique(column: pd.Series) -> bool:
    """Fast check of the usual case. True proves the cells unique; False is inconclusive."""
    cells = np.asarray(column.array)
    if cells.dtype.kind not in "iuf":
        try:
            cells = np.fromiter(map(hash, map(str.strip, cells)), np.int64, len(cells))
        except TypeError:
            return False
    return _is_strictly_increasing(cells) or _is_strictly_increasing(np.sort(cells))


def _is_strictly_increasing(numbers: np.ndarray) -> bool:
    return bool((numbers[1:] > numbers[:-1]).all())


def _has_only_valid_repeats(table: SurvivalTable, columns: ColumnReader, name: Any) -> bool:
    """Whether the column is unique, is a category, or numbers the patients within each centre."""
    patient = _encode_repeated_patients(columns, name)
    if patient is None:
        return True
    row_counts = np.bincount(patient)
    if (
        np.count_nonzero(row_counts) <= 5 and row_counts.max() > 5
    ):  # such as inpatient and outpatient
        return table.start is None
    arm_or_time = table.time if table.treated is None else table.treated
    is_duplicate = pd.DataFrame({"patient": patient, "mark": arm_or_time}).duplicated()
    if is_duplicate.sum() == len(patient) - np.count_nonzero(
        row_counts
    ):  # no identifier occurs in both arms
        return False
    if (
        table.treated is not None and not is_duplicate.any()
    ):  # one row in each arm, as with two eyes
        return False
    return any(
        not pd.DataFrame({"patient": patient, "centre": columns[centre].array}).duplicated().any()
        for centre in _find_matching_columns(columns, _CENTRE_NAME)
    )


def _has_few_rows_per_patient(columns: ColumnReader, name: Any) -> bool:
    patient = _encode_repeated_patients(columns, name)
    if patient is None:
        return False
    count = int(np.count_nonzero(np.bincount(patient)))
    return count >= 10 and len(patient) <= _MAX_ROWS_PER_PATIENT * count


def _iter_duplicate_key_columns(
    table: SurvivalTable, columns: ColumnReader, names: list[Any]
) -> Iterator[Any]:
    """Yield the columns whose equal cells mark rows with the same time, outcome and arm.

    The agreement must be too improbable for a coincidence. This distinguishes a duplicated patient
    from a matched pair or a litter, whatever the column's name. A sample of rows rules out most
    columns; it includes rows with tied times, as duplicates would be.
    """
    screened = np.arange(min(len(table), _SCREENED_ROWS))
    if len(table) > _SCREENED_ROWS:
        tied = np.isin(table.time, table.time[:: len(table) // 8])
        screened = np.union1d(screened, np.flatnonzero(tied)[: 10 * _SCREENED_ROWS])
    sample = table.take(screened)
    if len(np.unique(sample.time)) == len(sample):
        return
    sample_frame = columns.frame.iloc[screened]
    for name in names:
        column = columns.frame[name]
        if not len(_find_duplicate_rows(sample, sample_frame[name])) or not _is_identifier_like(
            column
        ):
            continue
        duplicate_rows = _find_duplicate_rows(table, column)
        if table.event[
            duplicate_rows
        ].any():  # a household may well enrol, and be censored, together
            threshold = (
                0.1 if _match_column_name(name, _AMBIGUOUS_NAME) else _COINCIDENCE_PROBABILITY
            )
            if (
                _estimate_match_probability(table, column, duplicate_rows) ** len(duplicate_rows)
                < threshold
            ):
                yield name


def _encode_event_and_arm(table: SurvivalTable) -> np.ndarray:
    """Return each row's code from 0 to 3: event + 2 * treated."""
    return table.event + (0 if table.treated is None else 2 * table.treated)


def _find_duplicate_rows(table: SurvivalTable, column: pd.Series) -> np.ndarray:
    """Return one row index per repeated cell; none if equal cells differ in time, event or arm."""
    no_rows = np.empty(0, dtype=np.intp)
    try:
        if column.dtype.kind not in "iufb":
            column = column.mask(column.isin(["", "NA"]))
        codes, cells = pd.factorize(column.array)
    except TypeError:  # cells that hold lists
        return no_rows
    rows = np.flatnonzero(codes >= 0)
    representative_row = np.zeros(len(cells), dtype=np.intp)
    representative_row[codes[rows]] = rows
    copies = rows[representative_row[codes[rows]] != rows]
    originals, event_arm_codes = representative_row[codes[copies]], _encode_event_and_arm(table)
    differ = (table.time[copies] != table.time[originals]) | (
        event_arm_codes[copies] != event_arm_codes[originals]
    )
    return no_rows if differ.any() else np.unique(originals)


def _estimate_match_probability(
    table: SurvivalTable, column: pd.Series, duplicate_rows: np.ndarray
) -> float:
    """Estimate the probability that two distinct patients like `duplicate_rows` look identical.

    If `column` is a monotone function of follow-up, equal times are expected, so only event and arm
    count.
    """
    numbers = column.astype(str).str.extract(r"(\d+)")[0].astype(float).to_numpy()
    ranks = pd.DataFrame({"number": numbers, "time": table.time})
    event_arm_codes = _encode_event_and_arm(table)
    if abs(ranks.corr("spearman").to_numpy()[0, 1]) > 0.9:
        return float(
            np.sum((np.bincount(event_arm_codes[duplicate_rows]) / len(duplicate_rows)) ** 2)
        )
    outcome_codes = 4 * pd.factorize(table.time)[0] + event_arm_codes
    return float(np.mean(np.bincount(outcome_codes)[outcome_codes[duplicate_rows]]) / len(table))


def _is_identifier_like(column: pd.Series) -> bool:
    """Whether the first cells could be identifiers: they are neither dates nor fractions."""
    numbers = (parse_label_number(str(cell)) for cell in column.iloc[:100].dropna().tolist())
    return not is_date_column(column) and all(n is None or n.is_integer() for n in numbers)


def _reject_duplicated_table(table: SurvivalTable, columns: ColumnReader) -> None:
    """Reject a table in which every row occurs several times, as when an export is appended twice.

    A table of at most three columns may be expanded counts, and is accepted.
    """
    sampled_times = table.time[:: max(1, len(table) // 8)]
    if np.gcd.reduce([np.count_nonzero(table.time == time) for time in sampled_times]) == 1:
        return
    if len(columns.frame.columns) <= 3 or len(np.unique(table.time)) < _MIN_DISTINCT_TIMES:
        return
    rows = pd.util.hash_pandas_object(columns.frame.astype(str), index=False)
    if (copies := np.gcd.reduce(rows.value_counts().to_numpy())) > 1:
        raise InputError(
            f"The table holds every row {copies} times. The copies are"
            f" {format_row_numbers(rows.index[rows.duplicated()])}. Remove them or, if they are"
            " other patients, add `--id none`."
        )


def _validate_repeated_patients(table: SurvivalTable, ids: pd.Series, patient: np.ndarray) -> None:
    """Reject a patient with several rows, unless they are disjoint (start, time] intervals."""
    id_advice = "If it names no patients, give the right column to --id, or add `--id none`."
    if table.start is None:
        raise build_cell_error(
            ids,
            np.bincount(patient)[patient] > 1,
            "repeats a patient",
            "Keep one row for each with --where. If the rows are intervals, add"
            " --start; if they are a patient's eyes or the like, name this column in --frailty or"
            f" --strata. {id_advice}",
        )
    order = np.lexsort((table.start, patient))
    earlier, later = order[:-1], order[1:]
    is_overlapping = (patient[earlier] == patient[later]) & (
        table.start[later] * (1 + TIE_TOLERANCE) < table.time[earlier]
    )
    if is_overlapping.any():
        is_invalid = np.isin(
            np.arange(len(patient)), [earlier[is_overlapping], later[is_overlapping]]
        )
        advice = f"If the table holds several endpoints, pick one with --where. {id_advice}"
        raise build_cell_error(ids, is_invalid, "has a patient with overlapping intervals", advice)
