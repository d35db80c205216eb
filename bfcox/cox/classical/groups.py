"""Partitions of a table's rows by arm, by a categorical covariate, or by both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bfcox.base.formats import format_level_names
from bfcox.cox.classical.regressors import find_covariate, with_references
from bfcox.cox.likelihood.risk_sets import Indices
from bfcox.data.load import read_patients, select_rows
from bfcox.data.spec import DataSpec
from bfcox.data.table import SurvivalTable
from bfcox.io.cells import to_labels


@dataclass(frozen=True)
class Groups:
    """`codes` has one entry per row, which indexes `values` and `names`."""

    codes: Indices
    values: Sequence[str]  # as in the table
    names: Sequence[str]  # the labels of the curves

    @property
    def masks(self) -> dict[str, np.ndarray]:
        """The row mask of each value that occurs."""
        return {self.values[code]: self.codes == code for code in np.unique(self.codes).tolist()}


def load_multi_arm_table(spec: DataSpec) -> SurvivalTable:
    """Read a table with any number of arms.

    With more than two, `treated` is None and the column `spec.arm` becomes the first covariate,
    with `spec.control` as its reference level.
    """
    assert spec.arm is not None
    columns = select_rows(spec)
    if len(to_labels(columns[spec.arm], columns.missing).names) <= 2:
        return read_patients(columns)
    columns.spec = replace(
        columns.spec,
        arm=None,
        control=None,
        covariates=(spec.arm, *spec.covariates),
        categorical=(spec.arm, *spec.categorical),
    )
    references = [] if spec.control is None else [(str(spec.arm), spec.control)]
    return with_references(read_patients(columns), references)


def group_all_rows(table: SurvivalTable) -> Groups:
    return Groups(np.zeros(len(table), dtype=np.intp), ["all"], ["all"])


def group_by_arm(table: SurvivalTable, arm_column: str | None) -> Groups | None:
    """The arms, control first. None if the table has no arm column."""
    if table.treated is None:
        return None if arm_column is None else group_by_covariate(table, arm_column)
    arms = table.labels.control, table.labels.treated
    return Groups(table.arm.astype(np.intp), arms, format_level_names(table.labels.arm, *arms))


def group_by_covariate(table: SurvivalTable, name: str) -> Groups:
    column = find_covariate(table, name)
    assert column.levels is not None
    return Groups(column.values, column.levels, format_level_names(column.name, *column.levels))


def combine_groups(outer: Groups, inner: Groups) -> Groups:
    """One group for each pair of an `outer` and an `inner` group."""
    names = [f"{first}, {second}" for first in outer.names for second in inner.names]
    return Groups(len(inner.names) * outer.codes.astype(np.intp) + inner.codes, names, names)
