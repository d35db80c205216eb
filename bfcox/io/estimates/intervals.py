"""Results that are typed in one cell, as in "0.66 (0.53-0.82)" or "0.53 to 0.82"."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bfcox.io.cells import MISSING, build_cell_error, normalise_text

_FORMS = [
    re.compile(
        rf"(?:(?P<hr>{number}) ?(?=[(\[]))?[(\[]? ?(?:(?P<level>{number}) ?% ?ci[:,]? ?)?"
        rf"(?P<lower>{number}) ?(?:[-‐–—−;~]|to|{comma}) ?(?P<upper>{number}) ?[)\]]?"
    )
    for number, comma in ((r"\d*\.?\d+", ","), (r"\d+(?:,\d+)?", ", "))
]
_MAX_CELL_LENGTH = 60


def has_inline_intervals(column: pd.Series) -> bool:
    """Whether any cell has a hazard ratio together with its limits."""
    texts = (cell for cell in column.tolist() if isinstance(cell, str))
    return any(_parse_interval(text).get("hr") for text in texts if "(" in text or "[" in text)


def split_intervals(column: pd.Series, has_ratio: bool, is_included: np.ndarray) -> pd.DataFrame:
    """Split the cells into text columns lower, upper and, where present, hr and level."""
    cells = column.tolist()
    parts = list(map(_parse_interval, cells))
    is_malformed = [
        not (fields and bool(fields["hr"]) == has_ratio) and not _is_blank(cell)
        for cell, fields in zip(cells, parts, strict=True)
    ]
    if (is_invalid := np.array(is_malformed, dtype=bool) & is_included).any():
        shape = "0.66 (0.53 to 0.82)" if has_ratio else "0.53 to 0.82"
        raise build_cell_error(column, is_invalid, f"is not of the form {shape}")
    names = ["hr", "lower", "upper"] if has_ratio else ["lower", "upper"]
    if any(fields.get("level") for fields in parts):
        names.append("level")
    return pd.DataFrame(parts, column.index, names, object)


def _parse_interval(cell: Any) -> dict[str, str | None]:
    if not isinstance(cell, str) or len(cell) > _MAX_CELL_LENGTH:
        return {}
    text = normalise_text(cell).replace("·", ".")
    return next((match.groupdict() for form in _FORMS if (match := form.fullmatch(text))), {})


def _is_blank(cell: Any) -> bool:
    return cell is None or normalise_text(str(cell)) in {"", *MISSING}
