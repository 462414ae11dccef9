"""Backing up a stack's store, and restoring it."""

import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

from redline.errors import ConflictError, UnavailableError
from redline_cli.containers import Stack

_WRITERS = ("api", "scheduler", "worker")


def backup(stack: Stack, file: Path) -> None:
    api = stack.docker.api
    dump = api.exec_create(stack.containers("postgres")[0].id, ["pg_dump", "-U", "redline", "-Fc"])
    # A failed backup must not take the place of a good one.
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        complaints = b""
        draft.touch(mode=0o600)
        with draft.open("wb") as output:
            for data, complaint in api.exec_start(dump, stream=True, demux=True):
                output.write(data or b"")
                complaints += complaint or b""
        if api.exec_inspect(dump)["ExitCode"]:
            raise UnavailableError(f"the backup failed: {complaints.decode(errors='replace')}")
        draft.replace(file)


def restore(stack: Stack, file: Path) -> None:
    """Load beside the live database and then swap, so that a bad file changes nothing."""
    _require_empty(stack)
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            tar.add(file, "backup", filter=lambda entry: entry.replace(mode=0o644, deep=False))
        archive.seek(0)
        stack.containers("postgres")[0].put_archive("/tmp", archive)
    stack.sql("DROP DATABASE IF EXISTS restored")
    stack.sql("CREATE DATABASE restored")
    try:
        stack.in_postgres("pg_restore", "-U", "redline", "-d", "restored", "--exit-on-error", "/tmp/backup")
    finally:
        stack.containers("postgres")[0].exec_run(["rm", "/tmp/backup"], user="root")
    stack.sql("SELECT count(*) FROM runs", "restored")
    writers = [container for service in _WRITERS for container in stack.containers(service)]
    for container in writers:
        container.stop()
    try:
        _require_empty(stack)
        stack.sql("DROP DATABASE redline WITH (FORCE)", "postgres")
        stack.sql("ALTER DATABASE restored RENAME TO redline", "postgres")
    finally:
        for container in writers:
            container.start()
    _await_health(stack.containers("api")[0])


def _await_health(api: Any) -> None:
    """Its health check asks /healthz, which answers once an older backup has been migrated."""
    while api.health != "healthy":
        if api.status != "running" or api.health == "unhealthy" or api.attrs["RestartCount"]:
            log = api.logs(tail=5).decode(errors="replace")
            raise UnavailableError(f"the backup was restored, but the API does not start:\n{log}")
        time.sleep(0.2)
        api.reload()


def _require_empty(stack: Stack) -> None:
    if stack.sql("SELECT EXISTS (SELECT FROM experiments) OR EXISTS (SELECT FROM track_names)") != "f":
        raise ConflictError("this stack holds experiments or tracks, which a restore would replace")
