"""What every `Lab` does."""

import inspect
import json
from base64 import b64decode
from contextlib import closing, suppress

import numpy as np
import onnxruntime
import pytest

from harness.command import Command, wait_for
from harness.inputs import SHAPES, outline_csv
from harness.servers import gazebo_is_up, ros_command
from redline.client import Client
from redline.driving.foreign.tables import ForeignTable
from redline.driving.sensors.pictures import png_bytes
from redline.errors import ConflictError, FieldError, ForbiddenError, NotFoundError, QuotaError, UserError
from redline.formats.arrays import fingerprint
from redline.lab import Lab
from redline.learning.policy import Policy
from redline.results import METHODS
from redline.spec.laps import LapRequest
from redline.spec.limits import MAX_STEPS
from redline.spec.options import FrameOptions, ImportOptions, Listing, Ranking, TokenRequest
from redline.spec.questions import Question
from redline_lab.store_lab import StoreLab
from tests.lab.conftest import QUOTA

SIMPLE = LapRequest(track="simple")
IN_GAZEBO = LapRequest(track="simple", simulator="gazebo")
PID = {"agent": {"kind": "pid"}, "evaluate": {"tracks": ["simple"]}}
CIRCLE = outline_csv(SHAPES["circle"]).encode()
EIGHT = outline_csv(SHAPES["eight"]).encode()


def finished(lab, body):
    experiment = lab.submit(body)
    list(lab.watch(experiment.id))
    return lab.experiment(experiment.id)


def frame_with_a_line():
    frame = np.zeros((240, 320, 3), np.uint8)
    frame[140:, 60:70] = (220, 10, 10)
    return png_bytes(frame)


@pytest.fixture(scope="module")
def run(lab):
    return finished(lab, {"evaluate": {"tracks": ["simple"]}}).runs[0]


@pytest.fixture
def endless(lab):
    experiment = lab.submit({"steps": MAX_STEPS})
    yield experiment.id
    lab.delete(experiment.id)


@pytest.mark.parametrize("implementer", [StoreLab, Client])
def test_each_method_is_implemented_and_documented(implementer):
    methods = [name for name in vars(Lab) if not name.startswith("_")]
    assert set(methods) <= set(vars(implementer))
    assert all(inspect.getdoc(getattr(implementer, name)) for name in methods)


def test_validating_counts_runs_and_stores_nothing(lab):
    before = lab.experiments()
    size = lab.validate({"steps": 1000, "sweep": {"seed": [3, 4]}})
    assert (size.runs, size.steps, size.swept, size.first_spec["seed"]) == (2, 2000, ["seed"], 3)
    assert lab.experiments() == before


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"agent": {"discount": 7}}, "agent.discount"),
        ({"track": "monaco"}, "track"),
        ({"parent": "a"}, "parent"),
    ],
)
def test_a_bad_experiment_names_its_field(lab, body, field):
    for ask in (lab.validate, lab.submit):
        with pytest.raises(FieldError) as refusal:
            ask(body)
        assert refusal.value.field == field


def test_watching_ends_with_the_final_progress(lab):
    experiment = lab.submit(PID | {"sweep": {"seed": [0, 1]}})
    *_, last = lab.watch(experiment.id)
    assert (last.state, last.counts, last.done) == ("succeeded", {"succeeded": 2}, 2)
    assert lab.progress(experiment.id) == last
    assert list(lab.watch(experiment.id)) == [last]
    with pytest.raises(NotFoundError, match="several runs"):
        lab.run(experiment.id)


def test_a_key_makes_one_experiment(lab):
    first = lab.submit(PID, "key")
    assert lab.submit(PID, "key").id == first.id
    with pytest.raises(ConflictError, match=first.id):
        lab.submit(PID | {"seed": 1}, "key")
    lab.delete(first.id)
    with pytest.raises(NotFoundError):
        lab.experiment(first.id)


def test_a_sweep_past_the_quota_is_refused(lab):
    with pytest.raises(QuotaError, match=f"the quota is {QUOTA}"):
        lab.submit({"sweep": {"seed": list(range(QUOTA + 1))}})


def test_experiments_are_listed_newest_first(lab):
    older, newer = (finished(lab, PID | {"name": f"listed {number}"}).id for number in range(2))
    assert [each.id for each in lab.experiments(Listing(name="listed"))] == [newer, older]
    assert [each.id for each in lab.experiments(Listing(name="listed", before=newer))] == [older]
    assert lab.experiments(Listing(name="listed", state="failed")) == []


