import pytest
from hypothesis import given
from hypothesis import strategies as st

from redline.driving.spec import DrivingSpec
from redline.errors import UserError
from redline.spec.experiment import parse_run, plan_experiment
from redline.spec.experiment_file import decode_experiment, read_experiment
from tests.support import ROOT


def plan(text):
    return plan_experiment(decode_experiment(text.encode(), is_json=False))


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_examples_are_valid_and_resolve_to_themselves(path):
    for spec in plan_experiment(read_experiment(path)).runs:
        assert parse_run(spec.model_dump(mode="json")) == spec


def test_the_default_laps_are_on_unseen_circuits():
    assert parse_run({"track": "montreal"}).evaluate.tracks == ("simple", "nurburgring")


def test_a_sweep_makes_each_combination():
    runs = plan("sweep: {perception.points: [1, 3], seed: [4, 5]}").runs
    assert [(run.perception.rows, run.seed) for run in runs] == [
        ((60,), 4), ((60,), 5), ((10, 60, 110), 4), ((10, 60, 110), 5),
    ]  # fmt: skip


@pytest.mark.parametrize("steps", ["2e6", "2_000_000", "2.0e+6", "'2000000'"])
def test_files_as_people_type_them(steps):
    (run,) = plan(f"\ufeffsteps: {steps}\r\ntrack: Nürburgring\r\n").runs
    assert (run.steps, run.track) == (2_000_000, "nurburgring")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trak: simple", "trak: unknown key; did you mean 'track'"),
        ("agent: {discont: 1}", "agent.discont: unknown key; did you mean 'discount'"),
        ("agent: {kind: sarza}", "did you mean 'sarsa'"),
        ("agent: {discount: 2}", "agent.discount: should be less than or equal to 1"),
        ("steps: true", "steps: must be a number"),
        ("perception: {rows: [60, 60]}", "lists a row twice"),
        ("actions: [[0, 1]]", "none of them moves"),
        ("seed: 1\nseed: 2", "line 2.*duplicate key"),
        ("sweep: {seed: []}", "sweep.seed"),
        (f"sweep: {{seed: {[*range(200)]}, steps: {[*range(1, 201)]}}}", "40,000 runs"),
        ("- 1", "keys and values"),
        ("!!python/object/apply:os.getpid []", "not valid YAML"),
        ("%YAML 1.3\n---\n{}", "not valid YAML"),
    ],
    ids=range(13),
)
def test_mistakes_name_their_key(text, message):
    with pytest.raises(UserError, match=message):
        plan(text)


KEYS = st.sampled_from([*DrivingSpec.model_fields, "kind", "rows", "points", "tracks", "sweep", "name"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_body_is_planned_or_refused(body):
    try:
        assert plan_experiment(body).runs
    except UserError as error:
        assert str(error)
