"""A table of published results, read row by row."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bfcox.base.errors import InputError
from bfcox.base.values import parse_level, parse_list
from bfcox.evidence.curves.published import PublishedEstimate, parse_published_estimate
from bfcox.io.cells import parse_label_number, to_numbers
from bfcox.io.estimates.checks import reject_mixed_scales
from bfcox.io.estimates.columns import TRIPLE, NoEstimatesError
from bfcox.io.estimates.table import EstimateTable, read_estimate_table
from bfcox.io.tables import find_column


@dataclass(frozen=True, kw_only=True)
class ResultTableSpec:
    """A table of published results, and the columns that the user names in it.

    `ci` names one column or two, and `events` two. `level` is a column or a percentage.
    """

    source: Any = field(repr=False)
    sheet: str | None
    encoding: str | None
    decimal_mark: str | None
    hr: Any
    ci: Any
    level: Any
    events: Any


class PublishedRow(NamedTuple):
    """One row, with either a parsed `result` or the error message `problem`."""

    row: Any
    id: str | None
    hr: float
    lower: float
    upper: float
    result: PublishedEstimate | None
    problem: str | None


def read_results(spec: ResultTableSpec, trial: Any = None) -> EstimateTable:
    """Read and validate the table. `trial` is the column of the trials' names."""
    limits = parse_list(spec.ci)
    if len(limits) > 2 or len(parse_list(spec.events)) not in (0, 2):
        raise InputError("With a table, --events names two columns, and --ci one or two.")
    roles = ["interval"] if len(limits) == 1 else ["lower", "upper"]
    columns = dict(zip(roles, limits, strict=False), hr=spec.hr, trial=trial)
    level = None
    if parse_label_number(str(spec.level).rstrip("%")) is None:
        columns["level"] = spec.level
    else:
        level = round(100 * parse_level(spec.level), 10)
    try:
        table = read_estimate_table(
            spec.source,
            {name: column for name, column in columns.items() if column is not None},
            level=level,
            sheet=spec.sheet,
            encoding=spec.encoding,
            decimal=spec.decimal_mark,
        )
    except NoEstimatesError:
        raise InputError(
            "For patient data, name the columns with --time, --event and --arm. For published"
            " results, name them with --hr and --ci, or call them 'log_hr' and 'se'."
        ) from None
    reject_mixed_scales(table)
    return table


def parse_included_rows(table: EstimateTable, spec: ResultTableSpec) -> Iterator[PublishedRow]:
    """Parse each row that the table does not mark as excluded."""
    counts = [
        to_numbers(table.cells[find_column(table.cells, name)], spec.decimal_mark).tolist()
        for name in parse_list(spec.events)
    ]
    printed = map(table.get_printed_values, TRIPLE)
    for row, hr, lower, upper, *events in zip(
        table.rows.itertuples(), *printed, *counts, strict=True
    ):
        if row.excluded:
            continue
        level = None if math.isnan(row.level) else row.level
        has_events = bool(events) and not math.isnan(sum(events))
        result, problem = None, None
        try:
            result = parse_published_estimate(
                hr, (lower, upper), level, events if has_events else None
            )
        except InputError as error:
            problem = str(error)
        yield PublishedRow(row.Index, row.id or None, row.hr, row.lower, row.upper, result, problem)
