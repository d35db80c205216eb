"""The result of `elicit`: pooled priors, their table and their provenance."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.results import Result, to_json_value
from bfcox.literature.pooling.auditing import Influence, Scores
from bfcox.literature.pooling.selection import Selection
from bfcox.priors.distributions import Prior


@dataclass(frozen=True)
class PooledPrior:
    """The prior of one group, with its diagnostics.

    `borrowed` is the effective number of studies taken from the parent group, and `unborrowed_sd`
    the SD without them. `significant` is the fraction of studies whose interval excludes 1.
    `selection` is the fitted selection model, for that pooling method.
    """

    name: str
    spec: str
    studies: int
    sd: float
    sd_interval: tuple[float, float] | None
    few_studies: bool
    borrowed: int
    unborrowed_sd: float
    significant: float
    selection: Selection | None
    scores: Scores | None
    influential: tuple[Influence, ...]
    prior: Prior = field(repr=False)
    log_hr: np.ndarray = field(repr=False, compare=False)
    weights: np.ndarray = field(repr=False, compare=False)

    json_keys = """
        name spec studies sd sd_interval few_studies borrowed unborrowed_sd significant selection
        scores influential
    """

    @property
    def scores_by_method(self) -> dict[str, float]:
        """The cross-validated `scores` in the order of the table's columns; NaN if absent."""
        names = ["paper", "mixture", "standard_normal"]
        if self.selection:
            names.insert(2, "selection")
        return {name: getattr(self.scores, name, np.nan) for name in names}


@dataclass(frozen=True, repr=False)
class Elicitation(Result):
    """The priors of one corpus. Passed as a prior, it stands for the first of them.

    `unknown_year` counts the studies that a filter on years dropped because they have no year.
    """

    priors: tuple[PooledPrior, ...]
    pooling: str
    events: int | None
    source: str | None
    filters: dict[str, Any]
    unknown_year: int
    repeated_reports: int
    min_studies: int
    bootstrap: int
    seed: int
    output: str | None

    text_module = "elicitation"
    json_keys = """
        priors pooling events source filters unknown_year repeated_reports min_studies bootstrap
        seed output
    """

    @property
    def prior(self) -> Prior:
        return self.priors[0].prior

    def build_provenance(self, pooled: PooledPrior) -> dict[str, Any]:
        """The provenance record of `pooled`. Its keys are part of the prior file format."""
        record = {
            "studies": pooled.studies,
            "sd": pooled.sd,
            "sd_interval": pooled.sd_interval,
            "few_studies": pooled.few_studies,
            "borrowed": pooled.borrowed,
            "unborrowed_sd": pooled.unborrowed_sd,
            "significant": pooled.significant,
            "selection": pooled.selection,
            "scores": pooled.scores,
            "influential": pooled.influential,
            "pooling": self.pooling,
            "events": self.events,
            "source": self.source,
            "filters": self.filters,
            "unknown_year": self.unknown_year,
            "repeated_reports": self.repeated_reports,
            "min_studies": self.min_studies,
            "bootstrap": self.bootstrap,
            "seed": self.seed,
            "bfcox": version("bfcox"),
        }
        return {key: to_json_value(value) for key, value in record.items()}

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(map(_build_table_row, self.priors))


def _build_table_row(pooled: PooledPrior) -> dict[str, Any]:
    lower, upper = pooled.sd_interval or (np.nan, np.nan)
    scores = {f"score_{name}": score for name, score in pooled.scores_by_method.items()}
    counts = {"name": pooled.name, "studies": pooled.studies, "borrowed": pooled.borrowed}
    return counts | {
        "sd": pooled.sd,
        "sd_lower": lower,
        "sd_upper": upper,
        **scores,
        "spec": pooled.spec,
    }
