"""Every kind of time gives the right seconds, and is written back as it was read."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from simnet import InputError
from simnet.tables import Format, read_readings, read_truth, text, write_table

MOMENT = int(dt.datetime(2024, 3, 21, 14, 5, 6, tzinfo=dt.UTC).timestamp())


def record_of(*times, **form):
    rows = "".join(f"{time};a;1\n" for time in times)
    return read_readings(io.StringIO("time;sensor;value\n" + rows), Format(**form))


def epoch_seconds(record):
    return (record.clock.origin + record.readings.time).tolist()


@pytest.mark.parametrize(
    "time",
    [
        *(MOMENT * scale for scale in (1, 10**3, 10**6, 10**9)),
        "2024-03-21T14:05:06",
        "2024-03-21 14:05:06.0",
        "2024-03-21 14:05:06,000",
        "2024-03-21T14:05:06Z",
        "2024-03-21 14:05:06 UTC",
        "2024-03-21T15:05:06+01:00",
        "2024-03-21T10:35:06.000000-0330",
        "2024/03/21 14:05:06",
        "21.03.2024 14:05:06",
        "21.03.24 14:05:06",
        "21/03/2024 14:05:06",
        "3/21/2024 2:05:06 PM",
        "21 Mar 2024 14:05:06",
        "March 21, 2024 14:05:06",
    ],
)
def test_ways_to_write_one_moment(time):
    assert epoch_seconds(record_of(time)) == [MOMENT]


@pytest.mark.parametrize(
    "times",
    [
        ["0.1", "12.345678901"],
        ["5", "10"],
        ["09:03:22", "14:03:23"],
        ["14:03:22.100", "14:03:22.123"],
        ["1711029906.123456", "1711029907.5"],
        ["1711029906123", "1711029906124"],
        ["1711029906123456789", "1711029906123456790"],
        ["2024-03-21 14:05:06", "2025-03-21 14:05:07"],
        ["2024-03-21T14:05:06.001Z", "2024-03-21T14:05:06.120Z"],
        ["2024-03-21T14:05:06.000001-03:30", "2044-03-21T14:05:06.999999-03:30"],
        ["2024-03-21T14:05:06.123456789+01:00", "2024-03-30T14:05:06.123456790+01:00"],
    ],
)
def test_times_are_written_back_to_the_last_digit(tmp_path, times):
    record = record_of(*times)
    write_table({"time": record.clock.stamps(record.readings.time)}, tmp_path / "t", record.clock)
    assert (tmp_path / "t").read_text().split("\n")[1:-1] == times


@pytest.mark.parametrize(
    "column",
    [
        np.array(["2024-03-21T14:05:06"], "M8[s]"),
        [dt.datetime(2024, 3, 21, 14, 5, 6)],
        [dt.datetime.fromisoformat("2024-03-21T15:05:06+01:00")],
        pd.Series(pd.to_datetime(["2024-03-21 15:05:06"]).tz_localize("Europe/Oslo")),
        pl.Series([dt.datetime(2024, 3, 21, 15, 5, 6)]).dt.replace_time_zone("Europe/Oslo"),
        np.array([MOMENT], "m8[s]"),
    ],
)
def test_times_in_memory(column):
    assert epoch_seconds(read_readings({"time": column, "a": [1.0]})) == [MOMENT]


def test_a_pandas_index_of_dates_is_the_time():
    frame = pd.DataFrame({"a": [1.0]}, index=pd.to_datetime(["2024-03-21 14:05:06"]))
    assert epoch_seconds(read_readings(frame)) == [MOMENT]


def test_date_and_time_in_two_columns():
    assert epoch_seconds(read_readings(io.StringIO("Date,Time,a\n21/03/2024,14:05:06,1"))) == [
        MOMENT
    ]


@pytest.mark.parametrize("time", ["14:03:22.5", " 14:03:22,500", "2:03:22.5 PM"])
def test_times_of_day_are_seconds_since_midnight(time):
    assert epoch_seconds(record_of(time, "noon", "9:00:00")) == [32400, 50602.5]
    assert epoch_seconds(read_readings({"time": [dt.time(9)], "a": [1]})) == [32400]


def test_midnight_is_noticed_between_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 20)
    with pytest.raises(InputError, match="date column"):
        record_of("23:59:59", "00:00:00")


def test_summer_time_adds_no_hour():
    for record in (
        record_of("2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00"),
        record_of("2024-03-31 01:59:59", "2024-03-31 03:00:00", timezone="Europe/Oslo"),
    ):
        assert np.diff(record.readings.time) == [1]


def test_day_or_month_first_is_settled_by_a_later_date_or_by_the_option(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 64)
    early = ["01/02/2024 00:00"] * 20
    february = dt.datetime(2024, 2, 1, tzinfo=dt.UTC).timestamp()
    assert epoch_seconds(record_of(*early, "13/02/2024 00:00"))[0] == february
    assert epoch_seconds(record_of(*early, "01/13/2024 00:00"))[0] == february - 30 * 86400
    assert epoch_seconds(record_of(*early, date_order="dmy"))[0] == february
    with pytest.raises(InputError, match=r"line 2: '01/02/2024 00:00'.*--date-order"):
        record_of(*early)


def test_impossible_dates_are_bad_rows():
    good = ["2024-03-21 14:05:06", "2024-03-21 14:05:07.25", "2024-03-21 14:05:08.125000"]
    record = record_of("2024-02-30 00:00:00", "0001-01-01 00:00:00", "soon", *good)
    assert (record.invalid, epoch_seconds(record)) == (3, [MOMENT, MOMENT + 1.25, MOMENT + 2.125])


@pytest.mark.parametrize(
    ("times", "option"),
    [
        (["2024-03-21 14:05:06", "2024-03-21 14:05:07Z"], "--timezone"),
        (["20240321140506"], "--time-unit"),
        ([f"{45372.5 + i / 1440:.10f}" for i in range(20)], "--time-unit days"),
    ],
)
def test_doubtful_times_name_their_option(times, option):
    with pytest.raises(InputError, match=option):
        record_of(*times)


def test_thousands_points_in_times_beside_decimal_commas():
    assert epoch_seconds(read_readings(io.StringIO("time;a\n995;1,5\n1.000;2,5"))) == [995, 1000]


def test_seconds_since_midnight_and_stated_units():
    frames = (45372 + np.arange(90) / 30).tolist()
    assert epoch_seconds(record_of(*frames)) == frames
    assert epoch_seconds(record_of(45372.5, 45372.51, 45372.52)) == [45372.5, 45372.51, 45372.52]
    assert epoch_seconds(record_of(1500, time_unit="ms")) == [1.5]
    assert epoch_seconds(read_readings({"time_ms": [1500], "a": [1]})) == [1.5]
    assert epoch_seconds(read_readings({"Time (min)": [1.5], "a": [1]})) == [90]


@pytest.mark.parametrize("order", [1, -1])
def test_seconds_that_run_on_through_the_dates_beside_them(order):
    table = {"date": ["1.3.24", "1.3.24", "2.3.24"][::order], "time": [1, 2, 3][::order]}
    assert epoch_seconds(read_readings(table | {"a": [1, 1, 1]})) == [1, 2, 3]


def test_the_truth_takes_the_kind_of_the_readings():
    clock = record_of(MOMENT * 1000).clock
    truth = read_truth({"time": ["2024-03-21T14:05:06.5Z"], "value": [1]}, clock=clock)
    assert truth["time"].tolist() == [MOMENT * 1000 + 500]
    with pytest.raises(InputError, match="--timezone"):
        read_truth(
            {"time": ["2024-03-21 14:05:06"], "value": [1]},
            clock=record_of("2024-03-21T14:05:06Z").clock,
        )
