"""`task: line_following`."""

from collections.abc import Iterator

from redline.driving.batch_env import DrivingJob
from redline.driving.explanation import ExplainableDriver
from redline.driving.laps import LapEvaluator
from redline.driving.simulator import Simulator
from redline.driving.simulators import Simulators
from redline.driving.spec import DEFAULT_PERIOD_S, DrivingSpec, driving_spec
from redline.errors import FieldError
from redline.explain.task import StateBatch
from redline.formats.arrays import pack
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer, new_trainer
from redline.results import Run
from redline.spec.laps import lap_requests
from redline.spec.questions import Question
from redline.tasks.base import Curve, Drive, References, Scores, Task


class DrivingTask(Task):
    best_run_rule = (
        "the one that completed the greatest share of the laps that its settings asked for; "
        "among those, the one with the greatest total distance over total time in completed laps; "
        "among those, the one whose failed laps got furthest"
    )

    def trainer(
        self, spec: DrivingSpec, references: References, simulators: Simulators
    ) -> tuple[Trainer, Simulator]:
        tracks = list(map(references.training_track, spec.training_tracks))
        simulator = simulators.open(spec.simulator, spec, tracks[0], spec.look)
        return new_trainer(spec.agent, DrivingJob(spec, tracks, simulator, references.reward())), simulator

    def evaluate(
        self, policy: Policy, scores: Scores, references: References, simulators: Simulators
    ) -> Iterator[bool]:
        spec = driving_spec(policy)
        driven = sum(lap.lap == 1 for lap in scores.laps)
        for request in lap_requests(spec.evaluate)[driven:]:
            slow = request.simulator != "fast"
            yield slow
            track = references.lap_track(request.track)
            simulator = simulators.open(request.simulator, spec, track, request.look)
            evaluator = LapEvaluator(policy, track, request)
            attempt = evaluator.best_attempt(simulator)
            if slow:
                scores.traces[len(scores.laps)] = pack({"trace": attempt.trace})
            scores.laps += [lap.model_copy(update=simulator.pace) for lap in evaluator.time_laps(attempt)]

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
        return f"in the {run.spec['car']} car"

    def curves(self, run: Run) -> dict[str, Curve]:
        period_ms = 1000 * run.spec.get("period_s", DEFAULT_PERIOD_S)
        return {
            "reward": Curve("Reward per episode", "Reward per episode", lambda each: each.mean_reward),
            "steps": Curve(
                "Steps per episode", f"Steps of {period_ms:g} ms per episode", lambda each: each.mean_steps
            ),
        }
