"""The `Agent` interface, and the settings of the agents that serve every task."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from redline.spec.base import Count, Number, Section, Share, refuse
from redline.spec.limits import MAX_STEPS
from redline.spec.workload import Spaces, Workload


class Agent(Section):
    """The `agent` section: an algorithm's settings. Its trainer is registered with `new_trainer`."""

    kind: str
    learns: ClassVar[bool] = True
    # A module that training imports, if it is in one of Redline's extras.
    requires: ClassVar[str | None] = None

    @property
    def policy_form(self) -> dict[str, Any]:
        """What gives a policy's values their meaning, by key."""
        return {"agent.kind": type(self)}

    def memory_bytes(self, spaces: Spaces) -> int:
        """The most that training holds at once, if its settings can make that large."""
        return 0


Layers = Annotated[tuple[Annotated[Count, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=4)]
Rate = Annotated[Number, Field(gt=0, le=1)]


class NetworkAgent(Agent):
    """An agent whose policy is a network."""

    hidden: Layers = (64, 64)
    decay_steps: Count = Field(
        default=10**6,
        ge=1,
        le=MAX_STEPS,
        description="The learning rate falls to a tenth over these. By default, the whole budget.",
    )

    @property
    def policy_form(self) -> dict[str, Any]:
        return super().policy_form | {"agent.hidden": self.hidden}

    def decay(self, steps: float) -> float:
        return max(1.0 - 0.9 * steps / self.decay_steps, 0.1)


class DeepAgent(NetworkAgent):
    """Each iteration takes `rollout` steps in `envs` episodes at once, and then learns."""

    requires: ClassVar[str | None] = "jax"
    envs: Count = Field(default=32, ge=1, le=4096)
    rollout: Count = Field(default=8, ge=1, le=8192)
    batch: Count = Field(default=128, ge=2, le=8192)
    learning_rate: Rate = 0.001
    discount: Share = 0.99
    reward_scale: Number = Field(default=1.0, gt=0, le=1e6, description="Should bring returns to about ±1.")

    def workload(self, spaces: Spaces) -> Workload:
        raise NotImplementedError

    def memory_bytes(self, spaces: Spaces) -> int:
        return self.workload(spaces).memory_bytes


class DqnAgent(DeepAgent):
    """Double DQN with replay."""

    kind: Literal["dqn"] = "dqn"
    preset: Literal["thesis"] | None = Field(default=None, description="For Chef's Hat: the 2021 experiment.")
    output: Literal["linear", "softmax"] = "linear"
    updates: Count = Field(default=8, ge=1, le=256, description="Batches learned from in each iteration.")
    replay: Count = Field(default=50_000, ge=1)
    lookahead: Count = Field(default=1, ge=1, le=16, description="Steps of real reward in each target.")
    target_rate: Rate = 0.01
    epsilon: Share = 1.0
    epsilon_min: Share = Field(default=0.1, description="Reached after a quarter of `decay_steps`.")

    @model_validator(mode="after")
    def _replay_fits(self) -> Self:
        if self.replay < (least := self.envs * (self.lookahead + 1)):
            raise refuse("replay", f"should be at least envs * (lookahead + 1), which is {least}")
        return self

    def workload(self, spaces: Spaces) -> Workload:
        step_bytes = spaces.observation_bytes + spaces.outputs + 10
        return Workload(
            spaces,
            self.hidden,
            self.envs,
            updates=self.updates,
            batch=self.batch,
            trained=1,
            evaluated=2,
            copies=4,
            experience_bytes=self.replay * step_bytes,
            whole_rows=0,
            # Two observations for each sample, in NumPy and again in JAX.
            whole_bytes=4 * self.updates * self.batch * (step_bytes + 16),
        )

    @property
    def policy_form(self) -> dict[str, Any]:
        return super().policy_form | {"agent.output": self.output}


class PpoAgent(DeepAgent):
    """PPO, with separate networks for the actor and the critic."""

    kind: Literal["ppo"] = "ppo"
    envs: Count = Field(default=256, ge=1, le=4096)
    rollout: Count = Field(default=32, ge=1, le=8192)
    batch: Count = Field(default=512, ge=2, le=8192)
    epochs: Count = Field(default=3, ge=1, le=50)
    trace_decay: Share = Field(default=0.9, description="The lambda of generalised advantage estimation.")
    clip: Rate = 0.2
    entropy: Share = 0.002
    spread: Rate = Field(default=0.4, description="The first standard deviation of continuous actions.")

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if self.batch > self.envs * self.rollout:
            raise refuse("batch", f"should be at most envs * rollout, which is {self.envs * self.rollout}")
        return self

    def workload(self, spaces: Spaces) -> Workload:
        steps = self.envs * self.rollout
        rollout_bytes = steps * (2 * spaces.observation_bytes + spaces.outputs + 56)
        return Workload(
            spaces,
            self.hidden,
            self.envs,
            updates=self.epochs * (steps // self.batch),
            batch=self.batch,
            trained=2,
            evaluated=0,
            copies=3,
            experience_bytes=rollout_bytes,
            whole_rows=steps,
            # JAX's copy of the rollout, and each epoch's order.
            whole_bytes=rollout_bytes + 20 * self.epochs * steps,
        )
