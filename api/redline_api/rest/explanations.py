"""Why an agent did what it did. A run's first question fits its estimator, which takes some seconds."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from redline.results import Explanation, Method, Reliability, Turn
from redline.spec.questions import Question
from redline_api.heavy.routing import HeavyRoute, heavy
from redline_api.rest.common import FILE_BODY, Lab, Upload

router = APIRouter(prefix="/runs/{run_id}", tags=["explanations"], route_class=HeavyRoute)


@router.get("/explain")
@heavy("quick", timeless=True)
def explain(lab: Lab, run_id: str, question: Annotated[Question, Query()]) -> Explanation:
    return lab.explain(run_id, question)


@router.post("/explain")
@heavy("quick", timeless=True)
def explain_by_body(lab: Lab, run_id: str, question: Question) -> Explanation:
    return lab.explain(run_id, question)


@router.post("/explain/frame", openapi_extra=FILE_BODY)
@heavy("quick", timeless=True)
def explain_frame(
    lab: Lab, run_id: str, frame: Upload, question: Annotated[Question, Query()]
) -> Explanation:
    return lab.explain(run_id, question, frame)


@router.get("/calibration")
@heavy("quick", timeless=True)
def calibration(lab: Lab, run_id: str) -> dict[Method, Reliability]:
    """Each method's errors on trials that fitted nothing."""
    return lab.calibration(run_id)


@router.get("/matches/{number}")
@heavy("quick", timeless=True)
def sample_match(lab: Lab, run_id: str, number: Annotated[int, Path(ge=0, lt=2**32)]) -> list[Turn]:
    """A seeded match against the run's training opponents, up to first place."""
    return lab.match(run_id, number)