def test_resume_takes_up_cancelled_runs_and_retry_leaves_them(lab, endless):
    with closing(lab.watch(endless)) as updates:
        next(progress for progress in updates if progress.state == "running")
        assert lab.cancel(endless).state == "cancelled"
        assert list(updates)[-1].state == "cancelled"
    assert lab.retry(endless).state == "cancelled"
    assert lab.resume(endless).state == "queued"


def test_retry_queues_a_failed_run(lab, endless, fail_run):
    fail_run(endless, "out of luck")
    assert lab.run(endless).error == "out of luck"
    assert lab.retry(endless).state == "queued"


def test_only_the_owner_or_an_admin_changes_an_experiment(lab, guest, endless):
    assert guest.experiment(endless).owner == "local"
    for change in (guest.cancel, guest.resume, guest.retry, guest.delete):
        with pytest.raises(ForbiddenError, match="belongs to local"):
            change(endless)
    lab.delete(guest.submit(PID).id)
    assert lab.experiments(Listing(owner="guest")) == []


ABOUT_A_RESULT = {
    "episodes": (),
    "policy_file": (),
    "onnx_file": (),
    "q_table": (),
    "evaluate": (SIMPLE,),
    "path": (SIMPLE,),
    "trace": (SIMPLE,),
    "explain": (Question(state=[0]),),
    "calibration": (),
    "match": (0,),
}
BY_ID_ALONE = [
    *("experiment", "progress", "cancel", "resume", "retry", "delete", "run"),
    *("track", "geometry", "track_csv", "delete_track", "revoke_token"),
]
ABOUT_ANYTHING = ABOUT_A_RESULT | dict.fromkeys(BY_ID_ALONE, ()) | {"leaderboard": (Ranking(),)}


@pytest.mark.parametrize("method", ABOUT_ANYTHING)
def test_an_unknown_id_is_not_found(lab, method):
    with pytest.raises(NotFoundError, match="'nothing'"):
        getattr(lab, method)("nothing", *ABOUT_ANYTHING[method])


def test_an_unknown_experiment_cannot_be_watched(lab):
    with pytest.raises(NotFoundError, match="'nothing'"):
        next(lab.watch("nothing"))


def test_an_unfinished_run_has_no_result(lab, endless):
    for method, arguments in ABOUT_A_RESULT.items():
        with pytest.raises(ConflictError, match="has no result"):
            getattr(lab, method)(endless, *arguments)


def test_a_table_and_the_pid_export_as_onnx(lab, run):
    (pid,) = finished(lab, PID).runs
    for each in (run, pid):
        session = onnxruntime.InferenceSession(lab.onnx_file(each.id))
        assert json.loads(session.get_modelmeta().custom_metadata_map["spec"]) == each.spec


def test_a_finished_run_gives_what_it_learned(lab, run):
    assert lab.run(run.experiment_id).id == run.id
    assert fingerprint(Policy.from_npz(lab.policy_file(run.id)).arrays) == run.policy_sha256
    assert len(lab.q_table(run.id).states) == run.training.table_states
    assert 0 < lab.episodes(run.id)[-1].end_step <= run.steps
    assert lab.status().runs["succeeded"] >= 1


def test_new_laps_join_the_run_and_the_leaderboard(lab, run):
    assert lab.evaluate(run.id, SIMPLE) == run.laps
    (lap,) = lab.evaluate(run.id, LapRequest(track="montreal"))
    assert lab.run(run.id).laps == [*run.laps, lap]
    placings = lab.leaderboard("simple", Ranking())
    assert (run.id, run.laps[0].seconds) in [(each.run_id, each.seconds) for each in placings]
    with pytest.raises(NotFoundError, match="monaco"):
        lab.evaluate(run.id, LapRequest(track="monaco"))


def test_a_guests_laps_become_their_own_experiment(lab, guest, run):
    before = lab.run(run.id)
    laps = guest.evaluate(run.id, LapRequest(track="simple", direction="reverse"))
    (own,) = lab.experiments(Listing(owner="guest"))
    list(guest.watch(own.id))
    assert guest.run(own.id).laps == laps
    assert lab.run(run.id) == before
    guest.delete(own.id)


def test_a_trace_is_the_path_as_csv(lab, run):
    path = lab.path(run.id, SIMPLE)
    table = np.genfromtxt(lab.trace(run.id, SIMPLE).splitlines(), delimiter=",", names=True)
    assert table["x"] == pytest.approx(path["x"], abs=1e-3)
    with pytest.raises(ConflictError, match="evaluate it there first"):
        lab.path(run.id, IN_GAZEBO)


