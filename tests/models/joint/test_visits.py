import numpy as np
import pandas as pd
import pytest

import bfcox
from bfcox.api.fit import resolve_markers
from bfcox.api.options.models import FitOptions
from bfcox.api.resolve.data import resolve_data
from bfcox.base.keywords import translate_flags
from bfcox.models.joint.stan_data import cut_at_visits
from bfcox.models.joint.visits import load_visits

NA = np.nan
LONG = pd.DataFrame(
    [
        ["p1", 0.0, 1.0, NA, 5.0, 1],
        ["p1", 0.0, NA, 7.0, 5.0, 1],
        ["p1", 2.2, 2.0, NA, 5.0, 1],
        ["p1", 2.7, 3.0, 8.0, 5.0, 1],
        ["p1", 5.0, 9.0, 9.0, 5.0, 1],
        ["p2", 1.0, 4.0, 6.0, 4.0, 0],
        ["p3", NA, NA, NA, 0.0, 1],
    ],
    columns=["id", "day", "a", "b", "time", "died"],
)
COLUMNS = {"time": "time", "event": "died"}
LAYOUT = {"markers": "a,b", "visit": "day"}


def read_visits(data, columns, layout):
    options = FitOptions(data, model="joint", **columns, **layout)
    return load_visits(resolve_data(options), resolve_markers(options))


def to_rows(visits):
    return np.column_stack(
        [visits.patient, visits.time, np.nan_to_num(visits.values, nan=-1)]
    ).tolist()


def test_simultaneous_rows_are_merged_and_late_ones_excluded():
    table, visits = read_visits(LONG, COLUMNS, LAYOUT)
    assert to_rows(visits) == [[0, 0, 1, 7], [0, 2.2, 2, -1], [0, 2.7, 3, 8], [1, 1, 4, 6]]
    assert table.time.tolist() == [5, 4, 0]
    notes = (*table.labels.notes, *map(str, visits.notes))
    assert notes == ("Visits left out at or after the end of follow-up: 1.",)


def test_assays_of_one_sample_are_one_visit_at_the_later_time():
    stamped = LONG.assign(day=[0, 0.01, 2.2, 2.21, 4, 1, NA])
    _, visits = read_visits(stamped, COLUMNS, LAYOUT)
    assert to_rows(visits)[:3] == [[0, 0.01, 1, 7], [0, 2.2, 2, -1], [0, 2.21, 3, 8]]
    assert "(--visit-window): 1." in str(visits.notes[0])
    assert len(read_visits(stamped, COLUMNS, {**LAYOUT, "visit_window": 0})[1].time) == 6


def test_follow_up_is_cut_at_the_visits():
    spells = cut_at_visits(*read_visits(LONG, COLUMNS, LAYOUT))
    assert spells.table.time.tolist() == [2.2, 2.7, 5, 1, 4, 0]
    assert spells.table.event.tolist() == [0, 0, 1, 0, 0, 1]
    assert spells.sets.count_at_risk().tolist() == [3, 1]
    assert np.isnan(spells.visits.values[[3, 5]]).all()


def test_late_entry_clips_the_spells():
    frame = LONG[LONG.id != "p3"].assign(entry=2.5)
    spells = cut_at_visits(*read_visits(frame, {**COLUMNS, "start": "entry"}, LAYOUT))
    assert spells.table.start.tolist() == [2.5, 2.7, 2.5]
    assert spells.visits.time.tolist() == [2.2, 2.7, 1]


def test_other_layouts_give_the_same_visits(tmp_path):
    expected = to_rows(read_visits(LONG, COLUMNS, LAYOUT)[1])
    stated_once = LONG.copy()
    stated_once.loc[[0, 1, 3, 4], ["time", "died"]] = NA
    stated_once[::-1].to_csv(tmp_path / "long.csv", sep=";", decimal=",", index=False)
    assert to_rows(read_visits(tmp_path / "long.csv", COLUMNS, LAYOUT)[1]) == expected

    patients = LONG.groupby("id", as_index=False)[["time", "died"]].first()
    markers = LONG[["id", "day", "a", "b"]].assign(id=LONG.id.str.upper() + " ")
    assert (
        to_rows(read_visits(patients, COLUMNS, {**LAYOUT, "marker_file": markers})[1]) == expected
    )


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"visit": None}, "--visit"),
        ({}, {"markers": "a,bb"}, "Did you mean 'b'"),
        ({}, {"markers": "a,a"}, "each marker once"),
        ({}, {"model": "cox"}, "needs `--model joint`"),
        ({}, {"frailty": "id"}, "no place in the joint"),
        ({}, {"sampler": "builtin"}, "Stan only"),
        ({}, {"at": "c=1"}, "no column 'c'"),
        ({"time": range(1, 8)}, {}, "changes within a patient"),
        (
            {"a": range(7), "day": LONG.day.fillna(0)},
            {},
            "two values of a marker at one time: rows 0, 1",
        ),
        ({"a": LONG.time, "day": LONG.day.fillna(0)}, {}, "goes in --covariates"),
        ({"a": np.inf}, {}, "infinite"),
        ({"day": NA}, {}, "--drop-missing"),
        ({"id": [*LONG.id[1:], None]}, {}, "name its patient"),
    ],
)
def test_bad_input_is_named_before_stan_starts(changes, options, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(f"(?i){message}")):
        bfcox.fit(LONG.assign(**changes), **{**COLUMNS, **LAYOUT, "model": "joint", **options})


def test_too_many_values_are_refused():
    frame = pd.DataFrame({"id": 1, "day": range(50_001), "a": 1, "b": 2, "time": 1e6, "died": 1})
    with pytest.raises(bfcox.InputError, match="limits are 20 and 100,000"):
        read_visits(frame, COLUMNS, LAYOUT)


def test_a_marker_file_of_other_patients_is_refused():
    patients = LONG.drop_duplicates("id")
    with pytest.raises(bfcox.InputError, match="names a known patient"):
        read_visits(patients, COLUMNS, {**LAYOUT, "marker_file": LONG.assign(id="x")})


def test_identifiers_that_differ_in_letter_case_are_two_patients():
    expected = to_rows(read_visits(LONG, COLUMNS, LAYOUT)[1])
    cased = LONG.assign(id=LONG.id.replace({"p1": "P1", "p2": "p1"}))
    table, visits = read_visits(cased, COLUMNS, LAYOUT)
    assert to_rows(visits) == expected
    assert (table.flow.rows, table.flow.analysed, table.flow.left_out[0].rows) == (7, 3, 4)
    patients = cased.drop_duplicates("id")[["id", "time", "died"]]
    assert to_rows(read_visits(patients, COLUMNS, {**LAYOUT, "marker_file": cased})[1]) == expected
