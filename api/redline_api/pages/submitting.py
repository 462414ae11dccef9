"""The form that submits an experiment. Ticking several values of a key sweeps it."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterable
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import FormData

from redline.driving.controllers.base import DRIVERS
from redline.driving.sensors.base import SENSORS
from redline.driving.spec import ACTION_SETS
from redline.errors import FieldError, UserError
from redline.spec.base import overlay
from redline.spec.experiment import with_key
from redline.spec.laps import POINT_ROWS, VEHICLES, SimulatorName
from redline.spec.limits import MAX_RUNS
from redline.tasks import TASKS
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.pages.rendering import page, redirect
from redline_api.rest.common import Lab, decode
from redline_api.rest.experiments import WAKES
from redline_lab.store_lab import StoreLab

router = APIRouter(route_class=HeavyRoute)
# Each key's label, and what lists its choices.
_CHOICES: dict[str, tuple[str, Callable[[StoreLab], Iterable[object]]]] = {
    "task": ("Task", lambda _: TASKS),
    "agent.kind": ("Agent", lambda _: DRIVERS.names()),
    "track": ("Train on", lambda lab: (track.name for track in lab.tracks())),
    "car": ("Car", lambda _: VEHICLES.names()),
    "perception.kind": ("Sensor", lambda _: SENSORS.names()),
    "perception.points": ("Line points", lambda _: POINT_ROWS),
    "actions": ("Actions", lambda _: ACTION_SETS),
    "simulator": ("Simulator", lambda _: get_args(SimulatorName)),
}
_TYPED = ("name", "steps", "seed")


async def _form(request: Request) -> FormData:
    return await request.form(max_files=0)


def _seeds(text: str) -> list[str] | list[int]:
    span = re.fullmatch(r"(\d{1,10}) *- *(\d{1,10})", text)
    if span and not 0 <= int(span[2]) - int(span[1]) < MAX_RUNS:
        raise FieldError("seed", f"a range should rise, and hold at most {MAX_RUNS:,} seeds")
    return list(range(int(span[1]), int(span[2]) + 1)) if span else text.replace(",", " ").split()


def _body(form: FormData) -> dict[str, Any]:
    name, steps, seeds, more = (str(form.get(key, "")).strip() for key in (*_TYPED, "more"))
    body: dict[str, Any] = {key: value for key, value in (("name", name), ("steps", steps)) if value}
    values: dict[str, Any] = {key: form.getlist(key) for key in _CHOICES} | {"seed": _seeds(seeds)}
    for key, ticked in values.items():
        body = with_key(body, key, ticked[0]) if len(ticked) == 1 else body
    body["sweep"] = {key: ticked for key, ticked in values.items() if len(ticked) > 1}
    extra = decode(more.encode(), is_json=False) if more else {}
    if not isinstance(extra, dict):
        raise UserError("should be keys and values, such as `agent: {discount: 0.95}`")
    return overlay(body, extra)


def _show(request: Request, lab: StoreLab, form: FormData, **context: Any) -> Response:
    choices = {key: (label, list(map(str, listed(lab)))) for key, (label, listed) in _CHOICES.items()}
    return page(request, "submit", form=form, choices=choices, **{"errors": {}, "size": None} | context)


@router.get("/submit")
def empty_form(request: Request, lab: Lab) -> Response:
    return _show(request, lab, FormData())


@router.post("/submit", dependencies=WAKES)
@heavy("api", shared="none", wakes=True)
def submit(request: Request, lab: Lab, form: Annotated[FormData, Depends(_form)]) -> Response:
    """Submits only what the user has seen the size of."""
    try:
        body = _body(form)
        digest = hashlib.sha256(ascii(body).encode()).hexdigest()
        seen, _, key = str(form.get("confirm", "")).partition(":")
        if seen == digest:
            return redirect(f"/experiments/{lab.submit(body, key[:64]).id}")
        return _show(request, lab, form, size=lab.validate(body), confirm=f"{digest}:{secrets.token_hex(8)}")
    except UserError as error:
        field = getattr(error, "field", "").removeprefix("sweep.")
        known = [key for key in (*_CHOICES, *_TYPED) if field == key or key.startswith(f"{field}.")]
        return _show(request, lab, form, errors={known[0] if known else "more": str(error)})
