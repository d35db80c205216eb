"""The general option types. Each parses both strings and Python values."""

import os
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from bfcox.api.options.declare import Option
from bfcox.base.errors import InputError
from bfcox.base.files import PathLike
from bfcox.base.values import (
    MAX_LIST_LENGTH,
    format_flag,
    parse_choice,
    parse_integer,
    parse_list,
    parse_number,
    parse_numbers,
)

INFINITY = float("inf")


class BooleanOption(Option[bool, bool]):
    type_description = "true or false"

    def parse(self, value: Any) -> bool:
        if isinstance(value, str) or value not in (True, False):
            raise InputError(f"{format_flag(self.name)} must be true or false, not {value!r}.")
        return bool(value)

    def get_default(self) -> bool:
        return bool(self.default)


class ChoiceOption[Value](Option[Value, Value]):
    """One of the strings in the annotation's `Literal`, matched case-insensitively."""

    def bind(self, name: str, annotation: Any, section: str) -> None:
        super().bind(name, annotation, section)
        literals = (
            [self.input_type]
            if get_origin(self.input_type) is Literal
            else get_args(self.input_type)
        )
        self.choices: list[str] = [choice for literal in literals for choice in get_args(literal)]
        self.type_description, self.metavar = ", ".join(self.choices), "|".join(self.choices)

    def parse(self, value: Any) -> str:
        return parse_choice(self.name, value, self.choices)


class TextOption[Value](Option[str, Value]):
    type_description, metavar = "text", "TEXT"

    def parse(self, value: Any) -> str:
        if not isinstance(value, str | int | float):
            raise InputError(f"{format_flag(self.name)} takes text, not a {type(value).__name__}.")
        return str(value)


class NumberOption[Value](Option[float | str, Value]):
    """A number strictly between `above` and `below`, and at least `minimum`; "1/20" is valid."""

    type_description, metavar = "number", "X"

    def __init__(
        self,
        help_text: str,
        *,
        above: float = -INFINITY,
        below: float = INFINITY,
        minimum: float = -INFINITY,
        **declaration: Any,
    ) -> None:
        super().__init__(help_text, **declaration)
        self.above, self.below, self.minimum = above, below, minimum

    def parse(self, value: Any) -> float:
        number = parse_number(self.name, value, above=self.above, below=self.below)
        if number < self.minimum:
            raise InputError(
                f"{format_flag(self.name)} must be {self.minimum:g} or more, not {value!r}."
            )
        return number


class IntegerOption[Value](Option[int | str, Value]):
    type_description, metavar = "whole number", "N"

    def __init__(
        self, help_text: str, *, minimum: int = 1, maximum: int = 2**53, **declaration: Any
    ) -> None:
        super().__init__(help_text, **declaration)
        self.minimum, self.maximum = minimum, maximum

    def parse(self, value: Any) -> int:
        return parse_integer(self.name, value, minimum=self.minimum, maximum=self.maximum)


class SeedOption(Option[int | str, int]):
    """A whole number from 0 up; integers of any size stay exact."""

    type_description, metavar = "whole number", "N"

    def parse(self, value: Any) -> int:
        return int(value) if str(value).isdecimal() else parse_integer(self.name, value, minimum=0)


class ListOption[Given, Value](Option[Given, Value]):
    """A sequence or a comma-separated string. Repeated flags are concatenated."""

    type_description, metavar = "values", "V[,V]"

    def parse(self, value: Any) -> Any:
        return tuple(parse_list(value))

    def get_default(self) -> Any:
        return self.parse(self.default) if self.default is not None else ()

    def merge_repeated(self, texts: list[str]) -> Any:
        return ",".join(texts)


class TextListOption(ListOption[str | Sequence[str], tuple[str, ...]]):
    type_description, metavar = "texts", "TEXTS"

    def parse(self, value: Any) -> tuple[str, ...]:
        return tuple(map(str, parse_list(value)))


class NumberListOption(ListOption[float | str | Iterable[float | str], tuple[float, ...]]):
    """Exactly `count` numbers, or up to `max_count`; strictly increasing if `increasing`."""

    type_description, metavar = "numbers", "X[,X]"

    def __init__(
        self,
        help_text: str,
        *,
        count: int | None = None,
        max_count: int = MAX_LIST_LENGTH,
        increasing: bool = False,
        above: float = -INFINITY,
        below: float = INFINITY,
        **declaration: Any,
    ) -> None:
        super().__init__(help_text, **declaration)
        self.count, self.max_count, self.increasing = count, max_count, increasing
        self.above, self.below = above, below

    def parse(self, value: Any) -> tuple[float, ...]:
        numbers = parse_numbers(self.name, value, self.count, above=self.above, below=self.below)
        if len(numbers) > self.max_count:
            raise InputError(f"{format_flag(self.name)} takes at most {self.max_count:,} numbers.")
        if self.increasing:
            validate_increasing(self.name, numbers)
        return tuple(numbers)


class FileOption[Value](Option[PathLike, Value]):
    type_description, metavar = "file", "FILE"

    def parse(self, value: Any) -> Path:
        if not isinstance(value, str | os.PathLike) or not os.fspath(value):
            raise InputError(f"{format_flag(self.name)} takes the name of a file, not {value!r}.")
        return Path(value)


class OutputOption[Value](FileOption[Value]):
    """An output path, with one of `suffixes` if any. `read_options` checks that it is writable."""

    def __init__(self, help_text: str, *, suffixes: Sequence[str] = (), **declaration: Any) -> None:
        super().__init__(help_text, in_plan=False, **declaration)
        self.suffixes = suffixes

    def parse(self, value: Any) -> Path:
        path = super().parse(value)
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            suffixes = ", ".join(self.suffixes)
            raise InputError(
                f"The name for {format_flag(self.name)} must end in {suffixes}, unlike {path}."
            )
        return path


def validate_increasing(name: str, numbers: Sequence[float]) -> None:
    for previous, current in pairwise(numbers):
        if current <= previous:
            raise InputError(
                f"{format_flag(name)} must rise, but {current:g} follows {previous:g}. Commas"
                " separate the numbers, so write 1200 without one."
            )
