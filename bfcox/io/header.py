"""Finding the header of a table, below any title, and the separator of a text table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from bfcox.io.names import make_name_key
from bfcox.io.quotes import parse_first_row

ROWS_SEARCHED = 50
_CHARACTERS_SEARCHED = 2**20
_MAX_LINE_LENGTH = 100_000


class Header(NamedTuple):
    row: int  # the number of rows above it
    names: list[str]
    match_count: int  # the number of expected names in it
    separator: str = ""

    @property
    def score(self) -> tuple[int, int]:
        """A sort key, larger for the more likely header."""
        return self.match_count, sum(map(bool, self.names))


def find_header(rows: Sequence[Sequence[Any]], expected_names: Iterable[str]) -> Header:
    """Return the first row with the most `expected_names`, preferring one over half filled."""
    keys = set(map(make_name_key, expected_names))
    top = [[str(cell).strip() for cell in row] for row in rows[:ROWS_SEARCHED]] or [[]]
    filled = [[make_name_key(cell) for cell in row if cell] for row in top]
    max_width = max(map(len, filled))
    scores = [(len(keys.intersection(row)), 2 * len(row) > max_width) for row in filled]
    row = scores.index(max(scores))
    return Header(row, top[row], scores[row][0])


def find_text_header(text: str, expected_names: Sequence[str], separators: str = ",;\t|") -> Header:
    """Return the best header over all `separators`. Its `row` counts lines."""
    lines = text[:_CHARACTERS_SEARCHED].split("\n", ROWS_SEARCHED)[:ROWS_SEARCHED]
    lines = [line[:_MAX_LINE_LENGTH] + "\n" for line in lines]
    headers = []
    for separator in separators:
        rows = [parse_first_row(lines[start:], separator) for start in range(len(lines))]
        headers.append(find_header(rows, expected_names)._replace(separator=separator))
    return max(headers, key=lambda header: header.score)
