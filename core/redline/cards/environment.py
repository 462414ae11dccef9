"""Chef's Hat as a PettingZoo environment. An episode is a game to 15 points, or one match."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from redline.cards.deal import deal, is_over, new_games
from redline.cards.moves import ACTIONS, SEATS, card_names
from redline.cards.play import Game, play
from redline.cards.spec import CardsSpec
from redline.cards.view import PLAIN, STANDARD, WIDTHS, board_of, hand_of, look_at
from redline.errors import FieldError, UserError

_MAX_OBS = 5.0


class ChefsHatEnv(AECEnv):  # type: ignore[misc]
    """Chef's Hat for four players, `player_0` to `player_3`, who take turns to shed a hand of 17 cards.

    Cards have values from 1 to 11, and there are two jokers. A discard must be of a lower value than the
    board's, and of at least as many cards.

    ## Action space

    `Discrete(200)`. An action that the mask rules out raises `UserError`.

    | Action | Meaning |
    |---|---|
    | 0 to 197 | `3 * (v * (v - 1) / 2 + q - 1) + j` discards `q` cards of value `v`, with `j` jokers |
    | 198 | A joker alone |
    | 199 | Pass |

    ## Observation space

    A dict. `action_mask` is int8, (200,): 1 for a legal action, and all 0 out of turn. `observation` is
    float32, from 0 to 5. It is (28,) if `plain`, (228,) if `standard` and (340,) if `rich`.

    | Index | Holds |
    |---|---|
    | 0 to 10 | The board's values over 13, where a joker is 12. An empty board begins with a 1 |
    | 11 to 27 | The hand's values over 13, after a 0 for each card that has gone |
    | 28 to 227 | 1 for a legal action, and 2 for one that `gym-2.4` blocks for using both jokers |
    | 228 to 339 | Counts of each value, each seat's hand size and passing, and the board's size |

    ## Rewards

    The mover gets 1 for the move that takes first place in a match, and -0.001 for any other.
    `infos[agent]["score"]` is the game's points: 3, 2, 1 and 0 for the places in each match.

    ## Starting state

    A shuffled deal, with no roles and no points. A player who holds an 11 opens, or under `gym-2.4` one
    who holds a joker. `reset(seed)` fixes every deal that follows.

    ## Episode end

    All four terminate together, after the match in which someone reaches 15 points, or after the first
    match if `roles` is false. Nothing truncates an episode.

    ## Arguments

    - `rules`: `rulebook`, or `gym-2.4` to play as chefshatgym 2.4 does, faults included.
    - `observation`: `plain`, `standard` or `rich`.
    - `roles`: whether matches form a game, in which each one's places decide the next exchange of cards.
    - `render_mode`: None, or `ansi` for the board and every hand as text.
    """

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
        obs_spaces: dict[str, spaces.Space[Any]] = {
            "observation": spaces.Box(0, _MAX_OBS, (self._width,)),
            "action_mask": spaces.Box(0, 1, (ACTIONS,), np.int8),
        }
        self.observation_spaces = {agent: spaces.Dict(obs_spaces) for agent in self.possible_agents}
        self.action_spaces = {agent: spaces.Discrete(ACTIONS) for agent in self.possible_agents}
        seed = int(np.random.default_rng().integers(2**32))
        self._games = new_games(1, rules, seed)

    @property
    def game(self) -> Game:
        game: Game = self._games[0]
        return game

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
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._select_next_agent()

    def _select_next_agent(self) -> None:
        self.infos = {
            agent: {"score": int(score)} for agent, score in zip(self.agents, self.game.scores, strict=True)
        }
        self.agent_selection = self.possible_agents[self.game.turn]

    def observe(self, agent: str) -> dict[str, Any]:
        game = self._games.copy()[0]
        game.turn = self.possible_agents.index(agent)
        obs, mask = look_at(game)
        if game.turn != self.game.turn:
            obs[PLAIN:STANDARD] = 0
            mask[:] = False
        return {"observation": obs[: self._width], "action_mask": mask.astype(np.int8)}

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        game = self.game
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        _, mask = look_at(game)
        if action not in np.flatnonzero(mask):
            raise UserError(f"action {action} is not legal for {agent}")
        nobody_out = not game.finished
        play(game, int(action))
        self._clear_rewards()
        self._cumulative_rewards[agent] = 0.0
        won = nobody_out and game.finished
        self.rewards[agent] = self._spec.reward.win if won else self._spec.reward.move
        self._accumulate_rewards()
        if game.finished == SEATS:
            if is_over(game) or not self._spec.roles:
                self.terminations = dict.fromkeys(self.agents, True)
            else:
                deal(game, False)
        self._select_next_agent()

    def render(self) -> str:
        hands = (
            f"{agent}: {card_names(hand_of(self.game, seat))}"
            for seat, agent in enumerate(self.possible_agents)
        )
        return "\n".join([f"board: {card_names(board_of(self.game))}", *hands])

    def close(self) -> None:
        pass
