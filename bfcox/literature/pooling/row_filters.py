"""Select the rows to pool: apply the filters, and keep one report per registered trial."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.literature.filters import matches_keywords, normalise_endpoint
from bfcox.literature.labels.topics import TOPICS, normalise_topic, validate_topics
from bfcox.literature.pooling.specs import CorpusSpec


def compute_filter_mask(rows: pd.DataFrame, spec: CorpusSpec) -> np.ndarray:
    """Return a mask of the rows that pass. Raise, naming the filter, if no valid row remains."""
    is_valid = (rows["excluded"] == "").to_numpy(dtype=bool)
    passes = np.ones(len(rows), dtype=bool)
    applied_labels: list[str] = []
    for label, mask in _iter_filter_masks(rows, spec):
        study_count = rows["id"][passes & is_valid].nunique()
        passes &= mask.to_numpy(dtype=bool, na_value=False)
        if not (passes & is_valid).any():
            left = f" left by {' and '.join(applied_labels)}" if applied_labels else ""
            raise InputError(
                f"None of the {study_count:,} studies{left} passes the filter {label}."
            )
        applied_labels.append(label)
    return passes


def _iter_filter_masks(rows: pd.DataFrame, spec: CorpusSpec) -> Iterator[tuple[str, pd.Series]]:
    """Yield (label for error messages, row mask) for each active filter."""

    def require_column(name: str, flag: str, advice: str = "") -> pd.Series:
        values = rows[name]
        if all(value in ("", ()) for value in values.dropna().tolist()):
            raise InputError(f"{flag} needs the column '{name}', which is empty here.{advice}")
        return values

    filters = spec.filters
    if filters.years is not None:
        yield "--years", require_column("year", "--years").isin(filters.years)
    if design := filters.design:
        yield (
            f"`--design {design}`",
            require_column("randomised", "--design") == (design == "randomised"),
        )
    if spec.cox_only:
        yield "--cox-only", require_column("cox", "--cox-only")
    if filters.topics:
        topics = require_column("topics", "--topic", " Mine again to fill it.")
        topics = topics.map(lambda names: set(map(normalise_topic, names)))
        requested = validate_topics(filters.topics, set(TOPICS).union(*topics))
        yield (
            f"--topic ({', '.join(sorted(requested))})",
            topics.map(requested.intersection).map(bool),
        )
    if endpoint := filters.endpoint:
        endpoints = require_column("endpoint", "--endpoint", " Mine again to fill it.")
        yield f"--endpoint ({endpoint})", endpoints.map(normalise_endpoint) == endpoint
    if keywords := filters.keywords:
        advice = " `bfcox mine --keyword` searches the abstracts, and --topic needs no text."
        titles = require_column("title", "--keyword", advice)
        yield (
            f"--keyword ({', '.join(keywords)})",
            titles.map(lambda t: matches_keywords(keywords, t)),
        )


def deduplicate_trials(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Keep one report per registered trial, and count the dropped ones that passed the filters.

    Reports are ranked by the column `passes`, then randomised comparison, the registry's primary
    outcome, fewest trials reported, and earliest year. The kept report inherits the subfields of
    the others, since a registry record has none.
    """
    reports = rows[(rows["excluded"] == "") & (rows["registry_id"] != "")].drop_duplicates("id")
    trials = [parse_registry_numbers(text) for text in reports["registry_id"].tolist()]
    reports = reports.assign(
        trials=pd.Series(trials, reports.index, object),
        trial_count=list(map(len, trials)),
        is_primary=reports["role"] == "primary",
    ).sort_values(
        ["passes", "randomised", "is_primary", "trial_count", "year", "id"],
        ascending=[False, False, False, True, True, True],
    )
    subfields = dict(zip(reports["id"], reports["subfields"], strict=True))
    report_by_trial: dict[str, str] = {}
    duplicate_ids = []
    for paper, numbers in zip(reports["id"], reports["trials"], strict=True):
        retained_ids = {report_by_trial[number] for number in numbers if number in report_by_trial}
        if retained_ids:
            duplicate_ids.append(paper)
        else:
            report_by_trial |= dict.fromkeys(numbers, paper)
        for retained_id in retained_ids:
            subfields[retained_id] = tuple(sorted({*subfields[retained_id], *subfields[paper]}))
    rows = rows[~rows["id"].isin(duplicate_ids)]
    merged_subfields = list(
        map(subfields.get, rows["id"].tolist(), rows["subfields"].tolist(), strict=False)
    )
    rows = rows.assign(subfields=pd.Series(merged_subfields, rows.index, object))
    return rows, int(reports["passes"][reports["id"].isin(duplicate_ids)].sum())


def parse_registry_numbers(text: str) -> set[str]:
    """Parse a cell such as "NCT00066703; nct 00066690". Items without a digit are ignored."""
    names = "".join(text.upper().replace(",", ";").split()).split(";")
    return {name for name in names if any(map(str.isdigit, name))}
