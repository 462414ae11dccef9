import copy
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, seed_test

from redline.cards.deal import FOOD_FIGHT, deal, new_games, open_match
from redline.cards.environment import ChefsHatEnv
from redline.cards.moves import COPIES, LONE_JOKER, PASS, cards_of
from redline.cards.play import action_index, play
from redline.cards.players import RANDOM, move_of
from redline.cards.view import look_at
from tests.support import recorded_match, shared_data

RULES = st.sampled_from(["rulebook", "gym-2.4"])


def legal(game):
    return np.flatnonzero(look_at(game)[1]).tolist()


def position(rules, *hands):
    game = new_games(1, rules, 0)[0]
    game.counts, game.sizes = [np.bincount(hand, minlength=13) for hand in hands], list(map(len, hands))
    open_match(game, 0)
    game.opening = False
    return game


def test_the_action_numbers():
    assert [action_index(*move) for move in ((1, 1, 0), (5, 3, 1), (11, 11, 2))] == [0, 37, 197]
    assert cards_of(37) == [5, 5, 5, 12]


@given(RULES, st.integers(0, 2**32), st.sampled_from([0, 0.5, 1]))
def test_cards_are_conserved_and_every_match_ends(rules, seed, passing):
    game, rng = new_games(1, rules, seed)[0], np.random.default_rng(seed)
    for match in range(1 if passing == 1 else 3):
        deal(game, match == 0)
        assert game.counts.sum(axis=1).tolist() == [17] * 4
        gone = []
        for _ in range(15_000):
            action = legal(game)[-1] if rng.random() < passing else move_of(RANDOM, game)
            assert not match or action in legal(game)
            gone += cards_of(action)
            play(game, action)
            if game.finished == 4:
                break
        assert (game.counts.sum(axis=0) + np.bincount(gone, minlength=13) == COPIES).all()
        assert (game.finished, sorted(game.order), game.scores.sum()) == (4, [0, 1, 2, 3], 6 * (match + 1))


@pytest.mark.parametrize(("rules", "repaired"), [("rulebook", True), ("gym-2.4", False)])
def test_jokers_in_each_rule_set(rules, repaired):
    game = position(rules, [5, 12, 12], [11, 11], [3, 3], [4, 4])
    assert (action_index(5, 1, 2) in legal(game)) == repaired
    play(game, LONE_JOKER)
    assert (legal(game) != [PASS]) == repaired


def test_the_rulebook_opens_with_elevens_and_has_food_fights():
    fights = 0
    for game in new_games(100, "rulebook", 0):
        game.order = [0, 1, 2, 3]
        deal(game, False)
        assert all(cards_of(action)[:1] == [11] for action in legal(game))
        assert game.order.tolist() == ([3, 2, 1, 0] if game.special == FOOD_FIGHT else [0, 1, 2, 3])
        fights += game.special == FOOD_FIGHT
    assert 0 < fights < 20


def test_the_observation_does_not_tell_who_holds_which_card():
    first, second = position("rulebook", [5], [3], [7], [9]), position("rulebook", [5], [9], [3], [7])
    assert (look_at(first)[0] == look_at(second)[0]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_pettingzoo_interface():
    api_test(ChefsHatEnv(), num_cycles=500)
    seed_test(lambda: ChefsHatEnv(rules="gym-2.4"))


def test_a_copied_game_is_played_apart_from_the_original():
    env = ChefsHatEnv()
    env.reset(seed=0)
    twin, before = copy.deepcopy(env), env.render()
    action = env.last()[0]["action_mask"].argmax()
    twin.step(action)
    assert env.render() == before
    env.step(action)
    assert env.render() == twin.render() != before


def test_the_recorded_matches_follow_the_gym_rules_alone(redline):
    file = shared_data("chefs-hat/matches.jsonl.gz")
    assert "All 154" in redline("replay", file, "--rules", "gym-2.4")
    assert "line 1" in redline("replay", file, status=1)


def test_replay_stops_at_a_changed_record(redline):
    record = recorded_match(0)
    changed = record | {"scores": [9, 9, 9, 9]}
    file = redline.file(f"{json.dumps(record)}\r\n\r\n{json.dumps(changed)}", "a.jsonl")
    assert "line 3, the scores" in redline("replay", file, status=1)
