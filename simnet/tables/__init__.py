"""Users' tables, in and out."""

from simnet.tables.atomic import atomic_path, check_output
from simnet.tables.convert import anchors_table, estimates_table, readings_table
from simnet.tables.writing import table_writer, write_table

__all__ = [
    "anchors_table",
    "atomic_path",
    "check_output",
    "estimates_table",
    "readings_table",
    "table_writer",
    "write_table",
]
