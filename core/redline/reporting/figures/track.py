"""A track from above."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from redline.driving.tracks.track import Track
from redline.reporting.figures.drawing import new_plot


def track_figure(track: Track) -> tuple[Figure, Any]:
    figure, axes = new_plot("x (m)", "y (m)", 4.0)
    for wall in track.walls:
        axes.plot([*wall.real, wall.real[0]], [*wall.imag, wall.imag[0]], color="grey", linewidth=0.6)
    axes.plot(*track.points[0, :2], "o", color="black", markersize=5, zorder=3, label="start")
    if track.outlines:
        axes.plot(track.line.real, track.line.imag, ":", color="grey", linewidth=0.4)
        tip = track.line[0] + track.tangents[0] * 0.1 * np.ptp(track.points[:, :2], axis=0).max()
        axes.annotate("", (tip.real, tip.imag), tuple(track.points[0, :2]), arrowprops={"arrowstyle": "->"})
    axes.set_aspect("equal", adjustable="datalim")
    return figure, axes
