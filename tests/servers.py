"""Real servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support import REDLINE, ROOT, missing, wait_for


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
        assert process.wait(60) == 0


class Compose:
    """The stack, under a project name and a port of its own."""

    def __init__(self, project):
        self.project, port = project, free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.env = os.environ | {"COMPOSE_PROJECT_NAME": project, "REDLINE_PORT": str(port)}

    def __call__(self, *arguments, **variables):
        command = [ROOT / "deploy" / "compose", *map(str, arguments)]
        return subprocess.check_output(command, env=self.env | variables, text=True)

    def token(self, *arguments):
        return self("exec", "-T", "api", "redline", "token", "create", *arguments).strip()

    def __enter__(self):
        if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
            missing("Docker is not running")
        try:
            subprocess.run(["make", "up"], cwd=ROOT, env=self.env, check=True, stdout=subprocess.DEVNULL)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self("down", "--volumes", "--remove-orphans")
