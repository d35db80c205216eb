"""Coding of the arm and covariate columns. An ambiguous coding raises InputError."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bfcox.base.errors import InputError, escape_unprintable, format_list
from bfcox.data.columns import ColumnReader, find_value, split_name_words
from bfcox.data.table import Covariate, SurvivalTable
from bfcox.io.cells import Labels, build_cell_error, normalise_label, parse_label_number

MAX_COVARIATE_COLUMNS = 200
BOOLEAN_WORDS = {"false": False, "true": True}
_MAX_NUMERIC_CATEGORIES = 12
_CONTROL_COLUMN_NAME = re.compile(
    r"(is |on )?(placebo|pbo|control|ctrl|sham|untreated|usual care|no treatment)( arm| group)?"
)


def read_arms(columns: ColumnReader) -> tuple[np.ndarray, str, str]:
    """Return (is_treated for each row, control name, treated name), excluding other arms' rows."""
    spec = columns.spec
    name, control, treated = spec.arm, spec.control, spec.treated
    context = f"Column '{name}'"
    # "NA" is an arm's name, unless the other arms are numbers or are both named.
    labels = columns.read_labels(name, ())
    words = [text for text in labels.values if normalise_label(text) not in columns.missing]
    if len(words) < len(labels.values) and (len(words) > 1 or any(map(_is_number, words))):
        labels = columns.read_labels(name, columns.get_missing_markers(control, treated))

    if len(labels.names) == 1 and control is not None and treated is not None:
        all_treated = labels.find_code(treated) is not None  # the other arm has no patient yet
        find_value(labels, treated if all_treated else control, context)
        names = escape_unprintable(str(control)), escape_unprintable(str(treated))
        return np.full(len(labels.codes), all_treated), *names
    if len(labels.names) < 2:
        raise InputError(
            f"{context} must hold two arms, but holds {format_list(labels.names) or 'none'}."
        )
    control_code, treated_code = _find_arm_codes(columns, labels)
    is_treated = labels.codes == treated_code
    if len(labels.names) > 2:
        is_treated = is_treated[columns.filter_by_codes(name, labels, [control_code, treated_code])]
    return is_treated, labels.names[control_code], labels.names[treated_code]


def _find_arm_codes(columns: ColumnReader, labels: Labels) -> tuple[int, int]:
    """Return the codes of the control and the treated arm among two or more `labels`."""
    spec = columns.spec
    context = f"Column '{spec.arm}'"
    control, treated = (
        None if value is None else find_value(labels, value, context)
        for value in (spec.control, spec.treated)
    )
    if control is not None and treated is not None:
        if control == treated:
            raise InputError(f"--control and --treated both name '{labels.names[control]}'.")
        return control, treated
    if len(labels.names) > 2:
        raise InputError(
            f"{context} holds {len(labels.names):,} arms:"
            f" {columns.format_values(spec.arm, labels)}. Pick two with --control and --treated."
        )
    if control is None:
        control = _infer_control_code(columns, labels) if treated is None else 1 - treated
    return control, 1 - control


def _infer_control_code(columns: ColumnReader, labels: Labels) -> int:
    """Return the code of 0 or false, unless the column's name suggests that 1 marks controls."""
    name = columns.spec.arm
    booleans = [parse_boolean(text) for text in labels.values]
    if None in booleans or booleans[0] == booleans[1]:
        raise InputError(
            f"Column '{name}' holds {format_list(labels.names)}. Name the control arm with"
            " --control."
        )
    control = booleans.index(False)
    if _CONTROL_COLUMN_NAME.fullmatch(split_name_words(columns[name].name)):
        raise InputError(
            f"In '{name}', {labels.names[1 - control]} may mark the controls. Name the"
            " control arm with --control."
        )
    return control


def read_covariates(columns: ColumnReader) -> tuple[Covariate, ...]:
    """Read the covariates. Text, value labels or `spec.categorical` make one categorical."""
    spec = columns.spec
    categorical = [columns[name].name for name in spec.categorical]
    names = [columns[name].name for name in spec.covariates]
    outcomes = columns.find_columns(spec.time, spec.event, spec.censor, spec.end)
    if outcome_covariates := outcomes & {*names, *categorical}:
        raise InputError(
            f"The outcome cannot be a covariate of itself: {format_list(outcome_covariates)}."
        )
    return tuple(
        _read_covariate(columns, name, name in categorical)
        for name in dict.fromkeys(names + categorical)
    )


def _read_covariate(columns: ColumnReader, name: Any, categorical: bool) -> Covariate:
    column = columns[name]
    if column.dtype.kind in "Mm":
        raise InputError(f"Covariate '{name}' holds dates or durations. Convert it to a number.")
    categorical |= column.dtype == "category"
    if not categorical and name in column.attrs.get("value_labels", ()):
        labels = columns.read_labels(name)
        categorical = all(
            label != value for label, value in zip(labels.names, labels.values, strict=True)
        )
    try:
        values = None if categorical else columns.read_numbers(name)
    except InputError as error:
        # A column of numbers with a typo is an error, not a covariate of many categories.
        numeric_count = sum(
            map(_is_number, columns.read_labels(name, allow_equal_numbers=True).values)
        )
        if numeric_count > _MAX_NUMERIC_CATEGORIES:
            raise
        if numeric_count:
            raise InputError(
                f"{error} If it holds categories, add `--categorical {name}`."
            ) from None
        values = None
    if values is None:
        labels = columns.read_labels(name)
        return Covariate(escape_unprintable(str(name)), labels.codes, labels.names)
    if np.isinf(values).any():
        raise build_cell_error(column, np.isinf(values), "is infinite")
    return Covariate(escape_unprintable(str(name)), values)


def validate_covariates(table: SurvivalTable) -> None:
    """Reject covariates that are constant, too many, or collinear with each other or the arm.

    Collinear columns are those that load on an eigenvector of the correlation matrix whose
    eigenvalue is near 0.
    """
    column_count = sum(len(np.unique(c.values)) - 1 if c.levels else 1 for c in table.covariates)
    if column_count > MAX_COVARIATE_COLUMNS:
        raise InputError(
            f"The covariates make {column_count:,} columns; the limit is {MAX_COVARIATE_COLUMNS}."
            " For a column with many categories, use --strata or --frailty."
        )
    matrix, names = table.build_design_matrix()
    constant = [
        covariate.name
        for covariate in table.covariates
        if not any(
            name == covariate.name or name.startswith(f"{covariate.name}[") for name in names
        )
    ]
    if constant:
        raise InputError(f"Constant covariates cannot be adjusted for: {format_list(constant)}.")
    if table.treated is not None and 0 < table.treated.sum() < len(table):
        matrix, names = np.column_stack([table.treated, matrix]), [str(table.labels.arm), *names]
    eigenvalues, eigenvectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(matrix, rowvar=False)))
    is_collinear = np.abs(eigenvectors[:, eigenvalues < 1e-11]).sum(axis=1) > 1e-5
    if is_collinear.any():
        collinear_names = format_list(np.array(names)[is_collinear], 20)
        raise InputError(f"These columns are collinear: {collinear_names}. Leave one of them out.")


def parse_boolean(text: str, vocabulary: Mapping[str, bool] = BOOLEAN_WORDS) -> bool | None:
    """Return the boolean that `text` denotes, as 0, 1 or a word of `vocabulary`; otherwise None."""
    number = parse_label_number(text)  # it may be 1.000 or 1e+00
    return number == 1 if number in (0, 1) else vocabulary.get(normalise_label(text))


def _is_number(text: str) -> bool:
    return parse_label_number(text) is not None
