"""The services and their default queries; those for abstracts follow Linde et al. (2025)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bfcox.literature.fetching.client import Client
from bfcox.literature.fetching.cursors import iter_europe_pmc_pages, iter_scopus_pages
from bfcox.literature.fetching.partial import Page, PartialDownload
from bfcox.literature.fetching.pubmed import iter_pubmed_pages
from bfcox.literature.fetching.registry import iter_registry_pages

DEFAULT_YEARS = range(2000, 2021)


class Service(NamedTuple):
    name: str
    url: str
    requests_per_second: float
    iter_pages: Callable[[Client, str, PartialDownload, int], Iterator[Page]]
    default_query: str
    years_clause: str
    default_years: range | None = DEFAULT_YEARS

    def build_query(self, user_query: str | None, years: range | None) -> str:
        """Return `user_query` or the default query, restricted to `years`.

        Without `years`, the default query covers `default_years`, and `user_query` all years.
        """
        if years is None:
            if user_query or self.default_years is None:
                return user_query or self.default_query
            years = self.default_years
        first, last = max(years.start, 1000), min(years.stop - 1, 3000)
        clause = self.years_clause.format(first=first, last=last, before=first - 1, after=last + 1)
        return f"({user_query or self.default_query}) AND {clause}"


SERVICES = {
    "europepmc": Service(
        "Europe PMC",
        "https://www.ebi.ac.uk/europepmc/webservices/rest",
        5,
        iter_europe_pmc_pages,
        '(ABSTRACT:"hazard ratio" OR ABSTRACT:hr) AND ABSTRACT:cox AND SRC:MED AND LANG:eng',
        "PUB_YEAR:[{first} TO {last}]",
    ),
    "pubmed": Service(
        "PubMed",
        "https://eutils.ncbi.nlm.nih.gov/entrez/eutils",
        3,
        iter_pubmed_pages,
        '("hazard ratio"[tiab] OR "hazard ratios"[tiab] OR hr[tiab]) AND cox[tiab]'
        ' AND "journal article"[pt] AND english[la]',
        "{first}:{last}[dp]",
    ),
    "scopus": Service(
        "Scopus",
        "https://api.elsevier.com/content/search",
        5,
        iter_scopus_pages,
        'ABS(("hazard ratio" OR hr) AND cox) AND SUBJAREA(medi) AND SRCTYPE(j)'
        " AND PUBSTAGE(final) AND DOCTYPE(ar) AND LANGUAGE(english)",
        "PUBYEAR > {before} AND PUBYEAR < {after}",
    ),
    "registry": Service(
        "ClinicalTrials.gov",
        "https://clinicaltrials.gov/api/v2",
        0.8,
        iter_registry_pages,
        "AREA[OutcomeAnalysisParamType]hazard",
        "AREA[ResultsFirstPostDate]RANGE[{first}-01-01,{last}-12-31]",
        default_years=None,
    ),
}
