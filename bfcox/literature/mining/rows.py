"""Build the screened and labelled rows of the estimates file from a bibliographic record."""

from collections.abc import Iterator
from itertools import chain

from bfcox.literature.estimates import NO_ESTIMATE, Estimate
from bfcox.literature.extraction.cleaning import clean_text
from bfcox.literature.extraction.ratios import Triple, iter_triples
from bfcox.literature.labels.context import Context
from bfcox.literature.labels.endpoints import EndpointClassifier
from bfcox.literature.labels.randomisation import is_arm_comparison, is_randomised_trial
from bfcox.literature.labels.registration import find_registry_id
from bfcox.literature.labels.topics import OPENING_LENGTH, find_topics
from bfcox.literature.mining.screening import find_exclusion_reason, matches_query
from bfcox.literature.records import Record


def select_rows(
    rows: Iterator[Estimate], all_matches: bool, endpoint: str | None
) -> list[Estimate]:
    """Return the first row for `endpoint`, or with `all_matches` all rows for it.

    If no row has that endpoint, return the first row.
    """
    first = next(rows, None)
    if first is None:
        return []
    matching = (row for row in chain([first], rows) if endpoint in (None, row.endpoint))
    return (list(matching) or [first]) if all_matches else [next(matching, first)]


def iter_paper_rows(record: Record, assume_level: float | None) -> Iterator[Estimate]:
    """Yield a row for each estimate or, if there is none, one row excluded as NO_ESTIMATE."""
    paper = Estimate(
        id=record.id,
        excluded=NO_ESTIMATE,
        pmid=record.pmid,
        doi=record.doi,
        journal=record.journal,
        issn=" ".join(record.issns),
        year=record.year,
        randomised=is_randomised_trial(record.title, record.text, record.publication_types),
        cox=matches_query(record.text),
        title=record.title,
    )
    rank = 0
    endpoints = EndpointClassifier(record.title, record.text)
    for rank, triple in enumerate(iter_triples(record.text), 1):
        if rank == 1:  # labelling is slow, and only papers with an estimate need them
            opening = clean_text(record.text[: 2 * OPENING_LENGTH]).text
            paper = paper._replace(
                registry_id=find_registry_id(record.text) or find_registry_id(record.registrations),
                topics=find_topics(clean_text(record.title).text, opening, record.subjects),
            )
        context = Context.from_triple(record.text, triple)
        yield build_screened_row(paper, triple, assume_level)._replace(
            match=rank,
            endpoint=endpoints.classify_triple(context),
            randomised=paper.randomised and is_arm_comparison(record.title, context),
        )
    if not rank:
        yield paper


def build_screened_row(paper: Estimate, triple: Triple, assume_level: float | None) -> Estimate:
    """Return `paper` with the values of `triple` and its exclusion reason, if any."""
    numbers = zip((triple.hr, triple.lower, triple.upper), triple.decimals, strict=True)
    hr, lower, upper = (f"{value:.{decimals}f}" for value, decimals in numbers)
    is_assumed = triple.level is None and assume_level is not None
    return paper._replace(
        hr=hr,
        lower=lower,
        upper=upper,
        level=assume_level if is_assumed else triple.level,
        level_source="assumed" if is_assumed else triple.level_source,
        excluded=find_exclusion_reason(triple, assume_level) or "",
        start=triple.span[0],
        end=triple.span[1],
        matched=triple.text,
    )
