"""Allocate journals to subfields: the nine of Linde et al. (2025), or a user's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from bfcox.base.errors import InputError, format_list
from bfcox.literature.journals import names
from bfcox.literature.journals.rules import infer_subfields
from bfcox.priors.subfield_names import SCIMAGO_CATEGORIES, normalise_subfield
lazy from bfcox.io.cells import MISSING, normalise_text
lazy from bfcox.io.tables import find_optional_column, read_table

_NLM_TERMS = {
    "anesthesiology": "anesthesiology",
    "cardiology": "cardiology",
    "vascular diseases": "cardiology",
    "gastroenterology": "gastroenterology",
    "hematology": "hematology",
    "allergy and immunology": "immunology",
    "neurology": "neurology",
    "neoplasms": "oncology",
    "psychiatry": "psychiatry",
    "pulmonary medicine": "pulmonary",
}
_TITLE_COLUMNS = ("journal", "title", "source title")
_SUBFIELD_COLUMNS = ("subfield", "subfields", "categories", "terms")
_QUARTILE = re.compile(r" ?\((?:q\d|-)\)$")


class JournalIndex:
    """Allocates by the union of `lists` or, if there are none, by the built-in rules."""

    def __init__(self, lists: Sequence[_JournalList] = ()) -> None:
        self._lists = lists
        self._cache: dict[tuple[str, tuple[str, ...], str], tuple[str, ...]] = {}

    def find_subfields(
        self, journal: str, issns: str | Sequence[str] = (), abbreviation: str = ""
    ) -> tuple[str, ...]:
        """Return the journal's subfields in alphabetical order; there may be none or several."""
        key = journal, tuple(names.parse_issns(issns)), abbreviation
        if key not in self._cache:
            titles = [title for title in (journal, abbreviation) if title]
            subfield_sets = [
                journal_list.find_subfields(titles, key[1]) for journal_list in self._lists
            ]
            subfield_sets = subfield_sets or [infer_subfields(journal or abbreviation)]
            self._cache[key] = tuple(sorted(set.union(*subfield_sets)))
        return self._cache[key]


class _JournalList:
    """Finds a journal by ISSN, else by name, else by abbreviation."""

    def __init__(self) -> None:
        self._by_issn: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_main_title: dict[str, set[str]] = defaultdict(set)
        self._by_initials: dict[str, list[tuple[tuple[str, ...], set[str]]]] = defaultdict(list)

    def add_journal(self, titles: Iterable[str], issns: Iterable[str], subfields: set[str]) -> None:
        for issn in issns:
            self._by_issn[issn] |= subfields
        for title in filter(names.make_journal_key, titles):
            self._by_name[names.make_journal_key(title)] |= subfields
            self._by_main_title[names.make_journal_key(names.strip_subtitle(title))] |= subfields
            for spelling in {title, title.replace("-", "")}:  # Cardio-thoracic, Cardiothorac
                words = names.list_significant_words(names.strip_subtitle(spelling))
                self._by_initials[_get_initials(words)].append((words, subfields))

    def find_subfields(self, titles: list[str], issns: Sequence[str]) -> set[str]:
        full_keys = [names.make_journal_key(title) for title in titles]
        main_keys = [names.make_journal_key(names.strip_subtitle(title)) for title in titles]
        for table, keys in (
            (self._by_issn, issns),
            (self._by_name, full_keys),
            (self._by_name, main_keys),
            (self._by_main_title, main_keys),
        ):
            for key in keys:
                if key and key in table:
                    return table[key]
        for title in titles:
            if subfield_sets := self._find_by_abbreviation(
                names.list_significant_words(names.strip_subtitle(title))
            ):
                return set.intersection(*subfield_sets)  # subfields common to all matching journals
        return set()

    def _find_by_abbreviation(self, words: tuple[str, ...]) -> list[set[str]]:
        return [
            subfields
            for listed_words, subfields in self._by_initials.get(_get_initials(words), ())
            if words
            and (
                names.is_abbreviation(words, listed_words)
                or names.is_abbreviation(listed_words, words)
            )
        ]


def _get_initials(words: Sequence[str]) -> str:
    return "".join(word[0] for word in words)


def build_journal_index(journals: Iterable[Any] = (), encoding: str | None = None) -> JournalIndex:
    """Return an index of the journal lists `journals`, or the built-in rules if it is empty.

    A list is a Scimago export, NLM's Broad Subject Terms, or any table with a `subfield` column and
    a `journal` or `issn` column. A journal gets the union of its subfields in all lists.
    """
    return JournalIndex([_read_list(table, encoding) for table in journals])


def _read_list(table: Any, encoding: str | None) -> _JournalList:
    frame = read_table(
        table, expected_names=(*_TITLE_COLUMNS, *_SUBFIELD_COLUMNS, "issn"), encoding=encoding
    )
    source = "The journal list" if hasattr(table, "columns") else str(table)

    def read_column(label: str | None) -> list[str]:
        if label is None:
            return [""] * len(frame)
        return [str(cell).removesuffix(".0") for cell in frame[label].astype(object).fillna("")]

    title_column, issn_column = (
        find_optional_column(frame, *_TITLE_COLUMNS),
        find_optional_column(frame, "issn"),
    )
    subfield_column = next(
        (name for name in _SUBFIELD_COLUMNS if find_optional_column(frame, name)), None
    )
    if subfield_column is None or not (title_column or issn_column):
        raise InputError(
            f"{source} must be a Scimago export (Title, Issn, Categories) or have the columns"
            f" journal and subfield. Its columns: {format_list(list(frame.columns), 12)}."
        )
    is_scimago = subfield_column == "categories"
    columns = (
        read_column(title_column),
        read_column(find_optional_column(frame, "abbreviation")),
        read_column(issn_column),
        read_column(find_optional_column(frame, subfield_column)),
        read_column(find_optional_column(frame, "type") if is_scimago else None),
    )
    journals, has_subfields = _JournalList(), False
    for name, abbreviation, issns, subfield_cell, source_type in zip(*columns, strict=True):
        # As in Linde et al. (2025), book series and proceedings are excluded.
        if normalise_text(source_type).removesuffix(".") in ("", "journal"):
            subfields = _parse_subfields(
                "" if normalise_text(subfield_cell) in MISSING else normalise_text(subfield_cell),
                subfield_column,
            )
            journals.add_journal((name, abbreviation), names.parse_issns(issns), subfields)
            has_subfields = has_subfields or bool(subfields)
    if not has_subfields:
        hint = " For subfields of your own, name the column subfield." if is_scimago else ""
        raise InputError(f"{source} puts no journal in any subfield.{hint}")
    return journals


def _parse_subfields(cell: str, column_name: str) -> set[str]:
    if column_name.startswith("subfield"):
        return {normalise_subfield(item) for item in re.split(r"[;,|]", cell) if item.strip()}
    subfield_by_term = SCIMAGO_CATEGORIES if column_name == "categories" else _NLM_TERMS
    items = (_QUARTILE.sub("", item.strip(" .")) for item in cell.split(";"))
    return {subfield_by_term[item] for item in items if item in subfield_by_term}
