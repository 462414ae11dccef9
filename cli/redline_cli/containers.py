"""A Compose project's containers, through the Docker SDK."""

import os
import subprocess
from pathlib import Path
from typing import Any

import docker
from pydantic import BaseModel

from redline.errors import NotFoundError, UnavailableError, UserError

_LABEL = "com.docker.compose."
_SETTING = "redline.setting."
_ONE_SHOT = ("passwords", "store-owner")
_SCALABLE = ("worker", "gazebo")
_MOST_REPLICAS = 256


class Member(BaseModel):
    """One container of the stack, and its health."""

    service: str
    container: str
    state: str
    restarts: int


def _number(container: Any) -> int:
    return int(container.labels[f"{_LABEL}container-number"])


class Stack:
    """The containers of one Compose project on this host."""

    def __init__(self, project: str) -> None:
        self._project = project
        try:
            self.docker = docker.from_env(timeout=3600)
        except docker.errors.DockerException as error:
            raise UnavailableError(f"cannot reach Docker: {error}") from None

    def containers(self, service: str | None = None) -> list[Any]:
        labels = [f"{_LABEL}project={self._project}", f"{_LABEL}oneoff=False"]
        labels += [f"{_LABEL}service={service}"] if service else []
        found = self.docker.containers.list(all=True, filters={"label": labels}, ignore_removed=True)
        if not found:
            raise NotFoundError(
                f"project '{self._project}' has no {service or 'running'} container; try `make up`"
            )
        return sorted(found, key=lambda each: (each.labels[f"{_LABEL}service"], _number(each)))

    def status(self) -> list[Member]:
        return [
            Member(
                service=each.labels[f"{_LABEL}service"],
                container=each.name,
                state=each.health if each.status == "running" else each.status,
                restarts=each.attrs["RestartCount"],
            )
            for each in self.containers()
            if each.labels[f"{_LABEL}service"] not in _ONE_SHOT
        ]

    def scale(self, service: str, count: int) -> None:
        if service not in _SCALABLE or not 1 <= count <= _MOST_REPLICAS:
            raise UserError(f"{' and '.join(_SCALABLE)} can be scaled, from 1 to {_MOST_REPLICAS}")
        options = ["--detach", "--no-deps", "--no-recreate", "--no-build", "--scale", f"{service}={count}"]
        self._compose(self.containers(service)[0].labels, "up", *options, service)

    def _compose(self, labels: dict[str, str], *arguments: str) -> None:
        """Call Compose with the files and settings that made the container which has these labels."""
        folder = labels[f"{_LABEL}project.working_dir"]
        command = [str(Path(folder, "deploy", "compose")), "--project-name", self._project]
        for option, label in (("--file", "config_files"), ("--env-file", "environment_file")):
            files = labels.get(f"{_LABEL}project.{label}", "").split(",")
            command += [f"{option}={file}" for file in files if file]
        settings = {
            name.removeprefix(_SETTING): value for name, value in labels.items() if name.startswith(_SETTING)
        }
        try:
            done = subprocess.run(
                [*command, *arguments], env=os.environ | settings, capture_output=True, text=True
            )
        except OSError as error:
            raise UserError(f"cannot use {folder}, where the stack was started: {error.strerror}") from None
        if done.returncode:
            raise UserError(f"Compose failed: {done.stderr.strip()}")

    def in_postgres(self, *command: str) -> str:
        status, output = self.containers("postgres")[0].exec_run(command)
        if status:
            raise UserError(output.decode(errors="replace").strip())
        return str(output.decode().strip())

    def sql(self, statement: str, database: str = "redline") -> str:
        return self.in_postgres("psql", "-Atq", "-U", "redline", "-d", database, "-c", statement)
