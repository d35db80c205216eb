"""Pool each group of a corpus into a prior with its diagnostics, and write the prior file."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from bfcox.literature.pooling.auditing import Audit
from bfcox.literature.pooling.results import Elicitation, PooledPrior
from bfcox.literature.pooling.specs import MIN_STUDIES, CorpusSpec, PoolingSpec
from bfcox.literature.pooling.studies import Corpus, Group
from bfcox.priors.stored import save_priors


def elicit_priors(
    estimates: Any, corpus_spec: CorpusSpec, pooling_spec: PoolingSpec, output: Path | None
) -> Elicitation:
    corpus = Corpus(estimates, corpus_spec)
    audit = Audit(corpus, pooling_spec)
    result = Elicitation(
        priors=tuple(_pool_group(corpus, group, audit, pooling_spec) for group in corpus.groups),
        pooling=pooling_spec.method,
        events=pooling_spec.events,
        source=Path(estimates).name if isinstance(estimates, str | os.PathLike) else None,
        filters=_serialise_filters(corpus_spec),
        unknown_year=corpus.unknown_year,
        repeated_reports=corpus.repeated_reports,
        min_studies=pooling_spec.min_studies,
        bootstrap=pooling_spec.resample_count,
        seed=pooling_spec.seed,
        output=os.fspath(output) if output else None,
    )
    if output:
        priors = [pooled.prior for pooled in result.priors]
        save_priors(output, priors, [result.build_provenance(pooled) for pooled in result.priors])
    return result


def _serialise_filters(spec: CorpusSpec) -> dict[str, Any]:
    """The active filters, as keyword arguments of `elicit` that reproduce the selection."""
    years = spec.filters.years
    filters = {
        "keyword": list(spec.filters.keywords),
        "years": years and f"{years[0]:04}-{years[-1]}",
        "design": spec.filters.design,
        "endpoint": spec.filters.endpoint,
        "topic": list(spec.filters.topics),
        "cox_only": spec.cox_only,
        "exclude": list(spec.excluded_ids),
    }
    return {name: value for name, value in filters.items() if value}


def _pool_group(
    corpus: Corpus, group: Group, audit: Audit, pooling_spec: PoolingSpec
) -> PooledPrior:
    prior, studies = audit.fit_prior(group), corpus.get_study_mask(group)
    weights = corpus.to_estimate_weights(studies)
    is_significant = (
        (corpus.valid_rows["lower"] > 1) | (corpus.valid_rows["upper"] < 1)
    ).to_numpy()
    return PooledPrior(
        name=group.name,
        spec=prior.spec(),
        studies=int(studies.sum()),
        sd=prior.sd,
        sd_interval=audit.bootstrap_sd_interval(group, pooling_spec.resample_count),
        few_studies=bool(studies.sum() < max(pooling_spec.min_studies, MIN_STUDIES)),
        borrowed=round(audit.compute_borrowed_weights(group).sum()),
        unborrowed_sd=audit.compute_unborrowed_sd(group),
        significant=float(np.average(is_significant, weights=weights)),
        selection=audit.fit_selection(group),
        scores=audit.compute_scores(group),
        influential=audit.find_influential_studies(group, prior),
        prior=prior,
        log_hr=corpus.b[weights > 0],
        weights=weights[weights > 0],
    )
