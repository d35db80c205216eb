"""Approximate Bayes factors from published results: one, or each row of a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.base.presentation import Note
from bfcox.base.results import Result
from bfcox.evidence.curves.curve import LogLikelihoodCurve
from bfcox.evidence.curves.published import (
    PublishedEstimate,
    PublishedLikelihood,
    compute_rounding_ranges,
)
from bfcox.evidence.e_values import compute_log_e
from bfcox.evidence.evaluation import compute_log_bf_harm
from bfcox.evidence.hypotheses import Hypotheses
from bfcox.evidence.inference import compute_inference
from bfcox.evidence.patients import summarise_exact_posterior
from bfcox.evidence.periods import CoxEstimate
from bfcox.evidence.published_table import (
    PublishedRow,
    ResultTableSpec,
    parse_included_rows,
    read_results,
)
from bfcox.evidence.results import Arm, BayesFactor
from bfcox.evidence.spec import AnalysisSpec
from bfcox.priors.distributions import Prior

MAX_RESULTS = 1_000_000


@dataclass(frozen=True)
class CoarseRoundingNote(Note):
    """The rounding of a published result allows values of BF10 that differ more than tenfold."""

    text_module = "reanalysis"


@dataclass(frozen=True)
class ReanalysedRow:
    """One row of the table. `problem` says why it has no Bayes factor."""

    row: Any
    id: str | None
    hr: float
    lower: float
    upper: float
    log_bf10: float | None = None
    log_bf10_least: float | None = None
    log_bf10_most: float | None = None
    posterior_median: float | None = None
    posterior_lower: float | None = None
    posterior_upper: float | None = None
    problem: str | None = None
    log_e: float | None = None

    json_keys = """
        row id hr lower upper log_bf10 log_bf10_least log_bf10_most posterior_median
        posterior_lower posterior_upper problem log_e
    """


@dataclass(frozen=True, repr=False)
class Reanalysis(Result):
    """Approximate Bayes factors, each with the range that rounding allows."""

    results: tuple[ReanalysedRow, ...]
    prior: Prior
    hypotheses: Hypotheses
    excluded: int  # the number of rows skipped because of the table's `excluded` column
    approximate: bool = True

    text_module = "reanalysis"
    json_keys = "results prior hypotheses excluded approximate"

    def to_frame(self) -> pd.DataFrame:
        columns = ReanalysedRow.json_keys.split()
        return pd.DataFrame(map(attrgetter(*columns), self.results), columns=columns)


def reanalyse_estimate(published: PublishedEstimate, settings: AnalysisSpec) -> BayesFactor:
    likelihood = LogLikelihoodCurve.from_likelihood(PublishedLikelihood.from_estimates([published]))
    inference = compute_inference(
        likelihood, settings.prior, settings.hypotheses, settings.log_cut_points, settings.quantiles
    )
    minimum, maximum = compute_rounding_ranges([published], settings.prior, settings.hypotheses)[
        :, 0
    ].tolist()
    events = published.events
    return BayesFactor(
        log_bf10=float(inference.log_bf10[0]),
        log_bf10_error=(maximum - minimum) / 2,
        log_bf10_range=(minimum, maximum),
        log_e=_compute_log_e(likelihood, settings, inference.log_bf10).item(),
        log_bf_harm=compute_log_bf_harm(likelihood, settings.hypotheses),
        approximate=True,
        method="published-interval-and-events" if events else "published-interval",
        n=None,
        events=sum(events) if events else None,
        control=events and Arm("control", None, events[0]),
        treated=events and Arm("treated", None, events[1]),
        posterior=summarise_exact_posterior(likelihood, settings, inference),
        prior=settings.prior,
        hypotheses=settings.hypotheses,
        prior_odds=settings.prior_odds,
        cox=CoxEstimate.from_log(published.log_hr, published.se),
        typed_notes=(CoarseRoundingNote(),) if maximum - minimum > math.log(10) else (),
    )


def reanalyse_table(spec: ResultTableSpec, settings: AnalysisSpec) -> Reanalysis:
    """A Bayes factor for each row that the table does not mark as excluded."""
    table = read_results(spec)
    is_included = table.is_included
    if not 0 < is_included.sum() <= MAX_RESULTS:
        raise InputError(
            f"The table has {is_included.sum():,} results that it does not exclude; it needs 1 to"
            f" {MAX_RESULTS:,}."
        )
    rows = list(parse_included_rows(table, spec))
    usable = {i: row.result for i, row in enumerate(rows) if row.result}
    if not usable:
        raise InputError(f"No row can be used. Row {rows[0].row}: {rows[0].problem}")
    # Sort so that results of similar precision share quadrature panels.
    order = sorted(usable, key=lambda i: (round(math.log(usable[i].se)), usable[i].log_hr))
    results = [usable[i] for i in order]
    curve = LogLikelihoodCurve.from_likelihood(PublishedLikelihood.from_estimates(results))
    inference = compute_inference(curve, settings.prior, settings.hypotheses)
    log_e = _compute_log_e(curve, settings, inference.log_bf10)
    ranges = compute_rounding_ranges(results, settings.prior, settings.hypotheses)
    values = np.vstack([inference.log_bf10, ranges, np.exp(inference.quantiles), log_e])
    values_by_row = dict(zip(order, values.T.tolist(), strict=True))
    reanalysed = tuple(
        _build_row(row, values_by_row.get(i, [None] * 7)) for i, row in enumerate(rows)
    )
    return Reanalysis(reanalysed, settings.prior, settings.hypotheses, int((~is_included).sum()))


def _compute_log_e(
    curve: LogLikelihoodCurve, settings: AnalysisSpec, log_bf10: np.ndarray
) -> np.ndarray:
    """log E for each look of `curve`. For a point null it is `log_bf10`."""
    if settings.hypotheses.point_null is not None:
        return log_bf10
    return np.asarray(compute_log_e(curve, [settings.prior], settings.hypotheses)[0])


def _build_row(row: PublishedRow, values: Sequence[float | None]) -> ReanalysedRow:
    log_bf10, minimum, maximum, median, lower, upper, log_e = values
    return ReanalysedRow(
        row=row.row,
        id=row.id,
        hr=row.hr,
        lower=row.lower,
        upper=row.upper,
        log_bf10=log_bf10,
        log_bf10_least=minimum,
        log_bf10_most=maximum,
        posterior_median=median,
        posterior_lower=lower,
        posterior_upper=upper,
        problem=row.problem,
        log_e=log_e,
    )
