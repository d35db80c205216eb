"""`bfcox.elicit`."""

from bfcox.api.options.literature import ElicitOptions, PoolingOptions
from bfcox.api.public_api import overload_result, public_api
from bfcox.base.files import validate_outputs
from bfcox.literature.pooling.analyses import (
    Analysis,
    compare_corpora,
    simulate_sample_sizes,
    tabulate_descriptives,
    tabulate_funnel,
    tabulate_retention,
)
from bfcox.literature.pooling.elicitation import elicit_priors
from bfcox.literature.pooling.results import Elicitation
from bfcox.literature.pooling.specs import CorpusSpec, PoolingSpec
from bfcox.literature.pooling.studies import Corpus


@overload_result(Elicitation, options_class=PoolingOptions, otherwise=Analysis)
@public_api(ElicitOptions)
def elicit(options: ElicitOptions) -> Elicitation | Analysis:
    """Pool published hazard ratios into priors, or run one of the paper's analyses on them.

    The paper is Linde et al. (2025).

    Returns
    -------
    Elicitation
        With `priors`, each with its `sd` and the figures to judge it by. It can be given as the
        `prior` of a Bayes factor, where it stands for its first.
    Analysis
        With `analysis`: the `rows` of that table.

    Examples
    --------
    Give the file or the result of `mine`, or a table like this made-up one.

    >>> found = {"hr": [0.6, 0.9, 1.2], "lower": [0.4, 0.81, 0.9], "upper": [0.9, 1.0, 1.6]}
    >>> elicited = bfcox.elicit(found, pooling="mixture")
    >>> bfcox.bayes_factor(hr=0.75, ci=(0.60, 0.94), prior=elicited)
    >>> bfcox.elicit(found, pooling="selection", events=300)
    >>> bfcox.elicit(found, analysis="funnel")
    """
    corpus_spec = CorpusSpec(
        filters=options.build_filter_spec(),
        subfields=options.subfield,
        cox_only=options.cox_only,
        excluded_ids=options.exclude,
        encoding=options.encoding,
    )
    if options.analysis:
        return _run_analysis(options, corpus_spec)
    if options.output:
        mined_path = getattr(options.estimates, "output", None)  # the file of a `Mining`
        validate_outputs([options.output], [mined_path])
    pooling_spec = PoolingSpec(
        method=options.pooling,
        events=options.events,
        min_studies=options.min_studies,
        resample_count=options.bootstrap,
        seed=options.seed,
    )
    return elicit_priors(options.estimates, corpus_spec, pooling_spec, options.output)


def _run_analysis(options: ElicitOptions, corpus_spec: CorpusSpec) -> Analysis:
    if options.analysis == "comparison":
        return compare_corpora(options.estimates, options.against, corpus_spec)
    corpus = Corpus(options.estimates, corpus_spec)
    if options.analysis == "sample-sizes":
        return simulate_sample_sizes(corpus, options.runs, options.seed)
    analyses = {
        "funnel": tabulate_funnel,
        "descriptives": tabulate_descriptives,
        "retention": tabulate_retention,
    }
    return analyses[str(options.analysis)](corpus)
