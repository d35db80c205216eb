"""Decorators that expose a function of an `Options` object as a function of keywords."""

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, overload

from bfcox.api.options.declare import Option, Options
from bfcox.api.options.option_types import BooleanOption
from bfcox.api.options.reading import read_options
from bfcox.base.keywords import translate_error_flags, translate_flags


def public_api[**Keywords, Kind: Options, Outcome](
    options_class: Callable[Keywords, Kind],
) -> Callable[[Callable[[Kind], Outcome]], Callable[Keywords, Outcome]]:
    """Give a function the keywords that `options_class` declares, with a signature and help.

    The command line builds the options itself and calls the undecorated function, `__wrapped__`.
    """
    untyped_class: Any = options_class

    def decorate(function: Callable[[Kind], Outcome]) -> Callable[Keywords, Outcome]:
        @wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Outcome:
            with translate_error_flags():
                return function(
                    read_options(untyped_class, untyped_class.bind_arguments(arguments, keywords))
                )

        document_options(wrapper, untyped_class, function.__annotations__["return"])
        return wrapper

    return decorate


class _Overloaded[**Fewer, First, **Keywords, Second](Protocol):
    @overload
    def __call__(self, *_: Fewer.args, **__: Fewer.kwargs) -> First: ...
    @overload
    def __call__(self, *_: Keywords.args, **__: Keywords.kwargs) -> Second: ...


def overload_result[First, **Fewer, Second, **Keywords](
    result: type[First], *, options_class: Callable[Fewer, Options], otherwise: type[Second]
) -> Callable[[Callable[Keywords, First | Second]], _Overloaded[Fewer, First, Keywords, Second]]:
    """Tell a type checker that the keywords of `options_class` give a `result`."""
    return lambda function: function  # type: ignore[return-value]


def document_options(
    target: Any, options_class: type[Options], return_annotation: Any = inspect.Signature.empty
) -> None:
    """Set the signature of a function or class, and list the keywords in its docstring."""
    declared = sorted(options_class.declared.values(), key=lambda option: option.kw_only)
    target.__signature__ = inspect.Signature(
        [_build_parameter(option) for option in declared], return_annotation=return_annotation
    )
    if not isinstance(target, type):
        target.__annotations__ = {
            declaration.name: declaration.input_type for declaration in declared
        } | {"return": return_annotation}
    lines = []
    for option in declared:
        default = "" if option.default is None else f", default {option.default}"
        lines.append(f"{option.name} : {option.type_description}{default}")
        lines.append(textwrap.indent(textwrap.fill(translate_flags(option.help_text), 88), "    "))
    parameters = "Parameters\n----------\n" + "\n".join(lines) + "\n\n"
    before, heading, after = inspect.cleandoc(target.__doc__ or "").partition("Returns\n---")
    target.__doc__ = before.rstrip() + "\n\n" + parameters + heading + after


def _build_parameter(option: Option[Any, Any]) -> inspect.Parameter:
    kinds = inspect.Parameter
    return inspect.Parameter(
        option.name,
        kinds.KEYWORD_ONLY if option.kw_only else kinds.POSITIONAL_OR_KEYWORD,
        default=option.get_default() if isinstance(option, BooleanOption) else option.default,
        annotation=option.input_type,
    )
