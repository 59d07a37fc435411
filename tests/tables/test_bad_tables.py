"""What cannot be read is counted or refused, and never misread."""

import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simnet import InputError
from simnet.tables import (
    Format,
    anchors_table,
    read_anchors,
    read_readings,
    read_track,
    read_truth,
    readings_table,
)


def file(content):
    return io.BytesIO(content if isinstance(content, bytes) else content.encode())


def test_bad_rows_are_counted_and_the_first_few_named_by_line(caplog):
    rows = ["Title", "time,sensor,value,note", '0,a,1,"two\nlines"', "", "1,a,x", "y,a,1", "2,,1"]
    rows += ["3,a,1,5,6", "4,a,inf", "5,a", "Total,sum,", "6,a,2"]
    record = read_readings(file("\n".join(rows)), sensors=["a"])
    assert (record.readings.value.tolist(), record.invalid) == ([1, 2], 7)
    assert caplog.messages == [
        "readings: skipped 7 bad entries: line 6: value 'x' is not a number; line 7: time 'y' is "
        "not seconds, a date and time, or hh:mm:ss; line 8: sensor is empty; line 9: more cells "
        "than the header's 4; line 10: value 'inf' is not a number; and 2 more."
    ]


def test_a_wide_table_counts_its_bad_cells(caplog):
    record = read_readings(file("time,a,b\n0,1,#DIV/0!\nx,1,2\n2,,3\n3,4,5"))
    assert (record.readings.value.tolist(), record.invalid) == ([1, 3, 4, 5], 3)
    assert "line 2: b '#DIV/0!' is not a number; line 3: time 'x'" in caplog.text
    assert caplog.text.count("line 3") == 1


@pytest.mark.parametrize("slip", ["TAG", "Tag", "tag.", "\uff54ag"])
@pytest.mark.parametrize(
    ("read", "header", "role"),
    [
        (read_readings, "time,target,a", "target"),
        (read_readings, "time,sensor,value", "sensor"),
        (read_truth, "time,target,value", "target"),
    ],
)
def test_a_name_spelt_in_two_ways_is_refused(read, header, role, slip):
    with pytest.raises(InputError, match=f"'tag' and '{slip}' seem to be one {role}.*--names"):
        read(file(f"{header}\n0,tag,1\n1,{slip},2"))


def test_names_that_differ_only_in_case_are_two_if_the_user_or_the_layout_says_so():
    text, exact = "time,sensor,value,target\n0,a,1,x\n1,A,2,X", Format(names="exact")
    record = read_readings(file(text), exact)
    assert (record.sensors, record.targets) == (("a", "A"), ("x", "X"))
    assert read_truth(file("time,value,target\n0,1,x\n1,2,X"), exact)["target"].tolist() == [
        "x",
        "X",
    ]
    assert read_readings(file(text.replace("X", "x")), sensors=["a", "A"]).sensors == ("a", "A")
    assert read_readings(file("time,a,A\n0,1,2")).sensors == ("a", "A")


def test_an_empty_row_is_no_second_spelling_of_the_default_target():
    record = read_readings(file("time,target,a\n0,Default,1\n,,\n1,Default,2"))
    assert record.readings.value.tolist() == [1, 2]


def test_a_broken_json_line_is_one_bad_row(caplog):
    record = read_readings(file('{"time":0,"a":1}\n{"time":1,"a\n{"time":2,"a":"3"}\n'))
    assert (record.readings.value.tolist(), record.invalid) == ([1, 3], 1)
    assert "line 2: not a JSON object" in caplog.text


@pytest.mark.parametrize("last", ['"a":2.5', '"a":"2.5"', '"b":2.5'])
def test_a_key_or_a_type_may_first_appear_late_in_json_lines(last):
    record = read_readings(file('{"time":0,"a":1}\n' * 500 + '{"time":0.5,' + last + "}"))
    assert (record.readings.time[-1], record.readings.value[-1]) == (0.5, 2.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no usable reading"),
        ("time,sensor,value\n", "no usable reading"),
        ("time,sensor,value\n0,a,1,5\n1,a,2,5", "more cells than the header"),
        ("0,a,1\n1,a,2", "no time column"),
        ("time,sensor,level\n0,a,1", "--column value="),
        ("time,sensor,range,rssi\n0,a,1,-60", "--column value="),
        (
            "time,sensor,value\n0,a,21 °C\n0,b,45 %",
            "line 3: value '45 %' is in %, and those above it in °C.*--ignore",
        ),
        ("time,a,b\n0,21 °C,70 °F", "'a' is in °C and 'b' is in °F"),
        ("time,sensor,value,unit\n0,a,21,°C\n0,b,24,%", "line 3: value '24' is in %"),
        ("date,time,a\n1.3.24,2358,1\n1.3.24,2359,1\n2.3.24,0,1", "line 4: time '0' starts again"),
        ("time,a\n5 V,1", "'time' is in V, which is none of s, ms"),
        ("time,a\n23:59:59,1\n00:00:01,2", "line 3: time '00:00:01'.*date column"),
        ("time,a\n14:03,1", "hh:mm:ss"),
        ("time,a,a\n0,1,2", "2 columns are named 'a'"),
        ("time,probe,temp\n0,a,20.1\n1,b,20.2\n2,a,20.3\n3,b,20.4", "--column sensor=probe"),
        ("time,node,t1,h\n0,1,2.1,5\n0,2,2.2,6\n1,1,2.3,7\n1,2,2.4,8", "--column sensor=node"),
        ('time,sensor,value\n0,a,1\n1,"a,2\n2,a,3', "line 3: a quoted cell is not closed"),
        ("time\tsensor\tvalue\n0\ta\t1,234", "line 2: value '1,234'.*--decimal"),
        (gzip.compress(b"time,a\n" + b"0,1\n" * 999, mtime=0)[:-12], "damaged or cut short"),
        (b"PAR1 and no more", "damaged or cut short"),
        (b"PK\x03\x04", "workbook"),
        ('[{"time": 0, "a": 1}]', "JSON"),
    ],
)
def test_readings_that_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read_readings(file(content))


