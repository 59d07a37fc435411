"""Names that stay text in a spreadsheet, and read back as they were."""

import re

# What a spreadsheet would run as a formula. Names that already look guarded get a guard too, so
# that taking one off is always right.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guard(name: str) -> str:
    """The name as it is written to a CSV file."""
    return f"'{name}" if _FORMULA.match(name) else name


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
