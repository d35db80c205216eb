"""The text of Bayes factors from published results."""

from bfcox.base import formats
from bfcox.base.formats import format_table
from bfcox.base.presentation import register_formatter
from bfcox.base.results import ALL_ROWS_HINT
from bfcox.evidence.reanalysis import CoarseRoundingNote, ReanalysedRow, Reanalysis

_MAX_PRINTED_ROWS = 20


@register_formatter(CoarseRoundingNote)
def format_coarse_rounding(_note: CoarseRoundingNote) -> str:
    return (
        "Rounding leaves BF10 very open. If the source prints more digits, even zeros, give them;"
        " in Python, as text."
    )


@register_formatter(Reanalysis)
def format_reanalysis(result: Reanalysis) -> str:
    rows = result.results
    computed_count = sum(row.log_bf10 is not None for row in rows)
    header = ["result", "HR (interval)", "BF10", "rounding allows"]
    cells = [_format_cells(row) for row in rows[:_MAX_PRINTED_ROWS]]
    if result.hypotheses.point_null is None:
        header.append("E")
        for row_cells, row in zip(cells, rows, strict=False):
            row_cells.append("-" if row.log_e is None else formats.format_ratio(row.log_e))
    lines = [
        f"Approximate Bayes factors for {computed_count:,} of {len(rows):,} results",
        f"{result.hypotheses}; prior {result.prior.label}",
        "",
        format_table(header, cells),
    ]
    if len(rows) > _MAX_PRINTED_ROWS:
        lines.append(f"... the first {_MAX_PRINTED_ROWS}; {ALL_ROWS_HINT}.")
    if result.excluded:
        lines.append(f"Rows passed over because the table excludes them: {result.excluded:,}.")
    problems = [f"Row {row.row}: {row.problem}" for row in rows if row.problem]
    return "\n".join(lines + problems[:_MAX_PRINTED_ROWS])


def _format_cells(row: ReanalysedRow) -> list[str]:
    name = row.id or f"row {row.row}"
    estimate = f"{row.hr:g} ({row.lower:g} to {row.upper:g})"
    if row.log_bf10 is None or row.log_bf10_least is None or row.log_bf10_most is None:
        return [name, estimate, "-", "-"]
    bf10_range = (
        f"{formats.format_ratio(row.log_bf10_least)} to {formats.format_ratio(row.log_bf10_most)}"
    )
    return [name, estimate, formats.format_ratio(row.log_bf10), bf10_range]
