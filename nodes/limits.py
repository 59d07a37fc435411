"""What the nodes will hold. Anything past a limit is counted, and the node goes on."""

LARGEST = 1e30
"""No time or reading is this large, and the squares of smaller ones cannot overflow."""

MAX_SENSORS = 1_000
"""Of one array. The search for twins grows with the square of this."""

MAX_TARGETS = 20_000
"""Followed at any one time. Past this, those that are longest overdue make room."""

MAX_NODES = 10_000
"""Estimators that one fusion node listens to."""

MAX_WAITING = 2_000_000
"""Rows that a node holds back for stragglers, about 100 MB. Past this, it stops waiting."""

REMEMBERED = 131_072
"""Readings that an estimator can still recognise when they come again, at 8 bytes each."""

MAX_NOTES = 50
"""Warnings that a node keeps and logs, so that a flood of bad input leaves a short log."""
