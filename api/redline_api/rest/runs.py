"""One run and what it learned."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from redline.driving.q_table import q_table_csv
from redline.formats.arrays import Array
from redline.results import Episodes, Experiment, Lap, QTable, Run
from redline.spec.laps import LapRequest
from redline.spec.options import PolicyOptions
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import CsvResponse, Lab
from redline_api.rest.experiments import WAKES

router = APIRouter(prefix="/runs/{run_id}", tags=["runs"], route_class=HeavyRoute)
_CHUNK_BYTES = 2**20


class _Download(Response):
    media_type = "application/octet-stream"


@router.get("")
def show_run(lab: Lab, run_id: str) -> Run:
    return lab.run(run_id)


@router.get("/q-table", response_model=QTable, responses={200: {"content": {"text/csv": {}}}})
@heavy("slow", timeless=True)
def q_table(lab: Lab, run_id: str, format: Literal["json", "csv"] = "json") -> QTable | Response:
    table = lab.q_table(run_id)
    return CsvResponse(q_table_csv(table)) if format == "csv" else table


@router.get("/policy", response_class=_Download)
@heavy("quick", timeless=True)
def policy(lab: Lab, run_id: str, options: Annotated[PolicyOptions, Query()]) -> Response:
    """The learned values and the spec as an `.npz`, or a whole driver as an `.onnx`."""
    return _Download(lab.onnx_file(run_id) if options.format == "onnx" else lab.policy_file(run_id))


@router.get("/episodes")
def episodes(lab: Lab, run_id: str) -> list[Episodes]:
    return lab.episodes(run_id)


@router.get("/laps")
def laps(lab: Lab, run_id: str) -> list[Lap]:
    return lab.run(run_id).laps


@router.post(
    "/evaluate", dependencies=WAKES, response_model=list[Lap], responses={202: {"model": Experiment}}
)
@heavy("api", shared="user", timeless=True, wakes=True)
def evaluate(lab: Lab, run_id: str, request: LapRequest) -> list[Lap] | Response:
    """Fast laps are timed now, and stored. Laps in Gazebo become an experiment."""
    if request.simulator == "fast":
        return lab.evaluate(run_id, request)
    experiment = lab.submit(request.as_experiment(lab.run(run_id).id))
    return Response(experiment.model_dump_json(), 202, media_type="application/json")


@router.get("/trace", response_class=CsvResponse)
@heavy("slow", timeless=True)
def trace(lab: Lab, run_id: str, request: Annotated[LapRequest, Query()]) -> Response:
    """A lap as `t,x,y,yaw,v,w`, a row per step."""
    return StreamingResponse(lab.trace_chunks(run_id, request), media_type=CsvResponse.media_type)


def _npz_chunks(rows: Array) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        np.savez(file, trace=rows)
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


@router.get("/path", response_class=_Download)
@heavy("slow", timeless=True)
def path(lab: Lab, run_id: str, request: Annotated[LapRequest, Query()]) -> Response:
    """The same lap at full precision, as an `.npz` with one record array."""
    _, rows = lab.drive(run_id, request)
    return StreamingResponse(_npz_chunks(rows), media_type=_Download.media_type)
