"""The catalogue of named priors: published ones, and those mined from the shipped corpus."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

lazy import pandas as pd

from bfcox.base.errors import InputError
from bfcox.base.files import shipped
from bfcox.base.presentation import Presentable, TextAttribute
from bfcox.base.results import Result
from bfcox.priors.distributions import Normal, Prior, StudentT
from bfcox.priors.sized import build_rct_prior, load_rct_record
from bfcox.priors.stored import load_priors
from bfcox.priors.subfield_names import normalise_subfield
from bfcox.priors.summary import PriorSummary, compute_effective_events, summarise_prior

Kind = Literal["published", "mined", "sized"]

_PUBLISHED = {
    "default": Normal(0, 1),
    "paper-psychiatry": Normal(0, 0.915),
    "paper-gastroenterology": Normal(0, 1.079),
    "cochrane": StudentT(0, 0.13, 2),
}
_RCT_EXAMPLES = (100, 300, 1000)


@dataclass(frozen=True)
class NamedPrior(Presentable):
    """`events` is the effective number of events, and `provenance` the record from `elicit`."""

    name: str
    kind: Kind
    spec: str
    sd: float
    events: float
    studies: int | None
    source: TextAttribute[str] = field(init=False, default=TextAttribute[str]())
    provenance: dict[str, Any]
    prior: Prior = field(repr=False)

    text_module = "named_priors"
    __str__ = object.__str__  # an entry prints as its repr
    json_keys = "name kind spec sd events studies source provenance"

    @property
    def summary(self) -> PriorSummary:
        return summarise_prior(self.prior)


@dataclass(frozen=True, repr=False)
class NamedPriors(Result):
    """The named priors, and a `caveat` on the limits of the mined ones."""

    priors: tuple[NamedPrior, ...]

    text_module = "named_priors"
    caveat = TextAttribute[str]()
    json_keys = "priors caveat"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.to_dict()["priors"]).drop(columns="provenance")


def named_priors() -> NamedPriors:
    """List the priors that have a name, each with where it came from.

    Returns
    -------
    NamedPriors
        Whose `priors` each have a `name`, a `spec`, a `source` and their worth in `events`.
        `rct(EVENTS)` is shown at three sizes.

    Examples
    --------
    >>> bfcox.named_priors()
    """
    entries = [
        _build_entry(prior, "published" if name in _PUBLISHED else "mined", record)
        for name, (prior, record) in _load_catalogue().items()
    ]
    record = load_rct_record()["provenance"]
    for events in _RCT_EXAMPLES:
        entries.append(
            _build_entry(build_rct_prior(events).named(f"rct({events})"), "sized", record)
        )
    return NamedPriors(tuple(entries))


def _build_entry(prior: Prior, kind: Kind, record: dict[str, Any]) -> NamedPrior:
    return NamedPrior(
        name=prior.label,
        kind=kind,
        spec=prior.spec(),
        sd=prior.sd,
        events=compute_effective_events(prior),
        studies=record.get("studies"),
        provenance=deepcopy(record),
        prior=prior,
    )


@cache
def _load_catalogue() -> dict[str, tuple[Prior, dict[str, Any]]]:
    """(prior, provenance) by name."""
    mined = load_priors(shipped("corpus") / "priors.json")
    return {
        **{name: (prior.named(name), {}) for name, prior in _PUBLISHED.items()},
        **{prior.label: (prior, record) for prior, record in mined},
    }


def list_names() -> list[str]:
    return list(_load_catalogue())


def find_named_prior(name: str) -> Prior | None:
    if name.casefold() == "rct":
        raise InputError("The prior rct needs the events that the trial plans, as in rct(300).")
    entry = _load_catalogue().get(normalise_subfield(name))
    return entry[0] if entry else None
