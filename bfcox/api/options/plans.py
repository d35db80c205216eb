"""A trial's plan: a TOML file whose keys are options."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from bfcox.api.options.assumptions import AssumptionOptions
from bfcox.api.options.declare import Options
from bfcox.api.options.option_types import FileOption, TextOption
from bfcox.api.options.stopping import AllocationOptions
from bfcox.base.errors import InputError, format_list, format_suggestion
from bfcox.base.files import PathLike
from bfcox.base.values import parse_conditions, parse_number
from bfcox.io.text import read_text

VERSION = 2
MAX_COMPARISONS = 100
_MAX_BYTES = 2**20
_ENDPOINT_COLUMN = re.compile(r"param|end.?point|outcome|event|etype|testcd", re.IGNORECASE)
_VERSION_1_KEYS = frozenset(
    """
    accrual allocation alpha alternative arm baseline_confidence baseline_rate below breaks
    categorical censor centres control covariate_prior covariates date_order dates decimal delay
    design_prior drop_missing dropout end enrolled equivalence event event_value every families
    first_day frailty frailty_prior hazards hr id looks lost_after lower max_events median method
    min_events missing model n noninferiority null null_interval power prior prior_odds runs sampler
    seed sheet shuffle start strata ties time time_unit title treated upper where widths
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Subgroup:
    """A comparison that selects patients by `column`, and the whole trial's sizes it inherits."""

    column: str
    inherited_keys: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """A parsed plan file. `content` holds its keys, without `version` and section headings.

    Each of `comparisons` holds the shared keys merged with its own, and its part of `total_alpha`
    as `alpha`. After `select_comparison`, `comparison` is its name and `content` holds its keys.
    """

    path: Path
    version: int
    content: frozendict[str, Any]
    comparisons: frozendict[str, frozendict[str, Any]] = frozendict()
    total_alpha: float | None = None
    comparison: str | None = None
    subgroups: frozendict[str | None, Subgroup] = frozendict()

    @property
    def comparison_plans(self) -> list[Plan]:
        """One plan for each comparison, or this plan alone if it has no named comparisons."""
        return [self.select_comparison(name) for name in self.comparisons] or [self]

    def select_comparison(self, name: str | None) -> Plan:
        """Return the plan of comparison `name`, which may be None unless there are several."""
        names = list(self.comparisons)
        if name is None and len(names) > 1:
            raise InputError(
                f"{self.path} holds the comparisons {format_list(names)}. Pick one with"
                " --comparison."
            )
        if name is None:
            return self.comparison_plans[0]
        for candidate in names:
            if candidate.casefold() == name.strip().casefold():
                return replace(self, content=self.comparisons[candidate], comparison=candidate)
        hint = f"It has {format_list(names)}." if names else "It names none."
        raise InputError(
            f"{self.path} has no comparison '{name}'.{format_suggestion(name, names)} {hint}"
        )


class PlanFileOption(FileOption[Plan | None]):
    def parse(self, value: Any) -> Any:
        return value if isinstance(value, Plan) else read_plan(super().parse(value))


class PlanOptions(Options, title="plan and log"):
    plan: PlanFileOption = PlanFileOption(
        "a TOML file that holds the trial's options", in_plan=False
    )
    comparison: TextOption[str | None] = TextOption(
        "which of the plan's named comparisons", metavar="NAME", in_plan=False
    )

    # Whether, without `comparison`, the command is for them all. It then has the first's options.
    covers_all_comparisons: ClassVar[bool] = False

    def _validate(self) -> None:
        if not self.plan:
            self.validate_unset("comparison", reason="needs the --plan that names it.")


def read_plan(path: PathLike) -> Plan:
    """Read a plan file. `version` defaults to 1, unless the plan uses a key of a later version."""
    text = "\n".join(read_text(path, _MAX_BYTES).splitlines())
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    comparison_tables = _pop_comparisons(tables, path)
    content = _collect_keys(tables, str(path))
    is_version_1 = not comparison_tables and content.keys() <= _VERSION_1_KEYS
    version = content.pop("version", 1 if is_version_1 else VERSION)
    if str(version).removesuffix(".0") not in map(str, range(1, VERSION + 1)):
        raise InputError(
            f"{path} has format version {version!r}; this bfcox reads versions 1 to {VERSION}."
        )
    if not content and not comparison_tables:
        raise InputError(f"The plan {path} is empty.")
    comparison_keys = {
        name: _collect_keys(table, f"{path}, comparison '{name}',")
        for name, table in comparison_tables.items()
    }
    comparisons = {
        name: _merge_shared_keys(keys, content, len(comparison_keys))
        for name, keys in comparison_keys.items()
    }
    for name, fraction in _compute_enrolment_fractions(comparisons).items():
        comparisons[name] |= _scale_enrolment(content, fraction, comparison_keys[name])
    total = _resolve_total_alpha(content, comparisons, path)
    frozen = frozendict({name: frozendict(keys) for name, keys in comparisons.items()})
    plan = Plan(Path(path), int(float(version)), frozendict(content), frozen, total)
    return replace(plan, subgroups=frozendict(_find_subgroups(content, comparison_keys)))


def _find_subgroups(
    shared: dict[str, Any], comparison_keys: dict[str, dict[str, Any]]
) -> Iterator[tuple[str | None, Subgroup]]:
    """The comparisons whose own `where` names a column other than an endpoint's or the arm's."""
    for name, keys in comparison_keys.items():
        inherited = tuple(key for key in ("n", "accrual_rates") if key in shared.keys() - keys)
        if not inherited or "where" not in keys:
            continue
        shared_conditions = parse_conditions(shared["where"], "where") if "where" in shared else ()
        for condition in parse_conditions(keys["where"], "where"):
            column = condition[0]
            keeps_all = _ENDPOINT_COLUMN.search(column) or column == (shared | keys).get("arm")
            if not keeps_all and condition not in shared_conditions:
                yield name, Subgroup(column, inherited)
                break


