"""One run, and replays of its laps and matches."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response

from redline.driving.sensors.pictures import overlay, png_bytes
from redline.driving.sensors.render import view_from
from redline.driving.sensors.vision import line_points
from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.errors import NotFoundError, UserError
from redline.formats.arrays import Array
from redline.reporting.figures.run import figures_of, request_of
from redline.reporting.summaries import beside_pid
from redline.results import Explanation, Lap, Run
from redline.spec.questions import Question
from redline.tasks import TASKS
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.pages.rendering import page
from redline_api.rest.common import Lab
from redline_lab.store_lab import StoreLab

router = APIRouter(prefix="/runs/{run_id}", route_class=HeavyRoute)
Index = Annotated[int, Path(ge=0, lt=2**32)]
Step = Annotated[int, Query(ge=0)]
_BEFORE_FAILURE_STEPS = 20
_MAP_POINTS = 1500


@router.get("")
@heavy("quick", shared="user")
def run_page(request: Request, lab: Lab, run_id: str) -> Response:
    run = lab.run(run_id)
    laps = [(lap, *beside_pid(lab, run, lap)) for lap in run.laps]
    task = TASKS[run.spec["task"]]
    return page(request, "run", run=run, task=task, laps=laps, figures=figures_of(lab, run))


def _drive(lab: StoreLab, run_id: str, position: int) -> tuple[Run, Lap, Track, Array]:
    run = lab.run(run_id)
    if position >= len(run.laps):
        raise NotFoundError(f"run {run.id} has {len(run.laps)} laps")
    return run, run.laps[position], *lab.drive(run.id, request_of(run, position))


def _outline(x: Array, y: Array) -> str:
    stride = len(x) // _MAP_POINTS + 1
    return " ".join(f"{across:.2f},{-up:.2f}" for across, up in zip(x[::stride], y[::stride], strict=True))


@router.get("/laps/{position}")
@heavy("quick", shared="user", timeless=True)
def lap_replay(request: Request, lab: Lab, run_id: str, position: Index) -> Response:
    run, lap, track, trace = _drive(lab, run_id, position)
    last, begins = len(trace) - 1, int(np.argmax(trace["travelled"] >= (lap.lap - 1) * track.length_m))
    shown = np.concatenate([track.line, *track.outlines])
    low, high = (np.array([end(shown.real), end(shown.imag)]) for end in (np.min, np.max))
    pad = 0.04 * (high - low).max() + track.left_m.max()
    drawing = {
        "box": " ".join(f"{side:.1f}" for side in (low[0] - pad, -high[1] - pad, *(high - low + 2 * pad))),
        "road": _outline(track.line.real, track.line.imag),
        "width": float(np.mean(track.left_m + track.right_m)),
        "walls": " ".join(f"M {_outline(wall.real, wall.imag)} Z" for wall in track.outlines),
        "path": _outline(trace["x"], trace["y"]),
        "dot": 0.014 * (high - low).max(),
    }
    first = begins if lap.completed else max(last - _BEFORE_FAILURE_STEPS, 0)
    pause = round(1000 * DrivingSpec.checked(**run.spec).period_s)
    return page(request, "lap", run=run, lap=lap, drawing=drawing, last=last, first=first, pause=pause)


@router.get("/laps/{position}/view")
@heavy("quick", shared="user", timeless=True)
def lap_view(request: Request, lab: Lab, run_id: str, position: Index, step: Step) -> Response:
    run, _, _, trace = _drive(lab, run_id, position)
    spec = DrivingSpec.checked(**run.spec)
    step = min(step, len(trace) - 1)
    # A row holds the speeds that led to it, so the next one has those chosen here.
    following = trace[step + 1] if step + 1 < len(trace) else None
    frame = request.url.path.removesuffix("view") + f"frame?step={step}"
    return page(request, "lap_view", pose=trace[step], following=following, spec=spec, step=step, frame=frame)


@router.get("/laps/{position}/frame")
@heavy("quick", timeless=True)
def lap_frame(lab: Lab, run_id: str, position: Index, step: Step) -> Response:
    run, _, track, trace = _drive(lab, run_id, position)
    spec = DrivingSpec.checked(**run.spec)
    frame = view_from(track, trace[min(step, len(trace) - 1)], spec.camera)
    if spec.rows:
        frame = overlay(frame, spec.rows, line_points(frame, spec.rows, spec.camera))
    return Response(png_bytes(frame), media_type="image/png")


def _why(request: Request, lab: StoreLab, run_id: str, **question: object) -> Response:
    answer: Explanation | str
    try:
        answer = lab.explain(run_id, Question.checked(**question))
    except UserError as error:
        answer = str(error)
    return page(request, "why", answer=answer)


@router.get("/laps/{position}/why")
@heavy("quick", shared="user", timeless=True)
def lap_why(request: Request, lab: Lab, run_id: str, position: Index, step: Step) -> Response:
    run = _drive(lab, run_id, position)[0]
    return _why(request, lab, run_id, step=step, **request_of(run, position).model_dump())


@router.get("/matches/{number}")
@heavy("quick", shared="user", timeless=True)
def match_replay(request: Request, lab: Lab, run_id: str, number: Index) -> Response:
    turns = lab.match(run_id, number)
    first = next((step for step, turn in enumerate(turns) if turn.seat == 0), 0)
    return page(
        request,
        "match",
        run=lab.run(run_id),
        number=number,
        winner=turns[-1],
        first=first,
        last=len(turns) - 1,
    )


@router.get("/matches/{number}/view")
@heavy("quick", shared="user", timeless=True)
def match_view(request: Request, lab: Lab, run_id: str, number: Index, step: Step) -> Response:
    turns = lab.match(run_id, number)
    names = {turn.seat: turn.player for turn in turns}
    return page(request, "match_view", turn=turns[min(step, len(turns) - 1)], names=names, step=step)


@router.get("/matches/{number}/why")
@heavy("quick", shared="user", timeless=True)
def match_why(request: Request, lab: Lab, run_id: str, number: Index, step: Step) -> Response:
    if any(turn.seat for turn in lab.match(run_id, number)[step : step + 1]):
        return page(request, "why", answer="It is an opponent's turn.")
    return _why(request, lab, run_id, match=number, step=step)
