"""An exported driver, run by onnxruntime from raw inputs, beside the lab's own controller."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
import pytest

from redline.driving.controllers.table import empty_policy
from redline.driving.export.driver import export_driver
from redline.driving.export.graph import Graph
from redline.driving.export.onnx_file import onnx_bytes
from redline.driving.export.tensor import concatenate
from redline.driving.foreign.tables import ForeignTable
from redline.driving.laps import lap_simulation
from redline.driving.sensors.laser import scan
from redline.driving.state import Ending
from redline.driving.step import advance, observe, state_codes
from redline.driving.tracks.builtin import builtin_track
from redline.driving.world import NEVER
from redline.errors import UserError
from redline.learning.policy import Policy
from redline.networks import ACTOR, forward, new_network
from redline.spec.experiment import parse_run
from redline.spec.laps import VEHICLES, LapRequest
from tests.support import trained

LASER = {"kind": "laser"}
PIXELS = {"kind": "pixels"}
PID = {"kind": "pid", "integral": 0.5}
# Row 3 looks so far ahead that it often loses the line.
ROWS = {"rows": [3, 20, 60]}


class Exported:
    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model, options)
        self.shapes = {given.name: given.shape for given in self.session.get_inputs()}
        self.outputs = {given.name: given.shape for given in self.session.get_outputs()}
        self.memory = np.zeros(self.shapes.get("memory", 0), np.float32)

    def __call__(self, **raw):
        known = {name: np.asarray([raw[name]], "u1" if name == "frame" else "f4") for name in raw}
        known["memory"] = self.memory
        results = self.session.run(None, {name: known[name] for name in self.shapes})
        answer = dict(zip(self.outputs, results, strict=True))
        self.memory = answer.get("next_memory")
        return answer["command"][0]


@cache
def whole_laser(laser, car):
    every_beam = laser.model_copy(update={"sectors": laser.beams, "view_rad": None, "focus": 0.0})
    return every_beam.params(parse_run({"car": car}).rig, 0.0)


def raw_inputs(sim, spec, names):
    car = sim.state.car
    raw = {"points": sim.readings, "frame": sim.frame, "speed": [car.v], "turn": [car.w]}
    if "ranges" in names:
        raw["ranges"] = np.empty(spec.perception.beams)
        scan(sim.world.cells, whole_laser(spec.perception, spec.car), sim.state, raw["ranges"])
    return raw


def lap_of(spec):
    return lap_simulation(spec, builtin_track("simple"), LapRequest(track="simple"), 1)


def chauffeur(sim):
    """Weaves round the track by its pose, so that a driver with random weights also sees a whole lap."""
    episode = sim.state.episode
    line = builtin_track("simple").line
    car = sim.state.car
    here = complex(car.x, car.y)
    target = line[(np.abs(line - here).argmin() + 6) % len(line)]
    bearing = np.angle((target - here) / complex(car.cos, car.sin))
    return 2.5 + 0.8 * np.sin(episode.steps / 7), 4 * bearing + 0.7 * np.sin(episode.steps / 11)


def chauffeured_lap(spec):
    sim = lap_of(spec)
    while advance(sim, NEVER):
        yield sim
        sim.state.command[:] = chauffeur(sim)


def rounding_decides(policy, sim):
    """Whether a network's two best actions are so close that the order of its sums may choose."""
    if not (policy.spec.agent.observes and policy.spec.commands):
        return False
    second, best = np.sort(forward(policy.arrays, ACTOR, sim.obs[None])[0])[-2:]
    return best - second < 1e-5


def commands_over_a_lap(policy, *, chauffeured=False):
    """The lab's and the exported driver's. The latter drives, unless the chauffeur does."""
    sim = lap_of(policy.spec)
    controller = policy.spec.agent.controller(sim, policy.arrays)
    exported = Exported(export_driver(policy))
    own, theirs = [], []
    while advance(sim, NEVER):
        controller.act(sim, controller.memory)
        command = exported(**raw_inputs(sim, policy.spec, exported.shapes))
        if not rounding_decides(policy, sim):
            own.append(sim.state.command.copy())
            theirs.append(command)
        sim.state.command[:] = chauffeur(sim) if chauffeured else command
    assert Ending(sim.state.episode.ending) == Ending.FINISHED
    assert len(own) > 0.99 * sim.state.episode.steps
    return np.array(own), np.array(theirs)


def assert_same_over_a_lap(policy, **options):
    own, theirs = commands_over_a_lap(policy, **options)
    assert len(np.unique(own, axis=0)) > 1
    np.testing.assert_allclose(theirs, own, atol=1e-4)


def random_network(**given):
    spec = parse_run(given)
    rng = np.random.default_rng(0)
    arrays = new_network(rng, ACTOR, spec.observation_shape, spec.agent.hidden, spec.n_outputs, gain=2.0)
    for name in arrays:
        arrays[name] += rng.normal(0, 0.01, arrays[name].shape).astype(np.float32)
    observations = []
    for sim in chauffeured_lap(spec):
        observe(sim)
        observations.append(sim.obs.copy())
    # With its outputs centred over the lap, no one action always wins.
    last_biases = list(arrays)[-1]
    arrays[last_biases] -= forward(arrays, ACTOR, np.array(observations[::10])).mean(axis=0)
    return Policy(spec, arrays)


