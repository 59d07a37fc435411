"""A table gives the same result however it was saved."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from simnet.tables import Format, read_anchors, read_readings, read_truth, readings_table, text

TABLES = {
    "long": [
        ["time", "sensor", "value", "target"],
        [0.5, "007", 1.25, "tag"],
        [0.5, "Küche", -1234.5, "tag"],
        [1.5, "007", 2.125, "tag"],
        [2.5, "Küche", 3.0, "007"],
    ],
    "wide": [["time", "007", "Küche"], [0.5, 1.25, -1234.5], [1.5, 2.125, ""], [2.5, "", 3.0]],
    "anchors": [["sensor", "x", "y", "z"], ["007", 0.0, -1.5, 2.25], ["Küche", 1234.5, 2.125, 2.5]],
    "truth": [["time", "x", "y", "target"], [0.5, 1.25, -2.0, "007"], [1.5, 2.125, 3.5, "Küche"]],
}
EXPECTED = {kind: sorted(map(tuple, rows[1:])) for kind, rows in TABLES.items()}
EXPECTED["wide"] = [(*row[:3], "default") for row in EXPECTED["long"]]


def read(kind, source, form=Format()):  # noqa: B008
    if kind == "anchors":
        anchors = read_anchors(source, form)
        return sorted((n, *p) for n, p in zip(anchors.names, anchors.positions, strict=True))
    if kind == "truth":
        table = read_truth(source, form)
    else:
        record = read_readings(source, form)
        assert record.invalid == 0
        table = readings_table(record.readings)
    names = TABLES["truth" if kind == "truth" else "long"][0]
    return sorted(zip(*(table[name].tolist() for name in names), strict=True))


def csv(rows, separator=",", number=str, word=str, end="\n"):
    cell = lambda c: number(c) if isinstance(c, float) else word(c)  # noqa: E731
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def comma(number):
    return str(number).replace(".", ",")


def headed(rows, spell):
    roles = {"time", "sensor", "value", "target", "x", "y", "z"}
    return [[spell(name) if name in roles else name for name in rows[0]], *rows[1:]]


def columns(rows):
    return {
        name: [None if c == "" else c for c in cells] for name, *cells in zip(*rows, strict=True)
    }


def parquet(rows):
    pl.DataFrame(columns(rows)).write_parquet(file := io.BytesIO())
    return file.getvalue()


def json_lines(rows):
    objects = ({k: c for k, c in zip(rows[0], row, strict=True) if c != ""} for row in rows[1:])
    return "".join(json.dumps(item) + "\n" for item in objects)


SAVED = {
    "clean": csv,
    "semicolons": lambda rows: csv(rows, ";"),
    "tabs": lambda rows: csv(rows, "\t"),
    "decimal commas": lambda rows: csv(rows, ";", comma),
    "decimal commas and tabs": lambda rows: csv(rows, "\t", comma),
    "quoted decimal commas": lambda rows: csv(rows, ",", lambda n: f'"{comma(n)}"'),
    "thousands commas": lambda rows: csv(rows, ",", lambda n: f'"{n:,}"'),
    "thousands points": lambda r: csv(r, ";", lambda n: comma(f"{n:_}").replace("_", ".")),
    "thousands spaces": lambda r: csv(r, ";", lambda n: comma(f"{n:_}").replace("_", "\xa0")),
    "typographic minus": lambda rows: csv(rows).replace("-", "−"),
    "exponents": lambda rows: csv(rows, number="{:.6E}".format),
    "byte-order mark": lambda rows: csv(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: csv(rows, "\t", end="\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda rows: ("\ufeff" + csv(rows)).encode("utf-16-be"),
    "Windows-1252": lambda rows: csv(rows).encode("cp1252"),
    "decomposed accents": lambda rows: csv(rows).replace("ü", "u\u0308"),
    "CRLF": lambda rows: csv(rows, end="\r\n"),
    "CR": lambda rows: csv(rows, end="\r"),
    "no last line end": lambda rows: csv(rows).rstrip("\n"),
    "title": lambda rows: "Hall 3, x and y; by time\nDate,2024-03-01\n\n" + csv(rows),
    "separator line": lambda rows: "sep=;\n" + csv(rows, ";"),
    "commented header": lambda rows: "# " + csv(rows),
    "empty rows": lambda rows: csv(rows, end="\n\n") + ",,\n  \n",
    "upper-case header": lambda rows: csv(headed(rows, str.upper)),
    "padded header": lambda rows: csv(headed(rows, " {} ".format)),
    "header with units": lambda r: csv(headed(r, lambda n: n + (" (s)" if n == "time" else ""))),
    "spaces after separators": lambda rows: csv(rows, ", "),
    "everything quoted": lambda rows: csv(rows, number='"{}"'.format, word='"{}"'.format),
    "trailing separators": lambda rows: csv(rows, end=",\n"),
    "columns reversed": lambda rows: csv([row[::-1] for row in rows]),
    "rows reversed": lambda rows: csv([rows[0], *rows[:0:-1]]),
    "remarks": lambda r: csv([[*r[0], "Remarks"], [*r[1], '5" pipe'], *r[2:]]),
    "remarks over two lines": lambda r: csv([[*r[0], "Remarks"], [*r[1], '"a,\nb"'], *r[2:]]),
    "pandas index": lambda rows: pd.DataFrame(columns(rows)).to_csv(),
    "gzip": lambda rows: gzip.compress(csv(rows).encode()),
    "Parquet": parquet,
    "JSON Lines": json_lines,
    "JSON Lines with empty lines": lambda rows: json_lines(rows).replace("\n", "\n\n"),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", TABLES)
def test_a_saved_file(tmp_path, kind, way):
    content = SAVED[way](TABLES[kind])
    path = tmp_path / "a table [1]"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read(kind, path) == EXPECTED[kind]


HELD = {
    "lists": columns,
    "NumPy": lambda rows: {name: np.array(cells) for name, cells in columns(rows).items()},
    "objects": lambda rows: {n: np.array(cells, object) for n, cells in columns(rows).items()},
    "rows": lambda rows: pl.DataFrame(columns(rows)).to_dicts(),
    "Polars": lambda rows: pl.DataFrame(columns(rows)),
    "lazy Polars": lambda rows: pl.LazyFrame(columns(rows)),
    "pandas": lambda rows: pd.DataFrame(columns(rows)),
    "pandas, nullable": lambda rows: pd.DataFrame(columns(rows)).convert_dtypes(),
    "pandas, categories": lambda rows: pd.DataFrame(columns(rows)).astype("category"),
    "pandas, indexed": lambda rows: pd.DataFrame(columns(rows)).set_index(rows[0][0]),
    "structured array": lambda rows: pd.DataFrame(columns(rows)).to_records(index=False),
    "open text": lambda rows: io.StringIO(csv(rows)),
    "open bytes": lambda rows: io.BytesIO(csv(rows).encode()),
}


@pytest.mark.parametrize("way", HELD)
@pytest.mark.parametrize("kind", TABLES)
def test_a_table_in_memory(kind, way):
    assert read(kind, HELD[way](TABLES[kind])) == EXPECTED[kind]


@pytest.mark.parametrize("word", ["NA", "n/a", "NaN", "null", "unavailable", "unknown"])
def test_words_for_no_reading_are_empty_cells(word):
    assert (
        read("wide", io.StringIO(csv(TABLES["wide"], word=lambda w: w or word))) == EXPECTED["wide"]
    )


@pytest.mark.parametrize("kind", ["long", "anchors", "truth"])
def test_options_map_other_column_names(kind):
    form = Format(columns={role: f"my {role}" for role in TABLES[kind][0]})
    source = io.StringIO("A title\n" + csv(headed(TABLES[kind], "My {}".format)))
    assert read(kind, source, form) == EXPECTED[kind]


def test_a_home_assistant_export():
    record = read_readings(
        io.StringIO(
            "entity_id,state,last_changed\n"
            "sensor.a,20.5,2024-03-01T10:00:00.000Z\n"
            "sensor.a,unavailable,2024-03-01T10:01:00.000Z\n"
            "sensor.b,21,2024-03-01T10:00:30.250Z\n"
        )
    )
    assert (record.sensors, record.invalid) == (("sensor.a", "sensor.b"), 1)
    assert record.readings.value.tolist() == [20.5, 21]
    assert np.diff(record.readings.time) == [30.25]


def test_units_of_length_come_from_options_or_from_the_header():
    values = lambda table, **form: (  # noqa: E731
        read_readings(io.StringIO(table), Format(**form), lengths=True).readings.value.tolist()
    )
    assert values("time,sensor,value\n0,a,1500", unit="mm") == [1.5]
    assert values("time,sensor,Range [cm]\n0,a,150") == [1.5]
    anchors = read_anchors({"name": ["a"], "x_mm": [1500], "y_mm": [500]})
    assert anchors.positions.tolist() == [[1.5, 0.5]]
    assert read_truth({"time": [0], "x": [10], "y": [0]}, Format(anchor_unit="ft"))["x"] == [3.048]


def test_units_after_the_numbers():
    def read(table, lengths=True, **form):
        readings = read_readings(io.StringIO(table), Format(**form), lengths=lengths).readings
        return readings.time.tolist(), readings.value.tolist()

    assert read("time,sensor,value\n0,a,6.38 m\n1,a,NA\n2,a,7m") == ([0, 2], [6.38, 7])
    assert read("time;a;b\n500 ms;1.234,5 mm;62,5\xa0cm") == ([0.5, 0.5], [1.2345, 0.625])
    assert read("time,a,b\n" + "0,-2.5 °C,3°C\n1,-2 °C,3°C\n" * 2, False)[1][:2] == [-2.5, 3]
    assert read("time,sensor,value,Unit\n0,a,10,ft\n1,a,NA,") == ([0], [3.048])
    assert read("time,sensor,value,unit\n0,a,10,B\n1,a,2,C") == ([0, 1], [10, 2])
    mixed = "time,sensor,value\n0,damp,45 %\n0,warm,21.5 °C"
    assert read(mixed, False, ignore=("damp",)) == ([0], [21.5])
    anchors = read_anchors(io.StringIO("sensor,x,y\na,150 cm,-2 m\nb,0,1 m"))
    assert anchors.positions.tolist() == [[1.5, -2], [0, 1]]


def test_anchors_named_by_a_pandas_index():
    assert read_anchors(pd.DataFrame({"x": [0, 1], "y": [2, 3]}, ["a", "b"])).names == ("a", "b")


def test_numbers_as_names_agree_between_files_and_frames():
    for names in ([7, 12], [7.0, 12.0], np.array([b"7", b"12"])):
        assert read_readings({"time": [0, 0], "sensor": names, "value": [1, 2]}).sensors == (
            "7",
            "12",
        )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_long_file_with_a_late_accent_and_a_late_bad_row(monkeypatch, caplog, encoding):
    monkeypatch.setattr(text, "BLOCK_SIZE", 512)
    rows = [f"{i},a,{i}.5\n" for i in range(400)] + ["400,a,oops\n", "401,Küche,1\n"]
    record = read_readings(io.BytesIO(("time,sensor,value\n" + "".join(rows)).encode(encoding)))
    assert record.sensors == ("a", "Küche")
    assert record.readings.value.tolist() == [i + 0.5 for i in range(400)] + [1]
    assert "line 402: value 'oops' is not a number" in caplog.text
