"""Chef's Hat as a PettingZoo environment. An episode is a game to 15 points, or one match."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from redline.cards.deal import deal, is_over, new_games
from redline.cards.moves import ACTIONS, SEATS, card_names
from redline.cards.play import play
from redline.cards.spec import CardsSpec
from redline.cards.view import PLAIN, STANDARD, WIDTHS, board_of, hand_of, look_at
from redline.errors import FieldError, UserError
from redline.kernels.jit import Record

_HIGHEST_VALUE = 5.0


class ChefsHatEnv(AECEnv):  # type: ignore[misc]
    metadata: ClassVar = {"name": "chefs_hat_v0", "render_modes": ["ansi"], "is_parallelizable": False}

    def __init__(
        self,
        rules: str = "rulebook",
        observation: str = "standard",
        roles: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self._spec = CardsSpec.checked(rules=rules, observation=observation, roles=roles)
        if render_mode not in (None, "ansi"):
            raise FieldError("render_mode", f"should be 'ansi' or None, not {render_mode!r}")
        self.render_mode = render_mode
        self._width = WIDTHS[observation]
        self.possible_agents = [f"player_{seat}" for seat in range(SEATS)]
        seen: dict[str, spaces.Space[Any]] = {
            "observation": spaces.Box(0, _HIGHEST_VALUE, (self._width,)),
            "action_mask": spaces.Box(0, 1, (ACTIONS,), np.int8),
        }
        self.observation_spaces = {agent: spaces.Dict(seen) for agent in self.possible_agents}
        self.action_spaces = {agent: spaces.Discrete(ACTIONS) for agent in self.possible_agents}
        self._games = new_games(1, rules, int(np.random.default_rng().integers(2**32)))

    @property
    def game(self) -> Record:
        return self._games[0]

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        if options:
            # PettingZoo's own API test passes an option that no environment knows, so this cannot raise.
            logger.warn("Chef's Hat takes no options at `reset`, and has not used %s", list(options))
        if seed is not None:
            self._games = new_games(1, self._spec.rules, seed)
        deal(self.game, True)
        self.agents = self.possible_agents[:]
        self.rewards, self._cumulative_rewards = (
            dict.fromkeys(self.agents, 0.0),
            dict.fromkeys(self.agents, 0.0),
        )
        self.terminations, self.truncations = (
            dict.fromkeys(self.agents, False),
            dict.fromkeys(self.agents, False),
        )
        self._pass_the_turn()

    def _pass_the_turn(self) -> None:
        self.infos = {
            agent: {"score": int(score)} for agent, score in zip(self.agents, self.game.scores, strict=True)
        }
        self.agent_selection = self.possible_agents[self.game.turn]

    def observe(self, agent: str) -> dict[str, Any]:
        game = self._games.copy()[0]
        game.turn = self.possible_agents.index(agent)
        seen, mask = look_at(game)
        if game.turn != self.game.turn:
            seen[PLAIN:STANDARD] = mask[:] = 0
        return {"observation": seen[: self._width], "action_mask": mask.astype(np.int8)}

    def step(self, action: Any) -> None:
        agent, game = self.agent_selection, self.game
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        if action not in np.flatnonzero(look_at(game)[1]):
            raise UserError(f"action {action} is not legal for {agent}")
        nobody_out = not game.finished
        play(game, int(action))
        self._clear_rewards()
        self._cumulative_rewards[agent] = 0.0
        self.rewards[agent] = (
            self._spec.reward.win if nobody_out and game.finished else self._spec.reward.move
        )
        self._accumulate_rewards()
        if game.finished == SEATS:
            if is_over(game) or not self._spec.roles:
                self.terminations = dict.fromkeys(self.agents, True)
            else:
                deal(game, False)
        self._pass_the_turn()

    def render(self) -> str:
        hands = (
            f"{agent}: {card_names(hand_of(self.game, seat))}"
            for seat, agent in enumerate(self.possible_agents)
        )
        return "\n".join([f"board: {card_names(board_of(self.game))}", *hands])

    def close(self) -> None:
        pass
