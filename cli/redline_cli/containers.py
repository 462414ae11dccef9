"""A Compose project's containers, through the Docker SDK."""

from typing import Any

import docker
from pydantic import BaseModel

from redline.errors import NotFoundError, UnavailableError, UserError

_LABEL = "com.docker.compose."
_SCALABLE = ("worker", "gazebo")
_MOST_REPLICAS = 256


class Member(BaseModel):
    service: str
    container: str
    state: str
    restarts: int


def _number(container: Any) -> int:
    return int(container.labels[f"{_LABEL}container-number"])


class Stack:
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
            if each.labels[f"{_LABEL}service"] != "passwords"
        ]

    def scale(self, service: str, count: int) -> None:
        if service not in _SCALABLE or not 1 <= count <= _MOST_REPLICAS:
            raise UserError(f"{' and '.join(_SCALABLE)} can be scaled, from 1 to {_MOST_REPLICAS}")
        present = self.containers(service)
        for container in present[count:]:
            container.stop()
            container.remove()
        for extra in range(count - len(present)):
            self._clone(present[0], service, _number(present[-1]) + 1 + extra)

    def _clone(self, model: Any, service: str, number: int) -> None:
        labels = model.labels | {f"{_LABEL}container-number": str(number)}
        config = model.attrs["Config"] | {
            "Hostname": "",
            "Labels": labels,
            "HostConfig": model.attrs["HostConfig"],
        }
        name = model.name.rstrip("0123456789") + str(number)
        clone = self.docker.containers.get(self.docker.api.create_container_from_config(config, name)["Id"])
        for network in (
            model.attrs["NetworkSettings"]["Networks"].keys() - clone.attrs["NetworkSettings"]["Networks"]
        ):
            self.docker.networks.get(network).connect(clone, aliases=[service])
        clone.start()

    def in_postgres(self, *command: str) -> str:
        status, output = self.containers("postgres")[0].exec_run(command)
        if status:
            raise UserError(output.decode(errors="replace").strip())
        return str(output.decode().strip())

    def sql(self, statement: str, database: str = "redline") -> str:
        return self.in_postgres("psql", "-Atq", "-U", "redline", "-d", database, "-c", statement)
