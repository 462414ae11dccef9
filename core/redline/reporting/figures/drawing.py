"""The look that all figures share, and saving one. The user's own matplotlib settings are left alone."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from redline.errors import UserError

FORMATS = {"png": "image/png", "pdf": "application/pdf", "svg": "image/svg+xml"}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
BLUE = COLOURS[1]
# matplotlib shares its fonts between figures without a lock.
_saving = threading.Lock()


def new_panels(count: int, height: float) -> tuple[Figure, list[Any]]:
    figure = Figure((5.4, height), layout="constrained")
    panels = list(figure.subplots(count, squeeze=False).ravel())
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def new_plot(across: str, up: str, height: float = 3.2) -> tuple[Figure, Any]:
    figure, (axes,) = new_panels(1, height)
    axes.set(xlabel=across, ylabel=up)
    return figure, axes


@contextmanager
def _type_42_fonts() -> Iterator[None]:
    """Journals refuse Type 3 fonts, and matplotlib has no such option for one figure or file."""
    # Not `rc_context`, which would also undo whatever another thread set in the meantime.
    before = matplotlib.rcParams["pdf.fonttype"]
    matplotlib.rcParams["pdf.fonttype"] = 42
    try:
        yield
    finally:
        matplotlib.rcParams["pdf.fonttype"] = before


def figure_bytes(figure: Figure, form: str) -> bytes:
    if form not in FORMATS:
        raise UserError(f"a figure is saved as {', '.join(FORMATS)}, not '{form}'")
    buffer = io.BytesIO()
    with _saving, _type_42_fonts() if form == "pdf" else nullcontext():
        # Users' names go into labels, and a $ in one must stay a $.
        for text in figure.findobj(Text):
            text.set_parse_math(False)
        figure.savefig(buffer, format=form, dpi=200)
        # Laying out is most of the work, and another format can reuse it.
        figure.set_layout_engine(None)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    path.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))
