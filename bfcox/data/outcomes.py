"""The role of each value of the event column: an event, censored, or a competing event."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bfcox.base.errors import InputError, format_list, format_suggestion
from bfcox.base.values import format_flag, parse_list
from bfcox.data.coding import BOOLEAN_WORDS, parse_boolean
from bfcox.data.columns import ColumnReader, match_values, split_name_words
from bfcox.data.table import CENSORED, EVENT, OutcomeValue
from bfcox.io.cells import (
    MISSING,
    Labels,
    build_cell_error,
    normalise_label,
    normalise_text,
    parse_label_number,
)

_YES_NO_WORDS = {**BOOLEAN_WORDS, "no": False, "n": False, "yes": True, "y": True}
# These words never assign a role. They only cause an inferred role to be rejected as ambiguous.
_EVENT_WORD = re.compile(
    r"\b(dead|died|deaths?|deceased|expired|relapsed?|progress(ed|ion)|recur(red|rence)|event"
    r"|fail(ed|ure)|uncensored)\b"
)
_NEGATION = re.compile(r"\b(no|non|not|without|free|alive|censored)\b")
_CENSORED_WORD = re.compile(r"\b(alive|living|censor(ed)?|survived|survivor|ongoing|event.free)\b")
_UNKNOWN = MISSING | {"unknown", "unk", "missing", "not known", "not available", "?", "-", "--"}
_UNKNOWN_CODES = (-1, -9, -99, -999, 99, 999, 9999)
_CENSORING_COLUMN_NAME = re.compile(
    r"[cz]ens(or|ur|ier)|\b(cens|alive|living|survived|survivor|event ?free)\b"
    r"|^(is )?(no|non|not|without) ?(events?|deaths?|dead|died|relapsed?|progress(ed|ion))$"
)


def read_outcomes(columns: ColumnReader) -> tuple[np.ndarray, tuple[OutcomeValue, ...]]:
    """Return each row's outcome code (-1 if missing), and the value and cause of each code."""
    spec = columns.spec
    if (spec.event is None) == (spec.censor is None):
        raise InputError("Give one of --event and --censor.")
    name = spec.censor if spec.event is None else spec.event
    resolver = _CauseResolver(columns, name)
    if spec.censor is not None:
        resolver.assign_from_censor_column()
    else:
        resolver.validate_column_name()
        if spec.event_value is None:
            resolver.assign_from_booleans()
        else:
            resolver.censor_unassigned_values()
    labels = resolver.labels
    values = (OutcomeValue(text, resolver.cause[code]) for code, text in enumerate(labels.names))
    return labels.codes, tuple(values)


