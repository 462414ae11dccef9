"""Real servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from harness.command import PATIENCE_SECONDS, REDLINE, ROOT, missing, wait_for
from redline.errors import UserError
from redline_gazebo.server import gazebo_prefix
from redline_ros.debian import require_rospy
from redline_ros.graph import survey


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/healthz").is_success


@contextmanager
def postgres():
    """The URL of a new cluster, less the database's name."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        missing("Postgres is not installed")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(
                [*command, "-D", folder], user=user, cwd="/", check=True, stdout=subprocess.DEVNULL
            )

        control = Path(initdb).resolve().with_name("pg_ctl")
        run(initdb, "-U", "redline", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(control, "start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield f"postgresql+psycopg://redline@127.0.0.1:{port}"
        finally:
            run(control, "stop", "-m", "immediate")


@contextmanager
def serving(command, *options):
    """`redline serve` on a command's store."""
    port = free_port()
    process = subprocess.Popen([REDLINE, "serve", "--port", str(port), *options], env=command.env)
    try:
        wait_for(lambda: healthy(f"http://127.0.0.1:{port}") or process.poll() is not None)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0


def require_gazebo():
    try:
        gazebo_prefix()
        require_rospy()
    except UserError as error:
        missing(str(error))


@contextmanager
def ros_command(command, *arguments, ready):
    """A `redline gazebo` command, which must leave no process behind."""
    require_gazebo()
    process = psutil.Popen([REDLINE, "gazebo", *arguments], env=command.env)
    try:
        wait_for(lambda: ready() or process.poll() is not None, every=0.2)
        assert process.poll() is None
        yield process
    finally:
        family = process.children(recursive=True) if process.poll() is None else []
        process.terminate()
        process.wait(PATIENCE_SECONDS)
        wait_for(lambda: not any(map(is_running, family)))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def gazebo_is_up():
    alive = survey()
    return alive.get("gazebo") and alive.get("perception")


class Compose:
    """The stack, under a project name and a port of its own."""

    def __init__(self, project, **settings):
        port = free_port()
        self.project = project
        self.url = f"http://127.0.0.1:{port}"
        self.env = os.environ | {"COMPOSE_PROJECT_NAME": project, "REDLINE_PORT": str(port)} | settings

    def __call__(self, *arguments, **variables):
        command = [ROOT / "deploy" / "compose", *map(str, arguments)]
        return subprocess.check_output(command, env=self.env | variables, text=True)

    def token(self, *arguments):
        return self("exec", "-T", "api", "redline", "token", "create", *arguments).strip()

    @staticmethod
    def build():
        if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
            missing("Docker is not running")
        built = subprocess.run([ROOT / "deploy" / "build"], capture_output=True, text=True)
        if built.returncode == os.EX_UNAVAILABLE:
            missing(built.stderr.splitlines()[-1])
        assert built.returncode == 0, built.stdout + built.stderr

    def __enter__(self):
        self.build()
        try:
            subprocess.run(["make", "up"], cwd=ROOT, env=self.env, check=True, stdout=subprocess.DEVNULL)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self("down", "--volumes", "--remove-orphans")
