"""The row type and columns of the estimates file, which `mine` writes and `elicit` reads."""

import re
from typing import NamedTuple

from bfcox.base.files import escape_csv_formula

NO_ESTIMATE = "no estimate"

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f]")


class Estimate(NamedTuple):
    """One row of the file. Every paper that matches the query has at least one."""

    id: str
    hr: str = ""  # the digits as printed, with a decimal point
    lower: str = ""
    upper: str = ""
    level: float | None = None  # in per cent
    level_source: str = ""
    excluded: str = ""  # the exclusion reason; empty for a valid estimate
    match: int | None = None  # 1 for the first triple of the text
    start: int | None = None
    end: int | None = None
    matched: str = ""
    pmid: str = ""
    doi: str = ""
    journal: str = ""
    issn: str = ""
    year: int | None = None
    subfields: tuple[str, ...] = ()
    randomised: bool | None = None
    cox: bool | None = None
    title: str = ""
    endpoint: str = ""  # empty if the text does not determine it
    registry_id: str = ""
    topics: tuple[str, ...] = ()
    role: str = ""  # of a registry's outcome: primary, secondary or other
    sides: int | None = None  # of a registry's interval

    def to_columns(self) -> dict[str, object]:
        """The values by column. The keys and their order are part of the stored format."""
        return {
            "id": self.id,
            "hr": self.hr,
            "lower": self.lower,
            "upper": self.upper,
            "level": self.level,
            "level_source": self.level_source,
            "excluded": self.excluded,
            "match": self.match,
            "start": self.start,
            "end": self.end,
            "matched": self.matched,
            "pmid": self.pmid,
            "doi": self.doi,
            "journal": self.journal,
            "issn": self.issn,
            "year": self.year,
            "subfields": self.subfields,
            "randomised": self.randomised,
            "cox": self.cox,
            "title": self.title,
            "endpoint": self.endpoint,
            "registry_id": self.registry_id,
            "topics": self.topics,
            "role": self.role,
            "sides": self.sides,
        }


COLUMNS = tuple(Estimate(id="").to_columns())
ADDED_IN_VERSION_2 = ("endpoint", "registry_id", "topics", "role", "sides")
VERSION_1_COLUMNS = tuple(name for name in COLUMNS if name not in ADDED_IN_VERSION_2)


def format_cell(value: object) -> str:
    """Format `value` as one locale-independent line, escaped against spreadsheet formulas."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, tuple | list):
        value = "; ".join(value)
    return "" if value is None else str(escape_csv_formula(_CONTROL_CHARACTER.sub(" ", str(value))))
