import numpy as np
import pytest

from redline.driving.sensors.pictures import png_bytes
from redline.errors import UserError
from redline.explain.methods import introspection, lambda_returns, reliability
from redline.spec.questions import Question
from redline_db.database import Database
from redline_lab.store_lab import StoreLab
from tests.support import finish

RUNS = {
    "table": {"perception": {"points": 2}},
    "racer": {"car": "racer", "steps": 5_000_000},
    "cards": {"task": "chefs_hat", "agent": {"kind": "dqn"}, "steps": 400_000, "evaluate": {"matches": 10}},
    "pid": {"agent": {"kind": "pid"}},
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    lab = StoreLab(Database.embedded(tmp_path_factory.mktemp("explained")))
    return lab, {name: finish(lab, body).id for name, body in RUNS.items()}


@pytest.fixture
def ask(stored):
    lab, runs = stored
    return lambda name, frame=None, **keys: lab.explain(runs[name], Question.checked(**keys), frame)


def test_the_introspection_formula():
    assert introspection(np.array([-1, 0.02, 0.2, 2, 5]), 2.0) == pytest.approx([0, 0, 0.5, 1, 1])


def test_returns_blend_the_next_estimate_with_the_outcome():
    reached = np.array([[True, True, False]])
    assert lambda_returns(np.array([[0, 0.5, 0]]), reached, np.array([True]), 0.8)[0, :2] == pytest.approx(
        [0.9, 1]
    )


def test_the_scores_of_a_known_forecast():
    result = reliability(np.full(4, 0.75), np.array([1, 1, 0, 0]))
    assert (result.ece, result.brier, result.base_rate_brier) == (0.25, 0.3125, 0.25)


@pytest.mark.parametrize("name", ["table", "racer", "cards"])
def test_calibrated_chances_are_true_and_informative(stored, name):
    lab, runs = stored
    report = lab.calibration(runs[name])
    assert report["calibrated"].ece <= 0.03
    assert report["calibrated"].brier <= 0.85 * report["calibrated"].base_rate_brier
    assert (report["introspection"].ece is None) == (name == "racer")


def test_a_state_and_its_frame_get_the_same_answer(ask):
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[:, 70:90] = (255, 0, 0)
    answer = ask("table", state="6, 6", why_not=2)
    assert answer == ask("table", png_bytes(frame), why_not=2)
    left, right = (next(each for each in answer.actions if each.action == action) for action in (1, 2))
    assert (answer.chosen, answer.seen) == (1, True)
    assert left.high >= left.probability > right.probability >= right.low
    assert "right at 1 rad/s" in answer.why_not


def test_a_state_never_seen_is_reported(ask):
    answer = ask("table", state="-8,8", method="memory")
    assert not answer.seen and "never met" in answer.why
    assert all(each.probability is None for each in answer.actions)


def test_steps_of_a_lap_are_explained_as_they_were_driven(stored, ask):
    lab, runs = stored
    trace = lab.path(runs["table"], Question(track="simple", step=0).lap)
    for step in range(0, 2000, 97):
        chosen = ask("table", track="simple", step=step).chosen
        assert trace[step + 1]["w"] == (0, 1, -1)[chosen]
    assert ask("racer", track="simple", step=100).actions[0].probability > 0.5


def test_card_positions(stored, ask):
    winning = ask("cards", hand="3 3", board="7,7")
    assert {each.label for each in winning.actions} == {"play 3 3", "pass"}
    assert winning.actions[0].probability > 0.8
    lab, runs = stored
    step, turn = next((step, turn) for step, turn in enumerate(lab.match(runs["cards"], 5)) if turn.seat == 0)
    assert ask("cards", match=5, step=step).chosen == turn.action


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("cards", {"hand": "1,1"}, "hand: the deck has only 1 of 1"),
        ("cards", {"hand": "2,2", "board": "2"}, "board: the deck has only 2"),
        ("cards", {"hand": "2", "board": "5,6"}, "one value"),
        ("cards", {"hand": "13"}, "hand.0"),
        ("cards", {"state": "1"}, "plays Chef's Hat"),
        ("table", {"state": "1"}, "2 sector"),
        ("table", {"state": "9,0"}, "from -8 to 8"),
        ("table", {"track": "simple", "step": 10**6}, "the drive ends"),
        ("racer", {"state": "0,0,0,0,0,0"}, "own speed"),
        ("racer", {"track": "simple", "step": 0, "method": "introspection"}, "has none"),
        ("table", {"state": "1,1", "speed": 2}, "speed: this driver does not see"),
        ("racer", {"track": "simple", "step": 0, "speed": 2}, "speed: goes only with a state"),
        ("table", {"state": "1,1", "laps": 2}, "laps: goes only with a track"),
        ("table", {"state": "1,1", "frame": b"any"}, "state: cannot be given with a frame"),
        ("cards", {"match": 1, "step": 0, "board": "2"}, "board: goes only with a hand"),
        ("pid", {"state": "0"}, "no method applies"),
    ],
)
def test_impossible_questions_get_a_clear_error(ask, name, keys, message):
    with pytest.raises(UserError, match=message):
        ask(name, **keys)
