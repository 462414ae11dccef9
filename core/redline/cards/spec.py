"""One run of Chef's Hat, with every default filled in."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from redline.cards.moves import ACTIONS
from redline.cards.view import WIDTHS
from redline.results import Run
from redline.spec.agents import Agent, DqnAgent, PpoAgent
from redline.spec.base import (
    Count,
    Number,
    Section,
    overlay,
    refuse,
    section_of,
    suggestion,
    valid_count,
)
from redline.spec.limits import MAX_STEPS
from redline.spec.registry import Kinds
from redline.spec.run import TASK_SPECS, RunSpec
from redline.spec.workload import Spaces

SCRIPTED = ("random", "highest")
# Seats that learn beside the run's own agent.
RIVALS = ("dqn", "ppo")
_NAMES = (*SCRIPTED, *RIVALS, "self")

Rules = Literal["rulebook", "gym-2.4"]
Seating = tuple[str, ...]


def seating_of(opponents: str | Seating) -> Seating:
    return (opponents,) * 3 if isinstance(opponents, str) else opponents


def _checked_table(given: Any) -> Any:
    names = [given] * 3 if isinstance(given, str) else given
    if not (isinstance(names, list | tuple) and len(names) == 3):
        raise ValueError("should be one player for all three seats, or a list of three")
    for name in names:
        if name not in _NAMES and not (
            isinstance(name, str) and re.fullmatch(r"[0-9a-f]{10}(-[0-9]{1,6})?", name)
        ):
            raise ValueError(
                f"unknown player {str(name)[:60]!r}, and not a run's id; {suggestion(str(name), _NAMES)}"
            )
    return given


Tables = Annotated[
    tuple[Annotated[str | tuple[str, ...], BeforeValidator(_checked_table)], ...],
    Field(max_length=16),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class CardAgent(Agent):
    """The `agent` section of a card run. Add a kind with `@CARD_AGENTS.register(kind)`."""

    # The experiment keys that suit it, and its own for learning at one table after every few moves.
    run_defaults: ClassVar[dict[str, Any]] = {"steps": 0}
    one_table_defaults: ClassVar[dict[str, Any]] = {}
    has_values: ClassVar[bool] = False

    @property
    def script(self) -> int | None:
        """Its place in `SCRIPTED`. Otherwise its policy is a network."""
        return None


CARD_AGENTS = Kinds[type[CardAgent]]("ppo")


@CARD_AGENTS.register("ppo")
class PpoPlayer(PpoAgent, CardAgent):
    """PPO, with separate networks for the actor and the critic."""

    run_defaults: ClassVar[dict[str, Any]] = {
        "steps": 10_000_000,
        "agent": {
            "hidden": [128, 128],
            "envs": 1024,
            "rollout": 16,
            "batch": 1024,
            "epochs": 2,
            "discount": 1,
            "trace_decay": 0.8,
            "entropy": 0.01,
            "learning_rate": 0.002,
        },
    }
    one_table_defaults: ClassVar[dict[str, Any]] = {"envs": 1, "rollout": 64, "batch": 32, "epochs": 4}


@CARD_AGENTS.register("dqn")
class DqnPlayer(DqnAgent, CardAgent):
    """Double DQN with replay."""

    run_defaults: ClassVar[dict[str, Any]] = {
        "steps": 5_000_000,
        "agent": {
            "hidden": [128, 128],
            "envs": 512,
            "rollout": 4,
            "batch": 512,
            "updates": 8,
            "discount": 1,
            "lookahead": 3,
            "epsilon_min": 0.03,
        },
    }
    one_table_defaults: ClassVar[dict[str, Any]] = {
        "envs": 1,
        "rollout": 8,
        "batch": 64,
        "updates": 2,
        "replay": 5000,
    }
    has_values: ClassVar[bool] = True


@CARD_AGENTS.register(*SCRIPTED)
class ScriptedPlayer(CardAgent):
    """A baseline. It learns nothing."""

    kind: Literal["random", "highest"]
    learns: ClassVar[bool] = False

    @property
    def script(self) -> int:
        return SCRIPTED.index(self.kind)

    @property
    def policy_form(self) -> dict[str, Any]:
        return {"agent.kind": self.kind}


class CardReward(Section):
    win: Number = Field(default=1.0, gt=0, le=1e6, description="For finishing first.")
    move: Number = Field(default=-0.001, ge=-1e6, le=0, description="For any other decision.")


class CardEvaluation(Section):
    opponents: Tables = SCRIPTED
    matches: Count = Field(default=5000, ge=1, le=1_000_000)


_THESIS = {
    "rules": "gym-2.4",
    "observation": "plain",
    "games": 100,
    "opponents": [["ppo", "random", "random"]],
    "agent": {
        "hidden": [256],
        "output": "softmax",
        "discount": 0.9,
        "epsilon": 0.7,
        "epsilon_min": 0.1,
        "lookahead": 1,
    },
}
_STEPS_PER_GAME = 80


class CardsSpec(RunSpec):
    task: Literal["chefs_hat"] = "chefs_hat"
    rules: Rules = "rulebook"
    observation: Literal["plain", "standard", "rich"] = "rich"
    agent: Annotated[CardAgent, CARD_AGENTS]
    opponents: Tables = Field(default=SCRIPTED, description="Each game draws one of these tables.")
    roles: bool = Field(default=False, description="Train in games to 15 points, with exchanges.")
    games: Count | None = Field(default=None, ge=1, le=10**6, description="A budget in games, at one table.")
    reward: CardReward = CardReward()
    evaluate: CardEvaluation = CardEvaluation()

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        agent = section_of(given, "agent")
        thesis = agent.get("preset") == "thesis"
        kind = str(agent.get("kind", "dqn" if thesis else "ppo"))
        model = CARD_AGENTS.get(kind)
        if model is None or not model.learns:
            return {"steps": 0} | given
        defaults = overlay(overlay(model.run_defaults, _THESIS if thesis else {}), {"agent": {"kind": kind}})
        games = given.get("games", defaults.get("games"))
        if games is not None or given.get("seconds") is not None:
            defaults["steps"] = MAX_STEPS
        budget = valid_count(given.get("steps")) or defaults["steps"]
        if count := valid_count(games):
            defaults = overlay(defaults, {"roles": True, "agent": model.one_table_defaults})
            budget = min(budget, count * _STEPS_PER_GAME)
        defaults["agent"]["decay_steps"] = budget
        return overlay(defaults, given)

    @classmethod
    def inherited(cls, parent: Run, given: Mapping[str, Any]) -> dict[str, Any]:
        # Not left out, or the preset's games would return.
        return super().inherited(parent, given) | {"games": None}

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        learns = self.agent.learns
        if learns and self.steps == 0 and not self.parent:
            raise refuse("steps", "should be at least 1, or there is nothing to learn from")
        if not self.opponents:
            raise refuse("opponents", "should name at least one table")
        if self.games and not self.roles:
            raise refuse("roles", "should be true, since games are played with roles")
        named = {name for table in self.evaluate.opponents for name in seating_of(table)}
        if absent := named & set(RIVALS) - set(self.rivals):
            raise refuse(
                "evaluate.opponents", f"{min(absent)} learns at the table, so it must be in `opponents` too"
            )
        if self.rivals and not learns:
            raise refuse("opponents", "a learning opponent needs a learning agent")
        return self

    def rival_agent(self, name: str) -> CardAgent:
        return CardsSpec.checked(agent={"kind": name}, games=self.games, steps=self.steps).agent

    @property
    def memory_bytes(self) -> int:
        spaces = Spaces((WIDTHS[self.observation],), 4, ACTIONS)
        return sum(agent.memory_bytes(spaces) for agent in (self.agent, *map(self.rival_agent, self.rivals)))

    @property
    def budget_steps(self) -> int:
        return min(self.steps, self.games * _STEPS_PER_GAME) if self.games else self.steps

    def unused_keys(self) -> dict[str, str | None]:
        if self.learns:
            return {"agent.spread": "cards have no continuous actions"}
        keys = ("seconds", "games", "roles", "reward", "agent", "opponents")
        if self.agent.learns:
            return dict.fromkeys(keys, "a run of 0 steps only evaluates")
        return dict.fromkeys((*keys, "steps", "observation"), f"`{self.agent.kind}` learns nothing")

    @property
    def seatings(self) -> list[Seating]:
        return [seating_of(table) for table in self.opponents]

    @property
    def rivals(self) -> list[str]:
        return [name for name in RIVALS if any(name in seating for seating in self.seatings)]

    @property
    def stored_opponents(self) -> set[str]:
        tables = (*self.opponents, *self.evaluate.opponents)
        return {name for table in tables for name in seating_of(table)} - set(_NAMES)

    @property
    def policy_form(self) -> dict[str, Any]:
        return {"task": self.task, "observation": self.observation} | self.agent.policy_form


TASK_SPECS.add("chefs_hat", CardsSpec)