def test_the_decimal_option_settles_a_doubtful_mark():
    for mark, value in (("point", 1234), ("comma", 1.234)):
        record = read_readings(file("time\ta\n0\t1,234"), Format(decimal=mark))
        assert record.readings.value.tolist() == [value]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,sensor,value\n0,A0,1\n0,a1,1", "line 3: sensor 'a1' is not among.*mean 'A1'"),
        ("time,A0,A1,A2\n0,1,1,1", "column 'A2' is not among the anchors"),
        ("time,A0,north\n0,1,1", "column 'north' is not among the anchors"),
        ("time,station,metres\n0,A0,1", "--column sensor="),
    ],
)
def test_a_sensor_that_is_no_anchor(content, cause):
    with pytest.raises(InputError, match=cause):
        read_readings(file(content), sensors=["A0", "A1"])


def beacons(header, row, label=lambda time, sensor: f"AA:{time % 2}"):
    rows = (row.format(t, s, label(t, s)) for t in range(8) for s in ("A0", "A1"))
    return file("\n".join([header, *rows]))


@pytest.mark.parametrize("name", ["mac", "MAC address", "device_id", "uuid", "Tag name"])
@pytest.mark.parametrize(
    ("header", "row"), [("time,sensor,rssi,", "{0},{1},-60,{2}"), ("time,A0,A1,", "{0},-6,-7,{2}")]
)
def test_targets_under_another_name_are_not_taken_for_one(name, header, row):
    def targets(**columns):
        form = Format(columns=columns)
        return read_readings(beacons(header + name, row), form, sensors=["A0", "A1"]).targets

    with pytest.raises(InputError, match=f"--column '?target={name}"):
        targets()
    assert (targets(target=name), targets(target="")) == (("AA:0", "AA:1"), ("default",))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("mac", lambda time, sensor: "AA:0"),
        ("mac", lambda time, sensor: f"of {sensor}"),
        ("uuid", lambda time, sensor: f"{sensor}-{time}"),
        ("channel", lambda time, sensor: 37 + time % 3),
    ],
)
def test_other_labels_are_extra_columns(name, label):
    table = beacons(f"time,sensor,rssi,{name}", "{0},{1},-60,{2}", label)
    assert read_readings(table).targets == ("default",)


@pytest.mark.parametrize("read", [read_truth, lambda source: read_track(source)[0]])
def test_readings_do_not_pass_for_a_truth_or_for_estimates(read):
    with pytest.raises(InputError, match="readings of several sensors"):
        read(file("time,sensor,value\n0,a,1\n0,b,2"))
    assert read(file("time,sensor,value\n0,a,1\n1,a,2"))["value"].tolist() == [1, 2]


def test_naming_the_value_picks_one_column_of_a_wide_table():
    record = read_readings(
        file("time,warmth,damp\n0,20.5,45.5"), Format(columns={"value": "warmth"})
    )
    assert record.readings.value.tolist() == [20.5]


