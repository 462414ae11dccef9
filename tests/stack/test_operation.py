import json
import re
import shutil
import subprocess

import docker
import pytest

from harness.command import ROOT, Command, finish, missing, wait_for
from harness.servers import healthy
from redline.errors import ConflictError, UserError
from redline.spec.experiment_file import read_experiment
from redline.spec.laps import LapRequest
from redline_cli.backups import backup, restore
from tests.readme import SERVER, follow


def test_only_the_api_is_published_and_no_service_runs_as_root(stack):
    for container in stack.containers():
        host = container.attrs["HostConfig"]
        service = container.labels["com.docker.compose.service"]
        addresses = [each["HostIp"] for port in (host["PortBindings"] or {}).values() for each in port]
        assert addresses == (["127.0.0.1"] if "-api-" in container.name else [])
        if service == "store-owner":
            assert container.status == "exited"
        else:
            assert container.attrs["Config"]["User"] not in ("", "root", "0")
        if service in ("store-owner", "rewards"):
            assert (host["NetworkMode"], host["CapDrop"]) == ("none", ["ALL"])
        else:
            assert not host["CapAdd"]
        binds = [mount["RW"] for mount in container.attrs["Mounts"] if mount["Type"] != "volume"]
        assert binds == ([False] if service == "rewards" else [])


def test_the_study_by_curl_matches_the_embedded_one(compose, stack, client, token, lab):
    if not shutil.which("curl"):
        missing("curl is not installed")
    study = ROOT / "examples" / "study.yaml"
    curl = ["curl", "-sf", "-H", f"Authorization: Bearer {token}", "--data-binary", f"@{study}"]
    experiment = json.loads(subprocess.check_output([*curl, f"{compose.url}/api/v1/experiments"]))["id"]
    assert list(client.watch(experiment))[-1].state == "succeeded"
    embedded = finish(lab, read_experiment(study))
    assert [(run.policy_sha256, run.laps) for run in client.experiment(experiment).runs] == [
        (run.policy_sha256, run.laps) for run in embedded.runs
    ]
    assert all(json.loads(line) for line in stack.containers("worker")[0].logs(tail=5).splitlines())


def test_scaling_adds_and_removes_workers(compose, stack, client, redline):
    redline("stack", "scale", "worker=3", "--project", compose.project)
    name = stack.containers("worker")[2].attrs["Config"]["Hostname"]
    wait_for(lambda: name in client.status().services["worker"], every=0.5)
    stack.scale("worker", 2)
    assert len(stack.containers("worker")) == 2


def test_a_backup_restores_into_an_empty_stack(compose, stack, client, tmp_path):
    experiment = client.submit({"reward": {"python": "smooth"}}).id
    list(client.watch(experiment))
    before = client.experiment(experiment), client.q_table(experiment)
    backup(stack, tmp_path / "backup")
    with pytest.raises(ConflictError):
        restore(stack, tmp_path / "backup")
    compose("down", "--volumes")
    compose("up", "--detach", "--wait")
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:-500])
    with pytest.raises(UserError, match="pg_restore"):
        restore(stack, tmp_path / "cut")
    restore(stack, tmp_path / "backup")
    assert healthy(compose.url)
    assert (client.experiment(experiment), client.q_table(experiment)) == before


def test_a_gazebo_that_cannot_render_never_comes_up(stack):
    (gazebo,) = stack.containers("gazebo")
    # Its renderer finds no OpenGL driver.
    broken = stack.docker.containers.run(
        gazebo.image,
        gazebo.attrs["Config"]["Cmd"],
        environment={"__GLX_VENDOR_LIBRARY_NAME": "absent", "GALLIUM_DRIVER": "absent"},
        network_mode="none",
        detach=True,
    )
    try:
        assert broken.wait(timeout=600)["StatusCode"] != 0
        assert b"selfcheck" in broken.logs()
        with pytest.raises(docker.errors.NotFound):
            broken.get_archive("/tmp/redline-alive")
    finally:
        broken.remove(force=True)


def test_a_fast_trained_driver_laps_in_gazebo(client):
    wait_for(lambda: {"gazebo", "perception"} <= client.status().services.keys(), every=1)
    experiment = client.submit({"track": "nurburgring", "evaluate": {"tracks": ["simple"]}}).id
    list(client.watch(experiment))
    request = LapRequest(track="simple", simulator="gazebo")
    (lap,) = client.evaluate(experiment, request)
    assert lap.seconds == pytest.approx(client.run(experiment).laps[0].seconds, rel=0.01)
    assert len(client.trace(experiment, request).splitlines()) == pytest.approx(20 * lap.seconds, abs=4)


def test_the_readmes_server_commands_work(compose, client, tmp_path):
    start, _, sign_in = (
        re.search(r"(?<=compose )[^)]*|$", line)[0].split() for line in SERVER.splitlines()[:3]
    )
    compose(*start)
    redline = Command(tmp_path, REDLINE_SERVER=compose.url, REDLINE_TOKEN=compose(*sign_in))
    wait_for(lambda: {"gazebo", "perception"} <= client.status().services.keys(), every=1)
    *_, lap = follow(redline, SERVER)
    assert re.search(r"mine gazebo +\d+\.\d s", lap)
