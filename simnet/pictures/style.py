"""The one visual style: colours, Matplotlib settings, and users' names as plain text.

with styled():
    figure = Figure(figsize=(6, 4))
    figure.add_subplot().plot(x, y, label=literal(name))
    figure.savefig("plot.pdf")
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.font_manager import get_font_names

from simnet.palette import FAINT, INK, MUTED, PALETTE

MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h", "p")
"""One for each colour of the palette, for figures that may be printed in grey."""

LONGEST_LABEL = 22  # characters; a longer name would squeeze the plot that it labels

# Matplotlib's own font has no Chinese, Japanese or Korean, but a system may have one of these.
_CJK_FONTS = {"Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}

_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.limits": (-5, 8),  # UTM coordinates and pascals read best in full
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "font.family": ["DejaVu Sans", *sorted(_CJK_FONTS & set(get_font_names())), "sans-serif"],
    "font.size": 10,
    "grid.color": FAINT,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "savefig.dpi": 150,
    "svg.hashsalt": "simnet",  # the same figure gives the same file
    "text.color": INK,
    "text.usetex": False,  # TeX would run what a name says
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style to what is drawn inside, as a `with` block or as a decorator."""
    with matplotlib.rc_context(_SETTINGS):
        yield


def literal(name: object, longest: int = LONGEST_LABEL) -> str:
    """A user's name as a label that Matplotlib shows as it is, shortened in the middle."""
    text = "".join(letter if letter.isprintable() else "\ufffd" for letter in str(name))
    if len(text) > longest:
        half = (longest - 1) // 2
        text = f"{text[:half]}…{text[-half:]}"
    return text.replace("$", r"\$")
