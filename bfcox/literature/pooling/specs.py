"""The parameters of `elicit`. The options import this module, so it must not import numpy."""

from dataclasses import dataclass
from typing import Literal

from bfcox.literature.filters import FilterSpec

MIN_STUDIES = 30


@dataclass(frozen=True)
class CorpusSpec:
    """How to read an estimates table, and which of its studies to select.

    With no `subfields`, the groups are all studies and then each subfield. `excluded_ids` holds
    ids, PMIDs or DOIs.
    """

    filters: FilterSpec
    subfields: tuple[str, ...]
    cox_only: bool
    excluded_ids: tuple[str, ...]
    encoding: str | None


@dataclass(frozen=True)
class PoolingSpec:
    """How to fit and audit a prior.

    `events` is the planned trial's event count, for the method "selection". A group of fewer than
    `min_studies` borrows from its parent group. `resample_count` is the size of the bootstrap.
    """

    method: Literal["paper", "mixture", "selection"]
    events: int | None
    min_studies: int
    resample_count: int
    seed: int
