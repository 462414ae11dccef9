"""The look that all figures share, and saving one."""

import io
import threading
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from redline.errors import UserError

FORMATS = {"png": "image/png", "pdf": "application/pdf", "svg": "image/svg+xml"}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Users' names go into labels, and a $ in one must stay a $.
    "text.parse_math": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
}
matplotlib.rcParams.update(_STYLE)
# matplotlib shares its fonts between figures without a lock.
_saving = threading.Lock()


def new_plot(across: str, up: str, height: float = 3.2) -> tuple[Figure, Any]:
    figure = Figure((5.4, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=across, ylabel=up)


def figure_bytes(figure: Figure, form: str) -> bytes:
    if form not in FORMATS:
        raise UserError(f"a figure is saved as {', '.join(FORMATS)}, not '{form}'")
    buffer = io.BytesIO()
    with _saving:
        figure.savefig(buffer, format=form, dpi=200)
        # Laying out is most of the work, and another format can reuse it.
        figure.set_layout_engine(None)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    path.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))
