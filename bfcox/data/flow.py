"""Row accounting: each row that was read is either analysed or excluded for one reason."""

from dataclasses import dataclass
from typing import Literal

from bfcox.base.presentation import Note
from bfcox.base.results import Result

Role = Literal["event", "censored", "competing"]


@dataclass(frozen=True)
class LeftOut:
    """The number of `rows` excluded for one reason, with the `column` and `value` concerned."""

    typed_reason: Note | str
    rows: int
    column: str | None = None
    value: str | None = None

    json_keys = "reason rows column value"

    @property
    def reason(self) -> str:
        return str(self.typed_reason)


@dataclass(frozen=True)
class Outcome:
    """A value of the event column, its role, and the number of analysed `rows` that hold it.

    `value` is None for the rows whose outcome was not yet known at a cutoff or a look.
    """

    value: str | None
    role: Role
    rows: int

    json_keys = "value role rows"


@dataclass(frozen=True, repr=False)
class Flow(Result):
    """Counts of `rows` read and `analysed`. Every other row is counted once in `left_out`."""

    rows: int
    analysed: int
    left_out: tuple[LeftOut, ...] = ()
    outcomes: tuple[Outcome, ...] = ()

    json_keys = "rows analysed left_out outcomes"
    text_module = "data"
