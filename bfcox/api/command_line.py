"""Formatting of a call's options as the equivalent shell command."""

import os
import shlex
from contextlib import suppress
from typing import Any

from bfcox.api.options.data import ColumnListOption, ColumnOption, ConditionsOption, DataOptions
from bfcox.api.options.declare import Options
from bfcox.api.options.option_types import BooleanOption
from bfcox.api.options.plans import Plan
from bfcox.api.options.priors import ComponentPriorOption, PriorListOption
from bfcox.base.errors import InputError
from bfcox.base.values import format_flag, parse_list
from bfcox.priors.distributions import Prior
from bfcox.priors.spec import prior as read_prior


def format_command_line(command: str, options: Options) -> str:
    """Return the command, quoted for a POSIX shell. In-memory data appear only as FILE."""
    keywords = dict(options.keywords)
    if isinstance(trial := keywords.get("data"), DataOptions):
        plan = keywords.get("plan")
        plan_values = plan.content if isinstance(plan, Plan) else {}
        trial_keywords = {
            name: value for name, value in trial.keywords.items() if name not in plan_values
        }
        keywords = trial_keywords | keywords | {"data": trial.data}
    data = keywords.pop("data", getattr(options, "data", None))
    arguments = ["bfcox", command]
    if data is not None:
        arguments.append(os.fspath(data) if isinstance(data, str | os.PathLike) else "FILE")
    for name, value in keywords.items():
        option = options.declared[name]
        if not isinstance(option, BooleanOption):
            for text in _format_arguments(options, name, value):
                arguments += (
                    [f"{format_flag(name)}={text}"]
                    if text.startswith("-")
                    else [format_flag(name), text]
                )
        elif value or option.default:
            arguments.append(format_flag(name if value else f"no_{name}"))
    return shlex.join(arguments)


def _format_arguments(options: Options, name: str, raw_value: Any) -> list[str]:
    """Format the value of option `name`: one string for each occurrence of its flag."""
    option, value = options.declared[name], getattr(options, name)
    if isinstance(option, PriorListOption):
        return [_format_prior(prior) for prior in value]
    if isinstance(option, ComponentPriorOption):
        return [value.spec()]
    if isinstance(option, ConditionsOption):
        return [f"{column}={_join_values(values)}" for column, values in value]
    if isinstance(value, Plan):
        return [str(value.path)]
    return [
        _join_values(value if isinstance(option, ColumnOption | ColumnListOption) else raw_value)
    ]


def _format_prior(prior: Prior) -> str:
    """Return the prior's label if parsing it reproduces the prior, and otherwise its formula."""
    with suppress(InputError):
        if read_prior(prior.label).spec() == prior.spec():
            return prior.label
    return prior.spec()


def _join_values(value: Any) -> str:
    return value if isinstance(value, str) else ",".join(map(str, parse_list(value)))
