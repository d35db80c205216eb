"""Writing a solved design as a plan file, for `monitor` to follow and `design` to reproduce."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

import tomli_w

from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.data import DataOptions
from bfcox.api.options.design import DesignOptions, SolvingOptions
from bfcox.api.options.option_types import (
    BooleanOption,
    IntegerOption,
    NumberListOption,
    NumberOption,
    SeedOption,
)
from bfcox.api.options.plans import VERSION, read_plan
from bfcox.api.options.priors import ComponentPriorOption, PriorListOption
from bfcox.api.options.reading import PLAN_KEYS, format_plan_priors
from bfcox.api.options.stopping import LookOptions, RuleOptions
from bfcox.base.errors import InputError
from bfcox.base.files import is_audit_log
from bfcox.base.values import parse_list
from bfcox.io.text import read_text
from bfcox.planning.results import Design

_CHECKSUM_PREFIX = (
    "# Written by `bfcox design`, which never replaces it once it is edited. Checksum: "
)
_IMPLIED_BY_VERSION_1 = ("censored_value", "binding")
_SECTIONS = {
    "data": DataOptions.declared.keys(),
    "stopping": RuleOptions.declared.keys() | LookOptions.declared.keys(),
    "design": AssumptionOptions.declared.keys() | SolvingOptions.declared.keys() | {"seed"},
}
_SOLVER_KEYS = (
    *("looks", "every", "dates", "fractions", "max_events", "expected_events", "upper", "lower"),
    *("alpha", "alpha_factor", "solved_shape", "solved_changes", "spending", "futility"),
    *("futility_hr", "power", "duration", "follow_up", "workers", "scheduler"),
)


def serialise_plan(design: Design, options: DesignOptions, path: Path) -> str:
    """The plan's TOML, with a checksum line. File references are relative to `path`."""
    keys = {
        name: value
        for name, value in _collect_stated_keys(options).items()
        if name not in _SOLVER_KEYS
    }
    keys |= {
        "prior": _serialise_prior(options, path.parent) or keys.get("prior", design.prior.spec())
    }
    keys |= _serialise_rule(design, options)
    if options.is_set_by_caller("time_unit"):
        # In a plan `time_unit` is that of the data, of which a design knows nothing.
        keys["design_unit"] = keys.pop("time_unit")
    if design.assumptions and not options.n:
        keys["n"] = design.assumptions.n
    if design.end_time:
        keys["duration"] = design.end_time
    plan: dict[str, Any] = {"version": VERSION}
    if "title" in keys:
        plan["title"] = keys.pop("title")
    for title in ("data", "analysis", "stopping", "design"):
        if section := {name: value for name, value in keys.items() if _find_section(name) == title}:
            plan[title] = section
    return _prepend_checksum(tomli_w.dumps(plan))


def validate_plan_overwrite(path: Path, text: str | None = None) -> None:
    """Raise unless `path` is absent, equals `text`, or is an unedited draft that no log may use.

    Without `text`, raise only if no design could be written there.
    """
    path = path.expanduser()
    if not path.is_file() or (old := read_text(path)) == text:
        return
    advice = "Choose another name with --save-plan, or remove it."
    if old != _prepend_checksum(old.partition("\n")[2]):
        raise InputError(f"{path} is not a plan as `bfcox design` left it. {advice}")
    if text is None:
        return
    if "arm" in read_plan(path).content:
        raise InputError(f"{path} is another plan, on which a trial's log may depend. {advice}")
    for file in (*path.parent.iterdir(), *Path.cwd().iterdir()):
        if file.is_file() and is_audit_log(file):
            raise InputError(f"{path} is another plan, on which {file.name} may depend. {advice}")


def _find_section(name: str) -> str:
    return next((title for title, names in _SECTIONS.items() if name in names), "analysis")


def _prepend_checksum(body: str) -> str:
    return f"{_CHECKSUM_PREFIX}{hashlib.sha256(body.encode()).hexdigest()[:8]}\n{body}"


