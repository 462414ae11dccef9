"""A loop as a chain of arcs."""

import numpy as np

from redline.driving.tracks.track import SPACING_M, Floats, Points


def _chord(length: Floats, heading: Floats, turn: Floats) -> Points:
    return np.asarray(length * np.sinc(turn / (2 * np.pi)) * np.exp(1j * (heading + turn / 2)))


def trace_arcs(start: complex, heading: float, lengths: Floats, turns: Floats) -> Points:
    """Evenly spaced points along a closed chain of arcs. An arc that does not turn is a straight."""
    headings = heading + np.r_[0, np.cumsum(turns)]
    marks = np.r_[0, np.cumsum(lengths)]
    joints = start + np.r_[0, np.cumsum(_chord(lengths, headings[:-1], turns))]
    along = np.linspace(0, marks[-1], round(marks[-1] / SPACING_M), endpoint=False)
    arc = np.searchsorted(marks, along, side="right") - 1
    into = along - marks[arc]
    line = joints[arc] + _chord(into, headings[arc], turns[arc] * into / lengths[arc])
    # Rounded figures leave the chain open by millimetres; share that out along the lap.
    return np.asarray(line - (joints[-1] - start) * along / marks[-1])
