"""Plan snapshots (the JSON form in which a log stores a plan), and the differences between two."""

import json
import math
from dataclasses import dataclass
from typing import Any

from bfcox.audit_log.storage import JsonObject
from bfcox.base.errors import escape_unprintable
from bfcox.base.values import parse_choice, parse_number, parse_numbers
from bfcox.evidence.hypotheses import Hypotheses, build_hypotheses

ComparisonName = str | None  # None in a plan without named comparisons
# Two comparisons that agree in these keys (endpoint and arms) are one comparison, renamed.
_IDENTITY_KEYS = (
    "time",
    "end",
    "event",
    "event_value",
    "censor",
    "arm",
    "treated",
    "control",
    "where",
)


@dataclass(frozen=True)
class Change:
    """A changed key of a comparison, or of the whole plan. A value of None means unset.

    The key "comparison" marks one that was added, dropped or renamed; "" is the unnamed comparison.
    """

    comparison: ComparisonName
    key: str
    was: Any
    now: Any

    json_keys = "comparison key was now"

    def __str__(self) -> str:
        if self.key == "comparison":
            was, now = (
                f"the comparison '{name}'" if name else "the unnamed comparison"
                for name in (self.was, self.now)
            )
            if self.was is None:
                return f"{now} was added"
            return f"{was} was dropped" if self.now is None else f"{was} is now {now}"
        was, now = (
            "not given"
            if value is None
            else escape_unprintable(json.dumps(value, ensure_ascii=False))
            for value in (self.was, self.now)
        )
        owner = f"{self.comparison}: " if self.comparison else ""
        return f"{owner}{self.key} was {was}, and is now {now}"


def split_comparisons(snapshot: JsonObject) -> dict[ComparisonName, JsonObject]:
    """Map each comparison's name to its keys. A plan without comparisons has the name None."""
    return dict(snapshot.get("comparisons") or {None: snapshot})


def get_plan_value(comparison_plan: JsonObject, key: str) -> Any:
    """Return the value of `key`, or None if unset. A stored null stands for `inf`."""
    return (
        "inf"
        if key in comparison_plan and comparison_plan[key] is None
        else comparison_plan.get(key)
    )


def find_renamed_comparisons(
    old: JsonObject, new: JsonObject
) -> dict[ComparisonName, ComparisonName]:
    """Map the old name of each renamed comparison to its new name."""
    before, after = split_comparisons(old), split_comparisons(new)
    renamed: dict[ComparisonName, ComparisonName] = {}
    for name in [name for name in before if name not in after]:
        for new_name in [
            new_name
            for new_name in after
            if new_name not in before and new_name not in renamed.values()
        ]:
            if all(before[name].get(key) == after[new_name].get(key) for key in _IDENTITY_KEYS):
                renamed[name] = new_name
                break
    return renamed


def compare_plans(old: JsonObject, new: JsonObject) -> list[Change]:
    """List the changes from `old` to `new`. Prior formulas count only if both have them."""
    renamed, after = find_renamed_comparisons(old, new), split_comparisons(new)
    before = {
        renamed.get(name, name): comparison_plan
        for name, comparison_plan in split_comparisons(old).items()
    }
    changes = [Change(None, "comparison", was or "", now or "") for was, now in renamed.items()]
    changes += [Change(None, "comparison", n or "", None) for n in before if n not in after]
    changes += [Change(None, "comparison", None, n or "") for n in after if n not in before]
    if (was := old.get("version", 1)) != new["version"]:
        changes.append(Change(None, "version", was, new["version"]))
    if "comparisons" in old and "comparisons" in new and old["alpha"] != new["alpha"]:
        changes.append(Change(None, "alpha", old["alpha"], new["alpha"]))
    for name in [name for name in after if name in before]:
        changes += compare_comparison_plans(name, before[name], after[name])
    return changes


def compare_comparison_plans(
    name: ComparisonName, old: JsonObject, new: JsonObject
) -> list[Change]:
    changes = []
    for key in [key for key in old | new if key not in ("version", "priors")]:
        was, now = get_plan_value(old, key), get_plan_value(new, key)
        if key in old.get("priors", {}) and key in new["priors"]:
            was, now = old["priors"][key], new["priors"][key]
        if was != now:
            changes.append(Change(name, key, was, now))
    return changes


def merge_prior_formulas(old: JsonObject, new: JsonObject) -> JsonObject:
    """Copy `new`, adding from `old` the formulas of unchanged priors whose files are missing."""
    merged: JsonObject = json.loads(json.dumps(new))
    before = split_comparisons(old)
    for name, comparison_plan in split_comparisons(merged).items():
        for key, formulas in before.get(name, {}).get("priors", {}).items():
            if comparison_plan.get(key) == before[name][key]:
                comparison_plan["priors"].setdefault(key, formulas)
    return merged


def has_new_prior_formulas(old: JsonObject, new: JsonObject) -> bool:
    """Whether `new`, otherwise equal to `old`, has the formula of a prior that `old` lacks."""
    before = split_comparisons(old)
    return any(
        comparison_plan["priors"].keys() - before[name].get("priors", {}).keys()
        for name, comparison_plan in split_comparisons(new).items()
    )


def read_hypotheses(comparison_plan: JsonObject) -> Hypotheses:
    """Parse the hypotheses of a stored comparison, whose values are as written in the plan file."""
    alternative = comparison_plan.get("alternative", "two-sided")
    margin = comparison_plan.get("noninferiority")
    return build_hypotheses(
        alternative=parse_choice("alternative", alternative, ("two-sided", "less", "greater")),
        null=parse_number("null", comparison_plan.get("null", 1)),
        null_interval=parse_numbers("null_interval", comparison_plan.get("null_interval")),
        noninferiority=None if margin is None else parse_number("noninferiority", margin),
        equivalence=parse_numbers("equivalence", comparison_plan.get("equivalence")),
    )


def read_version_1_thresholds(comparison_plan: JsonObject) -> dict[str, float]:
    """`upper` and `lower` of a stored plan of format version 1, with that version's defaults."""
    thresholds = {}
    for key, default, unreachable in (("upper", 20, math.inf), ("lower", 0.05, 0.0)):
        value = get_plan_value(comparison_plan, key) if key in comparison_plan else default
        is_absent = str(value).strip().casefold() in ("none", "inf")
        thresholds[key] = unreachable if is_absent else parse_number(key, value)
    return thresholds
