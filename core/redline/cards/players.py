"""Who can sit at the table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from redline.cards.moves import JOKER, LONE_JOKER, PASS
from redline.cards.play import Game, action_index, list_moves, usable_jokers
from redline.cards.spec import RIVALS, SCRIPTED, CardsSpec
from redline.cards.view import WIDTHS, look_at, new_moves
from redline.errors import UserError
from redline.formats.arrays import Array, Arrays
from redline.kernels.jit import inlined
from redline.kernels.rng import randint
from redline.learning.policy import Policy
from redline.networks import greedy_actions

RANDOM, HIGHEST = range(2)


@inlined
def scripted_move(game: Game, script: int, moves: Array) -> int:
    if script == RANDOM:
        return int(moves[randint(game, list_moves(game, usable_jokers(game), moves))])
    hand, jokers = game.counts[game.turn], usable_jokers(game)
    for value in range(min(game.board_value, JOKER) - 1, 10 if game.opening else 0, -1):
        if hand[value] and hand[value] + jokers >= game.board_size:
            return action_index(value, int(hand[value]), max(game.board_size - hand[value], 0))
    return LONE_JOKER if jokers and game.board_size == 0 and not game.opening else PASS


@dataclass
class Network:
    """Plays greedily. A learner's `arrays` are replaced as it learns."""

    arrays: Arrays
    width: int

    def moves(self, observations: Array, masks: Array) -> Array:
        actions: Array = greedy_actions(self.arrays, observations[:, : self.width], masks, continuous=False)
        return actions


# A script's number, or a network.
Player = int | Network


def own_part(arrays: Mapping[str, Array], rival: str = "") -> Arrays:
    """A run stores a rival that learned beside it under names such as `ppo/actor.0.weights`."""
    return {
        name.rpartition("/")[2]: part for name, part in arrays.items() if name.rpartition("/")[0] == rival
    }


def player_of(policy: Policy) -> Player:
    spec = policy.spec
    if not isinstance(spec, CardsSpec):
        raise UserError("that run drives a car, and cannot play Chef's Hat")
    if spec.agent.script is not None:
        return spec.agent.script
    return Network(own_part(policy.arrays), WIDTHS[spec.observation])


def cast(policy: Policy, find_policy: Callable[[str], Policy]) -> dict[str, Player]:
    """The player behind each name that a run's tables use."""
    spec = policy.spec
    assert isinstance(spec, CardsSpec)
    players: dict[str, Player] = {name: script for script, name in enumerate(SCRIPTED)} | {
        "self": player_of(policy)
    }
    players |= {name: Network(own_part(policy.arrays, name), WIDTHS[spec.observation]) for name in RIVALS}
    return players | {name: player_of(find_policy(name)) for name in spec.stored_opponents}


def move_of(player: Player, game: Game) -> int:
    if isinstance(player, int):
        return scripted_move(game, player, new_moves())
    seen, mask = look_at(game)
    return int(player.moves(seen[None], mask[None])[0])
