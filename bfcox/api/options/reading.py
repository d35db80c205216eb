"""Merging of a call's keywords with its plan into validated options."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.data import DataOptions
from bfcox.api.options.declare import Options
from bfcox.api.options.design import DesignOptions, SolvingOptions
from bfcox.api.options.monitoring import TrialOptions
from bfcox.api.options.option_types import OutputOption
from bfcox.api.options.plans import Plan, PlanOptions
from bfcox.api.options.priors import (
    ComponentPriorOption,
    PriorListOption,
    PriorOption,
    ScalePriorOption,
)
from bfcox.api.options.report import ReportOptions
from bfcox.api.options.units import convert_design_times, validate_stated_unit
from bfcox.base.errors import InputError, format_suggestion
from bfcox.base.files import validate_outputs
from bfcox.base.values import format_flag, parse_list

PLAN_KEYS = {
    name: option
    for name, option in (DesignOptions.declared | ReportOptions.declared).items()
    if option.in_plan
}
_PRIOR_OPTION_TYPES = (PriorOption, PriorListOption, ScalePriorOption, ComponentPriorOption)
_OVERRIDABLE_PLAN_KEYS = {*AssumptionOptions.declared, *SolvingOptions.declared, "seed", "title"}
_OVERRIDABLE_PLAN_KEYS |= {"alpha", "power"}


def read_options[Kind: Options](
    options_class: type[Kind], keywords: Mapping[str, Any], extra_outputs: tuple[Path, ...] = ()
) -> Kind:
    """Build validated options, and check that each output is writable and overwrites no input."""
    plan_values: dict[str, Any] = {}
    all_plan_values: list[Any] = []
    if "plan" in keywords:
        plan = _select_plan(options_class, keywords)
        for name in sorted((keywords.keys() & plan.content.keys()) - _OVERRIDABLE_PLAN_KEYS):
            raise InputError(
                f"The plan sets '{name}', so {format_flag(name)} cannot be given as well."
            )
        values = {
            comparison_plan.comparison: _read_plan_values(comparison_plan, options_class, keywords)
            for comparison_plan in plan.comparison_plans
        }
        all_plan_values = [
            value for comparison_values in values.values() for value in comparison_values.values()
        ]
        keywords, plan_values = {**keywords, "plan": plan}, values[plan.comparison]
    options = options_class.from_plan(plan_values, keywords)
    # A running trial keeps the meaning that its plan had at the first look.
    if "plan" in keywords and isinstance(options, DataOptions) and not _has_log(keywords):
        validate_stated_unit(keywords["plan"], options)

    output_names = [
        name for name in keywords if isinstance(options_class.declared[name], OutputOption)
    ]
    outputs = [*(getattr(options, name) for name in output_names), *extra_outputs]
    inputs = [value for name, value in keywords.items() if name not in (*output_names, "log")]
    validate_outputs(
        outputs, list(_iter_input_paths([*inputs, *all_plan_values])), keywords.get("log")
    )
    return options


def read_selected_comparisons[Planned: PlanOptions](options: Planned) -> list[Planned]:
    """List the options of the comparison that the call names, or else of all comparisons."""
    return [options] if options.comparison else read_all_comparisons(options)


def read_all_comparisons[Planned: PlanOptions](options: Planned) -> list[Planned]:
    """List the options of all the plan's comparisons, even if the call names one."""
    if not options.plan or not options.plan.comparisons:
        return [options]
    return [
        read_options(type(options), {**options.keywords, "comparison": name})
        for name in options.plan.comparisons
    ]


def read_other_comparison[Planned: PlanOptions](options: Planned, name: str) -> Planned:
    """The same call for the plan's comparison `name`. Its outputs are not checked again."""
    assert options.plan
    plan = options.plan.select_comparison(name)
    keywords = {**options.keywords, "plan": plan, "comparison": name}
    return type(options).from_plan(_read_plan_values(plan, type(options), keywords), keywords)


def format_plan_priors(plan: Plan) -> dict[str, list[str]]:
    """Return the formulas of the plan's priors by key. An unreadable `design_prior` is omitted."""
    formulas = {}
    for name, value in plan.content.items():
        option = PLAN_KEYS[name]
        if isinstance(option, _PRIOR_OPTION_TYPES):
            try:
                parsed = option.parse(_resolve_prior_paths(plan.path.parent, value))
            except InputError:
                if name == "design_prior":
                    continue
                raise
            formulas[name] = [
                str(prior) for prior in (parsed if isinstance(parsed, tuple) else [parsed])
            ]
    return formulas


def read_assumptions(options: TrialOptions) -> AssumptionOptions:
    """Return `options` if they include design assumptions, and otherwise those of the plan."""
    if isinstance(options, AssumptionOptions):
        return options
    content = (
        convert_design_times(dict(options.plan.content), options.time_unit) if options.plan else {}
    )
    return AssumptionOptions.from_plan(
        {name: value for name, value in content.items() if name != "design_prior"}, {}
    )


