import csv
import os
import stat

import numpy as np
import pytest

from simnet import InputError
from simnet.tables import check_output, read_track, table_writer, write_table

NAMES = ["=1+1", "+a", "-b", "@c", "007", "<b>x</b>", 'a,"b"', "'quoted", "NA", "../x"]
TABLE = {
    "time": np.arange(len(NAMES)) / 3,
    "target": np.array(NAMES, object),
    "value": np.linspace(-1, 5e6, len(NAMES)),
    "std": np.array([np.nan, np.inf] + [1e-7] * (len(NAMES) - 2)),
}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
def test_a_table_written_in_parts_reads_back_the_same(tmp_path, suffix):
    with table_writer(tmp_path / f"a.{suffix}") as write:
        for rows in (slice(0, 0), slice(0, 2), slice(2, None)):
            write({name: column[rows] for name, column in TABLE.items()})
    table, _ = read_track(tmp_path / f"a.{suffix}")
    np.testing.assert_equal(table, TABLE | {"std": np.r_[np.nan, np.nan, TABLE["std"][2:]]})


def test_no_name_is_a_formula_and_unknown_numbers_are_empty(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["target"] for row in rows[:5]] == ["'=1+1", "'+a", "'-b", "'@c", "007"]
    assert (rows[0]["value"], rows[0]["std"], rows[1]["std"]) == ("-1.0", "", "")


def test_a_name_that_looks_guarded_keeps_its_apostrophe(tmp_path):
    write_table({"time": [0], "target": ["'=1"], "value": [0]}, tmp_path / "a.csv")
    assert read_track(tmp_path / "a.csv")[0]["target"] == ["'=1"]


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as write:
        write(TABLE)
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (path := tmp_path / "a.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(TABLE, link)
    assert link.is_symlink() and path.read_text().startswith("time,")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_an_input_is_refused_under_any_name(tmp_path):
    (path := tmp_path / "a.csv").touch()
    (tmp_path / "soft.csv").symlink_to(path)
    os.link(path, tmp_path / "hard.csv")
    for name in ("a.csv", "soft.csv", "hard.csv", f"../{tmp_path.name}/a.csv"):
        with pytest.raises(InputError, match="also an input"):
            check_output(tmp_path / name, None, {}, str(path))