def random_table(**given):
    """Of the states on a lap, a third are missing and many have too few visits. Most have ties."""
    spec = parse_run(given)
    readings = np.array([sim.readings.copy() for sim in chauffeured_lap(spec)])
    met = np.unique(state_codes(lap_of(spec).world.sensor, readings))
    states = met[np.arange(len(met)) % 3 > 0]
    rng = np.random.default_rng(0)
    shape = (len(states), len(spec.commands))
    arrays = empty_policy(len(spec.commands))
    arrays["advice"] = rng.normal(size=arrays["advice"].shape)
    # These differ by less than float32 can tell.
    values = 1 + 1e-12 * rng.integers(3, size=shape)
    return Policy(spec, arrays | {"states": states, "values": values, "visits": rng.integers(99, 105, shape)})


@pytest.mark.parametrize(
    "given",
    [
        {"agent": PID},
        {"agent": PID, "perception": ROWS, "period_s": 0.02, "sensor_noise": 0.02, "command_delay": 1},
        {"agent": PID, "perception": LASER},
        {"agent": {"ties": "first"}, "steps": 300_000},
        {"agent": {"kind": "sarsa", "ties": "first"}, "perception": {"points": 3}, "steps": 500_000},
        {
            "agent": {"kind": "es"},
            "actions": "continuous",
            "perception": {"speeds": True},
            "steps": 2_000_000,
        },
    ],
    ids=str,
)
def test_it_drives_a_lap_with_the_labs_commands(given):
    assert_same_over_a_lap(trained(**given))


def test_the_pid_holds_its_error_while_the_line_is_lost_and_keeps_to_the_cars_limit():
    given = {"agent": PID | {"proportional": 30}, "perception": ROWS, "reward": {"row": 3}}
    policy = trained(**given)
    assert any(sim.readings[0] < 0 for sim in chauffeured_lap(policy.spec))
    own, theirs = commands_over_a_lap(policy, chauffeured=True)
    assert np.abs(own[:, 1]).max() == 10
    np.testing.assert_allclose(theirs, own, atol=1e-3)


@pytest.mark.parametrize("trust_visits", [0, 100])
@pytest.mark.parametrize(
    "perception",
    [{}, ROWS, ROWS | {"sector_rule": "floor"}, {"rows": [3, 4, 6, 10, 20, 40, 60, 110]}, LASER],
    ids=str,
)
def test_tables_with_missing_untrusted_and_tied_states(perception, trust_visits):
    agent = {"ties": "first", "trust_visits": trust_visits}
    policy = random_table(agent=agent, perception=perception, actions="hard")
    assert_same_over_a_lap(policy, chauffeured=True)


def test_a_table_with_no_trusted_state_goes_by_its_fallback():
    policy = random_table(agent={"trust_visits": 1000}, perception=ROWS)
    assert_same_over_a_lap(policy, chauffeured=True)


@pytest.mark.parametrize("rule", ["truncate", "floor"])
def test_imported_tables(rule):
    rng = np.random.default_rng(0)
    entries = [([sector], action, rng.normal()) for sector in range(-7, 10) for action in range(3)]
    table = ForeignTable(rows=[10], actions="simple", sector_rule=rule, entries=entries)
    assert_same_over_a_lap(Policy(table.spec, table.policy()), chauffeured=True)


def test_random_ties_become_the_first_of_the_best():
    first = random_table(agent={"ties": "first"}, perception=ROWS)
    drawn = random_table(agent={"ties": "random"}, perception=ROWS)
    wanted, _ = commands_over_a_lap(first, chauffeured=True)
    own, theirs = commands_over_a_lap(drawn, chauffeured=True)
    assert (own != wanted).any()
    np.testing.assert_array_equal(theirs, wanted)


WITH_PAST = {"history": 3, "speeds": True}
FRAMES = [PIXELS, PIXELS | {"history": 3, "width": 21, "height": 18}]
VECTORS = [ROWS, ROWS | WITH_PAST, LASER, LASER | WITH_PAST | {"sectors": 6}]
NETWORKS = [
    (kind, actions, perception)
    for kind, choices, sensors in [
        ("es", ["hard", "continuous"], VECTORS),
        ("dqn", ["hard"], VECTORS + FRAMES),
        ("ppo", ["hard", "continuous"], VECTORS + FRAMES),
    ]
    for actions in choices
    for perception in sensors
]


@pytest.mark.parametrize(("kind", "actions", "perception"), NETWORKS, ids=str)
def test_networks(kind, actions, perception):
    policy = random_network(agent={"kind": kind}, actions=actions, perception=perception)
    assert_same_over_a_lap(policy, chauffeured=True)


def test_the_racers_default_driver():
    assert_same_over_a_lap(random_network(car="racer"), chauffeured=True)