def test_a_run_explains_a_state_and_a_frame(lab, run):
    from_frame = lab.explain(run.id, Question(), frame_with_a_line())
    assert from_frame.chosen == lab.explain(run.id, Question(state=[5])).chosen
    assert len(from_frame.actions) == len(lab.q_table(run.id).actions)
    assert set(lab.calibration(run.id)) == set(METHODS)
    with pytest.raises(FieldError, match="state"):
        lab.explain(run.id, Question(hand=[3]))


def test_a_card_run_plays_a_sample_match(lab, run):
    cards = finished(lab, {"task": "chefs_hat", "agent": {"kind": "highest"}, "evaluate": {"matches": 10}})
    turns = lab.match(cards.id, 7)
    assert {turn.seat for turn in turns} == {0, 1, 2, 3}
    assert turns == lab.match(cards.id, 7) != lab.match(cards.id, 8)
    with pytest.raises(UserError, match="plays no matches"):
        lab.match(run.id, 0)


def test_a_foreign_table_becomes_a_run(lab):
    table = ForeignTable(rows=[60], actions="simple", sector_rule="floor", entries=[([-2], 1, 0.5)])
    experiment = lab.import_policy(table)
    list(lab.watch(experiment.id))
    (state,) = lab.q_table(experiment.id).states
    assert (state.sectors, state.values) == ([-2], [0, 0.5, 0])
    with pytest.raises(FieldError, match="rows"):
        lab.import_policy(table.model_copy(update={"rows": (10, 60)}))


def test_a_frame_is_perceived(lab):
    found = lab.perceive(frame_with_a_line(), FrameOptions(rows=[10, 60]))
    assert (found.points, found.state) == ([None, 129.5], [None, 5])
    assert b64decode(found.overlay_png).startswith(b"\x89PNG")
    with pytest.raises(UserError):
        lab.perceive(b"no picture", FrameOptions())


def test_a_track_is_imported_read_back_and_deleted(lab, guest):
    info = lab.import_track(CIRCLE, ImportOptions(name="ring"))
    assert info.length_m == pytest.approx(2 * np.pi * 20, rel=0.01)
    assert lab.track("ring") == info == lab.tracks()[-1]
    assert lab.geometry("ring").sha256 == info.sha256
    assert lab.import_track(lab.track_csv("ring").encode(), ImportOptions(name="ring")) == info
    with pytest.raises(ConflictError, match="a different track"):
        lab.import_track(EIGHT, ImportOptions(name="ring"))
    with pytest.raises(ForbiddenError):
        guest.delete_track("ring")
    assert lab.import_track(EIGHT, ImportOptions(name="ring", replace=True)).sha256 != info.sha256
    lab.delete_track("ring")
    assert all(track.built_in for track in lab.tracks())


def test_built_in_tracks_stay_and_bad_files_are_refused(lab):
    with pytest.raises(ConflictError, match="built-in"):
        lab.import_track(CIRCLE, ImportOptions(name="simple"))
    with pytest.raises(ConflictError, match="built-in"):
        lab.delete_track("simple")
    with pytest.raises(UserError):
        lab.import_track(b"no track", ImportOptions(name="bad"))


def test_only_an_admin_makes_tokens_and_sees_everyones(lab, guest):
    token = lab.create_token(TokenRequest(user="third"))
    listed = token.model_copy(update={"secret": None})
    assert token.secret
    assert listed in lab.tokens()
    assert listed not in guest.tokens()
    with pytest.raises(ForbiddenError):
        guest.create_token(TokenRequest(user="guest", admin=True))
    with pytest.raises(ForbiddenError):
        guest.revoke_token(token.id)
    lab.revoke_token(token.id)
    assert listed not in lab.tokens()


def test_evaluating_in_gazebo_needs_it_and_waits_for_the_laps(lab, tmp_path):
    lab.import_track(CIRCLE, ImportOptions(name="circle"))
    (run,) = finished(lab, PID | {"evaluate": {"tracks": ["circle"]}}).runs
    request = LapRequest(track="circle", simulator="gazebo")
    with pytest.raises(FieldError, match="redline gazebo up"):
        lab.evaluate(run.id, request)

    def laps():
        # A server hears of Gazebo a moment after it is up.
        with suppress(FieldError):
            return lab.evaluate(run.id, request)

    with ros_command(Command(tmp_path), "up", ready=gazebo_is_up):
        (lap,) = wait_for(laps, every=0.5)
    assert lap.simulator == "gazebo"
    assert lap.seconds == pytest.approx(run.laps[0].seconds, rel=0.02)
    assert lab.path(run.id, request)["travelled"][-1] >= 2 * np.pi * 19
