"""The settings of each agent."""

from typing import Annotated, Any, Literal

from pydantic import Field

from redline.spec.base import Count, Number, Section, Share, known_kind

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

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return THESIS_TABLE | given if given.get("preset") == "thesis" else given


class PidAgent(Section):
    """The reference driver: a steady speed, steering by the line's offset. It learns nothing."""

    kind: Literal["pid"] = "pid"
    speed: Number = Field(default=3.0, gt=0, le=20)
    proportional: Number = Field(default=4.0, ge=0, le=1000)
    integral: Number = Field(default=0.0, ge=0, le=1000)
    derivative: Number = Field(default=0.1, ge=0, le=1000)


Agent = Annotated[
    TableAgent | PidAgent, Field(discriminator="kind"), known_kind("q_learning", "sarsa", "pid")
]
