"""Executing a claimed run: train it, time its laps, and record the result."""

import logging
import math
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

import redline
import redline_trainer
from redline.cards.matches import play_matches
from redline.cards.players import cast
from redline.cards.spec import CardsSpec
from redline.driving.laps import LapEvaluator
from redline.driving.simulator import FastSimulator, Simulator
from redline.driving.spec import DrivingSpec
from redline.errors import SimulatorBusyError, SimulatorLostError, UnavailableError, UserError
from redline.formats.arrays import pack, unpack
from redline.learning.policy import Policy
from redline.learning.trainer import Trainer
from redline.results import Training
from redline.runtime.version import code_version
from redline.spec.experiment import RunSpec, parse_run
from redline.spec.options import lap_requests
from redline.spec.reward_files import RewardFile, read_reward
from redline_db import references, tracks
from redline_db.database import Database
from redline_db.outcome import Outcome
from redline_lab.queue import leases
from redline_lab.queue.leases import Lease, LeaseLostError
from redline_lab.store_lab import StoreLab
from redline_trainer.agents.card_trainer import CardTrainer
from redline_trainer.agents.load import new_trainer
from redline_trainer.runner.heartbeat import LeaseHeartbeat, StoppedError
from redline_trainer.runner.simulators import Simulators
from redline_trainer.runner.training import effort_of, train

log = logging.getLogger(__name__)


def _pace(simulator: Simulator) -> dict[str, object]:
    return {"renderer": simulator.renderer, "real_time_factor": simulator.real_time_factor}


def _reward_of(connection: Connection, run_id: str, spec: RunSpec) -> RewardFile | None:
    if not (isinstance(spec, DrivingSpec) and spec.learns and (name := spec.reward.python)):
        return None
    if source := references.find(connection, run_id, references.REWARD):
        return RewardFile(name, source)
    # A run stored in format 0001 has only the file's name and hash.
    file = read_reward(name, Path() if Path(name).is_absolute() else None)
    file.require(spec.reward.python_sha256)
    return file


class _Execution:
    def __init__(
        self, database: Database, lease: Lease, heartbeat: LeaseHeartbeat, simulators: Simulators
    ) -> None:
        self._heartbeat, self._simulators = heartbeat, simulators
        spec = self._spec = parse_run(lease.spec)
        with database.reading() as connection:
            self._tracks = {name: tracks.by_hash(connection, sha256) for name, sha256 in lease.tracks.items()}
            steps, seconds, data = leases.load_checkpoint(connection, lease) or (0, 0.0, None)
            self._reward = _reward_of(connection, lease.run_id, spec)
        self._find_policy = partial(StoreLab(database).referred_policy, lease.run_id)
        self._inherited = self._find_policy(references.PARENT).arrays if spec.parent else {}
        self._checkpoint = unpack(data) if data else {}
        heartbeat.effort = effort_of(spec, steps, seconds)

    def outcome(self) -> Outcome:
        saved = Outcome.in_checkpoint(self._checkpoint)
        outcome = saved or self._learn()
        policy = Policy(self._spec, unpack(outcome.policy))
        if isinstance(policy.spec, CardsSpec):
            players = cast(policy, self._find_policy)
            outcome.matches = [
                play_matches(policy.spec, players, table) for table in policy.spec.evaluate.opponents
            ]
        else:
            self._time_laps(policy, outcome, is_saved=saved is not None)
        return outcome

    def _learn(self) -> Outcome:
        spec = self._spec
        if not spec.learns:
            return Outcome.of(self._inherited, Training(), code_version(redline, redline_trainer))
        simulator: Simulator = FastSimulator()
        trainer: Trainer
        if isinstance(spec, CardsSpec):
            trainer = CardTrainer(spec, self._find_policy)
        else:
            circuits = [self._tracks[name] for name in spec.training_tracks]
            simulator = self._simulators.open(
                spec.simulator, spec, circuits[0], spec.look, self._heartbeat.check
            )
            trainer = new_trainer(spec, circuits, simulator, self._reward)
        if self._checkpoint:
            trainer.restore(self._checkpoint)
        elif self._inherited:
            trainer.load_policy(self._inherited)
        train(spec, trainer, self._heartbeat)
        training = trainer.summary().model_copy(update=_pace(simulator))
        return Outcome.of(
            trainer.policy(), training, code_version(redline, redline_trainer), trainer.history()
        )

    def _time_laps(self, policy: Policy, outcome: Outcome, *, is_saved: bool) -> None:
        for request in lap_requests(policy.driving.evaluate)[sum(lap.lap == 1 for lap in outcome.laps) :]:
            slow = request.simulator != "fast"
            if not is_saved and (slow or self._heartbeat.stopping):
                self._heartbeat.save(outcome.as_checkpoint())
            self._heartbeat.check()
            track = self._tracks.get(tracks.lap_key(request.track)) or self._tracks[request.track]
            simulator = self._simulators.open(
                request.simulator, policy.driving, track, request.look, self._heartbeat.check
            )
            evaluator = LapEvaluator(policy, track, request)
            attempt = evaluator.best_attempt(simulator)
            if slow:
                outcome.traces[len(outcome.laps)] = pack({"trace": attempt.trace})
            outcome.laps += [lap.model_copy(update=_pace(simulator)) for lap in evaluator.time_laps(attempt)]
            is_saved = False


def execute(database: Database, lease: Lease, stop: threading.Event) -> None:
    """Take a run to its end, or back to the queue once `stop` is set."""
    facts = {"run": lease.run_id, "attempt": lease.attempt}
    with suppress(LeaseLostError):
        try:
            with LeaseHeartbeat(database, lease, stop) as heartbeat, Simulators() as simulators:
                outcome = _Execution(database, lease, heartbeat, simulators).outcome()
            with database.writing() as connection:
                leases.finish(connection, lease, heartbeat.effort, outcome)
            log.info("run succeeded", extra=facts)
        except StoppedError:
            with database.writing() as connection:
                leases.release(connection, lease)
        except SimulatorBusyError:
            with database.writing() as connection:
                leases.defer(connection, lease, None)
        except SimulatorLostError as error:
            log.warning("run %s waits: %s", lease.run_id, error, extra=facts)
            with database.writing() as connection:
                leases.defer(connection, lease, str(error))
        except LeaseLostError:
            raise
        except UnavailableError:
            # A full disk is not the run's fault, and lapsed leases would fail it in the end.
            with suppress(UnavailableError), database.writing() as connection:
                leases.release(connection, lease)
            raise
        except UserError as error:
            log.warning("run %s failed: %s", lease.run_id, error, extra=facts)
            with database.writing() as connection:
                leases.fail(connection, lease, str(error)[:2000])
        except Exception as error:
            log.exception("run %s failed", lease.run_id, extra=facts)
            with database.writing() as connection:
                leases.fail(connection, lease, f"{type(error).__name__}: {error}"[:2000])


def take_runs(
    database: Database, stop: threading.Event, experiment_id: str | None = None, seconds: float = math.inf
) -> None:
    """Execute queued runs until there are none, or until one ends after `seconds`."""
    deadline = time.monotonic() + seconds
    while not stop.is_set() and time.monotonic() < deadline:
        with database.writing() as connection:
            lease = leases.claim(connection, experiment_id)
        if lease is None:
            return
        execute(database, lease, stop)
