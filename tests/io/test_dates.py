import datetime

import numpy as np
import pandas as pd
import pytest

from bfcox.io.dates import find_placeholder_days, parse_day_option, to_date, to_days

TIMESTAMPS = pd.Series(pd.to_datetime(["1968-03-01 23:59:01.5", None, "2024-02-29 00:00:00.0"]))


@pytest.mark.parametrize(
    "column",
    [
        TIMESTAMPS,
        TIMESTAMPS.astype("datetime64[ms]"),
        TIMESTAMPS.astype(object),
        TIMESTAMPS.dt.tz_localize("Asia/Tokyo"),
        TIMESTAMPS.astype("timestamp[ns][pyarrow]"),
        TIMESTAMPS.astype("timestamp[ns][pyarrow]").dt.tz_localize("Asia/Tokyo"),
        TIMESTAMPS.dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        TIMESTAMPS.dt.strftime("%d.%m.%Y %H:%M:%S.%f"),
    ],
)
def test_every_kind_of_timestamp_gives_the_same_days(column):
    expected = [(-671 * 86400 + 86341.5) / 86400, np.nan, 19782]
    np.testing.assert_array_equal(to_days([column])[0], expected)


def test_arrow_dates():
    days = to_days([TIMESTAMPS.dt.date.astype("date32[pyarrow]")])[0]
    np.testing.assert_array_equal(days, [-671, np.nan, 19782])


def test_a_two_digit_year_may_be_ahead_in_an_option_but_not_in_a_table():
    year = datetime.date.today().year + 1
    for text in (f"15.03.{year % 100}", f"15 Mar {year % 100}"):
        assert to_date(parse_day_option("dates", text)) == datetime.date(year, 3, 15)
        assert to_date(to_days([pd.Series([text])])[0][0]).year == year - 100
    assert to_date(parse_day_option("cutoff", "15.03.89")).year == 1989


def make_days(first, count, step=3):
    return np.datetime64(first).astype(float) + step * np.arange(count)


@pytest.mark.parametrize(
    "placeholder",
    ["0001-01-01", "1899-12-30", "1970-01-01", "2000-01-01", "2091-05-17", "9999-12-31"],
)
def test_an_isolated_date_is_a_placeholder(placeholder):
    days = np.sort(np.append(make_days("2018-02-01", 200), make_days(placeholder, 1)))
    assert find_placeholder_days(days).tolist() == make_days(placeholder, 1).tolist()


@pytest.mark.parametrize("first", ["1850-01-01", "1900-01-01", "1970-01-01", "2040-01-01"])
def test_a_study_of_any_age_has_no_placeholder(first):
    assert not len(find_placeholder_days(make_days(first, 200)))
    assert not len(find_placeholder_days(make_days(first, 60, step=365)))
    births_and_deaths = np.append(make_days(first, 50), make_days(first, 200) + 20_000)
    assert not len(find_placeholder_days(births_and_deaths))
