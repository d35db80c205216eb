"""The tables and checks of Linde et al. (2025), "the paper", for any corpus."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.stats import ks_2samp

from bfcox.base.errors import InputError
from bfcox.base.presentation import TextAttribute
from bfcox.base.results import Result
from bfcox.base.tasks import track_progress
from bfcox.literature.journals.names import make_journal_key, strip_subtitle
from bfcox.literature.pooling.methods import PaperPooling, compute_paper_sd
from bfcox.literature.pooling.specs import CorpusSpec
from bfcox.literature.pooling.studies import ALL, Corpus, Group

SAMPLE_SIZE_RANGE = (10, 10_000)
MAX_DRAWS = 10**11
_BLOCK_SIZE = 2**17  # random numbers in memory at once
_QUANTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}

Row = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """The table of one analysis. `samples` holds, for each row, the values that are plotted."""

    analysis: str
    rows: tuple[Row, ...]
    samples: tuple[np.ndarray, ...] = field(default=(), repr=False, compare=False)
    run_count: int | None = None  # of "sample-sizes"

    text_module = "elicitation"
    caption = TextAttribute[str]()
    json_keys = "analysis caption rows"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)


def tabulate_funnel(corpus: Corpus) -> Analysis:
    """Counts of journals, papers, extracted triples and valid ones (the paper's Table 1)."""
    steps = _tabulate_screening_steps(corpus)
    rows = []
    for group in corpus.groups:
        papers = steps[group.members]
        counts = {step: int(papers[step].sum()) for step in ("papers", "extracted", "kept")}
        journals = papers["key"][papers["key"] != ""].nunique()
        rows.append({"subfield": group.name, "journals": journals, **counts})
    return Analysis("funnel", tuple(rows))


def tabulate_retention(corpus: Corpus) -> Analysis:
    """Fractions extracted (s1) and valid (s2) by journal (the paper's Fig 6).

    As in the paper, a journal with no valid estimate is omitted.
    """
    steps = _tabulate_screening_steps(corpus)
    rows = []
    for group in _select_panel_groups(corpus):
        by_journal = steps[group.members & (steps["key"] != "")].groupby("key")
        counts = by_journal[["papers", "extracted", "kept"]].sum()
        counts.insert(0, "journal", by_journal["journal"].first())
        counts = counts[counts["kept"] > 0].sort_values("papers", ascending=False, kind="stable")
        counts["s1"] = counts["extracted"] / counts["papers"]
        counts["s2"] = counts["kept"] / counts["extracted"]
        rows += [{"subfield": group.name, **row} for row in counts.to_dict("records")]
    if not rows:
        raise InputError("Retention by journal needs the column 'journal', which is empty here.")
    return Analysis("retention", tuple(rows))


def _tabulate_screening_steps(corpus: Corpus) -> pd.DataFrame:
    """One row per paper: its journal, and a boolean for each screening step."""
    journals = corpus.papers["journal"]
    keys = {journal: make_journal_key(strip_subtitle(journal)) for journal in journals.unique()}
    extracted = np.bincount(corpus.paper_of_row, corpus.rows["hr"].notna().to_numpy()) > 0
    return pd.DataFrame(
        {
            "journal": journals.map(strip_subtitle).str.strip(),
            "key": journals.map(keys),
            "papers": True,
            "extracted": extracted,
            "kept": corpus.is_study,
        }
    )


def _select_panel_groups(corpus: Corpus) -> list[Group]:
    return [group for group in corpus.groups if group.name != ALL] or corpus.groups


def tabulate_descriptives(corpus: Corpus) -> Analysis:
    """Summary statistics of the valid estimates by group (the paper's Tables 2 to 10)."""
    columns = {
        name: corpus.valid_rows[name].to_numpy() for name in ("hr", "lower", "upper", "level")
    }
    columns |= {"b": corpus.b, "abs_b": np.abs(corpus.b), "se": corpus.se}
    samples = [
        (group.name, name, values[group.members[corpus.paper_index]])
        for group in corpus.groups
        for name, values in columns.items()
    ]
    rows = [
        {"subfield": subfield, "quantity": name, "n": len(values), **_summarise_values(values)}
        for subfield, name, values in samples
    ]
    return Analysis("descriptives", tuple(rows), tuple(sample[2] for sample in samples))


def _summarise_values(values: np.ndarray) -> Row:
    quantiles = np.quantile(values, list(_QUANTILES.values())).tolist()
    sd = float(values.std(ddof=1)) if len(values) > 1 else np.nan
    return {"mean": float(values.mean()), "sd": sd, **dict(zip(_QUANTILES, quantiles, strict=True))}


def simulate_sample_sizes(corpus: Corpus, run_count: int, seed: int) -> Analysis:
    """The pooled SD with each n drawn from U(10, 10000) (the paper's Fig 3)."""
    members = np.array([corpus.get_study_mask(group) for group in corpus.groups]).T
    is_used = members.sum(axis=1) > 0
    if run_count * int(is_used.sum()) > MAX_DRAWS:
        raise InputError(
            f"{run_count:,} runs of {is_used.sum():,} studies pass the limit of {MAX_DRAWS:,}"
            " draws. Lower --runs."
        )
    weights = corpus.to_estimate_weights(np.ones(len(is_used)))
    b2, se2 = (
        np.bincount(corpus.paper_index, weights * values**2, len(is_used))[is_used, None]
        for values in (corpus.b, corpus.se)
    )
    membership = members[is_used].astype(float)
    totals = np.concatenate(
        list(_draw_totals(np.hstack([membership, membership * (b2 + se2)]), run_count, seed))
    )
    sizes, squares = np.hsplit(totals, 2)
    sds = compute_paper_sd(sizes, squares - (membership * se2).sum(axis=0)).T
    rows = [
        {"subfield": group.name, **_summarise_pooling(corpus, group), **_summarise_values(draws)}
        for group, draws in zip(corpus.groups, sds, strict=True)
    ]
    return Analysis("sample-sizes", tuple(rows), tuple(sds), run_count)


def _draw_totals(terms: np.ndarray, run_count: int, seed: int) -> Iterator[np.ndarray]:
    """Yield blocks (runs, columns) of sum_i n_i terms_i, for `terms` (studies, columns)."""
    rng, (minimum, maximum) = np.random.default_rng(seed), SAMPLE_SIZE_RANGE
    offset, scaled_terms = minimum * terms.sum(axis=0), (maximum - minimum) * terms
    block = np.empty((max(_BLOCK_SIZE // len(terms), 32), len(terms)))
    starts = range(0, run_count, len(block))
    for start in track_progress(starts, len(starts), "drawing sample sizes"):
        yield offset + rng.random(out=block[: run_count - start]) @ scaled_terms


def _summarise_pooling(corpus: Corpus, group: Group) -> Row:
    studies = corpus.get_study_mask(group)
    prior = PaperPooling(corpus.b, corpus.se).fit(corpus.to_estimate_weights(studies))
    return {"studies": int(studies.sum()), "paper_sd": prior.sd}


def compare_corpora(first: Any, second: Any, spec: CorpusSpec) -> Analysis:
    """Compare |ln HR| in two corpora, such as abstracts and main texts (the paper's Fig 5)."""
    spec = replace(spec, subfields=spec.subfields or (ALL,))
    corpora = [Corpus(source, spec) for source in (first, second)]
    rows, samples = [], []
    for groups in zip(*(corpus.groups for corpus in corpora), strict=True):
        effects = [c.b[g.members[c.paper_index]] for c, g in zip(corpora, groups, strict=True)]
        test = ks_2samp(*map(np.abs, effects))
        for name, corpus, group, b in zip(
            _label_sources(first, second), corpora, groups, effects, strict=True
        ):
            row = {"subfield": group.name, "corpus": name, **_summarise_pooling(corpus, group)}
            row["median_abs_b"] = float(np.median(np.abs(b)))
            rows.append(row | {"ks_distance": float(test.statistic), "ks_p": float(test.pvalue)})
        samples += effects
    return Analysis("comparison", tuple(rows), tuple(samples))


def _label_sources(*sources: Any) -> list[str]:
    names = [Path(source).name for source in sources if isinstance(source, str | os.PathLike)]
    return names if len(set(names)) == 2 else ["first", "second"]
