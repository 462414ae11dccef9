"""What the tests share."""

import pytest

from harness.command import (
    PATIENCE_SECONDS,
    REDLINE,
    ROOT,
    Command,
    finish,
    missing,
    wait_for,
    wait_while_running,
)
from harness.inputs import SHAPES, outline_csv, recorded_match, shape, thesis_pickle, track_from, wavy_circuit
from harness.simulation import drive_laps, random_poses, simulation, trained, trainer_for

__all__ = [
    "PATIENCE_SECONDS",
    "REDLINE",
    "ROOT",
    "SHAPES",
    "Command",
    "drive_laps",
    "finish",
    "missing",
    "outline_csv",
    "random_poses",
    "recorded_match",
    "shape",
    "shared_data",
    "simulation",
    "thesis_pickle",
    "track_from",
    "trained",
    "trainer_for",
    "wait_for",
    "wait_while_running",
    "wavy_circuit",
]


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference data ../shared/data/{name} is not here")
    return path
