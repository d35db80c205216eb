"""Map RIS tags to record fields. Other reference manager formats are translated to RIS tags."""

import re

from bfcox.literature.records import Record, make_record

_LINK_TAGS = ("L2", "L3", "M3", "AN", "C3", "UR", "LK", "L1", "N1", "M2")
RIS_TAGS = "AB N2 TI T1 DO DI JF T2 JO JA J2 SN PY Y1 DA PT ID C2 C5 U2 PM DB DP " + " ".join(
    _LINK_TAGS
)
# RIS has no tag for the PMID. A bare number counts only in the tags that its database uses.
_PMID_TAGS = {
    "scopus": ("C2",),
    "embase": ("C5",),
    "ovid medline": ("AN", "ID"),
    r"pubmed|medline|nlm|\b(?:cmedm|mdc|mnh)\b": ("AN",),  # the last are EBSCO's MEDLINE
}


class Fields(dict[str, list[str]]):
    """The lines of one record, by tag."""

    def get_first(self, *tags: str) -> str:
        """Return the joined lines of the first of `tags` that is not empty."""
        return next(filter(None, (" ".join(self.get(tag, ())).strip() for tag in tags)), "")

    def join_all(self, *tags: str, separator: str = "; ") -> str:
        return separator.join(line for tag in tags for line in self.get(tag, ()))


def parse_ris_fields(fields: Fields, fallback_id: str) -> Record:
    return make_record(
        fallback_id,
        accession=fields.get_first("AN", "U2"),
        text=fields.get_first("AB", "N2"),
        title=fields.get_first("TI", "T1"),
        pmid=_find_bare_pmid(fields),
        doi=fields.get_first("DO", "DI"),
        links=fields.join_all(*_LINK_TAGS, separator="\n"),
        journal=fields.get_first("JF", "T2", "JO", "JA"),
        abbreviation=fields.get_first("J2", "JA", "JO"),
        issn=fields.join_all("SN"),
        year=fields.get_first("PY", "Y1", "DA"),
        types=fields.join_all("M3", "PT"),
    )


def _find_bare_pmid(fields: Fields) -> str:
    linked_hosts = re.findall(r"(?:scopus|embase)\.com", fields.join_all("UR"))
    database = " ".join([fields.join_all("DB", "DP"), *linked_hosts]).lower()
    tags = next((tags for name, tags in _PMID_TAGS.items() if re.search(name, database)), ())
    return fields.get_first("PM", *tags)
