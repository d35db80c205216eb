"""The bibliographic record that all readers produce, and the parsing of its fields."""

import datetime
import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

_PMID = re.compile(r"(?:pmid:?\s*)?0*([1-9]\d{0,8})(?:[.,]0+)?", re.IGNORECASE)
# Notes also cite other papers, so a label or URL must start its line or list item.
_LABELLED_PMID = re.compile(
    r"(?:(?:^|[,;] ?(?=PUBMED))(?:pubmed(?: pm)?(?: ?id)?|pmid|medline|nlm)[: ]*|PMID: NLM"
    r"|^\S*?pubmed(?:\.ncbi\.nlm\.nih\.gov)?/(?:\?term=)?|^\S*?ncbi\S*?list_uids=)([1-9]\d{0,8})\b",
    re.IGNORECASE | re.MULTILINE,
)
_LABELLED_DOI = re.compile(
    r"^(?:doi:? *|\S*?doi\.org/)?(10\.\d{4,9}/\S+)"
    r"|^\S*?/doi/(?:[a-z]+/)?(10\.\d{4,9}/(?!central/)[^\s?#]+?)(?:/(?:full|abstract|e?pdf))?(?![^\s?#])",
    re.IGNORECASE | re.MULTILINE,
)
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)[,.'’\s](?=\d{3}(?!\d))")
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_ISSN = re.compile(r"\b(\d{4})-?(\d{3}[\dX])\b")
_YEAR = re.compile(r"(?<!\d)(?:1[6-9]|20)\d\d(?=(?:[01]\d(?:[0-3]\d)?)?(?!\d))")
_SHORT_DATE = re.compile(r"\d\d?(?:[/.]\d\d?[/.]|[- ][A-Za-z]{3}[- ])(\d\d)(?: .*)?")
_SERIAL_DATE = re.compile(r"([1-5]\d{4})(?:\.\d+)?")  # a spreadsheet's day count
_RETRACTED_TYPE = re.compile(r"\bretract(?:ed(?! and republished)|ion)\b|tombstone", re.IGNORECASE)
_RETRACTED_TITLE = re.compile(
    r"^\W{0,3}(?:retracted(?: article)?|retraction(?: note| notice)?(?: to| of)?|withdrawn) ?[:\]]"
    r"|\((?:retracted article|retraction of vol)\b",
    re.IGNORECASE,
)


class Revision(NamedTuple):
    """Sort key for PubMed's versions of one record: the greater is the newer."""

    version: int
    date: int  # as YYYYMMDD; 0 if unknown


@dataclass(frozen=True, slots=True)
class Record:
    """A paper's text and metadata. An unknown string field is empty."""

    id: str
    text: str = ""  # the abstract, or the whole of a plain text file
    title: str = ""
    pmid: str = ""
    doi: str = ""  # lower case, without a resolver's URL
    journal: str = ""
    abbreviation: str = ""  # of the journal
    issns: tuple[str, ...] = ()  # each as 1234-567X
    year: int | None = None
    publication_types: tuple[str, ...] = ()  # such as "Randomized Controlled Trial"
    subjects: tuple[str, ...] = ()  # the major MeSH headings
    registrations: str = ""  # registry numbers that the database lists
    retracted: bool = False
    replaced_by: tuple[str, ...] = ()  # PMIDs of its republications and updates
    replaces: tuple[str, ...] = ()
    revision: Revision | None = None  # only in PubMed XML and MEDLINE files


def make_record(
    fallback_id: str,
    *,
    id: str = "",
    accession: str = "",
    text: str = "",
    title: str = "",
    pmid: str = "",
    doi: str = "",
    links: str = "",
    journal: str = "",
    abbreviation: str = "",
    issn: str = "",
    year: str = "",
    types: str = "",
    subjects: str = "",
    registrations: str = "",
    retracted: str = "",
    replaced_by: str = "",
    replaces: str = "",
    revision: Revision | None = None,
) -> Record:
    """Build a record from raw field values, in which semicolons separate list items.

    `links` holds URLs and notes, one per line, that may contain the PMID or the DOI. The record's
    id is the first available of: the user's `id`, the PMID, the DOI, the database's `accession`
    number, and `fallback_id`.
    """
    id, title = id.strip(), _collapse_whitespace(title)
    links = "\n".join([id, accession.strip(), unquote(links)])
    pmid = clean_pmid(pmid) or _search_last_group(_LABELLED_PMID, links)
    doi = _clean_doi(doi) or _clean_doi(id) or _clean_doi(_search_last_group(_LABELLED_DOI, links))
    return Record(
        id=id
        or (pmid and f"pmid:{pmid}")
        or (doi and f"doi:{doi}")
        or accession.strip()
        or fallback_id,
        text="" if text.strip().lower() in ("", "[no abstract available]") else text,
        title=title,
        pmid=pmid,
        doi=doi,
        journal=_collapse_whitespace(journal) or _collapse_whitespace(abbreviation),
        abbreviation=_collapse_whitespace(abbreviation),
        issns=tuple(
            dict.fromkeys(
                f"{first_half}-{second_half}"
                for first_half, second_half in _ISSN.findall(issn.upper())
            )
        ),
        year=_parse_year(year.strip()),
        publication_types=tuple(filter(None, map(_collapse_whitespace, types.split(";")))),
        subjects=tuple(filter(None, map(_collapse_whitespace, subjects.split(";")))),
        registrations=registrations,
        retracted=retracted.strip().lower() in ("true", "yes", "y", "1")
        or bool(_RETRACTED_TYPE.search(types) or _RETRACTED_TITLE.search(title)),
        replaced_by=tuple(filter(None, map(clean_pmid, replaced_by.split(";")))),
        replaces=tuple(filter(None, map(clean_pmid, replaces.split(";")))),
        revision=revision,
    )


def clean_pmid(text: str) -> str:
    """Return the digits of the PMID in `text`, or "" if it is not a PMID."""
    scientific = re.fullmatch(r"(\d)[.,](\d+)[eE]\+?0?(\d)", text.strip())
    if scientific and len(scientific[2]) >= int(scientific[3]):  # no digit is lost
        return scientific[1] + scientific[2][: int(scientific[3])]
    match = _PMID.fullmatch(_THOUSANDS_SEPARATOR.sub("", text.partition(" [")[0].strip()))
    return match[1] if match else _search_last_group(_LABELLED_PMID, text.strip())


def _search_last_group(pattern: re.Pattern[str], text: str) -> str:
    """Return the last captured group of the first match of `pattern`, or ""."""
    match = pattern.search(text)
    return match[match.lastindex or 0] if match else ""


def _parse_year(text: str) -> int | None:
    """Parse a year, or the year of a date or of a spreadsheet's serial date."""
    if match := _SERIAL_DATE.fullmatch(text):
        return (datetime.date(1899, 12, 30) + datetime.timedelta(int(match[1]))).year
    if match := _YEAR.search(_THOUSANDS_SEPARATOR.sub("", text) if len(text) < 6 else text):
        return int(match[0])
    if match := _SHORT_DATE.fullmatch(text):
        year = 2000 + int(match[1])
        return year - 100 if year > datetime.date.today().year + 1 else year
    return None


def _clean_doi(text: str) -> str:
    match = _DOI.search(unquote(text))
    return match[0].rstrip(".,;").lower() if match else ""


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
