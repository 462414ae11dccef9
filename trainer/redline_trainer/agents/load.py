"""Choosing the trainer for a spec. JAX is imported only for the agents that need it."""

from collections.abc import Sequence

from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.simulator import Simulator
from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.learning.batch_env import BatchEnv
from redline.learning.trainer import Trainer
from redline.spec.agents import (
    DeepAgent,
    DqnAgent,
    EvolutionAgent,
    PidAgent,
    PpoAgent,
    TableAgent,
)
from redline.spec.reward_files import RewardFile
from redline_trainer.agents.evolution import EvolutionTrainer
from redline_trainer.agents.table_trainer import TableTrainer


def deep_trainer(agent: DeepAgent, arena: BatchEnv, seed: int) -> Trainer:
    from redline_trainer.agents.dqn import DqnTrainer
    from redline_trainer.agents.ppo import PpoTrainer

    assert isinstance(agent, DqnAgent | PpoAgent)
    return DqnTrainer(agent, arena, seed) if isinstance(agent, DqnAgent) else PpoTrainer(agent, arena, seed)


def new_trainer(
    spec: DrivingSpec, tracks: Sequence[Track], simulator: Simulator, reward: RewardFile | None = None
) -> Trainer:
    agent = spec.agent
    if isinstance(agent, TableAgent):
        return TableTrainer(spec, tracks, simulator, reward)
    if isinstance(agent, EvolutionAgent):
        return EvolutionTrainer(spec, tracks, simulator, reward)
    assert not isinstance(agent, PidAgent)
    fleet = DrivingBatchEnv(spec, tracks, agent.envs, simulator, reward)
    return deep_trainer(agent, fleet, spec.seed)
