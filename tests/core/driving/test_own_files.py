import io
import os
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redline.driving.fit import require_fit
from redline.driving.foreign.tables import read_foreign_table
from redline.driving.sensors.sectors import NOT_SEEN, points_code, sectors_of, states_by_point
from redline.driving.tracks.array_file import read_array
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.table_file import read_table
from redline.driving.tracks.track import chords
from redline.errors import UserError
from redline.learning.policy import Policy
from redline.spec.experiment import plan_experiment
from redline.spec.experiment_file import decode_experiment
from tests.support import ROOT, SHAPES, drive_laps, outline_csv, shared_data, track_from, trained

PID = trained(agent={"kind": "pid"})
SAMPLES = [
    "tum_Monza.csv",
    "tum_Suzuka.csv",
    "f1tenth_Spielberg_centerline.csv",
    "f1tenth_Spielberg_raceline.csv",
]
SAMPLES += [f"deepracer_{name}.npy" for name in ("2022_april_open", "reinvent_base", "reInvent2019_track_cw")]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def deepracer(centre, inner=0.9, outer=1.05):
    return npy(
        np.column_stack([part for k in (1, inner, outer) for part in ((k * centre).real, (k * centre).imag)])
    )


@pytest.mark.parametrize(
    "name",
    ["f1tenth_Montreal_centerline.csv", "deepracer_reinvent_base.npy", "deepracer_2022_april_open.npy"],
)
def test_small_cars_tracks_import_unscaled_and_a_small_car_laps_them(name):
    track = track_from(shared_data(f"track-files/{name}").read_bytes())
    robot = trained(car="turtlebot", agent={"kind": "pid"})
    require_fit(robot.spec, name, track, "track")
    assert drive_laps(robot, track)[0].ended == "finished"


@pytest.mark.parametrize("name", SAMPLES)
def test_real_circuits_import_and_the_pid_laps_them(name):
    data, scale = shared_data(f"track-files/{name}").read_bytes(), 1.0
    if name.endswith(".npy"):
        scale = 2.0
    points = (read_array if name.endswith(".npy") else read_table)(data).points
    track = track_from(data, scale=scale)
    assert track.length_m == pytest.approx(
        scale * np.abs(chords(points[:, 0] + 1j * points[:, 1])).sum(), rel=0.01
    )
    assert drive_laps(PID, track)[0].seconds == pytest.approx(track.length_m / 3, rel=0.05)


def test_deepracers_straight_is_not_a_loop():
    with pytest.raises(UserError, match="row 22: not a loop"):
        track_from(shared_data("track-files/deepracer_Straight_track.npy").read_bytes())


@pytest.mark.parametrize(("way", "right", "left"), [(1, 1, 2), (-1, 2, 1)])
def test_an_arrays_inner_edge_is_on_the_correct_side(way, right, left):
    track = track_from(deepracer(SHAPES["circle"][::way]))
    assert (track.right_m.mean(), track.left_m.mean()) == pytest.approx((right, left))


def test_a_circuit_that_runs_close_beside_itself_is_timed_in_full():
    turn = 1.6 * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 20))
    side = np.r_[np.arange(-20, 20, 0.25) - 1.6j, 20 + turn[:-1]]
    track = track_from(outline_csv(np.r_[side, -side], wall=1.2))
    assert drive_laps(PID, track)[0].seconds == pytest.approx(track.length_m / 3, rel=0.03)


def test_other_tools_sector_rules():
    points = np.array([330.0, 310.0, 639.0, NOT_SEEN])
    rules = ("round", "truncate", "floor")
    by_rule = [sectors_of(points_code(states_by_point(640, rule), points), 4) for rule in rules]
    assert by_rule == [[0, 0, -8, None], [1, 1, -6, None], [0, 1, -7, None]]


def test_the_rl_studio_sample_laps_as_it_should(redline):
    file = shared_data("q-tables/rl-studio-simple-row10.npy")
    run = redline.json("policy", "import", file, "--rows", 10, "--actions", "simple")
    assert run["laps"][0]["seconds"] == pytest.approx(146.6, rel=0.02)


def test_rl_studios_tables_take_the_first_of_equal_actions():
    def lap(values):
        table = read_foreign_table(npy(values), rows=[60], actions="simple")
        return drive_laps(Policy(table.spec, table.policy()), builtin_track("simple"))

    strict = np.zeros((17, 3))
    strict[:2, 0] = strict[2:10, 1] = strict[10:, 2] = 1
    tied = strict.copy()
    tied[:2] = 1
    assert lap(tied) == lap(strict)


STEERING = {(str(sector), 0 if sector in (0, 1) else 1 if sector > 1 else 2): 1.0 for sector in range(-7, 10)}


def test_a_pickled_table_drives_and_learns_on(redline):
    (redline.folder / "q.pkl").write_bytes(pickle.dumps(STEERING, 0))
    run = redline.json("policy", "import", "q.pkl", "--rows", 60, "--actions", "[[3, 0], [2, 1], [2, -1]]")
    assert run["laps"][0]["completed"]
    assert redline.json("run", redline.file({"parent": run["id"], "steps": 1000}))["state"] == "succeeded"


@pytest.mark.parametrize("protocol", range(6))
def test_joined_sectors_are_taken_apart(protocol):
    data = pickle.dumps({("1-20", 2): 0.5, ("1-20", 0): -100}, protocol)
    policy = read_foreign_table(data, rows=[10, 60, 110], actions="simple").policy()
    assert (sectors_of(policy["states"][0], 3), policy["values"].tolist()) == (
        [1, -2, 0],
        [[-100, 0, 0.5]],
    )


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(UserError, match="more than a dict"):
        read_foreign_table(pickle.dumps({("1", 0): Trap()}), rows=[10], actions="simple")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("rows", "actions", "key"), [([10, 60], "simple", "rows"), ([10], "medium", "actions")]
)
def test_stated_rows_and_actions_must_fit_the_table(rows, actions, key):
    with pytest.raises(UserError, match=f"{key}: lists"):
        read_foreign_table(npy(np.ones((17, 3))), rows=rows, actions=actions).policy()


def _table(data):
    return read_foreign_table(data, rows=[10], actions="simple").policy()


READERS = {
    "csv": (outline_csv(SHAPES["circle"][::20]).encode(), track_from),
    "track array": (deepracer(SHAPES["circle"][::20]), track_from),
    "table array": (npy(np.ones((17, 3))), _table),
    "text pickle": (pickle.dumps(STEERING, 0), _table),
    "binary pickle": (pickle.dumps(STEERING, 2), _table),
    "yaml": (
        (ROOT / "examples/study.yaml").read_bytes(),
        lambda data: plan_experiment(decode_experiment(data, is_json=False)),
    ),
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=200)
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3
    )
)
def test_damaged_files_are_read_or_refused_with_a_message(name, edits):
    data, read = READERS[name]
    for share, removed, added in edits:
        at = int(share * len(data))
        data = data[:at] + added + data[at + removed :]
    with suppress(UserError):
        assert read(data)
