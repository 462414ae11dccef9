"""The car with tyres, against its equations as SciPy integrates them and against closed forms."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from harness.simulation import drive_laps, trained
from redline.driving.batch_env import DrivingBatchEnv
from redline.driving.setup import build_world
from redline.driving.tracks.builtin import builtin_track
from redline.driving.vehicles.base import apply_limits, integrate
from redline.driving.vehicles.single_track import SteeredState, steered
from redline.errors import FieldError
from redline.kernels.jit import kernel
from redline.spec.chassis import Chassis, car_name
from redline.spec.experiment import parse_run, plan_experiment

PERIOD = 0.04
G = 9.81


@kernel
def _drive(vehicle, cars, commands):
    for step in range(len(commands)):
        cars[step + 1] = cars[step]
        apply_limits(vehicle, cars[step + 1], commands[step])
        integrate(vehicle, cars[step + 1])


def drive(commands, speed=0.0, **figures):
    cars = SteeredState.zeros(len(commands) + 1)
    cars[0].cos, cars[0].v, cars[0].goal_v = 1.0, speed, speed
    chassis = Chassis.checked(**{"base": "f1tenth"} | figures)
    _drive(steered(chassis).params(PERIOD), cars, np.array(commands, float))
    return cars


def rates(_, state, car, speed, angle):
    _, _, yaw, v, w, slip, steering = state
    rear_arm = car.wheelbase_m * car.front_weight
    front_arm = car.wheelbase_m - rear_arm
    lag = car.motor_lag_s if speed > v else car.brake_lag_s
    a = np.clip((speed - v) / lag, -car.acceleration_m_s2, car.acceleration_m_s2)
    front_load = car.mass_kg * (G * rear_arm - a * car.centre_height_m) / car.wheelbase_m
    spare = np.sqrt(1 - (a / (car.friction * G)) ** 2)
    shares = (
        car.front_stiffness * (steering - slip - front_arm * w / v),
        car.rear_stiffness * (rear_arm * w / v - slip),
    )
    most = spare * np.array([np.cos(steering), 1])
    front, rear = car.friction * np.clip(shares, -most, most) * [front_load, car.mass_kg * G - front_load]
    return (
        v * np.cos(yaw + slip),
        v * np.sin(yaw + slip),
        w,
        a,
        (front_arm * front - rear_arm * rear) / car.yaw_inertia_kg_m2,
        (front + rear) / (car.mass_kg * v) - w,
        np.clip((angle - steering) / car.steering_lag_s, -car.steering_rate_rad_s, car.steering_rate_rad_s),
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_second_of_random_commands_ends_where_the_equations_say(seed):
    rng = np.random.default_rng(seed)
    figures = {"steering_delay_s": 0, "steering_lag_s": 0.05, "friction": rng.uniform(1, 1.2)}
    speed = rng.uniform(2, 5)
    commands = np.repeat(
        np.column_stack([speed + rng.uniform(-0.2, 0.8, 5), rng.uniform(-0.15, 0.15, 5)]), 5, 0
    )
    state = [0, 0, 0, speed, 0, 0, 0]
    for command in commands:
        car = Chassis.checked(base="f1tenth", **figures)
        state = solve_ivp(rates, (0, PERIOD), state, args=(car, *command), rtol=1e-7).y[:, -1]
    end = drive(commands, speed, **figures)[-1]
    assert np.hypot(end.x - state[0], end.y - state[1]) < 0.03


@pytest.mark.parametrize("speed", [0.3, 1, 2, 4])
def test_steady_cornering_follows_the_understeer_gradient(speed):
    gradient = (1 / 4.718 - 1 / 5.4562) / (1.0489 * G)
    end = drive([(speed, 0.1)] * 100, speed)[-1]
    assert end.w == pytest.approx(speed * 0.1 / (0.3302 + gradient * speed**2), rel=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_no_car_outdoes_its_grip_or_its_actuators(seed):
    rng = np.random.default_rng(seed)
    figures = {
        name: rng.uniform(*Chassis.limits(name)) for name in ("friction", "front_stiffness", "rear_stiffness")
    }
    figures["yaw_inertia_kg_m2"] = 10 ** rng.uniform(-4, 0)
    cars = drive(np.repeat(rng.uniform([0, -1], [12, 1], (50, 2)), 10, 0), **figures)
    assert (
        np.isfinite(cars["x"]).all()
        and cars["v"].max() <= 8
        and np.abs(cars["steering"]).max() <= 0.4 + 1e-12
    )
    assert np.abs(np.diff(cars["steering"])).max() <= 3.2 * PERIOD + 1e-9
    assert np.abs(np.diff(cars["v"])).max() <= min(9.51, figures["friction"] * G) * PERIOD + 1e-9


def test_full_lock_at_speed_corners_at_the_tyres_limit():
    end = drive([(6, 0.4 * min(step / 50, 1)) for step in range(200)], 6, friction=0.7)[-1]
    assert end.v * end.w == pytest.approx(0.7 * G * np.cos(0.4), rel=0.01)


def test_steering_arrives_late_and_speed_at_once():
    after = drive([(8, 0.4)])[1]
    assert (after.steering, after.v) == pytest.approx((3.2 * 0.02, 9.51 * PERIOD))


def test_a_figure_can_be_set_or_swept_and_names_the_car_as_modified():
    plain, slippery = plan_experiment({"car": "f1tenth", "sweep": {"car.friction": [1.0489, 0.8]}}).runs
    assert [car_name(run.model_dump()["car"]) for run in (plain, slippery)] == ["f1tenth", "modified f1tenth"]
    assert slippery.vary["car.friction"] == (0.72, 0.88)
    assert parse_run(slippery.model_dump(mode="json")) == slippery


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"car": {"base": "racer"}}, "car.base: should be 'f1tenth' or 'deepracer'"),
        ({"car": {"base": "f1tenth", "frition": 1}}, "car.frition: unknown key; did you mean 'friction'"),
        ({"car": {"base": "deepracer", "wheelbase_m": 0.5}}, "car.wheelbase_m: should be at most"),
        ({"car": "f1tenth", "period_s": 0.01}, "car.steering_delay_s: should be at most `period_s`"),
        ({"car": "f1tenth", "simulator": "gazebo"}, "Gazebo"),
        ({"vary": {"car.friction": [0.8, 1]}}, "vary.car.friction: this run cannot vary it"),
        ({"vary": {"command_delay": [2, 1]}}, r"should be \[low, high\]"),
        ({"vary": {"command_delay": [0, 1.5]}}, "vary: command_delay: should be a valid integer"),
        ({"car": "f1tenth", "vary": {"car.friction": [0, 1]}}, "friction: should be greater than"),
        ({"agent": {"kind": "pid"}, "vary": {"command_delay": [0, 1]}}, "vary: would have no effect"),
        ({"evaluate": {"starts": 5, "attempts": 2}}, "evaluate.attempts: should be 1 with `starts`"),
    ],
)
def test_refusals_name_the_key(keys, message):
    with pytest.raises(FieldError, match=message):
        plan_experiment(keys)


def test_each_episode_draws_its_own_figures():
    vary = {"car.acceleration_m_s2": [2, 6], "command_delay": [0, 2]}
    spec = parse_run({"car": "f1tenth", "track": "simple", "vary": vary})
    env = DrivingBatchEnv(spec, [builtin_track("simple")], 200)

    def speeds_in_a_new_episode():
        env.reset()
        full = np.tile([1.0, 0.0], (200, 1))
        return np.array([(env.step(full), env.states["car"]["v"].copy())[1] for _ in range(4)])

    speeds = speeds_in_a_new_episode()
    assert set((speeds == 0).sum(axis=0)) == {0, 1, 2}
    accelerations = (speeds[3] - speeds[2]) / PERIOD
    assert 2 <= accelerations.min() < 2.3 and 5.7 < accelerations.max() <= 6
    assert (speeds_in_a_new_episode()[3] != speeds[3]).mean() > 0.9


def test_a_sensors_figures_vary_too():
    spec = parse_run({"vary": {"camera.height_m": [0.1, 0.2]}})
    heights = build_world(spec, [builtin_track("simple")]).sensors["camera"]["above"]
    assert 0.1 <= heights.min() < 0.11 and 0.19 < heights.max() <= 0.2


@pytest.mark.parametrize(
    "keys",
    [
        {"car": "f1tenth", "agent": {"kind": "pid"}},
        {"car": "deepracer", "agent": {"kind": "pid"}, "perception": {"kind": "line"}},
        {
            "car": "deepracer",
            "agent": {"kind": "q_learning"},
            "perception": {"kind": "line"},
            "track": "simple",
        },
    ],
)
def test_the_plain_agents_lap_in_a_steered_car(keys):
    (lap,) = drive_laps(trained(**keys), builtin_track("simple"))
    assert lap.completed
