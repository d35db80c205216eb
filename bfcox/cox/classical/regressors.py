"""The columns of a regression: the arm, if there is one, and then the covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bfcox.base.errors import InputError, format_list, format_suggestion
from bfcox.base.presentation import Note
from bfcox.base.values import Condition
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.table import Covariate, SurvivalTable
from bfcox.io.cells import normalise_label, normalise_text
from bfcox.io.names import make_name_key


@dataclass(frozen=True)
class Regressors:
    """The unscaled design `matrix`, (rows, columns). `terms` names each column's source column."""

    matrix: Floats
    names: tuple[str, ...]
    terms: tuple[str, ...]

    def compute_linear_predictor(self, coefficients: Floats) -> Floats:
        """matrix @ coefficients, but equal rows get exactly equal values, unlike under BLAS."""
        return np.asarray((self.matrix * coefficients).sum(axis=1))


@dataclass(frozen=True)
class ReferenceLevelsNote(Note):
    """The denominator of each hazard ratio."""

    arm: tuple[str, str, str] | None  # (column, treated, control)
    references: tuple[tuple[str, str], ...]  # (covariate, reference level)

    text_module = "descriptives"


def build_regressors(table: SurvivalTable) -> Regressors:
    columns: list[Floats] = [np.empty((len(table), 0))]
    names: list[str] = []
    terms: list[str] = []
    if table.treated is not None:
        columns.append(table.treated[:, None].astype(float))
        names.append(str(table.labels.arm or "arm"))
        terms.append(names[0])
    for covariate in table.covariates:
        matrix, column_names = replace(table, covariates=(covariate,)).build_design_matrix()
        columns.append(matrix)
        names += column_names
        terms += [covariate.name] * len(column_names)
    return Regressors(np.hstack(columns), tuple(names), tuple(terms))


def find_covariate(table: SurvivalTable, name: Any) -> Covariate:
    """The covariate called `name`. Without an exact match, case and punctuation are ignored."""
    for normalise in (str, normalise_text, make_name_key):
        for covariate in table.covariates:
            if normalise(covariate.name) == normalise(str(name)):
                return covariate
    covariate_names = [covariate.name for covariate in table.covariates]
    raise InputError(
        f"'{name}' is not among the covariates"
        f" ({format_list(covariate_names) or 'there are none'})."
        f"{format_suggestion(str(name), covariate_names)}"
    )


def find_level(covariate: Covariate, value: Any) -> int:
    """The code of a category that occurs in the rows analysed."""
    if covariate.levels is None:
        raise InputError(f"'{covariate.name}' is numeric. Add `--categorical {covariate.name}`.")
    level_codes = {covariate.levels[code]: int(code) for code in np.unique(covariate.values)}
    requested_key = normalise_label(f"{value:.15g}" if isinstance(value, float) else str(value))
    for level, code in level_codes.items():
        if normalise_label(level) == requested_key:
            return code
    raise InputError(
        f"'{covariate.name}' has no category '{value}'.{format_suggestion(str(value), level_codes)}"
        f" Its categories: {format_list(level_codes, 12)}."
    )


def find_absorbed_covariates(table: SurvivalTable) -> list[str]:
    """The names of the covariates that are constant within every stratum, and so not estimable."""
    if table.stratum is None:
        return []
    representative_row = np.zeros(table.stratum.max() + 1, dtype=np.intp)
    representative_row[table.stratum] = np.arange(len(table))
    return [
        c.name
        for c in table.covariates
        if (c.values == c.values[representative_row[table.stratum]]).all()
    ]


def with_references(table: SurvivalTable, references: Sequence[Condition]) -> SurvivalTable:
    """A copy of `table` in which each (covariate, level) of `references` is the first level."""
    for name, value in references:
        covariate = find_covariate(table, name)
        code = find_level(covariate, value)
        assert covariate.levels is not None
        order = [code, *(other for other in range(len(covariate.levels)) if other != code)]
        reordered = Covariate(
            covariate.name,
            np.argsort(order)[covariate.values],
            tuple(covariate.levels[i] for i in order),
        )
        table = replace(
            table, covariates=tuple(reordered if c is covariate else c for c in table.covariates)
        )
    return table


def list_reference_notes(table: SurvivalTable) -> list[Note]:
    """One `ReferenceLevelsNote` if `table` has an arm or a categorical covariate, else none."""
    labels = table.labels
    arm = None if table.treated is None else (str(labels.arm), labels.treated, labels.control)
    references = tuple(
        (covariate.name, covariate.levels[covariate.values.min()])
        for covariate in table.covariates
        if covariate.levels is not None
    )
    return [ReferenceLevelsNote(arm, references)] if arm or references else []