def _pop_comparisons(tables: dict[str, Any], path: PathLike) -> dict[str, dict[str, Any]]:
    """Pop the [comparisons.NAME] tables from `tables`. A plain [comparisons] is a section."""
    comparison_tables: dict[str, dict[str, Any]] = {}
    for heading in [
        name for name in tables if _normalise_key(name) in ("comparisons", "comparison")
    ]:
        section = tables[heading] if isinstance(tables[heading], dict) else {}
        for name in [name for name in section if isinstance(section[name], dict)]:
            if _normalise_key(name) == "where":
                continue
            if not name or name != name.strip() or not name.isprintable():
                raise InputError(f"In {path}, {name!r} cannot be the name of a comparison.")
            if name.casefold() in map(str.casefold, comparison_tables):
                raise InputError(f"{path} names the comparison '{name}' twice.")
            comparison_tables[name] = section.pop(name)
    if len(comparison_tables) > MAX_COMPARISONS:
        raise InputError(
            f"{path} has {len(comparison_tables):,} comparisons; the limit is {MAX_COMPARISONS}."
        )
    return comparison_tables


def _merge_shared_keys(
    overrides: dict[str, Any], shared: dict[str, Any], comparison_count: int
) -> dict[str, Any]:
    """Merge keys: a comparison's override the shared ones, but `where` conditions are combined.

    A shared `alpha` is the total, so it is inherited only by a sole comparison.
    """
    keys = {
        key: value for key, value in shared.items() if key != "alpha" or comparison_count == 1
    } | overrides
    if "where" in overrides and "where" in shared:
        keys["where"] = _parse_unique_conditions(shared["where"]) | _parse_unique_conditions(
            overrides["where"]
        )
    return keys


def _compute_enrolment_fractions(comparisons: dict[str, dict[str, Any]]) -> dict[str, float]:
    """Return each comparison's fraction of all patients, if several arms share one control.

    With allocation ratios r, the fraction for arm i is (1 + r_i) / (1 + sum(r)).
    """
    comparison_keys = comparisons.values()
    if len({str((keys.get("arm"), keys.get("control"))) for keys in comparison_keys}) > 1:
        return {}
    arms = {name: str(keys.get("treated")) for name, keys in comparisons.items()}
    if len(set(arms.values())) < 2:
        return {}
    parse_ratio = AllocationOptions.declared["allocation"].parse
    ratios = {
        arms[name]: parse_ratio(keys.get("allocation", 1)) for name, keys in comparisons.items()
    }
    return {name: (1 + ratios[arm]) / (1 + sum(ratios.values())) for name, arm in arms.items()}


def _scale_enrolment(
    shared: dict[str, Any], fraction: float, overrides: dict[str, Any]
) -> dict[str, Any]:
    """Scale the whole trial's `n` and `accrual_rates` by `fraction`, unless overridden."""
    keys: dict[str, Any] = {}
    declared = AssumptionOptions.declared
    if "n" in shared:
        keys["n"] = round(fraction * declared["n"].parse(shared["n"]))
    if "accrual_rates" in shared:
        rates = declared["accrual_rates"].parse(shared["accrual_rates"])
        keys["accrual_rates"] = [fraction * rate for rate in rates]
    return {key: value for key, value in keys.items() if key not in overrides}


def _parse_unique_conditions(where: Any) -> dict[str, Any]:
    pairs = parse_conditions(where, "where")
    if len(dict(pairs)) < len(pairs):
        raise InputError("In a plan with comparisons, 'where' may name a column only once.")
    return dict(pairs)


def _resolve_total_alpha(
    shared: dict[str, Any], comparisons: dict[str, dict[str, Any]], path: PathLike
) -> float | None:
    """Validate and return the total alpha: the shared value, or else the comparisons' sum."""

    def parse_alpha(keys: dict[str, Any]) -> float:
        try:
            return parse_number("alpha", keys["alpha"], above=0, below=1)
        except InputError as error:
            raise InputError(f"In {path}, 'alpha': {error}") from None

    alphas = {name: parse_alpha(keys) for name, keys in comparisons.items() if "alpha" in keys}
    if "alpha" not in shared and not alphas:
        return None
    for name, keys in comparisons.items():
        if name not in alphas and "upper" not in keys:
            raise InputError(
                f"In {path}, the comparison '{name}' has no share of alpha. Give it an 'alpha' of"
                " its own, or a threshold as 'upper'."
            )
    alpha_sum = math.fsum(alphas.values())
    total = parse_alpha(shared) if "alpha" in shared else alpha_sum
    if alpha_sum > total * (1 + 1e-9) or alpha_sum >= 1:
        listed = format_list(
            [f"{name} {comparison_alpha:g}" for name, comparison_alpha in alphas.items()]
        )
        limit = f"the total of {total:g}" if "alpha" in shared else "a probability can be"
        raise InputError(
            f"In {path}, the shares of alpha ({listed}) add up to {alpha_sum:g}, more than {limit}."
        )
    return total


def _collect_keys(tables: Mapping[str, Any], owner: str) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in _flatten_sections(tables):
        if key in content:
            raise InputError(f"{owner} sets '{key}' twice.")
        content[key] = value
    return content


def _flatten_sections(
    content: Mapping[str, Any], is_top_level: bool = True
) -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        if is_top_level and isinstance(value, dict) and _normalise_key(name) != "where":
            yield from _flatten_sections(value, is_top_level=False)
        else:
            yield _normalise_key(name), value


def _normalise_key(name: str) -> str:
    return name.strip().casefold().replace("-", "_")
