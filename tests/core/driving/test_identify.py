"""Fitting a car to a log that SciPy made from its equations."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from harness.command import Command
from redline.driving.drive_log import read_log
from redline.driving.identify import identify
from redline.errors import UserError
from redline.spec.chassis import Chassis
from redline.spec.experiment import parse_run
from redline.spec.experiment_file import decode_experiment
from tests.core.driving.test_single_track import PERIOD, rates

TRUE = Chassis.checked(
    base="f1tenth", friction=0.8, acceleration_m_s2=5, steering_gain=1, steering_lag_s=0.06, motor_lag_s=0.3
)


@pytest.fixture(scope="module")
def rows():
    """40 s, with every command arriving two steps late."""
    rng = np.random.default_rng(0)
    speeds = np.clip(3.5 + rng.normal(0, 0.2, 100).cumsum(), 2, 4)
    at_the_limit = TRUE.friction * 9.81 * TRUE.wheelbase_m / speeds**2
    angles = (rng.uniform(-1.2, 1.2, 100) * at_the_limit).clip(-0.4, 0.4)
    commands = np.repeat(np.column_stack([speeds, angles]), 10, 0)
    state, rows = [0, 0, 0, 4, 0, 0, 0], []
    for step, command in enumerate(commands):
        rows.append([1e9 + step * PERIOD, *state[:2], np.angle(np.exp(1j * state[2])), *command])
        state = solve_ivp(rates, (0, PERIOD), state, args=(TRUE, *commands[max(step - 2, 0)])).y[:, -1]
    return np.array(rows)


def as_csv(rows, header="t,x,y,yaw,speed,steering"):
    return (header + "".join("\n" + ",".join(f"{cell:.6f}" for cell in row) for row in rows)).encode()


def test_the_command_prints_keys_that_run_and_beat_the_other_models(rows, tmp_path):
    (tmp_path / "log.csv").write_bytes(as_csv(rows))
    command = Command(tmp_path)
    found = command.json("identify", "log.csv")
    errors = found["held_out_error_m"]
    assert errors["fitted"]["median"] < 0.03 and errors["fitted"]["p95"] < 0.1
    assert min(errors["start"]["median"], errors["kinematic"]["median"]) > 0.1
    assert found["car"]["friction"] == pytest.approx(0.8, rel=0.05)
    assert found["command_delay"] * PERIOD + found["car"]["motor_delay_s"] == pytest.approx(0.08, abs=0.02)
    assert (
        parse_run(decode_experiment(command("identify", "log.csv").encode(), is_json=False)).car.model_dump()
        == found["car"]
    )


def test_a_spreadsheets_copy_reads_the_same(rows):
    clean = as_csv(rows)
    saved = b"\xef\xbb\xbf" + clean.upper().replace(b",", b";").replace(b".", b",").replace(b"\n", b"\r\n")
    assert np.array_equal(read_log(saved).states, read_log(clean).states)


def test_a_gap_and_a_car_that_was_moved_spoil_no_window(rows):
    rows = rows.copy()
    rows[300:, 0] += 1e6
    rows[620:, 1] += 50
    assert identify(read_log(as_csv(rows)), Chassis.checked(base="f1tenth")).fitted.p95 < 0.1


@pytest.mark.parametrize(
    ("scales", "header", "message"),
    [
        ([1] * 6, "t,x,y,yaw,v,w", "no header with the columns"),
        ([1, 1, 1, 57.3, 1, 57.3], "t,x,y,yaw,speed,steering", "look like degrees"),
        ([1000, 1, 1, 1, 1, 1], "t,x,y,yaw,speed,steering", "should be in seconds"),
        ([-1, 1, 1, 1, 1, 1], "t,x,y,yaw,speed,steering", "line 3: t should rise"),
        ([1, 0, 0, 0, 0, 0], "t,x,y,yaw,speed,steering", "the car must move"),
    ],
)
def test_a_bad_log_is_refused_with_the_cause(rows, scales, header, message):
    with pytest.raises(UserError, match=message):
        identify(read_log(as_csv(rows * scales, header)), Chassis.checked(base="f1tenth"))
