"""Resolve a prior spec (formula, name, file or result) to a `Prior`."""

import os
from pathlib import Path
from typing import Any

from bfcox.base.errors import InputError, format_list, format_suggestion
from bfcox.base.values import parse_list
from bfcox.priors import named
from bfcox.priors.distributions import Normal, Prior
from bfcox.priors.formulas import parse_formula, translate_to_formula
from bfcox.priors.stored import load_priors

DEFAULT_PRIOR = Normal(0, 1)
MAX_PRIORS = 1000


def prior(spec: Any = None) -> Prior:
    """A prior on the log hazard ratio, with `logpdf(beta)`.

    `spec` is one of:

    - a formula: "normal(0, 1)" (the default), "t(loc, scale, df)", "cauchy(loc, scale)",
      "expert(median HR, lower, upper)", "sceptical(target HR)", "enthusiastic(target HR)",
      "robust(HR, lower, upper)", or a mixture: "0.8 * normal(-0.3, 0.1) + 0.2 * normal(0, 1)";
    - "rct(EVENTS)", for a randomised trial that plans so many events;
    - an expert's words: "median 0.8, 95% within 0.5 to 1.3";
    - a name from `named_priors()`, such as "cochrane";
    - a prior file: "prior.json", or "prior.json#name" (by default "all") if it holds several;
    - a prior, or the result of `meta`, `elicit` or `describe_prior`.

    Returns
    -------
    Prior

    Examples
    --------
    >>> bfcox.prior("normal(0, 0.5)").logpdf(0.0)
    """
    if hasattr(spec, "hypotheses") and not hasattr(spec, "mean_prior"):
        raise InputError(
            "An earlier result is not a prior: it would bring only the prior that it began with. To"
            ' borrow its evidence, use "robust(HR, lower, upper)", or `meta` for several trials.'
        )
    spec = getattr(spec, "prior", spec)
    if spec is None or isinstance(spec, Prior):
        return spec or DEFAULT_PRIOR
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"A prior is a formula, a name or a file, not {spec!r}.")
    text = translate_to_formula(os.fspath(spec).strip())
    if text.endswith(")") and not _is_file(text.rpartition("#")[0]):
        return parse_formula(text)
    named_prior = named.find_named_prior(text) if isinstance(spec, str) else None
    return named_prior or _from_file(text)


def parse_prior_list(specs: Any) -> list[Prior]:
    """Resolve one spec, a sequence of specs, or comma-separated specs."""
    items = [
        spec
        for item in ([specs] if isinstance(specs, str) else parse_list(specs))
        for spec in _split_specs(item)
    ]
    if len(items) > MAX_PRIORS:
        raise InputError(f"There are {len(items):,} priors; the limit is {MAX_PRIORS:,}.")
    return [prior(item) for item in items or [specs]]


def _split_specs(item: Any) -> list[Any]:
    is_list = isinstance(item, str) and "," in item and not _is_file(item)
    return parse_list(translate_to_formula(item)) if is_list else [item]


def _is_file(text: str) -> bool:
    try:
        return bool(text) and Path(text).expanduser().is_file()
    except OSError, ValueError, RuntimeError:
        return False


def _from_file(text: str) -> Prior:
    """Load the prior that "PATH" or "PATH#NAME" denotes."""
    path, _, name = (text, "", "") if _is_file(text) else text.rpartition("#")
    if not _is_file(path):
        if "(" in text:
            return parse_formula(text)
        raise InputError(
            f"The prior {text[:200]!r} is neither a file, a formula such as normal(0, 1), nor a"
            f" name from `bfcox priors`.{format_suggestion(text, named.list_names())}"
        )
    priors = [stored for stored, _ in load_priors(path)]
    matches = [
        candidate
        for candidate in priors
        if candidate.label.casefold() == (name.casefold() or "all")
    ]
    matches = priors if len(priors) == 1 and not name else matches
    if len(matches) != 1:
        names = [candidate.label for candidate in priors]
        raise InputError(
            f"{path} holds {format_list(names, 12)}. Pick one, as in {path}#{names[0]}."
        )
    (selected,) = matches  # qualify a name that `named_priors` also has
    return (
        selected.named(f"{selected.name} in {Path(path).name}")
        if selected.name in named.list_names()
        else selected
    )
