"""Between a table's own kind of time and the seconds that the nodes work in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Floats

BILLION = 10**9


@dataclass(frozen=True)
class Clock:
    """How a table tells the time. The default is plain seconds."""

    origin: int = 0
    """The nodes' zero, in epoch seconds. Counting from nearby saves a float's digits."""
    tick: int = BILLION
    """Nanoseconds in one unit of a time that is a number."""
    whole: bool = False
    """Whether all such numbers are whole."""
    dates: bool = False
    of_day: bool = False
    """Whether times are written as 14:03:22. They are seconds since midnight."""
    digits: int = 6
    """The decimals of a second that dates or times of day need: 0, 3, 6 or 9."""
    zone: str | int | None = None
    """The dates' zone, by name or as seconds east of UTC. With one, columns are in UTC."""
    separator: str = "T"
    """Between the date and the time of day."""

    def seconds(self, column: NDArray[Any]) -> Floats:
        """A `time` column as the nodes' seconds."""
        if column.dtype.kind == "M":
            return np.asarray((column - np.datetime64(self.origin, "s")) / np.timedelta64(1, "s"))
        elapsed = column - self.origin * BILLION // self.tick if self.origin else column
        if self.tick == BILLION:
            return np.asarray(elapsed, np.float64)
        return np.asarray(elapsed * float(self.tick) / BILLION)

    def stamps(self, seconds: Floats) -> NDArray[Any]:
        """The nodes' seconds as a `time` column: floats, whole ticks, or `datetime64`."""
        if self.dates:
            unit, per_second = ("ns", BILLION) if self.digits > 6 else ("us", 10**6)
            elapsed = np.rint(seconds * per_second).astype(np.int64)
            return (elapsed + self.origin * per_second).view(f"M8[{unit}]")
        if self.tick == BILLION:
            return seconds + self.origin if self.origin else seconds
        ticks, zero = seconds * BILLION / self.tick, self.origin * BILLION // self.tick
        return np.rint(ticks).astype(np.int64) + zero if self.whole else ticks + zero


SECONDS = Clock()
