"""Write docs/options.md from the declarations of the options.

Usage: python scripts/write_reference.py
"""

import re
from pathlib import Path
from typing import Any

from bfcox.api.options.declare import Option
from bfcox.api.options.reading import PLAN_KEYS
from bfcox.base.values import format_flag
from bfcox.cli.commands import COMMANDS

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
INTRODUCTION = """# Options

Every option, with its type and default. In Python a flag is a keyword with underscores, so
`--time-unit days` is `time_unit="days"`. The same keyword is the key in a [plan](formats.md#plans).

- A list is comma-separated text, or in Python any sequence. Repeating a list's flag adds to it; any
  other repeated flag is refused.
- A number may be a fraction, such as `1/20`. A choice may be in any letter case.
- An option that would have no effect is refused. A plan may hold options that only another command
  uses. `--seed` is always accepted.

`scripts/write_reference.py` writes this page from the declarations that also make `--help`.
"""


def format_page() -> str:
    commands_by_option: dict[Option[Any, Any], list[str]] = {}
    for name, command in COMMANDS.items():
        for option in command.declared.values():
            commands_by_option.setdefault(option, []).append(name)
    sections: dict[str, list[str]] = {}
    for option, names in commands_by_option.items():
        sections.setdefault(option.section, []).append(format_row(option, names))
    header = "| option | type | default | meaning | commands |\n|---|---|---|---|---|"
    parts = [
        "\n".join([f"## {title[0].upper()}{title[1:]}\n", header, *rows, ""])
        for title, rows in sections.items()
    ]
    return "\n".join([INTRODUCTION, *parts])


def format_row(option: Option[Any, Any], commands: list[str]) -> str:
    is_flag = option.kw_only or option.name == "output"
    name = f"`{format_flag(option.name)}`" if is_flag else f"{option.metavar} (`{option.name}`)"
    default = "" if option.default is None else f"`{option.default}`"
    help_text = re.sub(r"(?<![`\w-])(--[a-z-]+)", r"`\1`", option.help_text).replace("|", r"\|")
    contexts = [*commands, "a plan"] if PLAN_KEYS.get(option.name) is option else commands
    return (
        f"| {name} | {option.type_description} | {default} | {help_text} | {', '.join(contexts)} |"
    )


if __name__ == "__main__":
    PAGE.write_text(format_page(), encoding="utf-8")