@pytest.mark.parametrize(
    ("make", "given", "inputs"),
    [
        (random_table, {"perception": ROWS}, {"points": [1, 3]}),
        (trained, {"agent": PID, "period_s": 0.02}, {"points": [1, 1], "memory": [1, 3]}),
        (random_network, {"perception": PIXELS}, {"frame": [1, 24, 32, 3]}),
        (
            random_network,
            {"agent": {"kind": "es"}, "perception": LASER | {"speeds": True}},
            {"ranges": [1, 180], "speed": [1, 1], "turn": [1, 1]},
        ),
    ],
)
def test_it_has_only_the_inputs_that_it_uses_and_its_metadata(make, given, inputs):
    policy = make(**given)
    exported = Exported(export_driver(policy))
    assert exported.shapes == inputs
    remembered = {"next_memory": inputs["memory"]} if "memory" in inputs else {}
    assert exported.outputs == {"command": [1, 2]} | remembered
    metadata = exported.session.get_modelmeta().custom_metadata_map
    assert float(metadata["period_s"]) == policy.spec.period_s
    assert parse_run(json.loads(metadata["spec"])) == policy.spec


@pytest.mark.parametrize(
    ("perception", "name", "odd", "meant"),
    [
        ({}, "points", np.nan, -1),
        ({}, "points", -50, -1),
        ({}, "points", 5000, 639.5),
        (LASER, "ranges", np.nan, 10),
        (LASER, "ranges", np.inf, 10),
        (LASER, "ranges", 0, 0.08),
    ],
)
def test_readings_out_of_range(perception, name, odd, meant):
    model = export_driver(random_network(agent={"kind": "es"}, actions="continuous", perception=perception))
    size = Exported(model).shapes[name][1]
    command = Exported(model)(**{name: np.full(size, odd)})
    np.testing.assert_array_equal(command, Exported(model)(**{name: np.full(size, meant)}))
    assert np.isfinite(command).all()


def test_memory_can_keep_what_follows_from_the_command():
    graph = Graph()
    doubled = graph.memory(1, 2)
    doubled.next = graph.command * 2
    speed = graph.input("speed", 1, 1)
    outputs = graph.outputs(doubled.last + concatenate([speed, speed * -1]))
    exported = Exported(onnx_bytes(graph.inputs, outputs, {}))
    assert [exported(speed=[1]).tolist() for _ in range(3)] == [[1, -1], [3, -3], [7, -7]]


def test_a_card_player_is_refused():
    with pytest.raises(UserError, match="only a run that drives a car"):
        export_driver(Policy(parse_run({"task": "chefs_hat"}), {}))


@pytest.mark.parametrize("section", ["agent", "perception"])
def test_a_kind_with_no_export_is_refused_even_if_it_extends_one_of_ours(section):
    spec = parse_run({"agent": PID})
    mine = getattr(spec, section).model_copy(update={"kind": "mine"})
    with pytest.raises(UserError, match="`mine` has no ONNX export"):
        export_driver(Policy(spec.model_copy(update={section: mine}), {}))


@pytest.mark.parametrize(
    ("names", "cause"), [(["v", "w", "wing"], "has 3 controls"), (["v", "rudder"], "sees its car's `rudder`")]
)
def test_controls_that_the_file_cannot_carry_are_refused(monkeypatch, names, cause):
    policy = random_network(agent={"kind": "es"}, perception={"speeds": True})
    planar = VEHICLES["planar"]
    odd = replace(planar, controls=tuple(planar.controls[1]._replace(name=name) for name in names))
    monkeypatch.setattr(type(policy.spec), "vehicle", odd)
    with pytest.raises(UserError, match=cause):
        export_driver(policy)


@pytest.mark.parametrize(
    "keys", [{}, {"perception": {"history": 2}, "command_delay": 1}, {"agent": {"kind": "dqn"}}], ids=str
)
def test_a_steered_cars_network_recalls_its_own_commands(keys):
    spec = parse_run({"car": "f1tenth", "track": "small-1"} | keys)
    rng = np.random.default_rng(0)
    policy = Policy(
        spec, new_network(rng, ACTOR, spec.observation_shape, spec.agent.hidden, spec.n_outputs, gain=1.0)
    )
    exported = Exported(export_driver(policy))
    assert set(exported.shapes) == {"ranges", "speed", "memory"} and exported.shapes["ranges"] == [1, 1080]
    sim = lap_of(spec)
    sim.world.episode.max_episodes = NEVER
    controller = spec.agent.controller(sim, policy.arrays)
    while advance(sim, 600):
        if sim.state.episode.steps == 0:
            exported.memory = np.zeros_like(exported.memory)
        controller.act(sim, controller.memory)
        command = exported(**raw_inputs(sim, spec, exported.shapes))
        np.testing.assert_allclose(command, sim.state.command, atol=1e-3)


def test_the_gap_follower_gives_the_labs_commands():
    assert_same_over_a_lap(trained(car="f1tenth", agent={"kind": "follow_the_gap"}))
