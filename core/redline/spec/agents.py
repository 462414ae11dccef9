"""The settings of each agent."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from redline.spec.base import Count, Number, Section, Share, known_kind, refuse
from redline.spec.limits import MAX_EXPERIENCE_BYTES, MAX_STEPS

THESIS_TABLE = {
    "learning_rate": 0.8,
    "learning_rate_visits": None,
    "discount": 0.9,
    "epsilon": 0.99,
    "epsilon_decay": 0.998,
    "epsilon_min": 0.05,
    "exploration": "value_noise",
    "first_visit_stores_reward": True,
    "bootstrap_at_failure": True,
    "trust_visits": 0,
}


class TableAgent(Section):
    """Q-learning or SARSA on the sectors of the watched rows."""

    kind: Literal["q_learning", "sarsa"] = "q_learning"
    preset: Literal["thesis"] | None = None
    learning_rate: Number = Field(default=0.5, gt=0, le=1)
    learning_rate_visits: Number | None = Field(
        default=50, gt=0, description="Visits to a pair after which its rate has halved; null keeps it fixed."
    )
    discount: Share = 0.9
    epsilon: Share = 1.0
    epsilon_decay: Share = Field(
        default=0.995, description="Applied at each episode, and every 1,000 steps in one."
    )
    epsilon_min: Share = 0.2
    exploration: Literal["uniform", "value_noise"] = "uniform"
    first_visit_stores_reward: bool = False
    bootstrap_at_failure: bool = False
    trust_visits: Count = Field(
        default=100,
        ge=0,
        le=10**9,
        description="With fewer tries of some action, a state asks the one-row table.",
    )
    ties: Literal["random", "first"] = Field(
        default="random", description="Which of several best actions the finished table takes."
    )

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return THESIS_TABLE | given if given.get("preset") == "thesis" else given


class PidAgent(Section):
    """A steady speed, steering by the line's offset. It learns nothing."""

    kind: Literal["pid"] = "pid"
    speed: Number = Field(default=3.0, gt=0, le=20)
    proportional: Number = Field(default=4.0, ge=0, le=1000)
    integral: Number = Field(default=0.0, ge=0, le=1000)
    derivative: Number = Field(default=0.1, ge=0, le=1000)


Layers = Annotated[tuple[Annotated[Count, Field(ge=1, le=1024)], ...], Field(min_length=1, max_length=4)]
Rate = Annotated[Number, Field(gt=0, le=1)]


class NetworkAgent(Section):
    hidden: Layers = (64, 64)
    decay_steps: Count = Field(
        default=10**6,
        ge=1,
        le=MAX_STEPS,
        description="The learning rate falls to a tenth over these. By default, the whole budget.",
    )

    def decay(self, steps: float) -> float:
        return max(1.0 - 0.9 * steps / self.decay_steps, 0.1)


class DeepAgent(NetworkAgent):
    """Each iteration takes `rollout` steps in `envs` episodes at once, and then learns."""

    envs: Count = Field(default=32, ge=1, le=4096)
    rollout: Count = Field(default=8, ge=1, le=8192)
    batch: Count = Field(default=128, ge=2, le=8192)
    learning_rate: Rate = 0.001
    discount: Share = 0.99
    reward_scale: Number = Field(default=1.0, gt=0, le=1e6, description="Should bring returns to about ±1.")

    @property
    def steps_held(self) -> int:
        """How many observations are in memory at once."""
        return 4 * self.envs * self.rollout

    def check_memory(self, observation_bytes: int) -> None:
        needed = self.steps_held * (observation_bytes + 16) + 16 * sum(self.hidden) * self.envs * self.rollout
        if needed > MAX_EXPERIENCE_BYTES:
            sizes = f"{needed / 1e6:,.0f} MB, and the limit is {MAX_EXPERIENCE_BYTES / 1e6:.0f} MB"
            raise refuse("agent", f"its experience would take {sizes}; lower replay, envs or rollout")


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

    @property
    def steps_held(self) -> int:
        return self.replay + 2 * self.updates * self.batch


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


class EvolutionAgent(NetworkAgent):
    """Evolution strategies on a network with one hidden layer."""

    kind: Literal["es"] = "es"
    hidden: tuple[Annotated[Count, Field(ge=1, le=128)]] = (16,)
    population: Count = Field(default=64, ge=4, le=1024, multiple_of=2)
    episodes: Count = Field(default=4, ge=1, le=64, description="For each candidate.")
    spread: Rate = Field(default=0.05, description="The standard deviation of a change to a weight.")
    learning_rate: Rate = 0.03


Agent = Annotated[
    TableAgent | PidAgent | DqnAgent | PpoAgent | EvolutionAgent,
    Field(discriminator="kind"),
    known_kind("q_learning", "sarsa", "pid", "dqn", "ppo", "es"),
]
