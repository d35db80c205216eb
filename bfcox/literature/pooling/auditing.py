"""Fit a group's prior, with its bootstrap interval, cross-validation and influence analysis."""

from dataclasses import dataclass

import numpy as np

from bfcox.base.tasks import track_progress
from bfcox.literature.pooling.methods import (
    MixturePooling,
    PaperPooling,
    Pooling,
    Refit,
    compute_log_predictive,
)
from bfcox.literature.pooling.selection import Selection, SelectionPooling
from bfcox.literature.pooling.specs import PoolingSpec
from bfcox.literature.pooling.studies import Corpus, Group
from bfcox.priors.distributions import Normal, Prior

FOLDS = 10
INFLUENTIAL_COUNT = 5
# With fewer studies a mixture's SD depends on its pseudo-study, which resampling does not vary.
_MIN_BOOTSTRAP_STUDIES = {"paper": 2, "mixture": 30, "selection": 30}
_BLOCK_SIZE = 2**18  # weights in memory at once


@dataclass(frozen=True)
class Influence:
    """A study, its largest effect, and the prior's SD if the study is left out."""

    id: str
    hr: float
    lower: float
    upper: float
    sd_without: float

    json_keys = "id hr lower upper sd_without"


@dataclass(frozen=True)
class Scores:
    """Mean log predictive densities of held-out studies, by method; higher is better."""

    paper: float
    mixture: float
    standard_normal: float

    json_keys = "paper mixture standard_normal"


@dataclass(frozen=True)
class SelectionScores(Scores):
    selection: float

    json_keys = "paper mixture standard_normal selection"


