"""What the tests and benchmarks share."""

import itertools
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from redline.driving.referee import place
from redline_trainer.agents.load import new_trainer

from redline.cards.deal import deal, is_over, new_games
from redline.cards.play import play
from redline.cards.players import HIGHEST, move_of
from redline.cards.view import board_of, hand_of
from redline.driving.laps import LapEvaluator
from redline.driving.setup import build_world, new_simulation
from redline.driving.simulator import FastSimulator
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.importing import import_track
from redline.learning.policy import Policy
from redline.spec.experiment import parse_run
from redline.spec.options import ImportOptions, LapRequest
from redline_trainer.runner.embedded import work_through

ROOT = Path(__file__).parents[1]
REDLINE = str(Path(sys.executable).with_name("redline"))
# Only a hang takes this long, however slow the machine.
PATIENCE_SECONDS = 600


def _give_children_default_signals():
    """`nohup` and `&` ignore signals, and children inherit that. A handler, by contrast, ends at `exec`."""
    signals = (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM)
    for number in signals:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)


_give_children_default_signals()


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the reference data ../shared/data/{name} is not here")
    return path


def missing(reason):
    """Skip for want of a program or server. CI installs them all, so there this fails."""
    (pytest.fail if os.environ.get("REDLINE_TEST_EVERYTHING") else pytest.skip)(reason)


def wait_for(condition, seconds=PATIENCE_SECONDS, every=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return result


class Command:
    """The real `redline` command, with its own store and working folder."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.env = os.environ | {"REDLINE_HOME": str(folder / "home")} | variables

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([REDLINE, *map(str, arguments)], env=self.env, cwd=self.folder, **pipes)

    @contextmanager
    def running(self, *arguments):
        """Killed on leaving, so that a failed test leaves no endless run behind."""
        with self.start(*arguments) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments, status=0):
        with self.running(*arguments) as process:
            out, err = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, err
        return err if status else out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def file(self, content, name="experiment.yaml"):
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self.folder / name


def wait_while_running(process, condition):
    """`wait_for`, which fails at once with the command's own message if it ends first."""

    def met():
        assert process.poll() is None, process.communicate()[1]
        return condition()

    return wait_for(met)


def finish(lab, body, jobs=2):
    experiment = lab.submit(body)
    for _ in work_through(lab.database, experiment.id, jobs):
        pass
    return lab.experiment(experiment.id)


def trainer_for(**given):
    spec = parse_run(given)
    return spec, new_trainer(spec, [builtin_track(name) for name in spec.training_tracks], FastSimulator())


def trained(**given):
    if not (spec := parse_run(given)).learns:
        return Policy(spec, {})
    spec, trainer = trainer_for(**given)
    trainer.train(spec.steps)
    return Policy(spec, trainer.policy())


def drive_laps(policy, track, **options):
    evaluator = LapEvaluator(policy, track, LapRequest(track="any", **options))
    return evaluator.time_laps(evaluator.best_attempt(FastSimulator()))


def simulation(track, **given):
    return new_simulation(build_world(parse_run(given), [track]), seed=0)


def random_poses(sim, count, seed=0, offset=1.0, heading=0.8):
    """Stand the car at one seeded pose after another, facing either way."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        sim.drive.direction = rng.choice([-1.0, 1.0])
        index = rng.integers(sim.world.spans[0].count)
        place(sim.world, sim.drive, index, rng.uniform(-offset, offset), rng.uniform(-heading, heading))
        yield sim.drive


def outline_csv(line, wall=1.5):
    rows = (f"{point.real:.4f},{point.imag:.4f},{wall},{wall}" for point in line)
    return "\n".join(["x_m,y_m,w_tr_right_m,w_tr_left_m", *rows, ""])


_ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)
SHAPES = {
    "circle": 20 * np.exp(1j * _ANGLES),
    "eight": 40 * np.sin(_ANGLES) + 18j * np.sin(2 * _ANGLES),
    "clover": (40 + 12 * np.cos(5 * _ANGLES)) * np.exp(-1j * _ANGLES),
}


def track_from(data, **options):
    data = data.encode() if isinstance(data, str) else data
    return import_track(data, ImportOptions(name="own", **options))[0]


def shape(name):
    return track_from(outline_csv(SHAPES[name]))


def recorded_match(seed):
    game = new_games(1, "rulebook", seed)[0]
    deal(game, True)
    hands = [hand_of(game, seat) for seat in range(4)]
    record = {"match": 0, "dealt": hands, "hands": hands, "start": int(game.turn), "turns": []}
    while game.finished < 4:
        record["turns"].append(
            {"player": int(game.turn), "board": board_of(game), "action": move_of(HIGHEST, game)}
        )
        play(game, record["turns"][-1]["action"])
    return record | {"order": game.order.tolist(), "scores": game.scores.tolist(), "game_over": is_over(game)}


def thesis_pickle(values, rows=3):
    """For three actions."""
    states = ("".join(map(str, sectors)) for sectors in itertools.product(range(-7, 9), repeat=rows))
    pairs = itertools.islice(itertools.product(states, range(3)), values)
    return pickle.dumps(dict(zip(pairs, np.random.default_rng(0).random(values).tolist(), strict=True)))


def wavy_circuit(metres):
    """About that long, with a point every half metre."""
    angles = np.linspace(0, 2 * np.pi, 2 * metres, endpoint=False)
    radii = metres / 6.6 + min(12, metres / 50) * np.cos(metres // 170 * angles)
    return outline_csv(radii * np.exp(1j * angles))
