"""A subcommand's argument parser, built from its option declarations."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from bfcox.api.options.declare import Option
from bfcox.api.options.option_types import BooleanOption
from bfcox.base.errors import InputError, format_suggestion
from bfcox.base.values import format_flag
from bfcox.cli.commands import Command


class CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: --"):
            message += "." + format_suggestion(message.split()[2], self._option_string_actions)
        raise InputError(
            f"{message.removesuffix('.')}. See `{self.prog} --help`.".replace("?.", "?")
        )


def parse_arguments(name: str, command: Command, arguments: Sequence[str]) -> dict[str, Any]:
    """Return the given options by keyword. Values stay strings until `Option.parse`."""
    parser = CommandParser(
        f"bfcox {name}",
        usage=f"bfcox {name} [options]",
        description=command.summary[0].upper() + command.summary[1:] + ".",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    declared = command.declared
    groups: dict[str, Any] = {}
    for option in declared.values():
        if option.section not in groups:
            groups[option.section] = parser.add_argument_group(option.section)
        _add_argument(parser if _is_positional(option) else groups[option.section], option, command)
        if _is_positional(option):
            parser.usage = f"bfcox {name} [{option.metavar}] [options]"
    keywords = {}
    for key, texts in vars(parser.parse_intermixed_args(arguments)).items():
        option = declared[key]
        if _is_positional(option):
            keywords[key] = texts
        elif isinstance(option, BooleanOption):
            if len(set(texts)) > 1:
                raise InputError(
                    f"{format_flag(key)} and {format_flag('no_' + key)} contradict each other."
                )
            keywords[key] = texts[0]
        else:
            keywords[key] = option.merge_repeated(texts)
    return keywords


def _is_positional(option: Option[Any, Any]) -> bool:
    """`output` may be positional in Python, but is always a flag on the command line."""
    return not option.kw_only and option.name != "output"


def _add_argument(group: Any, option: Option[Any, Any], command: Command) -> None:
    help_text = option.help_text.replace("%", "%%")
    if option.name == "plot_kind":
        help_text += ": " + ", ".join(command.plot_kinds)
    if _is_positional(option):
        nargs = "*" if option.is_variadic else "?"
        group.add_argument(option.name, nargs=nargs, metavar=option.metavar, help=help_text)
    elif isinstance(option, BooleanOption):
        shared_settings = {"dest": option.name, "action": "append_const"}
        help_text += " (the default)" if option.default else ""
        group.add_argument(format_flag(option.name), const=True, help=help_text, **shared_settings)
        if option.default:
            group.add_argument(
                format_flag(f"no_{option.name}"), const=False, help="do not", **shared_settings
            )
    else:
        help_text += "" if option.default is None else f" (default: {option.default})"
        flags = ["-o", "--output"] if option.name == "output" else [format_flag(option.name)]
        group.add_argument(*flags, action="append", metavar=option.metavar, help=help_text)
