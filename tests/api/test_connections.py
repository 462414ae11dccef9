"""Proxies, streams, ports and uploads."""

import socket
import sqlite3
from contextlib import closing

import httpx
import pytest

from harness.command import Command, wait_for
from harness.inputs import SHAPES, outline_csv
from harness.servers import free_port, healthy
from redline.client import Client
from redline.errors import FieldError, UserError
from redline.spec.options import ImportOptions


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize("variable", ["http_proxy=http", "ALL_PROXY=socks5"])
def test_loopback_is_never_proxied(server, monkeypatch, host, variable):
    name, scheme = variable.split("=")
    for exempt in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(exempt, raising=False)
    monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{free_port()}")
    assert Client(server.url.replace("127.0.0.1", host), server.token).tokens()


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks9://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="proxy"):
        Client("http://lab.invalid", "token")


def test_the_client_keeps_an_errors_field(server):
    with pytest.raises(FieldError, match=r"^agent\.discount: should") as refusal:
        server.client.validate({"agent": {"discount": 7}})
    assert refusal.value.field == "agent.discount"


@pytest.mark.parametrize(
    "path", ["status?all=1", "tracks/simple/figure?formt=pdf", "experiments?stat=failed"]
)
def test_an_unknown_query_parameter_is_refused(server, path):
    answer = server.http.get(path)
    assert (answer.status_code, answer.json()["field"]) == (422, path.split("?")[1].split("=")[0])


def test_revoking_a_token_ends_its_stream(server):
    token = server.http.post("tokens", json={"user": "watcher"}).json()
    experiment = server.client.submit({"steps": 10**12}).id
    headers = {"Authorization": f"Bearer {token['secret']}"}
    with server.http.stream("GET", f"experiments/{experiment}/events", headers=headers) as stream:
        server.client.revoke_token(token["id"])
        assert sum(1 for _, _ in zip(stream.iter_lines(), range(200), strict=False)) < 200
    assert server.client.cancel(experiment).state == "cancelled"


def test_a_dropped_upload_logs_no_traceback(redline):
    token, port = redline("token", "create", "user").strip(), free_port()
    process = redline.start("serve", "--port", port, "--jobs", 0)
    wait_for(lambda: healthy(f"http://127.0.0.1:{port}"))
    with socket.create_connection(("127.0.0.1", port)) as link:
        head = f"Host: a\r\nAuthorization: Bearer {token}\r\nContent-Length: 99\r\nExpect: 100-continue"
        link.sendall(f"POST /api/v1/experiments HTTP/1.1\r\n{head}\r\n\r\n".encode())
        assert b"100 Continue" in link.recv(100)
    assert httpx.get(f"http://127.0.0.1:{port}/healthz").is_success
    process.terminate()
    assert "Traceback" not in process.communicate()[1]


def test_a_busy_port_gets_one_message_and_no_link(server, redline):
    (line,) = redline("serve", "--port", httpx.URL(server.url).port, status=2).splitlines()
    assert "cannot listen" in line


def test_jobs_are_refused_where_they_mean_nothing(server, redline):
    file = redline.file({})
    remote = Command(redline.folder, REDLINE_SERVER=server.url, REDLINE_TOKEN=server.token)
    assert "--jobs" in remote("run", file, "--jobs", 2, status=2)
    assert "--jobs" in redline("run", file, "--jobs", 2, "--detach", status=2)


def test_the_store_is_one_whole_file_even_while_another_command_has_it_open(server, finished):
    (file,) = server.local.folder.glob("home/*.sqlite")
    # Bytes 18 and 19 are 2 in a file that needs a write-ahead log beside it.
    data = file.read_bytes()
    assert data[18:20] == b"\1\1"
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(data)
        assert (finished.id,) in copy.execute("SELECT id FROM experiments").fetchall()


def test_replays_and_figures_outlive_their_tracks_name(server):
    options = ImportOptions(name="passing", replace=True)
    server.client.import_track(outline_csv(SHAPES["circle"]).encode(), options)
    experiment = server.client.submit({"track": "passing"}).id
    list(server.client.watch(experiment))
    pages = [
        f"{server.url}/runs/{experiment}-0/laps/3{part}" for part in ("", "/frame?step=9", "/why?step=9")
    ]
    pages.append(f"runs/{experiment}-0/figures/path-3")
    before = [server.http.get(page).raise_for_status().content for page in pages]
    server.client.import_track(outline_csv(SHAPES["eight"]).encode(), options)
    assert [server.http.get(page).content for page in pages] == before
    server.client.delete_track("passing")
    assert [server.http.get(page).content for page in pages] == before
