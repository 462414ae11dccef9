import subprocess

import pytest

from redline.cards.trainer import CardTrainer
from redline.errors import FieldError
from redline.formats.arrays import fingerprint, pack, unpack
from redline.spec.experiment import parse_run
from tests.support import REDLINE, finish

CARDS = {"task": "chefs_hat", "evaluate": {"opponents": ["random"], "matches": 2000}}


def test_the_scripted_players_win_as_published(lab):
    body = CARDS | {"rules": "gym-2.4", "sweep": {"agent.kind": ["random", "highest"]}}
    random, highest = (run.matches[0] for run in finish(lab, body).runs)
    assert (random.win_rate, highest.win_rate) == pytest.approx((0.25, 0.963), abs=0.025)
    assert random.low < random.win_rate < random.high


def test_both_networks_learn_and_can_take_a_seat(lab, redline):
    dqn, ppo = finish(lab, CARDS | {"steps": 300_000, "sweep": {"agent.kind": ["dqn", "ppo"]}}).runs
    assert min(dqn.matches[0].win_rate, ppo.matches[0].win_rate) > 0.6
    table = [dqn.id, ppo.id, "self"]
    (run,) = finish(
        lab,
        {
            "parent": ppo.id,
            "steps": 1,
            "opponents": [table],
            "evaluate": {"opponents": [table], "matches": 500},
        },
    ).runs
    assert 0.1 < run.matches[0].win_rate < 0.5
    with pytest.raises(FieldError, match="opponents: no run"):
        lab.submit(CARDS | {"opponents": "0123456789"})

    command = [REDLINE, "play", ppo.id, "random", "highest", "--seed", "1"]
    said = subprocess.check_output(command, input="1\n1\nwhy\n" + "1\n" * 2000, env=redline.env, text=True)
    assert "chance of finishing first" in said and said.endswith("won the game.\n")


def test_the_2021_table_learns_together_and_repeats_through_a_checkpoint():
    spec = parse_run({"task": "chefs_hat", "agent": {"preset": "thesis"}, "games": 3})
    whole, first, second = (CardTrainer(spec, None) for _ in range(3))
    first.train(70)
    second.restore(unpack(pack(first.checkpoint())))
    for trainer in (whole, second):
        trainer.train(spec.steps)
    assert sum(whole.summary().games_won) == 3
    assert {"actor.softmax", "ppo/critic.0.weights"} <= whole.policy().keys()
    assert fingerprint(whole.policy()) == fingerprint(second.policy())
