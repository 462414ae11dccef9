import re
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import httpx
import numpy as np
import pytest

from harness.command import ROOT, Command, wait_for
from harness.inputs import SHAPES, outline_csv
from harness.servers import serving
from redline.driving.foreign.tables import ForeignTable
from redline.driving.sensors.pictures import png_bytes, read_frame
from redline.errors import ForbiddenError
from redline.spec.options import FrameOptions


def test_every_route_needs_a_token(server):
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*?}", "x", path)) for path in paths for method in paths[path]]
    guarded = [route for route in routes if route[1].startswith("/api/v1")] + [("get", "/metrics")]
    assert len(guarded) > 25
    with httpx.Client(base_url=server.url, timeout=None) as http:
        for method, path in guarded:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert http.request(method, path, content="{", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"agent": {"discount": 7}}, "agent.discount"),
        ({"track": "monaco"}, "track"),
        ({"parent": "none"}, "parent"),
        ({"sweep": {"seed": [0] * 200, "steps": [1] * 200}}, "sweep"),
    ],
)
@pytest.mark.parametrize("route", ["experiments", "experiments/validate"])
def test_a_bad_spec_names_its_field(server, route, body, field):
    response = server.http.post(route, json=body)
    assert (response.status_code, response.json()["field"]) == (422, field)


def test_oversized_bodies_are_refused(server):
    assert server.http.post("experiments", content=b" " * 300_000).status_code == 413
    assert server.http.post("experiments", content=iter([b" " * 300_000])).status_code == 413
    endless = server.http.post("experiments", content="track: &a [*a]")
    assert "aliases expand" in endless.json()["detail"]


def test_yaml_is_sized_without_running(server):
    size = server.http.post(
        "experiments/validate", content=(ROOT / "examples/study.yaml").read_bytes()
    ).json()
    assert (size["runs"], size["steps"]) == (54, 108_000_000)


def test_a_finished_run_can_be_read_and_continued(server, finished):
    run = finished.runs[0]
    assert server.http.get(f"runs/{run.id}/laps").json()[0]["completed"]
    assert server.http.get(f"runs/{run.id}/episodes").json()[-1]["end_step"] <= run.steps
    assert server.http.get(f"runs/{run.id}/q-table?format=csv").text.startswith("sector_row_60,")
    child = server.http.post(f"runs/{run.id}/continue", json={"steps": 1000})
    assert (child.status_code, child.json()["runs"][0]["spec"]["parent"]) == (202, run.id)
    assert 'redline_runs{state="succeeded"}' in server.http.get(f"{server.url}/metrics").text


def test_commands_give_the_same_answers_against_a_server(server, finished, tmp_path):
    remote = Command(tmp_path, REDLINE_SERVER=server.url, REDLINE_TOKEN=server.token)
    remote("track", "import", remote.file(outline_csv(SHAPES["eight"]), "a.csv"), "--name", "eight")
    result = remote.json("run", remote.file({"evaluate": {"tracks": ["eight"]}}))
    (run,) = result["runs"]
    assert run["policy_sha256"] == finished.runs[0].policy_sha256
    for command in (
        ("show", result["id"]),
        ("evaluate", run["id"], "--track", "simple"),
        ("trace", run["id"], "--track", "eight"),
        ("track", "list"),
        ("track", "export", "eight"),
        ("track", "leaderboard", "eight"),
        ("token", "list"),
    ):
        assert remote(*command) == server.local(*command)
    assert (tmp_path / remote("export", run["id"]).strip()).stat().st_size
    remote("delete", result["id"])
    assert "no experiment" in remote("show", result["id"], status=2)
    assert not (tmp_path / "home").exists()


def test_a_foreign_table_arrives_as_plain_data(server):
    table = ForeignTable(rows=[60], actions="simple", sector_rule="floor", entries=[([-2], 1, 0.5)])
    experiment = server.client.import_policy(table)
    list(server.client.watch(experiment.id))
    (state,) = server.client.q_table(experiment.id).states
    assert (state.sectors, state.values) == ([-2], [0, 0.5, 0])


def test_a_revoked_token_stops_working(server):
    token = server.http.post("tokens", json={"user": "guest"}).json()
    guest = type(server.client)(server.url, token["secret"])
    assert [each.user for each in guest.tokens()] == ["guest"]
    server.client.revoke_token(token["id"])
    with pytest.raises(ForbiddenError):
        guest.tokens()


def test_a_stopping_server_checkpoints_and_requeues(redline, lab):
    experiment = lab.submit({"steps": 10**11})
    with serving(redline):
        wait_for(lambda: lab.run(experiment.id).steps)
    assert lab.run(experiment.id).state == "queued"


def test_schemathesis_finds_no_server_error(redline, lab):
    # Without workers, so that the experiments that it invents stay in the queue.
    token = redline("token", "create", "fuzzer").strip()
    with serving(redline, "--jobs", "0") as url:
        options = "--checks not_a_server_error,response_schema_conformance --seed 1"
        options += " --max-examples 15 --request-timeout 600"
        # Revoking its own token would leave the rest untested, and these streams would never end.
        options += " --exclude-path-regex /tokens/|/events --phases examples,coverage,fuzzing"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        header = ["--header", f"Authorization: Bearer {token}"]
        assert subprocess.run([*command, *options.split(), *header], cwd=redline.folder).returncode == 0


def test_an_uploaded_frame_gives_points_state_and_overlay(server):
    frame = np.zeros((240, 320, 3), np.uint8)
    frame[140:, 60:70] = (220, 10, 10)
    found = server.client.perceive(png_bytes(frame), FrameOptions())
    assert (found.points, found.state) == ([None, 129.5, 129.5], [None, 5, 5])
    assert read_frame(b64decode(found.overlay_png)).shape == (480, 640, 3)
    assert server.http.post("perception", content=png_bytes(frame)[:200]).status_code == 422


def test_asking_for_gazebo_where_there_is_none_says_how_to_start_it(server, redline):
    assert (
        "docker compose up" in server.http.post("experiments", json={"simulator": "gazebo"}).json()["detail"]
    )
    assert "redline gazebo up" in redline("run", redline.file("simulator: gazebo"), status=2)
