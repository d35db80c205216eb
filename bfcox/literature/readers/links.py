"""PubMed's links from one record to another: retractions, republications and updates."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bfcox.io.names import make_name_key

# MEDLINE's tag for each kind of link, and its name in the other formats.
MEDLINE_TAGS = {
    "RIN": "RetractionIn",
    "ROF": "RetractionOf",
    "UIN": "UpdateIn",
    "UOF": "UpdateOf",
    "RPI": "RepublishedIn",
    "RPF": "RepublishedFrom",
    "CRI": "CorrectedandRepublishedIn",
    "CRF": "CorrectedandRepublishedFrom",
    "RRI": "RetractedandRepublishedIn",
    "RRF": "RetractedandRepublishedFrom",
}


class Links(NamedTuple):
    """The links of one record. In `replaced_by` and `replaces`, semicolons separate PMIDs."""

    is_retracted: bool
    retracts: list[str]
    replaced_by: str
    replaces: str

    @classmethod
    def from_pairs(cls, links: Iterable[tuple[str, str]]) -> Links:
        """From (kind of link, PMID or "") pairs."""
        normalised_links = [(make_name_key(kind), pmid.strip()) for kind, pmid in links]

        def select_pmids(kind_pattern: str) -> list[str]:
            return [
                pmid for kind, pmid in normalised_links if pmid and re.fullmatch(kind_pattern, kind)
            ]

        return cls(
            any(
                kind in ("retractionin", "retractedandrepublishedin")
                for kind, _ in normalised_links
            ),
            select_pmids("retractionof"),
            ";".join(select_pmids("updatein|.*republishedin")),
            ";".join(select_pmids("updateof|.*republishedfrom")),
        )

    @classmethod
    def from_citations(cls, citations: Iterable[tuple[str, str]]) -> Links:
        """From (kind of link, citations that may end in "PMID: n") pairs."""
        return cls.from_pairs(
            (kind, pmid)
            for kind, text in citations
            for pmid in re.findall(r"PMID:\s*(\d+)", text) or [""]
        )
