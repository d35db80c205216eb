"""Read study records of ClinicalTrials.gov, in the JSON of version 2 of its API."""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bfcox.literature.readers.json_values import as_list, as_text, get_nested
from bfcox.literature.records import clean_pmid

_ROLES = {"PRIMARY": "primary", "SECONDARY": "secondary"}
_SIDES = {"ONE_SIDED": 1, "TWO_SIDED": 2}
# The parameter type is free text. "Cox Proportional Hazard" is one of the form's choices.
# In a longer phrase, HR often means hour or heart rate.
_HAZARD_RATIO = re.compile(
    r"hazards?[ -]ratio|^(?:(?:un)?(?:adjusted|stratified) |cox |estimated )*"
    r"(?:(?:a|adj|s|cs)?HR(?: \([\w ./-]*\))?|cox proportional hazards?(?: model)?)$",
    re.I,
)
_DERIVED_QUANTITY = re.compile(
    r"\b(?:log|ln|logarithm)\b(?![ -]?rank)|\b(?:1|one) ?(?:-|minus)|ratio of (?:the )?h"
    r"|efficacy|reduction|difference|interaction|percent",
    re.I,
)
_NOT_BETWEEN_ARMS = re.compile(
    r"single[ -]arm|non-?randomi[sz]ed|historical|\b(?:pre|post)-? ?(?:vs|versus)\b", re.I
)


class PostedRatio(NamedTuple):
    """A hazard ratio with its numbers as the sponsor entered them."""

    outcome: str
    description: str
    role: str
    hr: str
    lower: str
    upper: str
    level: str
    sides: int | None
    method: str
    compares_groups: bool


class Study(NamedTuple):
    id: str
    title: str
    conditions: tuple[str, ...]
    year: int | None  # in which its results were first posted
    start_year: int | None
    is_randomised: bool
    pmids: tuple[str, ...]  # of the papers that it lists as its reports
    has_results: bool
    ratios: tuple[PostedRatio, ...]  # primary outcomes first


def is_study(entry: Any) -> bool:
    return isinstance(entry, dict) and ("protocolSection" in entry or "resultsSection" in entry)


def get_study_id(entry: Any) -> str:
    return _get_text(entry, "protocolSection", "identificationModule", "nctId").upper()


def read_study(entry: dict[str, Any]) -> Study:
    protocol = entry.get("protocolSection")
    identification, status = (
        get_nested(protocol, "identificationModule"),
        get_nested(protocol, "statusModule"),
    )
    outcomes = as_list(
        get_nested(entry, "resultsSection", "outcomeMeasuresModule", "outcomeMeasures")
    )
    conditions = as_list(get_nested(protocol, "conditionsModule", "conditions"))
    conditions = conditions + [
        get_nested(heading, "term")
        for heading in as_list(
            get_nested(entry, "derivedSection", "conditionBrowseModule", "meshes")
        )
    ]
    pmids = (
        clean_pmid(_get_text(reference, "pmid"))
        for reference in as_list(get_nested(protocol, "referencesModule", "references"))
        if get_nested(reference, "type") in ("RESULT", "DERIVED")
    )
    ratios = [ratio for outcome in outcomes for ratio in _iter_hazard_ratios(outcome)]
    ratios.sort(key=lambda ratio: (ratio.role != "primary", ratio.role != "secondary"))
    return Study(
        id=get_study_id(entry),
        title=_get_text(identification, "briefTitle") or _get_text(identification, "officialTitle"),
        conditions=tuple(map(_get_text, conditions)),
        year=_parse_year(get_nested(status, "resultsFirstPostDateStruct")),
        start_year=_parse_year(get_nested(status, "startDateStruct")),
        is_randomised=get_nested(protocol, "designModule", "designInfo", "allocation")
        == "RANDOMIZED",
        pmids=tuple(filter(None, pmids)),
        has_results=bool(outcomes),
        ratios=tuple(ratios),
    )


def _iter_hazard_ratios(outcome: Any) -> Iterator[PostedRatio]:
    for analysis in as_list(get_nested(outcome, "analyses")):
        parameter_type = _get_text(analysis, "paramType")
        if _HAZARD_RATIO.search(parameter_type) and not _DERIVED_QUANTITY.search(parameter_type):
            yield PostedRatio(
                outcome=_get_text(outcome, "title"),
                description=_get_text(outcome, "description"),
                role=_ROLES.get(_get_text(outcome, "type"), "other"),
                hr=_get_text(analysis, "paramValue"),
                lower=_get_text(analysis, "ciLowerLimit"),
                upper=_get_text(analysis, "ciUpperLimit"),
                level=_get_text(analysis, "ciPctValue"),
                sides=_SIDES.get(_get_text(analysis, "ciNumSides")),
                method=f"{parameter_type} {_get_text(analysis, 'statisticalMethod')}",
                compares_groups=len(as_list(get_nested(analysis, "groupIds"))) != 1
                and not _NOT_BETWEEN_ARMS.search(_get_text(outcome, "title")),
            )


def _get_text(value: Any, *path: str) -> str:
    return " ".join(html.unescape(as_text(get_nested(value, *path))).split())


def _parse_year(date_struct: Any) -> int | None:
    match = re.match(r"\d{4}", _get_text(date_struct, "date"))
    return int(match[0]) if match else None
