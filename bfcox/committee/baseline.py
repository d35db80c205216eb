"""Summary statistics of the patients' baseline characteristics, pooled or by arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bfcox.base.errors import InputError
from bfcox.base.values import ColumnName
from bfcox.cox.classical.kaplan_meier import find_last_rows
from bfcox.data.coding import read_covariates
from bfcox.data.load import TrialData, select_rows
from bfcox.data.table import Covariate, SurvivalTable

_MAX_LEVELS = 12


class Quartiles(NamedTuple):
    lower: float
    median: float
    upper: float


@dataclass(frozen=True)
class QuartileRow:
    """The quartiles of a numeric column by group; None where a group has no value."""

    column: str
    quartiles: tuple[Quartiles | None, ...]


@dataclass(frozen=True)
class DistinctCountRow:
    """The number of distinct values by group, for a column with too many levels to list."""

    column: str
    counts: tuple[int, ...]


@dataclass(frozen=True)
class LevelCountRow:
    """The number of patients by group who have this `level`; None stands for a missing value."""

    column: str
    level: str | float | None
    counts: tuple[int, ...]


type BaselineRow = QuartileRow | DistinctCountRow | LevelCountRow


@dataclass(frozen=True)
class BaselineSummary:
    """Each of `rows` has one value for each group, in the order of `patient_counts`."""

    patient_counts: dict[str, int]
    rows: tuple[BaselineRow, ...]


def collect_characteristics(data: TrialData, baseline: Sequence[ColumnName]) -> list[Covariate]:
    """Collect the covariates, strata and `baseline` columns; the last may have missing values.

    Of several with the same name, the first is used.
    """
    table = data.table
    characteristics = list(table.covariates)
    for index, name in enumerate(table.labels.strata):
        values = [item[index] for item in table.labels.stratum_values]
        levels = tuple(dict.fromkeys(values))
        codes = np.array([levels.index(value) for value in values])
        characteristics.append(Covariate(name, codes[table.stratum], levels))
    if baseline:
        columns = select_rows(data.spec)
        if columns.find_columns(data.spec.arm) & columns.find_columns(*baseline):
            raise InputError("--baseline cannot hold the column of --arm.")
        columns.spec = replace(data.spec, covariates=tuple(baseline), categorical=())
        rows = table.locate_rows(columns.rows)
        characteristics += [
            replace(item, values=item.values[rows]) for item in read_covariates(columns)
        ]
    return list({item.name: item for item in reversed(characteristics)}.values())[::-1]


def summarise_baseline(
    table: SurvivalTable, columns: Sequence[Covariate], groups: Mapping[str, np.ndarray]
) -> BaselineSummary:
    """Summarise `columns` in each of `groups`, which are row masks. A patient counts once."""
    masks = [mask & find_last_rows(table) for mask in groups.values()]
    patient_counts = {name: int(mask.sum()) for name, mask in zip(groups, masks, strict=True)}
    rows = [row for column in columns for row in _summarise_column(column, masks)]
    return BaselineSummary(patient_counts, tuple(rows))


def _summarise_column(column: Covariate, masks: Sequence[np.ndarray]) -> Iterator[BaselineRow]:
    is_missing = np.isnan(column.values) if column.levels is None else column.values < 0
    samples = [column.values[mask] for mask in masks]
    distinct = np.unique(column.values[np.logical_or.reduce(masks) & ~is_missing])
    if column.levels is None and len(distinct) > 2:
        yield QuartileRow(column.name, tuple(map(_compute_quartiles, samples)))
    elif len(distinct) > _MAX_LEVELS:
        yield DistinctCountRow(column.name, tuple(len(np.unique(sample)) for sample in samples))
    else:
        for value in distinct:
            level = column.levels[value] if column.levels else value
            counts = tuple(int((sample == value).sum()) for sample in samples)
            yield LevelCountRow(column.name, level, counts)
    missing_counts = tuple(int(is_missing[mask].sum()) for mask in masks)
    if any(missing_counts):
        yield LevelCountRow(column.name, None, missing_counts)


def _compute_quartiles(values: np.ndarray) -> Quartiles | None:
    if np.isnan(values).all():
        return None
    return Quartiles(*np.nanquantile(values, [0.25, 0.5, 0.75]))
