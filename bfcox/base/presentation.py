"""How a result finds its text, which is written in `bfcox.reporting.text`.

A class names its text module, and declares the attributes that are text:

    class Monitoring(Result):
        text_module = "monitoring"
        headline = TextAttribute[str]()

That module is imported on first use, and registers a formatter for each:

    @register_formatter(Monitoring, "headline")
    def format_headline(result: Monitoring) -> str: ...
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

_FORMATTERS: dict[tuple[type, str], Callable[[Any], Any]] = {}


def register_formatter[Formatter: Callable[[Any], Any]](
    owner: type, attribute: str = "__str__"
) -> Callable[[Formatter], Formatter]:
    """Make the decorated function give `str()`, or the `attribute`, of `owner` and subclasses."""

    def register(formatter: Formatter) -> Formatter:
        _FORMATTERS[owner, attribute] = formatter
        return formatter

    return register


class Presentable:
    """A value whose `str()` comes from the module `bfcox.reporting.text.<text_module>`.

    If that module registers no formatter for `str()`, it equals `repr()`.
    """

    __slots__ = ()
    text_module: ClassVar[str]

    def __str__(self) -> str:
        formatter = find_formatter(type(self), "__str__") or repr
        text: str = formatter(self)
        return text


class TextAttribute[Text]:
    """A read-only attribute of a `Presentable`, computed by its registered formatter."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Presentable | None, owner: type | None = None) -> Text:
        if instance is None:
            return self  # type: ignore[return-value]
        text: Text = call_formatter(instance, self._name)
        return text


class Note(Presentable):
    """Base of typed notes: frozen dataclasses that hold the values of one note on a result."""

    __slots__ = ()

    def __str__(self) -> str:
        text: str = call_formatter(self, "__str__")
        return text

    def to_dict(self) -> str:
        """In JSON a note is its text."""
        return str(self)


def find_formatter(owner: type, attribute: str) -> Callable[[Any], Any] | None:
    """Return the formatter of `attribute` for `owner` or its nearest base class, if any."""
    for base in owner.__mro__:
        if module_name := getattr(base, "text_module", None):
            import_module(f"bfcox.reporting.text.{module_name}")
        if formatter := _FORMATTERS.get((base, attribute)):
            return formatter
    return None


def call_formatter(instance: Presentable, attribute: str) -> Any:
    """Return the text of `attribute`. Raises TypeError if it has no formatter."""
    if formatter := find_formatter(type(instance), attribute):
        return formatter(instance)
    raise TypeError(f"No formatter is registered for {type(instance).__name__}.{attribute}.")