def test_extra_columns_and_ignored_sensors_are_left_out():
    for content, ignore in (
        ("time,A0,A1,battery\n0,1,2,99", ()),
        ("time,A0,A1,A2\n0,1,2,99", ("A2",)),
        ("time,sensor,value\n0,door,open\n0,A0,1\n0,B7,99\n0,A1,2", ("B*", "door")),
    ):
        record = read_readings(file(content), Format(ignore=ignore), sensors=["A0", "A1"])
        assert (record.readings.value.tolist(), record.invalid) == ([1, 2], 0)
        assert record.sensors == ("A0", "A1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sensor,x,y\n", "no usable anchor"),
        ("sensor,x\na,1", "no y column"),
        ("sensor,x,y\na,1,", "line 2: y is empty"),
        ("sensor,x,y,z\na,1,2,3\nb,4,5,", "line 3: z is empty"),
        ("sensor,x,y,z\na,1,2,high\nb,4,5,low", "line 2: z 'high' is not a number"),
        ("sensor,x,y\na,1,2\na,1,3", "line 3: sensor 'a' has two positions"),
        ("sensor,x,y\na,59.9°,10.7°", "'x' is in °, which is none of m, cm"),
        ("sensor,x,y\na,1 m,2 m\nb,90 cm,3 m", "line 3: x '90 cm' is in cm"),
        ("sensor,lat,lon\na,59.9,10.7", "latitudes and longitudes"),
        (
            "sensor,x,y\na,59.9139,10.7522\nb,59.9141,10.7525",
            "latitude and longitude.*--anchor-unit",
        ),
    ],
)
def test_anchors_that_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read_anchors(file(content))


@pytest.mark.parametrize("footer", ["Total,4,6", "SUM:,4,", "Average,2,3", "Grand total,,"])
def test_a_footer_is_no_anchor(footer, caplog):
    assert read_anchors(file(f"sensor,x,y\na,1,2\nb,3,4\n{footer}")).names == ("a", "b")
    assert "skipped 1 bad entry: line 4" in caplog.text


def test_a_column_of_means_is_no_sensor_unless_it_is_the_only_one(caplog):
    assert read_readings(file("time,a,b,Mean\n0,1,3,2")).sensors == ("a", "b")
    assert "no sensor's: 'Mean'" in caplog.text
    assert read_readings(file("time,mean\n0,2")).sensors == ("mean",)


def test_a_stray_unit_is_a_bad_cell():
    record = read_readings(file("time,a\n0,1\n1,2\n2,300 cm\n3,4x"), lengths=True)
    assert (record.readings.value.tolist(), record.invalid) == ([1, 2], 2)


def test_ranges_in_dbm_name_the_model():
    with pytest.raises(InputError, match="--model rssi"):
        read_readings(file("time,a\n0,-60 dBm"), lengths=True)


@pytest.mark.parametrize(
    "table", [3, [1, 2], {"time": [1, 2], "a": [1]}, {"time": [[1]], "a": [[1]]}, {}, {"time": []}]
)
def test_objects_that_are_no_table(table):
    with pytest.raises(InputError):
        read_readings(table)


HEADERS = ["time,sensor,value", "time,a,b", "sensor,x,y,z", "time,x,y,target", "date,time,value"]
CELLS = [
    *("", " ", "0", "1.5", "1,5", "1.234", '"1,234"', "-", "nan", "inf", "1e308", "1e30", "a", '"'),
    *("2024-03-01", "01/02/2024 10:00", "2024-03-01T10:00:00+99:99", "10:00", "31 Foo 2024"),
    *("1711029906123", "99999999999999999999", "\0", "%", "{", "٣", "2024-03-01 1:00 pm"),
    *("1.5 m", "2,5cm", "21 °C", ". s", "10:00:00.5", "23:59:60", "Total"),
]
VALUES = st.sampled_from([*CELLS, None, 1, 2.5, True, [1], {"a": 1}, 10**30, 1711029906123])
READERS = st.sampled_from(
    [
        lambda source: readings_table(read_readings(source).readings),
        lambda source: anchors_table(read_anchors(source)),
        read_truth,
        lambda source: read_track(source)[0],
    ]
)


def is_sound_or_refused(reader, source):
    """Either rows of finite numbers in time order, or a message of one line."""
    try:
        table = reader(source)
    except InputError as error:
        return len(str(error).splitlines()) == 1
    sizes = set(map(len, table.values()))
    time = table.get("time", np.zeros(1))
    finite = all(np.isfinite(table[key]).all() for key in {"time", "value", "x", "y"} & set(table))
    return len(sizes) == 1 and 0 not in sizes and finite and (time[1:] >= time[:-1]).all()


@settings(max_examples=300)
@given(
    READERS,
    st.sampled_from(HEADERS),
    st.lists(st.lists(VALUES, min_size=2, max_size=5), max_size=5),
    st.sampled_from([",", ";", "json", "dict"]),
)
def test_any_table_is_read_soundly_or_refused(reader, header, rows, form):
    names = header.split(",")
    if form == "json":
        source = file("\n".join(json.dumps(dict(zip(names, row, strict=False))) for row in rows))
    elif form == "dict":
        source = {name: [row[i % len(row)] for row in rows] for i, name in enumerate(names)}
    else:
        source = file("\n".join(form.join(map(str, row)) for row in [names, *rows]))
    assert is_sound_or_refused(reader, source)


@settings(max_examples=100)
@given(READERS, st.sampled_from([b"", b"time,a\n", b"\xff\xfe", b"{", b"\x1f\x8b"]), st.binary())
def test_any_bytes_are_read_soundly_or_refused(reader, start, rest):
    assert is_sound_or_refused(reader, file(start + rest))
