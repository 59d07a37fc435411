"""The colours and words that the plots and the live page share. It needs no Matplotlib."""

import re
from collections.abc import Iterable
from itertools import cycle
from zlib import crc32

PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#661100", "#ddcc77", "#332288", "#666633", "#225555", "#92dadd"),
)
"""Six of Okabe and Ito's, then six that stay apart from them in each kind of colour blindness."""

INK = "#1b2a41"
MUTED = "#5f6b7a"
FAINT = "#e8ebef"
TRUTH = "#9aa3ad"
ALERT = "#c1121f"

TARGET_PALETTE = (INK, "#bb3e03", "#3f7fe0", "#b08900", "#832db6", "#2a9d8f")
"""Apart from the sensors' palette, so that a target is not taken for an anchor."""

SHORT_NAME = 16  # characters that fit beside a plot


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct names as people sort them: A2 before A10."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", _padded, name), name))


def sensor_colours(names: Iterable[str]) -> dict[str, str]:
    """Each sensor's colour, which depends on the set of names and not on their order."""
    return dict(zip(in_order(names), cycle(PALETTE)))


def target_colours(names: Iterable[str]) -> dict[str, str]:
    """A colour of its own for each of a few. In a crowd, one that holds as others come and go."""
    ordered, count = in_order(names), len(TARGET_PALETTE)
    if len(ordered) <= count:
        return dict(zip(ordered, TARGET_PALETTE, strict=False))
    return {name: TARGET_PALETTE[crc32(name.encode()) % count] for name in ordered}


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Long names without the words that all of them start or end with.

    Of `sensor.hall_temperature` among its like, a label has room only for the `hall`.
    """
    words = {name: re.split(r"([\W_]+)", name) for name in names}
    if len(words) > 1 and max(map(len, words)) > SHORT_NAME:
        for end in (0, -1):
            while min(map(len, words.values())) > 1 and len({w[end] for w in words.values()}) == 1:
                for own in words.values():
                    del own[end]
    return {name: "".join(own) or name for name, own in words.items()}


def noise_unit(unit: str) -> str:
    """The unit of a difference between readings."""
    return "dB" if unit == "dBm" else unit


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
