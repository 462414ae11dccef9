"""Choosing the trainer for a spec."""

from collections.abc import Sequence

from redline.sim.loop import Simulator
from redline.spec.agents import PidAgent
from redline.spec.experiment import RunSpec
from redline.tracks.track import Track
from redline_trainer.agents.table_trainer import TableTrainer
from redline_trainer.agents.trainer import Trainer


def learns(spec: RunSpec) -> bool:
    return spec.steps > 0 and not isinstance(spec.agent, PidAgent)


def new_trainer(spec: RunSpec, tracks: Sequence[Track], simulator: Simulator) -> Trainer:
    return TableTrainer(spec, tracks, simulator)
