"""Users' tables, in and out.

Reading goes one way: `sources` gives blocks of raw cells, `columns` finds their roles, `numbers`,
`times` and `names` parse them, and `readings` and `places` put them together.
"""

from simnet.tables.atomic import atomic_path, check_output
from simnet.tables.convert import anchors_table, estimates_table, readings_table
from simnet.tables.format import Format
from simnet.tables.places import read_anchors, read_track, read_truth
from simnet.tables.readings import read_readings
from simnet.tables.record import Record
from simnet.tables.writing import table_writer, write_table

__all__ = [
    "Format",
    "Record",
    "anchors_table",
    "atomic_path",
    "check_output",
    "estimates_table",
    "read_anchors",
    "read_readings",
    "read_track",
    "read_truth",
    "readings_table",
    "table_writer",
    "write_table",
]
