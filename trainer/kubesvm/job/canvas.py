"""What the pictures share. It imports matplotlib, so import it only to draw."""

import io
import logging
import warnings
from collections.abc import Callable
from pathlib import Path

from kubesvm.data.storage import write_atomically, writing_to
from kubesvm.telemetry.display import printable

logging.getLogger("matplotlib").setLevel(logging.ERROR)  # with no home it uses a temporary one, and says so

from matplotlib import style  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's, which the colour-blind can tell apart."""
GREY = "#555555"

_STYLE = {
    "text.parse_math": False,  # a user's `$` is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.12,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "savefig.dpi": 140,
}


def new_figure(height: float, title: str, width: float = 11.0) -> Figure:
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, x=0.011, ha="left", fontsize=12, linespacing=1.5)
    return figure


def label(text: str, width: int) -> str:
    """Return a user's text on one line, with its middle left out if it is too long."""
    text = printable(text).replace("\n", " ")
    return text if len(text) <= width else f"{text[: width // 3]}…{text[width // 3 + 1 - width :]}"


def png(draw: Callable[[], Figure]) -> bytes:
    """The user's own matplotlib settings are set aside, since they may send text through TeX."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw().savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def save(draw: Callable[[], Figure], path: Path) -> None:
    picture = png(draw)
    with writing_to(path), write_atomically(path) as file:
        file.write(picture)
