"""The defaults of a driving run, in layers: its agent's, its car's, its simulator's and its preset's."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from redline.driving.controllers.base import DRIVERS, Driver
from redline.driving.sensors.base import SENSORS, Sensor
from redline.driving.sensors.camera import DEFAULT_CAMERA, Camera
from redline.driving.tracks import CIRCUITS, is_built_in
from redline.driving.vehicles.base import Vehicle
from redline.driving.vehicles.single_track import steered
from redline.driving.vehicles.steered_defaults import usual_variation
from redline.spec.base import overlay, section_of, valid_count
from redline.spec.chassis import Chassis
from redline.spec.laps import DEFAULT_CAR, POINT_ROWS, VEHICLES
from redline.spec.limits import MAX_STEPS
from redline.spec.names import fold_name

Keys = dict[str, Any]
# A racing network is free to leave the line. Noise and a margin keep it from learning one circuit by heart.
_RACING: Keys = {
    "reward": {"error": 0, "crash": -300},
    "episode": {"max_steps": 300, "lost_seconds": 1, "wall_margin_m": 0.3, "extra_noise": 0.04},
    "evaluate": {"tracks": CIRCUITS},
}
# Gazebo has one car, at a few hundred steps a second.
_GAZEBO_STEPS = 50_000


def _vehicle(car: Any) -> Vehicle:
    if not isinstance(car, Mapping):
        vehicle: Vehicle = VEHICLES.get(car) or VEHICLES[DEFAULT_CAR]
        return vehicle
    try:
        return steered(Chassis.model_validate(car))
    except ValidationError:
        return _vehicle(DEFAULT_CAR)


def _variation(vehicle: Vehicle, keys: Keys) -> Keys:
    period_s, delay = keys.get("period_s"), keys.get("command_delay", 0)
    if vehicle.chassis is None or not isinstance(period_s, float):
        return {}
    return usual_variation(vehicle.chassis, period_s, valid_count(delay))


def _camera(given: Keys) -> Camera:
    try:
        return Camera.model_validate(given["camera"]) if "camera" in given else DEFAULT_CAMERA
    except ValidationError:
        return DEFAULT_CAMERA


def _reward_row(perception: Mapping[str, Any], camera: Camera, *, first: bool) -> int:
    """The watched row that looks nearest to where the default camera's default row does."""
    usual = camera.row_like(POINT_ROWS[1][0])
    try:
        rows: tuple[int, ...] = SENSORS.parse(perception).watched_rows(usual) or (usual,)
    except ValueError:
        return usual
    return rows[0] if first else min(rows, key=lambda row: abs(1 / max(row, 0.5) - 1 / max(usual, 0.5)))


def _with_lap_tracks(defaults: Keys, given: Keys, agent: type[Driver]) -> Keys:
    tracks = given.get("track", "simple")
    names = [fold_name(str(name)) for name in (tracks if isinstance(tracks, list | tuple) else [tracks])]
    unseen = [name for name in CIRCUITS if not agent.learns or name not in names]
    usual = section_of(defaults, "evaluate").get("tracks", unseen or CIRCUITS)
    # A user wants their own track timed, and a track means nothing else to an agent that does not learn.
    own = [name for name in names if "track" in given and not (agent.learns and is_built_in(name))]
    return overlay(defaults, {"evaluate": {"tracks": [*dict.fromkeys([*usual, *own])]}})


def _agent_kind(given: Keys, vehicle: Vehicle, sensor: type[Sensor]) -> str:
    agent = section_of(given, "agent")
    continuous = given.get("actions") == "continuous" or vehicle.races
    usual = DRIVERS.default if agent.get("preset") == "thesis" else sensor.default_agents[continuous]
    if vehicle.chassis and usual == "es":
        usual = "ppo"
    return str(agent.get("kind", usual))


def fill_defaults(given: Keys) -> Keys:
    """The values are not yet validated. Where one is wrong, its own validation will name the key."""
    vehicle = _vehicle(given.get("car"))
    own_kind = section_of(vehicle.defaults, "perception").get("kind", SENSORS.default)
    perception = {"kind": own_kind, **section_of(given, "perception")}
    sensor = SENSORS.get(perception.get("kind")) or SENSORS[SENSORS.default]
    kind = _agent_kind(given, vehicle, sensor)
    agent = DRIVERS.get(kind) or DRIVERS[DRIVERS.default]
    if "perception" in agent.run_defaults and "kind" not in section_of(given, "perception"):
        perception["kind"] = agent.run_defaults["perception"]["kind"]
        sensor = SENSORS[perception["kind"]]
    camera = _camera(given)
    racing = vehicle.races and agent.observes
    preset = agent.preset_defaults(section_of(given, "agent"))
    in_gazebo = given.get("simulator") == "gazebo" and agent.learns

    def suited(keys: Keys) -> Keys:
        """Settings for one kind of sensor mean nothing to another."""
        return (
            keys
            if section_of(keys, "perception").get("kind", own_kind) == perception["kind"]
            else keys | {"perception": {}}
        )

    defaults: Keys = {"agent": {"kind": kind}, "steps": 2_000_000 if agent.learns else 0}
    for layer in (
        suited(agent.run_defaults),
        suited(vehicle.defaults),
        _RACING if racing else {},
        {"actions": "continuous"} if agent.takes_continuous and (racing or not agent.takes_listed) else {},
        suited(vehicle.agent_defaults.get(kind, {})),
        {"perception": sensor.defaults(perception, camera, racing=racing)},
        {"steps": _GAZEBO_STEPS, "agent": agent.gazebo_defaults} if in_gazebo else {},
        preset,
    ):
        defaults = overlay(defaults, layer)
    defaults = _with_lap_tracks(defaults, given, agent)
    if section_of(given, "reward").get("python"):
        defaults = overlay(defaults, {"reward": {"progress": 0, "error": 0, "bands": []}})
    if given.get("seconds") is not None and agent.learns:
        defaults["steps"] = MAX_STEPS
    if "decay_steps" in agent.model_fields:
        defaults["agent"]["decay_steps"] = valid_count(given.get("steps")) or defaults["steps"]
    if section_of(given, "evaluate").get("simulator", given.get("simulator")) == "gazebo":
        defaults = overlay(defaults, {"evaluate": {"simulator": "gazebo", "look": given.get("look", "flat")}})
    if agent.learns and "vary" not in given:
        defaults["vary"] = _variation(vehicle, defaults | given)
    row = _reward_row(overlay(defaults["perception"], perception), camera, first=bool(preset))
    return overlay(overlay(defaults, {"reward": {"row": row}}), given)