def _collect_stated_keys(options: DesignOptions) -> dict[str, Any]:
    """The plan keys set by the call or by its plan, with priors as formulas."""
    keys: dict[str, Any] = {}
    if options.plan:
        implied = [name for name in _IMPLIED_BY_VERSION_1 if options.is_set(name)]
        keys = {name: _unwrap_singleton(parse_list(getattr(options, name))) for name in implied}
        keys |= options.plan.content
        keys |= {
            name: _unwrap_singleton(specs)
            for name, specs in format_plan_priors(options.plan).items()
        }
    for name, raw_value in options.keywords.items():
        if name not in PLAN_KEYS:
            continue
        option, value = PLAN_KEYS[name], getattr(options, name)
        if isinstance(option, PriorListOption | ComponentPriorOption):
            keys[name] = _unwrap_singleton([prior.spec() for prior in parse_list(value)])
        elif isinstance(
            option, NumberOption | NumberListOption | IntegerOption | SeedOption | BooleanOption
        ):
            keys[name] = _unwrap_singleton(parse_list(value))
        else:
            keys[name] = (
                raw_value
                if isinstance(raw_value, str)
                else ",".join(map(str, parse_list(raw_value)))
            )
    return keys


def _serialise_prior(options: DesignOptions, directory: Path) -> str | None:
    """A single prior as it was typed, to keep its name. A file is made relative to `directory`."""
    raw_value, origin = options.keywords.get("prior"), Path()
    if raw_value is None and options.plan:
        raw_value, origin = options.plan.content.get("prior"), options.plan.path.parent
    if isinstance(raw_value, list | tuple) and len(raw_value) == 1:
        (raw_value,) = raw_value
    if len(options.prior) > 1 or not isinstance(raw_value, str | os.PathLike):
        return None
    text = str(raw_value)
    if ".json" not in text.casefold():
        return text
    name, separator, entry = text.rpartition("#") if "#" in Path(text).name else (text, "", "")
    file = (origin / Path(name).expanduser()).resolve()
    directory = directory.expanduser().resolve()
    if not file.is_file() or file.anchor != directory.anchor:
        return None
    return Path(os.path.relpath(file, directory)).as_posix() + separator + entry


def _serialise_rule(design: Design, options: DesignOptions) -> dict[str, Any]:
    """The keys that make `monitor` apply the design's rule: `alpha` or `upper`, never both."""
    rule = design.rule
    keys: dict[str, Any] = {"allocation": options.allocation}
    if design.times:
        dates = [look.date for look in design.boundaries]
        keys["dates"] = [str(date) for date in dates] if all(dates) else list(design.times)
        if rule.has_error_spending:
            keys["expected_events"] = list(rule.planned)
    else:
        keys["looks"] = list(design.looks)
    if options.alpha:
        keys["solved_shape"] = options.shape
        if options.shape != "constant":
            keys["solved_changes"] = list(options.changes)
    if rule.alpha:
        # As a multiple, the correction cannot override an alpha that is edited or shared out.
        factor = round((rule.formula_alpha or rule.alpha) / rule.alpha, 12)
        keys |= {"alpha": rule.alpha, "spending": str(rule.spending), "alpha_factor": factor}
    elif rule.stated_alpha:  # which may have raised the stated thresholds
        keys["upper"] = _serialise_thresholds(tuple(look.upper for look in design.boundaries))
    else:
        keys["upper"] = _serialise_thresholds(rule.upper)
    if rule.futility:
        keys |= {"futility": str(rule.futility), "power": rule.power}
        if rule.futility_hr:
            keys["futility_hr"] = rule.futility_hr
    else:
        keys["lower"] = _serialise_thresholds(rule.lower)
    return keys


def _serialise_thresholds(thresholds: float | tuple[float, ...]) -> Any:
    if isinstance(thresholds, tuple):
        return [_serialise_thresholds(threshold) for threshold in thresholds]
    return thresholds if 0 < thresholds < math.inf else "none"


def _unwrap_singleton(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