def _has_log(keywords: Mapping[str, Any]) -> bool:
    return "log" in keywords and Path(keywords["log"]).expanduser().exists()


def _select_plan(options_class: type[Options], keywords: Mapping[str, Any]) -> Plan:
    plan: Plan = PlanOptions.declared["plan"].parse(keywords["plan"])
    if "comparison" in keywords:
        return plan.select_comparison(
            PlanOptions.declared["comparison"].parse(keywords["comparison"])
        )
    is_for_all = issubclass(options_class, PlanOptions) and options_class.covers_all_comparisons
    only_amends = keywords.get("amend") and "data" not in keywords
    return plan.comparison_plans[0] if is_for_all or only_amends else plan.select_comparison(None)


def _read_plan_values(
    plan: Plan, options_class: type[Options], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Upgrade the plan's values to the current version, and validate those of every command."""
    values = dict(plan.content)
    if plan.version == 1:
        values = _upgrade_version_1(values, _has_log(keywords))
        if "alpha" in values and "spending" not in values and "upper" in options_class.declared:
            values = _upgrade_version_1_alpha(
                values, options_class is DesignOptions and "data" not in keywords
            )
    location = (
        f"{plan.path}, comparison '{plan.comparison}'," if plan.comparison else f"{plan.path}"
    )
    for name, value in values.items():
        if name not in PLAN_KEYS:
            raise InputError(
                f"{location} has an unknown key '{name}'.{format_suggestion(name, PLAN_KEYS)}"
            )
        if isinstance(PLAN_KEYS[name], _PRIOR_OPTION_TYPES):
            values[name] = _resolve_prior_paths(plan.path.parent, value)
        try:
            if name != "design_prior":  # its file may be unavailable at a look
                PLAN_KEYS[name].parse(values[name])
        except InputError as error:
            raise InputError(f"In {location.rstrip(',')}, '{name}': {error}") from None
    if options_class is DesignOptions and "data" not in keywords and "design_unit" in values:
        return values | {"time_unit": values["design_unit"]}
    return convert_design_times(values, keywords.get("time_unit", values.get("time_unit")))


def _upgrade_version_1_alpha(values: dict[str, Any], is_solving: bool) -> dict[str, Any]:
    """Upgrade `alpha`, which in version 1 was only a design's target, with binding futility.

    Monitoring used `upper` alone.
    """
    if is_solving:
        return {"binding": True} | {name: v for name, v in values.items() if name != "upper"}
    if "upper" not in values:
        raise InputError(
            "The plan gives 'alpha' but no threshold. Write `version = 2` at its top to have the"
            " thresholds solved from it, or give them as 'upper'."
        )
    return values


def _upgrade_version_1(values: dict[str, Any], has_log: bool) -> dict[str, Any]:
    """Make the implicit defaults of version 1 explicit."""
    implied: dict[str, Any] = {}
    if "enrolled" not in values:
        implied["shuffle"] = False
    if values.keys() & {"event_value", "censor"}:
        implied["censored_value"] = "others"
    looks = parse_list(values.get("looks"))
    is_unambiguous = has_log or isinstance(values.get("looks"), list)  # text may mean 1,200
    if is_unambiguous and looks and all(str(look).isdecimal() for look in looks):
        values["looks"] = sorted(set(map(int, looks)))
    if str(values.get("model", "cox")).casefold() != "cox" and not has_log:
        values.pop("ties", None)  # which no Bayes factor of such a model used
    return implied | values


def _resolve_prior_paths(directory: Path, specs: Any) -> Any:
    """Resolve the paths of prior files in `specs` relative to `directory`."""
    if isinstance(specs, list):
        return [_resolve_prior_paths(directory, spec) for spec in specs]
    if not isinstance(specs, str) or ".json" not in specs.casefold():
        return specs
    resolved = [
        str(directory / item) if ".json" in item.casefold() else item for item in parse_list(specs)
    ]
    return resolved[0] if len(resolved) == 1 else resolved


def _iter_input_paths(values: list[Any]) -> Iterator[str]:
    """Yield each string that may be a path: whole, split at commas, and without a #name suffix."""
    for value in values:
        if isinstance(value, Plan):
            yield str(value.path)
        elif isinstance(value, DataOptions):
            yield from _iter_input_paths([value.data])
        elif isinstance(value, list | tuple):
            yield from _iter_input_paths(
                [item for item in value if isinstance(item, str | os.PathLike)]
            )
        elif isinstance(value, str | os.PathLike):
            for text in (os.fspath(value), *parse_list(os.fspath(value))):
                yield from (text, text.rpartition("#")[0])
