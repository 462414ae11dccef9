"""`task: line_following`."""

import time
from collections.abc import Iterator

import numpy as np

from redline.driving.batch_env import DrivingJob
from redline.driving.explanation import ExplainableDriver
from redline.driving.laps import WHOLE_TRACE, LapDrive, LapEvaluator
from redline.driving.simulator import Simulator
from redline.driving.simulators import Simulators
from redline.driving.spec import DEFAULT_PERIOD_S, DrivingSpec, driving_spec
from redline.errors import FieldError
from redline.explain.task import StateBatch
from redline.formats.arrays import pack
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer, new_trainer
from redline.results import Run
from redline.spec.chassis import car_name
from redline.spec.laps import lap_requests
from redline.spec.questions import Question
from redline.tasks.base import SLICE_SECONDS, Curve, Drive, References, Scores, Task


def _drive_slice(drive: LapDrive, simulator: Simulator) -> bool:
    """True once the drive is done."""
    deadline = time.monotonic() + SLICE_SECONDS
    while True:
        drive.advance(simulator, deadline)
        if drive.done or time.monotonic() >= deadline:
            return drive.done


class DrivingTask(Task):
    best_run_rule = (
        "the one that completed the greatest share of the laps that its settings asked for; "
        "among those, the one with the greatest total distance over total time in completed laps; "
        "among those, the one whose failed laps got furthest"
    )
    exports_onnx = True

    def trainer(
        self, spec: DrivingSpec, references: References, simulators: Simulators
    ) -> tuple[Trainer, Simulator]:
        tracks = list(map(references.training_track, spec.training_tracks))
        simulator = simulators.open(spec.simulator, spec, tracks[0], spec.look)
        return new_trainer(spec.agent, DrivingJob(spec, tracks, simulator, references.reward())), simulator

    def evaluate(
        self, policy: Policy, scores: Scores, references: References, simulators: Simulators
    ) -> Iterator[float]:
        spec = driving_spec(policy)
        requests = lap_requests(spec.evaluate)
        driven = sum(lap.lap == 1 for lap in scores.laps)
        if driven == len(requests):
            yield 1.0
        for before, request in enumerate(requests[driven:], driven):
            yield (before + float(scores.cursor.get("share", 0))) / len(requests)
            track = references.lap_track(request.track)
            slow = request.simulator != "fast"
            drive = LapDrive(LapEvaluator(policy, track, request), WHOLE_TRACE if slow else 0, scores.cursor)
            simulator = simulators.open(request.simulator, spec, track, request.look)
            while not _drive_slice(drive, simulator):
                scores.cursor = drive.state() | {"share": np.array(drive.share)}
                yield (before + drive.share) / len(requests)
            if slow:
                scores.traces[len(scores.laps)] = pack({"trace": drive.best.trace})
            scores.laps += [lap.model_copy(update=simulator.pace) for lap in drive.laps()]
            scores.cursor = {}

    def explainable(self, policy: Policy, references: References) -> ExplainableDriver:
        return ExplainableDriver(policy, list(map(references.training_track, policy.spec.training_tracks)))

    def moment(
        self, explainable: ExplainableDriver, question: Question, frame: bytes | None, drive: Drive
    ) -> StateBatch:
        if frame is not None:
            # OpenCV is slow to import.
            from redline.driving.sensors.pictures import read_frame

            return explainable.at_frame(read_frame(frame), question.speed, question.turn)
        if question.state is not None:
            return explainable.in_state(question.state, question.speed, question.turn)
        if question.track is None or question.step is None:
            raise FieldError("state", "this run drives; give a state, a frame, or a track and a step")
        return explainable.at_step(*drive(question.lap), question.step)

    def setting(self, run: Run) -> str:
        return f"in the {car_name(run.spec['car'])} car"

    def curves(self, run: Run) -> dict[str, Curve]:
        period_ms = 1000 * run.spec.get("period_s", DEFAULT_PERIOD_S)
        return {
            "reward": Curve("Reward per episode", "Reward per episode", lambda each: each.mean_reward),
            "steps": Curve(
                "Steps per episode", f"Steps of {period_ms:g} ms per episode", lambda each: each.mean_steps
            ),
        }