class Audit:
    """Fits and diagnostics for the groups of one corpus, each independent of the other groups.

    Weights and the mask `available` have shape (papers,).
    """

    def __init__(self, corpus: Corpus, spec: PoolingSpec) -> None:
        self._corpus, self._method_name = corpus, spec.method
        self._min_studies, self._seed = spec.min_studies, spec.seed
        b, se = corpus.b, corpus.se
        self._methods: dict[str, Pooling] = {
            "paper": PaperPooling(b, se),
            "mixture": MixturePooling(b, se),
        }
        if spec.method == "selection":
            # A registry's results have a role, and are posted whether significant or not.
            is_selected = (corpus.valid_rows["role"] == "").to_numpy(dtype=bool)
            self._methods["selection"] = SelectionPooling(b, se, is_selected, spec.events)
        self._method = self._methods[spec.method]

    def compute_borrowed_weights(
        self, group: Group, available: np.ndarray | bool = True
    ) -> np.ndarray:
        """Weights on the parent group's studies that bring `group` up to `min_studies`."""
        study_count = np.count_nonzero(self._corpus.get_study_mask(group) & available)
        if group.parent is None or study_count >= self._min_studies:
            return np.zeros(len(group.members))
        parent_weights = self._compute_weights(group.parent, available)
        deficit = min(self._min_studies, round(parent_weights.sum())) - study_count
        return parent_weights * deficit / max(parent_weights.sum(), 1)

    def fit_prior(self, group: Group) -> Prior:
        return self._fit_weights(self._compute_weights(group)).named(group.name)

    def fit_selection(self, group: Group) -> Selection | None:
        if not isinstance(self._method, SelectionPooling):
            return None
        return self._method.fit_selection(
            self._corpus.to_estimate_weights(self._compute_weights(group))
        )

    def compute_unborrowed_sd(self, group: Group) -> float:
        return self._fit_weights(self._corpus.get_study_mask(group).astype(float)).sd

    def bootstrap_sd_interval(
        self, group: Group, resample_count: int
    ) -> tuple[float, float] | None:
        """The 95% percentile bootstrap interval of the SD; None if there are too few studies.

        The group's studies and the borrowed studies are resampled separately.
        """
        weights = self._compute_weights(group)
        pooled_indices = np.flatnonzero(weights)
        member_indices = np.flatnonzero(self._corpus.get_study_mask(group)[pooled_indices])
        borrowed = self.compute_borrowed_weights(group)[pooled_indices]
        borrowed_count = round(borrowed.sum())
        if (
            not resample_count
            or len(member_indices) + borrowed_count < _MIN_BOOTSTRAP_STUDIES[self._method_name]
        ):
            return None
        rng = np.random.default_rng(self._seed)
        borrowed_draws = np.zeros((resample_count, 0), dtype=int)
        if borrowed_count:
            borrowed_draws = rng.choice(
                len(pooled_indices), (resample_count, borrowed_count), p=borrowed / borrowed.sum()
            )
        refit, sds = self._build_refit(weights), []
        blocks = np.array_split(
            borrowed_draws,
            min(resample_count, 1 + resample_count * len(pooled_indices) // _BLOCK_SIZE),
        )
        for borrowed_block in track_progress(blocks, len(blocks), f"resampling {group.name}"):
            drawn = np.hstack(
                [
                    rng.choice(member_indices, (len(borrowed_block), len(member_indices))),
                    borrowed_block,
                ]
            )
            sds.append(
                refit(np.array([np.bincount(row, minlength=len(pooled_indices)) for row in drawn]))
            )
        lower, upper = np.quantile(np.concatenate(sds), [0.025, 0.975]).tolist()
        return lower, upper

    def compute_scores(self, group: Group) -> Scores | None:
        """Cross-validate the fit, borrowing included, in up to FOLDS folds of the group."""
        corpus = self._corpus
        member_indices = np.random.default_rng(self._seed).permutation(
            np.flatnonzero(corpus.get_study_mask(group))
        )
        if len(member_indices) < 2:
            return None
        initial = self._methods["mixture"].fit(
            corpus.to_estimate_weights(self._compute_weights(group))
        )
        totals = dict.fromkeys([*self._methods, "standard_normal"], 0.0)
        for fold in np.array_split(member_indices, min(FOLDS, len(member_indices))):
            held_out = np.zeros(len(group.members), dtype=bool)
            held_out[fold] = True
            training = corpus.to_estimate_weights(self._compute_weights(group, ~held_out))
            test_weights = corpus.to_estimate_weights(held_out)
            test_mask = test_weights > 0
            densities = {
                name: method.compute_log_scores(training, test_mask, initial)
                for name, method in self._methods.items()
            }
            b, se = corpus.b[test_mask], corpus.se[test_mask]
            densities["standard_normal"] = compute_log_predictive(Normal(0, 1), b, se)
            for name, log_densities in densities.items():
                totals[name] += float(test_weights[test_mask] @ log_densities) / len(member_indices)
        return SelectionScores(**totals) if "selection" in totals else Scores(**totals)

    def find_influential_studies(self, group: Group, prior: Prior) -> tuple[Influence, ...]:
        """The studies whose removal changes the SD most. Only extreme studies are candidates."""
        corpus = self._corpus
        member_indices = np.flatnonzero(corpus.get_study_mask(group))
        if len(member_indices) < 2:
            return ()
        extreme: set[int] = set()
        estimate_weights = corpus.to_estimate_weights(np.ones(len(group.members)))
        for squares in corpus.b**2 + corpus.se**2, corpus.b**2 - corpus.se**2:
            ranked = member_indices[
                np.argsort(
                    np.bincount(corpus.paper_index, estimate_weights * squares)[member_indices]
                )
            ].tolist()
            extreme.update(ranked[:INFLUENTIAL_COUNT], ranked[-3 * INFLUENTIAL_COUNT :])
        candidates, weights = np.array(sorted(extreme)), self._compute_weights(group)
        pooled_indices = np.flatnonzero(weights)
        sds = self._build_refit(weights)(
            weights[pooled_indices] * (pooled_indices != candidates[:, None])
        )
        top_indices = candidates[
            np.argsort(-np.abs(sds - prior.sd), kind="stable")[:INFLUENTIAL_COUNT]
        ]
        # These few are refitted in full, since a group that loses a study may borrow another.
        papers = np.arange(len(weights))
        influences = [
            self._build_influence(
                paper, self._fit_weights(self._compute_weights(group, papers != paper), prior).sd
            )
            for paper in top_indices
        ]
        return tuple(
            sorted(influences, key=lambda influence: -abs(influence.sd_without - prior.sd))
        )

    def _build_influence(self, paper: int, sd_without: float) -> Influence:
        rows = np.flatnonzero(self._corpus.paper_index == paper)
        row = self._corpus.valid_rows.iloc[rows[np.abs(self._corpus.b[rows]).argmax()]]
        hr, lower, upper = (float(row[name]) for name in ("hr", "lower", "upper"))
        return Influence(row["id"], hr, lower, upper, sd_without)

    def _compute_weights(self, group: Group, available: np.ndarray | bool = True) -> np.ndarray:
        return (self._corpus.get_study_mask(group) & available) + self.compute_borrowed_weights(
            group, available
        )

    def _fit_weights(self, paper_weights: np.ndarray, initial: Prior | None = None) -> Prior:
        return self._method.fit(self._corpus.to_estimate_weights(paper_weights), initial)

    def _build_refit(self, paper_weights: np.ndarray) -> Refit:
        """As `Pooling.build_refit`, with a column for each paper whose weight is above 0."""
        corpus, is_pooled = self._corpus, paper_weights > 0
        refit = self._method.build_refit(corpus.to_estimate_weights(paper_weights))
        is_used = is_pooled[corpus.paper_index]
        columns = (np.cumsum(is_pooled) - 1)[corpus.paper_index[is_used]]
        estimate_weights = corpus.to_estimate_weights(is_pooled)[is_used]
        return lambda rows: refit(rows.take(columns, axis=1) * estimate_weights)
