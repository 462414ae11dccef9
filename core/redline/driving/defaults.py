"""The defaults of a driving run that depend on its car, agent, sensor and simulator."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from redline.driving.sensors.base import POINT_ROWS, LinePerception
from redline.driving.tracks import CIRCUITS, MAZE, is_built_in
from redline.spec.base import overlay, section_of, valid_count
from redline.spec.limits import MAX_STEPS
from redline.spec.names import fold_name

Keys = dict[str, Any]
_NETWORKS = ("dqn", "ppo", "es")
_RACING_ROWS = [3, 4, 6, 10, 20, 60]
_THESIS = {
    "steps": 144_000,
    "reward": {
        "bands": [{"up_to": 0.2, "reward": 10}, {"up_to": 0.4, "reward": 2}, {"up_to": 0.9, "reward": 1}],
        "progress": 0,
        "error": 0,
        "crash": -100,
    },
    "episode": {
        "start_poses": 6,
        "start_offset_m": 0,
        "start_heading_rad": 0,
        "max_steps": None,
        "max_error": 0.9,
    },
}
_BY_AGENT: dict[str, Keys] = {
    "dqn": {"steps": 500_000, "agent": {"reward_scale": 0.1, "discount": 0.9}},
    "ppo": {"steps": 2_000_000, "agent": {"reward_scale": 0.1, "discount": 0.9}},
    "es": {"steps": 10_000_000},
    "pid": {"steps": 0},
}
# A racer is free to leave the line. Noise and a margin keep it from learning one circuit by heart.
_RACING: Keys = {
    "reward": {"error": 0, "crash": -300},
    "episode": {"max_steps": 300, "lost_seconds": 1, "wall_margin_m": 0.3, "extra_noise": 0.04},
}
_RACING_BY_AGENT: dict[str, Keys] = {
    "es": {"steps": 40_000_000, "actions": "continuous", "reward": {"crash": -1000}},
    "ppo": {
        "steps": 8_000_000,
        "actions": "continuous",
        "agent": {"reward_scale": 0.005, "discount": 0.98},
        "reward": {"crash": -600, "offset": -2},
        "episode": {"wall_margin_m": 0.45},
    },
    "dqn": {
        "steps": 2_000_000,
        "actions": [[v, w] for v in (5, 12) for w in (0, 0.3, -0.3, 0.8, -0.8, 2, -2)],
        "agent": {"reward_scale": 0.005, "discount": 0.98},
    },
}
_TURTLEBOT: Keys = {
    "track": MAZE,
    "actions": [[0.3, 0], [0.2, 0.6], [0.2, -0.6]],
    "reward": {"progress": 10, "error": -30, "crash": -100},
    "episode": {"wall_margin_m": 0.1},
    "evaluate": {"tracks": [MAZE]},
}
# Gazebo has one car, at a few hundred steps a second.
_GAZEBO_BY_AGENT: dict[str, Keys] = {
    "dqn": {"envs": 1, "rollout": 32, "updates": 16},
    "ppo": {"envs": 1, "rollout": 512, "batch": 64, "epochs": 10},
    "es": {"population": 16, "episodes": 1},
}
_GAZEBO_STEPS = 50_000


def _reward_row(perception: Mapping[str, Any], *, thesis: bool) -> int:
    try:
        rows = LinePerception.model_validate(perception).rows
    except ValidationError:
        # It is another sensor, or its own validation will name the key.
        rows = POINT_ROWS[1]
    return rows[0] if thesis else min(rows, key=lambda row: abs(1 / row - 1 / 60))


def _for_car(car: Any, kind: str, perception: Mapping[str, Any]) -> Keys:
    if car == "turtlebot":
        slow = {"agent": {"speed": 0.3, "proportional": 1}} if kind == "pid" else {}
        return _TURTLEBOT | slow | {"perception": {"kind": "laser"}}
    if car != "racer" or kind not in _NETWORKS:
        return {}
    sensor = perception.get("kind", "line")
    senses: Keys = {"history": 2} if sensor == "pixels" else {"speeds": True}
    if sensor == "line" and not perception.keys() & {"rows", "points"}:
        senses["rows"] = _RACING_ROWS
    return overlay(_RACING, _RACING_BY_AGENT[kind]) | {"perception": senses, "evaluate": {"tracks": CIRCUITS}}


def fill_defaults(given: Keys) -> Keys:
    """The values are not yet validated, so nothing here may trust their types."""
    agent, perception, car = section_of(given, "agent"), section_of(given, "perception"), given.get("car")
    continuous = given.get("actions") == "continuous" or car == "racer"
    if perception.get("kind") == "pixels":
        usual = "ppo" if continuous else "dqn"
    else:
        usual = "es" if continuous else "q_learning"
    thesis = agent.get("preset") == "thesis"
    kind = str(agent.get("kind", "q_learning" if thesis else usual))
    tracks = given.get("track", "simple")
    names = [fold_name(str(name)) for name in (tracks if isinstance(tracks, list | tuple) else [tracks])]
    unseen = [name for name in CIRCUITS if kind == "pid" or name not in names]

    defaults: Keys = {"agent": {"kind": kind}, "evaluate": {"tracks": unseen or CIRCUITS}}
    for layer in (_BY_AGENT.get(kind, {}), _for_car(car, kind, perception)):
        defaults = overlay(defaults, layer)
    # A user wants their own track timed, and a track means nothing else to the PID.
    own = [name for name in names if "track" in given and (kind == "pid" or not is_built_in(name))]
    defaults = overlay(
        defaults, {"evaluate": {"tracks": [*dict.fromkeys([*defaults["evaluate"]["tracks"], *own])]}}
    )
    if given.get("simulator") == "gazebo" and kind != "pid":
        defaults = overlay(defaults, {"steps": _GAZEBO_STEPS, "agent": _GAZEBO_BY_AGENT.get(kind, {})})
    if thesis:
        defaults = overlay(defaults, _THESIS)
    if section_of(given, "reward").get("python"):
        defaults = overlay(defaults, {"reward": {"progress": 0, "error": 0, "bands": []}})
    if given.get("seconds") is not None and kind != "pid":
        defaults["steps"] = MAX_STEPS
    if kind in _NETWORKS:
        defaults["agent"]["decay_steps"] = valid_count(given.get("steps")) or defaults["steps"]
    if section_of(given, "evaluate").get("simulator", given.get("simulator")) == "gazebo":
        defaults = overlay(defaults, {"evaluate": {"simulator": "gazebo", "look": given.get("look", "flat")}})
    row = _reward_row(section_of(overlay(defaults, given), "perception"), thesis=thesis)
    return overlay(overlay(defaults, {"reward": {"row": row}}), given)
