"""The studies of an estimates table, and the requested groups of them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError, format_list, format_suggestion
from bfcox.literature.estimates_table import read_estimates
from bfcox.literature.pooling.methods import compute_log_effects
from bfcox.literature.pooling.row_filters import compute_filter_mask, deduplicate_trials
from bfcox.literature.pooling.specs import CorpusSpec
from bfcox.priors.subfield_names import SUBFIELDS, normalise_subfield

ALL = "all"
MAX_SUBFIELDS = 200


@dataclass(frozen=True)
class Group:
    """A mask (papers,) of `members`, and the `parent` group from which they may borrow."""

    name: str
    members: np.ndarray
    parent: Group | None = None


class Corpus:
    """The selected papers and their estimates. A study is a paper with a valid estimate.

    `papers` and `is_study` have one row per paper. `valid_rows`, `b` (ln HR), `se` and
    `paper_index` have one per valid estimate.
    """

    def __init__(self, source: Any, spec: CorpusSpec) -> None:
        rows = _exclude_papers(read_estimates(source, spec.encoding), spec.excluded_ids)
        is_valid = (rows["excluded"] == "").to_numpy(dtype=bool)
        if not is_valid.any():
            reasons = [f"{count} {why}" for why, count in rows["excluded"].value_counts().items()]
            detail = f"Excluded: {format_list(reasons)}." if reasons else "It has no rows."
            raise InputError(f"The table holds no valid estimate to pool. {detail}")
        rows = rows.assign(passes=compute_filter_mask(rows, spec))
        # If any valid row of a paper passes the filters, its other rows are dropped.
        has_passing = rows["id"].isin(rows["id"][rows["passes"] & is_valid])
        rows, self.repeated_reports = deduplicate_trials(rows[rows["passes"] | ~has_passing])
        codes = pd.factorize(rows["id"])[0]
        is_kept = (rows["excluded"] == "").to_numpy(dtype=bool)
        self.rows, self.paper_of_row = rows, codes
        self.papers = rows.drop_duplicates("id").reset_index(drop=True)
        self.valid_rows, self.paper_index = rows[is_kept], codes[is_kept]
        numbers = (self.valid_rows[name].to_numpy() for name in ("hr", "lower", "upper", "level"))
        self.b, self.se = compute_log_effects(*numbers)
        counts = np.bincount(self.paper_index, minlength=len(self.papers))
        self.is_study = counts > 0  # a paper with a valid estimate
        self._estimate_weights = 1 / counts[self.paper_index]
        self.groups = self._build_groups(spec)
        is_undated = self.papers["year"].isna().to_numpy() & self.is_study
        self.unknown_year = 0 if spec.filters.years is None else int(is_undated.sum())

    def to_estimate_weights(self, paper_weights: np.ndarray) -> np.ndarray:
        """Divide each paper's weight equally among its estimates, so that a paper counts once."""
        return paper_weights[self.paper_index] * self._estimate_weights

    def get_study_mask(self, group: Group) -> np.ndarray:
        return group.members & self.is_study

    def _select_papers(self, row_mask: pd.Series) -> np.ndarray:
        """A mask of the papers whose rows all pass the test."""
        return np.bincount(self.paper_of_row, ~row_mask.to_numpy(dtype=bool, na_value=False)) == 0

    def _build_groups(self, spec: CorpusSpec) -> list[Group]:
        """The requested subfields; by default all papers, then each subfield with a study."""
        is_borrowable = pd.Series(True, self.rows.index)
        if spec.filters.design:  # trials never borrow from observational studies
            is_borrowable = self.rows["randomised"] == (spec.filters.design == "randomised")
        root = Group(ALL, self._select_papers(is_borrowable))
        filtered = Group(ALL, self._select_papers(self.rows["passes"]), root)
        indices_by_subfield: dict[str, list[int]] = {}
        normalise_name = cache(normalise_subfield)
        for index, subfields in self.papers["subfields"][filtered.members].items():
            for name in subfields:
                indices_by_subfield.setdefault(normalise_name(name), []).append(index)
        present = sorted(
            name for name, indices in indices_by_subfield.items() if self.is_study[indices].any()
        )
        names = [normalise_subfield(name) for name in spec.subfields]
        names = list(dict.fromkeys(names or [ALL, *present]))
        if len(names) > MAX_SUBFIELDS:
            raise InputError(
                f"There are {len(names):,} subfields; the limit is {MAX_SUBFIELDS}."
                " Choose some with --subfield."
            )

        def build_group(name: str) -> Group:
            if name not in present:
                hint = "" if name in SUBFIELDS else format_suggestion(name, present)
                study = "study" if filtered.members.all() else "study that passes the filters"
                raise InputError(
                    f"No {study} is in the subfield '{name}'.{hint} The subfields here:"
                    f" {format_list([ALL, *present], 20)}."
                )
            members = np.zeros(len(self.papers), dtype=bool)
            members[indices_by_subfield[name]] = True
            return Group(name, members, filtered)

        return [filtered if name == ALL else build_group(name) for name in names]


def _exclude_papers(rows: pd.DataFrame, ids: tuple[str, ...]) -> pd.DataFrame:
    """Drop papers named by id, PMID or DOI."""
    if not ids:
        return rows
    requested = {identifier.casefold() for identifier in ids}
    keys = [rows[column].map(str.casefold) for column in ("id", "pmid", "doi")]
    if unknown := requested.difference(*keys):
        raise InputError(f"--exclude names no paper of the table: {format_list(sorted(unknown))}.")
    is_excluded = np.any([key.isin(requested) for key in keys], axis=0)
    return rows[~rows["id"].isin(rows["id"][is_excluded])]
