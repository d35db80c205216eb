"""Access JSON values whose structure is not guaranteed."""

import math
from typing import Any


def get_nested(value: Any, *path: str) -> Any:
    """Return the value at the keys `path` in nested objects, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    """Convert a value to text. The items of a list or an object are joined by semicolons."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    parts = list(value.values()) if isinstance(value, dict) else as_list(value)
    text = "; ".join(filter(None, map(_format_scalar, parts)))
    return text.encode(errors="replace").decode()  # JSON can encode an unpaired surrogate


def _format_scalar(value: Any) -> str:
    if isinstance(value, float):  # pandas and spreadsheets convert integers to floats
        return f"{value:.15g}" if math.isfinite(value) else ""
    return "" if value is None or isinstance(value, list | dict) else str(value)
