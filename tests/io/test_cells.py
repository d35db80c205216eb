import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bfcox import InputError
from bfcox.io.cells import to_identifiers, to_labels, to_numbers


@given(
    st.lists(st.sampled_from([0.0, 1.0]), max_size=5),
    st.lists(st.sampled_from([-1, 0.5, 2, np.nan]), max_size=1),
)
def test_numbers_get_the_labels_of_their_text(flags, others):
    numbers = pd.Series(flags + others, dtype=float)
    as_numbers, as_text = to_labels(numbers), to_labels(numbers.map(str))
    assert (as_numbers.names, as_numbers.codes.tolist()) == (as_text.names, as_text.codes.tolist())


@given(st.text(st.characters(max_codepoint=0x2100), min_size=1))
def test_a_label_holds_no_control_character(text):
    column = pd.Series([f"a{text}b", "plain"], name="arm")
    column.attrs["value_labels"] = {"arm": {"plain": text}}
    labels = to_labels(column)
    assert not any(unicodedata.category(c) == "Cc" for name in labels.names for c in name)
    assert labels.find_code(f"a{text}b") == labels.codes[0]


def test_a_word_among_numbers_is_suggested_as_a_missing_marker():
    with pytest.raises(InputError, match=r"row 1 .*--missing '\[Not Available\]'"):
        to_numbers(pd.Series(["61", "[Not Available]", "48"]), offer_missing=True)
    with pytest.raises(InputError, match=r"\('ca. 5'\)\.$"):
        to_numbers(pd.Series(["61", "ca. 5"]), offer_missing=True)


def test_a_point_is_decimal_unless_the_file_or_a_comma_makes_it_ambiguous():
    assert to_numbers(pd.Series(["1.234", "NA"]))[0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        to_numbers(pd.Series(["1,234", "NA"]))


def test_identifiers_keep_their_letter_case_and_zeros():
    cells = pd.Series(["a1", "A1", " a1 ", "", "NA", None, 7.0, "7", "07"])
    assert to_identifiers(cells).tolist() == [0, 1, 0, -1, -1, -1, 2, 2, 3]
