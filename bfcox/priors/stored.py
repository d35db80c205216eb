"""Prior files: versioned JSON that holds one prior or several, with their provenance."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bfcox.base.errors import InputError
from bfcox.base.files import PathLike, write_json
from bfcox.base.results import to_json_value
from bfcox.io.text import read_text
from bfcox.priors.distributions import Prior
from bfcox.priors.formulas import parse_formula

FORMAT, VERSION = "bfcox-priors", 1
_MAX_BYTES = 16 * 2**20


def save_priors(
    path: PathLike,
    priors: Sequence[Prior],
    provenance: Sequence[Mapping[str, Any]],
) -> None:
    """Write a prior file, with one `provenance` record for each of the `priors`."""
    entries = [
        {"name": prior.label, "spec": prior.spec(), "provenance": to_json_value(record)}
        for prior, record in zip(priors, provenance, strict=True)
    ]
    write_json(path, {"format": FORMAT, "version": VERSION, "priors": entries})


def load_priors(path: PathLike) -> list[tuple[Prior, dict[str, Any]]]:
    """(named prior, provenance) for each prior in a file."""
    text = read_text(path, _MAX_BYTES)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a prior file: it is not valid JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'{path} is not a prior file: it lacks "format": "{FORMAT}".')
    if str(content.get("version")).removesuffix(".0") != str(VERSION):
        raise InputError(
            f"{path} has format version {content.get('version')!r}, and this bfcox reads version"
            f" {VERSION}. Upgrade bfcox."
        )
    entries = content.get("priors")
    if not (entries and isinstance(entries, list) and all(map(_is_entry, entries))):
        raise InputError(f'{path} must list its "priors", each with a "name" and a "spec".')
    return [
        (parse_formula(entry["spec"]).named(entry["name"].strip()), entry.get("provenance") or {})
        for entry in entries
    ]


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(k), str) for k in ("name", "spec"))
