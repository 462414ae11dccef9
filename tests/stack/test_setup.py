"""The manual's ways to set a stack up, on hosts that have none of its images and keep their files private."""

import io
import re
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import docker
import pytest

from harness.command import ROOT, missing, wait_for
from harness.servers import Compose, free_port
from redline.client import Client
from redline_cli.containers import Stack

MANUAL = (ROOT / "docs" / "server.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
SMOOTH = (ROOT / "rewards" / "smooth.py").read_text()
# As the official image of version 18 is laid out, and with a uid that no image has.
OTHER_POSTGRES = """
FROM {image}
USER root
RUN sed -i -E 's/^(postgres:x):[0-9]+/\\1:4242/' /etc/passwd && chown -R postgres /var/run/postgresql
ENV PGDATA=/var/lib/postgresql/18/docker
VOLUME /var/lib/postgresql
"""


@contextmanager
def fresh_host(**settings):
    """A project with no image of its own. Docker's cache of layers keeps its build short."""
    Compose.build()
    project = f"redline-test-{secrets.token_hex(3)}"
    images = {"REDLINE_LAB_IMAGE": f"{project}-lab", "REDLINE_GAZEBO_IMAGE": f"{project}-gazebo"}
    host = Compose(project, **images, **settings)
    engine = docker.from_env()
    try:
        yield host
    finally:
        host("down", "--volumes", "--remove-orphans")
        for volume in engine.volumes.list(filters={"label": f"com.docker.compose.project={project}"}):
            volume.remove()
        for image in (*images.values(), f"{project}-postgres"):
            with suppress(docker.errors.ImageNotFound):
                engine.images.remove(image)


def follow(host, commands, home):
    """Run the manual's lines in a shell whose files are private."""
    script = commands.replace("docker compose", "deploy/compose").replace("~", str(home))
    return subprocess.check_output(["bash", "-ec", script], cwd=ROOT, env=host.env, umask=0o077, text=True)


def write_private(file, text):
    file.touch(mode=0o600)
    file.write_text(text)


def rewards_of(server):
    """Each reward's text, as the API's user reads it."""
    names = server("exec", "-T", "api", "ls", "/rewards").split()
    return {name: server("exec", "-T", "api", "cat", f"/rewards/{name}") for name in names}


@pytest.fixture(scope="module")
def rewards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rewards")
    folder.chmod(0o700)
    write_private(folder / "private.py", SMOOTH)
    return folder


@pytest.fixture(scope="module")
def server(rewards):
    """It has no worker, so whatever it finishes was done on another host."""
    with fresh_host(REDLINE_REWARDS=str(rewards), REDLINE_WORKERS="0") as host:
        host.admin_token = follow(host, BLOCKS[0], rewards.parent).splitlines()[-1]
        yield host


@pytest.fixture
def admin(server):
    return Client(server.url, server.admin_token)


def test_private_rewards_are_read_and_followed(server, admin, rewards):
    experiment = admin.submit({"reward": {"python": "private"}}).id
    admin.cancel(experiment)
    write_private(rewards / "private.py", SMOOTH + "# edited\n")
    write_private(rewards / "added.py", SMOOTH)
    write_private(rewards / "notes.txt", "not a reward")
    wait_for(lambda: rewards_of(server) == {"private.py": SMOOTH + "# edited\n", "added.py": SMOOTH})
    (rewards / "added.py").unlink()
    wait_for(lambda: server("exec", "-T", "api", "ls", "/rewards").split() == ["private.py"])


def test_make_up_copies_rewards_that_docker_cannot_reach(server, tmp_path):
    """As on root-squashed NFS, the user sees the folder and Docker's daemon does not."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("this user cannot make a mount namespace")
    (tmp_path / "home").touch()
    folder = tmp_path / "home" / "rewards"
    script = f"mount -t tmpfs none {tmp_path}; mkdir -p {folder}; echo '# far' >{folder}/far.py; make up"
    env = server.env | {"REDLINE_REWARDS": str(folder)}
    subprocess.run([*unshare, "sh", "-ec", script], cwd=ROOT, env=env, umask=0o077, check=True)
    assert rewards_of(server) == {"far.py": "# far\n"}


def test_a_worker_on_a_fresh_host_executes_a_run(server, admin, redline, tmp_path):
    network = docker.from_env().networks.get(f"{server.project}_published")
    address = network.attrs["IPAM"]["Config"][0]["Gateway"]
    try:
        socket.create_server((address, 0)).close()
    except OSError:
        missing("Docker's networks are not this machine's, as with Docker Desktop")
    shared = {
        "REDLINE_SHARE_ADDRESS": address,
        "REDLINE_POSTGRES_PORT": str(free_port()),
        "REDLINE_REDIS_PORT": str(free_port()),
    }
    (block,) = (block for block in BLOCKS if "remote-worker.yml" in block)
    on_the_server, on_the_other_host = block.split("# On the other host")
    server.env |= shared
    follow(server, on_the_server, tmp_path)
    with fresh_host(**shared, REDLINE_WORKERS="1", REDLINE_WORKER_MEMORY="3g") as remote:
        follow(remote, on_the_other_host, tmp_path)
        experiment = admin.submit({}).id
        assert list(admin.watch(experiment))[-1].state == "succeeded"
        assert [lap.completed for lap in admin.run(experiment).laps] == [True, True]

        # This shell has none of the settings that the first worker was started with.
        redline("stack", "scale", "worker=2", "--project", remote.project)
        workers = Stack(remote.project).containers("worker")
        assert [worker.attrs["HostConfig"]["Memory"] for worker in workers] == [3 * 2**30] * 2
        names = {worker.attrs["Config"]["Hostname"] for worker in workers}
        wait_for(lambda: set(admin.status().services["worker"]) == names, every=0.5)


def test_another_postgres_image_keeps_the_store_or_starts_a_new_one(server, admin):
    experiment = admin.submit({}).id
    stack = Stack(server.project)
    (postgres,) = stack.containers("postgres")
    recipe = OTHER_POSTGRES.format(image=postgres.attrs["Config"]["Image"])
    image = f"{server.project}-postgres"
    stack.docker.images.build(fileobj=io.BytesIO(recipe.encode()), tag=image, rm=True, network_mode="none")

    server("up", "--detach", "--wait", "postgres", REDLINE_POSTGRES_IMAGE=image)
    assert stack.in_postgres("id", "-u") == "4242"
    assert stack.sql(f"SELECT count(*) FROM experiments WHERE id = '{experiment}'") == "1"
    # Every release keeps the cluster at the top of the volume.
    mounts = stack.containers("postgres")[0].attrs["Mounts"]
    (top,) = (mount["Destination"] for mount in mounts if mount["Name"] == f"{server.project}_store")
    assert stack.sql("SHOW data_directory") == top

    server("down", "--volumes")
    server("up", "--detach", "--wait", "postgres", REDLINE_POSTGRES_IMAGE=image)
    assert stack.sql("SELECT to_regclass('experiments') IS NULL") == "t"
