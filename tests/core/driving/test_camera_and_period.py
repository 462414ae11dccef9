"""The camera and the control period are values of the spec."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redline.driving.laps import LapEvaluator, trace_csv
from redline.driving.sensors.camera import Camera
from redline.driving.sensors.render import render
from redline.driving.sensors.vision import line_points
from redline.driving.simulator import FastSimulator
from redline.driving.step import sense
from redline.driving.tracks.builtin import builtin_track
from redline.errors import FieldError
from redline.learning.policy import Policy
from redline.spec.experiment import parse_run
from redline.spec.laps import LapRequest
from tests.support import drive_laps, finish, random_poses, shape, simulation, trained

SMALL = {"width": 160, "height": 120, "fov_deg": 62, "height_m": 0.15}


def test_a_row_looks_where_a_pinhole_says():
    # The focal length is 80 / tan 31° = 133.1 px, and row 19's middle is 19.5 px below the horizon.
    assert Camera(**SMALL).row_distance(19) == pytest.approx(0.15 * 133.14 / 19.5, rel=1e-4)
    assert parse_run({"camera": SMALL, "perception": {"points": 3}}).rows == (6, 34, 59)


@given(st.integers(40, 400), st.floats(30, 120), st.floats(0.05, 0.45), st.floats(-0.15, 0.15))
def test_computed_points_agree_with_rendered_ones_for_any_camera(half_width, fov, height, left):
    camera = Camera(width=2 * half_width, height=240, fov_deg=fov, height_m=height, left_m=left)
    rows = sorted({*np.linspace(camera.usable_rows[0] + 4, 119, 4, dtype=int).tolist()})
    sim = simulation(builtin_track("nurburgring"), camera=camera.model_dump(), perception={"rows": rows})
    agreed = []
    for state in random_poses(sim, 50, offset=0.4, heading=0.4):
        sense(sim)
        frame = render(sim.world.cells, state.car, state.episode.cell, camera)
        agreed.append(np.abs(sim.readings - line_points(frame, rows, camera)) <= 1)
    assert np.mean(agreed) >= 0.95


def test_a_policy_keeps_its_camera_and_laps_with_it(lab):
    (run,) = finish(lab, {"camera": SMALL}).runs
    assert [lap.completed for lap in run.laps] == [True, True]
    assert Policy.from_npz(lab.policy_file(run.id)).spec.camera == Camera(**SMALL)
    for key, other in (("camera", {"fov_deg": 70}), ("period_s", 0.1)):
        with pytest.raises(FieldError, match=f"{key}: differs from the parent's"):
            lab.submit({"parent": run.id, key: other})


@pytest.mark.parametrize("period", [0.01, 0.025, 0.1])
def test_a_lap_takes_as_long_at_any_period(period):
    policy = trained(agent={"kind": "pid"}, period_s=period)
    assert drive_laps(policy, shape("circle"))[0].seconds == pytest.approx(2 * np.pi * 20 / 3, rel=0.005)
    trace = LapEvaluator(policy, shape("circle"), LapRequest(track="any")).best_attempt(FastSimulator()).trace
    assert float(trace_csv(policy.spec, trace).splitlines()[2].split(",")[0]) == period


def test_the_env_renders_through_its_camera_at_its_rate():
    env = gymnasium.make("redline/LineFollow-v0", camera=SMALL, period_s=0.04, render_mode="rgb_array")
    env.reset(seed=0)
    assert (env.render().shape, env.metadata["render_fps"]) == ((120, 160, 3), 25)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"camera": SMALL, "perception": {"rows": [60]}}, "perception.rows: .* rows 1 to 59"),
        ({"camera": {"ahead_m": 2}}, "camera: should be on the car"),
        ({"period_s": 0.03}, "period_s: should be one of"),
    ],
)
def test_what_does_not_fit_is_refused(given, message):
    with pytest.raises(FieldError, match=message):
        parse_run(given)
