"""Heavy requests: admitted in turns, shared, and dropped with their clients."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest

from harness.command import Command, finish, wait_for
from harness.servers import free_port, healthy
from redline.client import Client
from redline.spec.laps import LapRequest
from redline.spec.options import TokenRequest
from redline_api.heavy.pool import MAX_REQUESTS_PER_USER
from redline_db.database import Database
from redline_lab.store_lab import StoreLab

PID = {"agent": {"kind": "pid", "speed": 0.5}, "evaluate": {"tracks": ["simple"]}}


@pytest.fixture
def api(tmp_path):
    lab = StoreLab(Database.embedded(tmp_path / "home"))
    tokens = {name: lab.create_token(TokenRequest(user=name)).secret for name in ("ann", "ben")}
    run = finish(lab, PID).runs[0]
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = Command(tmp_path, TMPDIR=str(tmp_path))
    with closing(lab), command.running("serve", "--port", port, "--jobs", 0) as process, ExitStack() as links:
        wait_for(lambda: healthy(url))

        def get(user, path):
            return httpx.get(url + path, headers={"Authorization": f"Bearer {tokens[user]}"}, timeout=600)

        def hold(user, path):
            """A request whose answer is not read."""
            link = links.enter_context(socket.create_connection(("127.0.0.1", port)))
            link.sendall(
                f"GET {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {tokens[user]}\r\n\r\n".encode()
            )
            return link

        def jobs():
            lines = get("ann", "/metrics").text.splitlines()
            return [int(float(line.split()[1])) for line in lines if line.startswith("redline_heavy_jobs")]

        def children():
            found = []
            for each in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    found += [each] * ("redline_api.child" in each.cmdline())
            return found

        trace = f"/api/v1/runs/{run.id}/trace?track=montreal&laps="
        yield SimpleNamespace(**locals())


def stuck(api):
    """Ann's request, in a child that will never answer it."""
    link = api.hold("ann", f"{api.trace}100")
    (child,) = wait_for(api.children)
    child.suspend()
    return link, child


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_identical_requests_share_work_which_ends_with_the_last_client(api):
    first, child = stuck(api)
    second = api.hold("ben", f"{api.trace}100")
    other = api.hold("ann", f"{api.trace}99")
    wait_for(lambda: api.jobs() == [1, 1])
    first.close()
    other.close()
    wait_for(lambda: api.jobs() == [1, 0])
    assert api.get("ben", f"{api.trace}1").is_success
    assert not ended(child)
    second.close()
    wait_for(lambda: ended(child) and api.jobs() == [0, 0])
    assert api.get("ann", f"{api.trace}1").is_success


def test_a_full_queue_refuses_only_its_user_and_the_client_rides_it_out(api):
    first, _ = stuck(api)
    tracks = range(MAX_REQUESTS_PER_USER - 1)
    links = [api.hold("ann", f"/api/v1/tracks/generated-{number}/figure") for number in tracks]
    wait_for(lambda: api.jobs() == [1, len(links)])
    refusal = api.get("ann", f"{api.trace}1")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "2")
    assert str(MAX_REQUESTS_PER_USER) in refusal.json()["detail"]
    assert api.get("ann", f"/runs/{api.run.id}").headers["Refresh"] == "2"
    for path in ("/healthz", "/sign-in", "/", "/api/v1/experiments"):
        assert api.get("ann", path).is_success
    expected = api.get("ben", f"{api.trace}1").raise_for_status().text

    refused = threading.Event()
    with closing(Client(api.url, api.tokens["ann"])) as client, ThreadPoolExecutor() as threads:
        client._http.event_hooks["response"].append(lambda answer: answer.is_error and refused.set())
        asking = threads.submit(client.trace, api.run.id, LapRequest(track="montreal"))
        wait_for(refused.is_set)
        for link in (*links, first):
            link.close()
        assert asking.result() == expected


def test_a_lost_child_fails_its_request_alone(api):
    link, child = stuck(api)
    child.kill()
    assert b" 503 " in link.recv(100)
    assert api.get("ann", f"{api.trace}1").is_success


def test_long_answers_are_whole_and_no_child_outlives_a_killed_api(api):
    request = LapRequest(track="montreal", laps=3)
    with closing(Client(api.url, api.tokens["ann"])) as client:
        text = client.trace(api.run.id, request)
        path = client.path(api.run.id, request)
    assert (path == api.lab.path(api.run.id, request)).all()
    rows = text.splitlines()[1:]
    assert len(text) > 2**20 and len(rows) == len(path)
    assert float(rows[-1].split(",")[0]) == pytest.approx(0.05 * (len(path) - 1))
    children = api.children()
    children[0].parent().kill()
    wait_for(lambda: all(map(ended, children)))
    assert not list(api.tmp_path.glob("redline-api-*"))


def test_a_deleted_runs_replay_is_let_go(api):
    assert api.get("ann", f"/runs/{api.run.id}/laps/0/view?step=5").is_success
    assert list(api.tmp_path.glob("redline-api-*/drive.*"))
    api.lab.delete(api.run.experiment_id)
    wait_for(lambda: not list(api.tmp_path.glob("redline-api-*/drive.*")))
    assert api.get("ann", f"/runs/{api.run.id}/laps/0/view?step=5").status_code == 404


def test_a_large_sweep_is_submitted_once_by_a_child(api):
    with closing(Client(api.url, api.tokens["ann"])) as client:
        experiment = client.submit({"sweep": {"seed": list(range(600))}})
        assert api.children()
        assert len(client.experiment(experiment.id).runs) == 600
        assert [each.owner for each in client.experiments()] == ["ann", "local"]


def test_every_stream_hears_of_its_own_experiment(api):
    cancelled, deleted = (api.lab.submit({}).id for _ in range(2))
    with (
        httpx.Client(headers={"Authorization": f"Bearer {api.tokens['ann']}"}, timeout=600) as http,
        ExitStack() as stack,
    ):
        streams = [
            stack.enter_context(http.stream("GET", f"{api.url}/api/v1/experiments/{each}/events"))
            for each in (cancelled, cancelled, deleted)
        ]
        api.lab.cancel(cancelled)
        api.lab.delete(deleted)
        assert [b'"cancelled"' in stream.read() for stream in streams] == [True, True, False]
