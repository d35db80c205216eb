"""Dates and numbers that cannot place a patient in the calendar."""

import numpy as np
import pandas as pd
import pytest

import bfcox
from tests.data.test_accounting import CGD, DATE_OPTIONS, TIME_OPTIONS, assert_rejected, load_table

ENROLLED = pd.to_datetime(CGD.enrolled)
SERIALS = (ENROLLED - pd.Timestamp("1899-12-30")).dt.days
TIMED = TIME_OPTIONS | {"enrolled": "enrolled"}


def compute_looks(data, **options):
    monitored_looks = bfcox.monitor(data, **TIMED | options).looks
    return [(look.n, look.events, round(look.log_bf10, 9)) for look in monitored_looks]


EXPECTED_LOOKS = compute_looks(CGD, time_unit="days")


@pytest.mark.parametrize(
    ("column", "date"),
    [
        ("ended", "2999-01-01"),
        ("ended", "9999-12-31"),
        ("ended", "2099-09-09"),
        ("enrolled", "1900-01-01"),
        ("enrolled", "1970-01-01"),
    ],
)
@pytest.mark.parametrize("rows", [1, 100])
def test_a_placeholder_date_is_rejected_until_it_is_named(column, date, rows):
    trial = CGD.assign(**{column: CGD[column].mask(CGD.index < rows, date)})
    native = trial.assign(**{column: trial[column].to_numpy().astype("datetime64[s]")})
    for data in (trial, native):
        assert_rejected(
            data, f"'{column}' has a placeholder.* rows? 0.*--missing {date}", DATE_OPTIONS
        )
        assert len(load_table(data, DATE_OPTIONS, missing=date, drop_missing=True)) == 128 - rows


def test_day_numbers_need_the_unit_of_follow_up_unless_it_shows():
    trial = CGD.assign(enrolled=SERIALS, months=(CGD.days / 30.4375).round(2), t=CGD.days)
    assert_rejected(trial, "day counts.*--time-unit", TIMED, time="months")
    assert_rejected(trial.assign(t=trial.months), "day counts.*--time-unit", TIMED, time="t")
    assert compute_looks(trial, time="months", time_unit="months") == EXPECTED_LOOKS
    assert compute_looks(trial) == compute_looks(trial, time="t") == EXPECTED_LOOKS
    ends = trial.assign(ended=SERIALS + CGD.days)
    assert compute_looks(ends, time=None, end="ended", time_unit="years") == EXPECTED_LOOKS
    assert_rejected(
        trial.assign(enrolled=[0, *SERIALS[1:]]), "far from the other days in row 0", TIMED
    )
    assert_rejected(
        ends.assign(ended=[99999, *ends.ended[1:]]), "'ended' is far from", DATE_OPTIONS
    )


@pytest.mark.parametrize(
    "numbers",
    [
        (SERIALS - 25569) * 86400,
        (SERIALS - 21916) * 86_400_000,
        (SERIALS - SERIALS.min()) * 86400,
        1988.6 + (SERIALS - SERIALS.min()) / 365.25,
        *(
            ENROLLED.dt.strftime(form).astype(int)
            for form in ("%d%m%Y", "%m%d%Y", "%Y", "%Y%m", "%Y%j")
        ),
    ],
)
@pytest.mark.parametrize("unit", ["days", None])
def test_enrolment_on_another_scale_is_rejected(numbers, unit):
    assert_rejected(CGD.assign(enrolled=numbers), "Save the column as dates", TIMED, time_unit=unit)


def test_enrolment_on_the_scale_of_follow_up_is_read():
    study_day = SERIALS - SERIALS.min()
    assert compute_looks(CGD.assign(enrolled=study_day)) == EXPECTED_LOOKS
    assert compute_looks(CGD.assign(enrolled=SERIALS + 2_415_019)) == EXPECTED_LOOKS
    seconds = CGD.assign(enrolled=(SERIALS - 25569) * 86400, t=CGD.days * 86400)
    assert compute_looks(seconds, time="t") == EXPECTED_LOOKS
    years = CGD.assign(enrolled=1988 + study_day / 512, t=CGD.days / 512)
    assert compute_looks(years, time="t", time_unit="years") == EXPECTED_LOOKS
    assert_rejected(
        CGD.assign(entry_month=study_day / 30),
        "in months.*in days",
        TIME_OPTIONS,
        enrolled="entry_month",
    )


def test_avalu_gives_the_unit_and_may_not_be_contradicted():
    adam = CGD.assign(AVAL=((CGD.days + 1) / 30.4375).round(2), AVALU="MONTHS")
    assert (
        compute_looks(adam, time="AVAL")
        == compute_looks(adam, time="AVAL", time_unit="months")
        == EXPECTED_LOOKS
    )
    assert_rejected(
        adam, "'AVALU' says .* months, but --time-unit", TIMED, time="AVAL", time_unit="days"
    )
    assert_rejected(
        adam.assign(AVALU=np.where(CGD.age > 9, "Days", "month")), "several units", time="AVAL"
    )


def test_enrolment_and_end_must_share_a_scale():
    ends = SERIALS + CGD.days
    assert_rejected(
        CGD.assign(enrolled=SERIALS, ended=ends * 86400), "not on one scale", DATE_OPTIONS
    )
    assert_rejected(
        CGD.assign(enrolled=SERIALS - SERIALS.min(), ended=ends), "not on one scale", DATE_OPTIONS
    )
    assert_rejected(
        CGD.assign(enrolled=1988, ended=1988 + CGD.id % 2),
        "cannot be days",
        DATE_OPTIONS,
        time_unit="days",
    )
    study_days = CGD.assign(enrolled=SERIALS - SERIALS.min(), t=CGD.days / 365.25)
    assert_rejected(study_days, "cannot be on the scale", TIMED, time="t", time_unit="years")


@pytest.mark.parametrize("code", [999, 99_999])
def test_a_placeholder_for_follow_up_is_rejected_until_it_is_named(code):
    trial = CGD.assign(days=CGD.days.mask(CGD.index < 3, code))
    assert_rejected(trial, f"'days' has a placeholder.* rows 0, 1, 2.*--missing {code}")
    assert len(load_table(trial, missing=str(code), drop_missing=True)) == 125
    assert len(load_table(trial.assign(days=trial.days.mask(CGD.index == 3, 0.6 * code)))) == 128
