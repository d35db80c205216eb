"""The base class of results: strict JSON, text and a notebook representation."""

import dataclasses
import datetime
import html
import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from bfcox.base.presentation import Note, Presentable, call_formatter

ALL_ROWS_HINT = "--table FILE, or to_frame() in Python, gives them all"


class Result(Presentable):
    """Base of results: `@dataclass(frozen=True, repr=False)` classes of numbers and typed notes.

    `json_keys` lists the attributes that `to_dict` gives, separated by whitespace. They are public
    names, so a field becomes a key only by being listed. Nested dataclasses list theirs too.
    """

    json_keys: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """The `json_keys` with their values, as strict JSON."""
        return serialise_attributes(self, self.json_keys)

    def __str__(self) -> str:
        text: str = call_formatter(self, "__str__")
        return text

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


class WithNotes:
    """For a result with the field `typed_notes`: `notes` gives their text, for users and JSON."""

    typed_notes: tuple[Note | str, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.typed_notes))


def serialise_attributes(instance: Any, keys: str) -> dict[str, Any]:
    """The attributes that the whitespace-separated `keys` name, as strict JSON values."""
    return {key: to_json_value(getattr(instance, key)) for key in keys.split()}


def to_json_value(value: Any) -> Any:
    """Convert to what strict JSON can hold. A number that is not finite becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "json_keys"):
        return serialise_attributes(value, value.json_keys)
    if dataclasses.is_dataclass(value):
        raise TypeError(f"{value!r} has no json_keys, so it cannot be serialised.")
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    return [to_json_value(item) for item in value] if isinstance(value, Iterable) else str(value)
