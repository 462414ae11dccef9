"""The learning algorithms. Importing this registers their trainers, and leaves JAX until it is needed."""

from typing import Any

from redline.learning.trainer import Trainer, new_trainer
from redline.spec.agents import DqnAgent, PpoAgent
from redline_trainer.agents import evolution, tabular

__all__ = ["evolution", "tabular"]


@new_trainer.register
def _(agent: DqnAgent, job: Any) -> Trainer:
    from redline_trainer.agents.dqn import DqnTrainer

    return DqnTrainer(agent, job.batch_env(agent.envs), job.seed)


@new_trainer.register
def _(agent: PpoAgent, job: Any) -> Trainer:
    from redline_trainer.agents.ppo import PpoTrainer

    return PpoTrainer(agent, job.batch_env(agent.envs), job.seed)