class _CauseResolver:
    """Assigns a cause to each outcome code: first as `spec` states, then by inference."""

    def __init__(self, columns: ColumnReader, name: Any) -> None:
        spec = columns.spec
        self.columns, self.name = columns, name
        censored = parse_list(spec.censored_value)
        named = [value for value in censored if normalise_text(str(value)) != "others"]
        self.others_censored = len(named) < len(censored)
        self.censored_named = bool(named)
        stated = {
            "event_value": spec.event_value,
            "censored_value": (named or None) if self.others_censored else spec.censored_value,
            "competing": spec.competing,
        }
        missing_markers = columns.get_missing_markers(
            *(item for v in stated.values() for item in parse_list(v))
        )
        self.labels = _merge_equal_numbers(
            columns.read_labels(name, missing_markers, allow_equal_numbers=True)
        )
        self.cause: dict[int, int] = {}
        self.absent: list[Any] = []  # values that are named, but do not occur
        for option, values in stated.items():
            if values is not None:
                self._assign_stated_values(option, values)

    def _assign_stated_values(self, option: str, values: Any) -> None:
        """Assign the cause of `option` to `values`. Each competing value is a separate cause."""
        codes, absent = match_values(self.labels, values, f"Column '{self.name}'")
        self.absent += absent
        if already_assigned := [self.labels.names[code] for code in codes if code in self.cause]:
            raise InputError(
                f"{format_flag(option)} gives '{already_assigned[0]}' a second role. Name it once."
            )
        for competing_cause, code in enumerate(codes, start=EVENT + 1):
            self.cause[code] = {"event_value": EVENT, "censored_value": CENSORED}.get(
                option, competing_cause
            )

    @property
    def unassigned_codes(self) -> list[int]:
        return [code for code in range(len(self.labels.names)) if code not in self.cause]

    def validate_column_name(self) -> None:
        """Reject an event column whose name or value labels suggest that 1 means censored."""
        name, value = self.name, self.columns.spec.event_value
        words = split_name_words(self.columns[name].name)
        if "cnsr" in words and str(value) not in ("0", "0.0"):
            raise InputError(
                f"In CDISC's '{name}', 0 is an event and 1 is censored. Use `--censor {name}`."
            )
        self.others_censored |= "cnsr" in words and not self.censored_named
        if value is not None or self.censored_named:
            return
        one, zero = (self._normalise_label(self.labels.find_code(number)) for number in (1, 0))
        is_ambiguous = "censored" in f"{words} {one}"
        if not self.others_censored:
            is_ambiguous |= bool(_CENSORING_COLUMN_NAME.search(words))
            is_ambiguous |= _is_censoring_word(one) or _is_event_word(zero)
        if is_ambiguous:
            raise InputError(
                f"In '{name}', 1 may mean censored. If so, use `--censor {name}`; if it means an"
                " event, add `--event-value 1`."
            )

    def assign_from_booleans(self) -> None:
        """Without an event value, read booleans, or take the one uncensored value as the event."""
        unassigned = self.unassigned_codes
        censored = [code for code, cause in self.cause.items() if cause == CENSORED]
        if len(unassigned) == len(censored) == 1 and not self.absent:
            is_inverted = (
                self._parse_boolean(censored[0]) and self._parse_boolean(unassigned[0]) is False
            )
            if is_inverted or not (
                self._is_censoring(unassigned[0]) or self._is_unknown(unassigned[0])
            ):
                self.cause[unassigned[0]] = EVENT
                return
        if any(self._parse_boolean(code) is None for code in unassigned):
            raise InputError(
                f"Column '{self.name}' holds {self.columns.format_values(self.name, self.labels)},"
                " not 0/1, true/false or yes/no. Name the value that means an event with"
                " --event-value."
            )
        self.cause |= {
            code: EVENT if self._parse_boolean(code) else CENSORED for code in unassigned
        }

    def censor_unassigned_values(self) -> None:
        """Censor the unassigned value. Several, or an ambiguous one, need `others`."""
        unassigned = self.unassigned_codes
        if unassigned and self.absent and not self._can_absent_values_occur_later(unassigned):
            raise InputError(
                f"Column '{self.name}' has no value '{self.absent[0]}'."
                f"{format_suggestion(str(self.absent[0]), self.labels.names)} Its values:"
                f" {format_list(self.labels.names, 12)}. If it has not occurred yet, name the"
                " censored values with --censored-value."
            )
        if unassigned and not self.others_censored:
            is_ambiguous = self._is_unknown(unassigned[0]) or _is_event_word(
                self._normalise_label(unassigned[0])
            )
            if len(unassigned) > 1 or self.censored_named or is_ambiguous:
                raise self._build_unassigned_error(unassigned)
        self.cause |= dict.fromkeys(unassigned, CENSORED)

    def assign_from_censor_column(self) -> None:
        """Apply CDISC's coding: 0 (or no, or false) is an event, and all else is censored."""
        name, unassigned, column = (
            self.name,
            self.unassigned_codes,
            self.columns[self.columns.spec.censor],
        )
        words = split_name_words(column.name)
        if _EVENT_WORD.fullmatch(words) and not (self.others_censored or self.censored_named):
            raise InputError(
                f"--censor takes 0 for an event, but '{name}' says that 1 is. Use `--event {name}`;"
                " or, if 1 does mean censored, add `--censored-value 1`."
            )
        if all(self._parse_boolean(code) is not None for code in unassigned):
            self.cause |= {
                code: CENSORED if self._parse_boolean(code) else EVENT for code in unassigned
            }
            return
        numbers = {code: parse_label_number(self.labels.values[code]) for code in unassigned}
        if invalid_codes := [
            code for code, number in numbers.items() if number is None or number < 0
        ]:
            rows, advice = (
                np.isin(self.labels.codes, invalid_codes),
                "Use --event with --event-value.",
            )
            raise build_cell_error(column, rows, "is negative or not a number", advice)
        if 0 not in numbers.values() and "cnsr" not in words:
            raise InputError(
                f"Column '{name}' holds {format_list(self.labels.names)} and no 0, which --censor"
                " takes for an event. Use --event with --event-value."
            )
        self.cause |= {code: CENSORED if number else EVENT for code, number in numbers.items()}

    def _can_absent_values_occur_later(self, unassigned: list[int]) -> bool:
        """Whether absent values may not have occurred yet, and are no typos for `unassigned`."""
        if all(map(self._is_censoring, unassigned)):
            return True
        kinds = {
            parse_label_number(str(value)) is None for value in (*self.absent, *self.labels.values)
        }
        if len(self.labels.names) == 1:
            return len(kinds) == 1 or self.others_censored
        return False

    def _build_unassigned_error(self, unassigned: list[int]) -> InputError:
        counts = np.bincount(self.labels.codes + 1)[1:]
        index = self.columns[self.name].index
        texts = [
            f"'{self.labels.names[code]}' ({counts[code]:,} from row"
            f" {index[np.argmax(self.labels.codes == code)]})"
            for code in unassigned[:8]
        ]
        more = f" and {len(unassigned) - 8:,} more" if len(unassigned) > 8 else ""
        return InputError(
            f"Column '{self.name}' has values with no stated role: {', '.join(texts)}{more}. List"
            " each in --event-value, --censored-value, --competing or --missing."
            " `--censored-value others` censors them all."
        )

    def _normalise_label(self, code: int | None) -> str:
        return "" if code is None else normalise_label(self.labels.names[code]).replace("_", " ")

    def _parse_boolean(self, code: int) -> bool | None:
        return parse_boolean(self.labels.values[code], _YES_NO_WORDS)

    def _is_censoring(self, code: int) -> bool:
        return self._parse_boolean(code) is False or _is_censoring_word(self._normalise_label(code))

    def _is_unknown(self, code: int) -> bool:
        label = self._normalise_label(code)
        return label.strip("[]()") in _UNKNOWN or parse_label_number(label) in _UNKNOWN_CODES


def _is_event_word(text: str) -> bool:
    return bool(_EVENT_WORD.search(text)) and not _NEGATION.search(text)


def _is_censoring_word(text: str) -> bool:
    return bool(_CENSORED_WORD.search(text)) and not re.search(r"\b(not|non)\b", text)


def _merge_equal_numbers(labels: Labels) -> Labels:
    """Merge the codes that format one number, such as 1, 01 and 1.000."""
    if not labels.equal_number_pairs:
        return labels
    is_first = np.ones(len(labels.names), dtype=bool)
    is_first[[second for _, second in labels.equal_number_pairs]] = False
    retained_codes = np.flatnonzero(is_first).tolist()
    return replace(
        labels,
        codes=np.append(np.cumsum(is_first) - 1, -1)[labels.codes],
        names=tuple(labels.names[code] for code in retained_codes),
        values=tuple(labels.values[code] for code in retained_codes),
        equal_number_pairs=(),
    )
