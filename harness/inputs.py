"""Made-up tracks, match records and Q-tables."""

import itertools
import pickle

import numpy as np
from PIL import Image

from harness.command import ROOT
from redline.cards.deal import deal, is_over, new_games
from redline.cards.play import play
from redline.cards.players import HIGHEST, move_of
from redline.cards.view import board_of, hand_of
from redline.driving.tracks.importing import import_track
from redline.driving.tracks.track import Track
from redline.spec.options import ImportOptions


def ring_picture():
    """A road 2 m wide, from 3 to 5 m about the middle of a 12 m square, in 5 cm pixels."""
    across = np.arange(-5.975, 6, 0.05)
    return np.where(np.abs(np.hypot(*np.meshgrid(across, across)) - 4) < 1, 254, 0).astype("u1")


def write_map(folder, picture, image="ring.png", **keys):
    Image.fromarray(picture).save(folder / image)
    keys = {"image": image, "resolution": 0.05, "origin": [-6, -6, 0], "negate": 0} | keys
    (folder / "ring.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return folder / "ring.yaml"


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


UTM = 440_000 + 4_474_000j


def example_circuit(offset=0j):
    """Moved after its import, as a stored track may be."""
    track = track_from((ROOT / "examples/circuit.csv").read_bytes())
    return Track(np.round(track.points + np.array([offset.real, offset.imag, 0, 0]), 5), track.stripe_m)
