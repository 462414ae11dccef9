"""What the routes depend on."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.dependencies.utils import get_dependant
from starlette.concurrency import run_in_threadpool

from redline.cards.spec import CardsSpec
from redline.driving.spec import DrivingSpec
from redline.errors import FieldError
from redline.results import Experiment
from redline.runtime.slow_work import announce_slow_work
from redline.spec.base import suggestion
from redline.spec.experiment import Heading
from redline.spec.experiment_file import decode_experiment
from redline_lab.store_lab import MANY_RUNS, StoreLab

_LONG_YAML_BYTES = 8192


class CardsExperiment(Heading, CardsSpec):
    """An experiment with `task: chefs_hat`."""


class DrivingExperiment(Heading, DrivingSpec):
    """An experiment, as JSON or YAML. Some defaults depend on other keys."""


class CsvResponse(Response):
    media_type = "text/csv"


def body_of(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    """The OpenAPI description of a body that a route reads for itself."""
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema} for kind in media_types}}}


EXPERIMENT_BODY = body_of(
    {"anyOf": [{"$ref": f"#/components/schemas/{task}Experiment"} for task in ("Driving", "Cards")]},
    "application/json",
    "application/yaml",
)
FILE_BODY = body_of({"type": "string", "format": "binary"}, "application/octet-stream")


async def refuse_unknown_options(request: Request) -> None:
    """FastAPI ignores a query parameter that a route does not take."""
    if request.query_params:
        known = _query_keys(request.scope["endpoint"], frozenset(request.path_params))
        for key in request.query_params.keys() - known:
            hint = suggestion(key, known) if known else "this route takes none"
            raise FieldError(key[:100], f"unknown query parameter; {hint}")


@cache
def _query_keys(endpoint: Callable[..., Any], path_keys: frozenset[str]) -> set[str]:
    keys: set[str] = set()
    for field in get_dependant(path="", call=endpoint).query_params:
        keys.update(getattr(field.field_info.annotation, "model_fields", [field.alias]))
    return keys - path_keys


async def _lab(request: Request) -> StoreLab:
    return StoreLab(request.app.state.database, request.state.user, request.app.state.quota)


async def _upload(request: Request) -> bytes:
    return await request.body()


def decode(data: bytes, *, is_json: bool) -> Any:
    if not is_json and len(data) > _LONG_YAML_BYTES:
        announce_slow_work()
    return decode_experiment(data, is_json=is_json)


def whole_experiment(lab: StoreLab, experiment_id: str) -> Experiment:
    if sum(lab.progress(experiment_id).counts.values()) > MANY_RUNS:
        announce_slow_work()
    return lab.experiment(experiment_id)


async def _experiment(request: Request) -> Any:
    is_json = "json" in request.headers.get("content-type", "")
    return await run_in_threadpool(decode, await request.body(), is_json=is_json)


Lab = Annotated[StoreLab, Depends(_lab)]
Upload = Annotated[bytes, Depends(_upload)]
Body = Annotated[Any, Depends(_experiment)]
