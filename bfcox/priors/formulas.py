"""Parser of prior formulas, such as `0.8 * normal(-0.3, 0.1) + 0.2 * normal(0, 1)`."""

import re
from collections.abc import Callable

from bfcox.base.errors import InputError, format_suggestion
from bfcox.priors import expert
from bfcox.priors.distributions import Mixture, Normal, Prior, StudentT
from bfcox.priors.sized import build_rct_prior

MAX_SPEC_LENGTH = 10_000

# name: (constructor, its arguments, how many are required)
_FAMILIES: dict[str, tuple[Callable[..., Prior], str, int]] = {
    "normal": (Normal, "mean, sd", 2),
    "t": (StudentT, "loc, scale, df", 3),
    "cauchy": (lambda loc, scale: StudentT(loc, scale, 1), "loc, scale", 2),
    "expert": (expert.from_interval, "median HR, lower, upper, level", 3),
    "sceptical": (expert.build_sceptical_prior, "target HR, chance", 1),
    "enthusiastic": (expert.build_enthusiastic_prior, "target HR, chance", 1),
    "robust": (expert.build_robust_prior, "HR, lower, upper, weight", 3),
    "rct": (build_rct_prior, "events", 1),
}
_SELF_NAMING = ("normal", "t", "cauchy")  # any other formula is shown as the user wrote it
_FAMILY_ALIASES = {"n": "normal", "student_t": "t", "skeptical": "sceptical"}
_TERM = re.compile(r"\s*+(?:([\d.]++(?:e[+-]?\d++)?)\s*+\*?\s*+)?([a-z_]++)\s*+\(([^()]*+)\)\s*+")
_QUANTILE_PHRASE = re.compile(
    r"median (?:HR )?([\d.]++),? ?([\d.]++) ?% "
    r"(?:within|between|from) ([\d.]++) (?:to|and) ([\d.]++)",
    re.IGNORECASE,
)


def translate_to_formula(text: str) -> str:
    """Rewrite "median 0.8, 95% within 0.5 to 1.3" as "expert(0.8, 0.5, 1.3, 95)"."""
    return _QUANTILE_PHRASE.sub(r"expert(\1, \3, \4, \2)", text)


def parse_formula(text: str) -> Prior:
    """Parse a formula into a prior, by regular expressions: `text` is never evaluated."""
    if len(text) > MAX_SPEC_LENGTH:
        raise InputError(f"A prior's formula may have at most {MAX_SPEC_LENGTH:,} characters.")
    rest = text.casefold().replace("−", "-")
    weights, parts, name = [], [], None
    while term := _TERM.match(rest):
        weights.append(_parse_number(term[1], text) if term[1] else None)
        parts.append(
            _build_family(term[2], [_parse_number(item, text) for item in term[3].split(",")])
        )
        if _FAMILY_ALIASES.get(term[2], term[2]) not in _SELF_NAMING:
            name = " ".join(text.split())
        rest = rest[term.end() :]
        if not rest:
            return _build_mixture(weights, parts).named(name)
        if not rest.startswith("+"):
            break
        rest = rest[1:]
    raise InputError(
        f"Cannot read the prior {text[:200]!r}. Write it like normal(0, 1), t(0, 0.13, 2),"
        " cauchy(0, 0.707) or 0.8 * normal(-0.3, 0.1) + 0.2 * normal(0, 1)."
    )


def _parse_number(item: str, text: str) -> float:
    try:
        return float(item)
    except ValueError:
        raise InputError(
            f"{item.strip()!r} is not a number, in the prior {text[:200]!r}."
        ) from None


def _build_family(name: str, numbers: list[float]) -> Prior:
    family = _FAMILY_ALIASES.get(name, name)
    if family not in _FAMILIES:
        raise InputError(
            f"There is no prior family '{name}'.{format_suggestion(name, _FAMILIES)}"
            f" The families: {', '.join(_FAMILIES)}."
        )
    constructor, arguments, required_count = _FAMILIES[family]
    if not required_count <= len(numbers) <= arguments.count(",") + 1:
        advice = "no thousands separator" if family == "rct" else "decimal points"
        raise InputError(f"Write this prior as {family}({arguments}), with {advice}.")
    return constructor(*numbers)


def _build_mixture(weights: list[float | None], parts: list[Prior]) -> Prior:
    explicit_weights = [weight for weight in weights if weight is not None]
    if explicit_weights and (
        len(explicit_weights) < len(parts) or not abs(sum(explicit_weights) - 1) <= 0.011
    ):
        raise InputError(
            "Give each part of a mixture a weight, so that they add up to 1, or give none a weight."
        )
    return parts[0] if len(parts) == 1 else Mixture(explicit_weights or [1.0] * len(parts), parts)
