"""Fixing, at submission, the content behind each name in a run's spec. This only reads the store."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from redline.driving.fit import require_fit
from redline.driving.tracks.track import Track
from redline.errors import FieldError, NotFoundError, UserError
from redline.formats.arrays import pack
from redline.spec.base import section_of
from redline.spec.experiment import Plan
from redline.spec.limits import MAX_TRACKS_PER_EXPERIMENT
from redline.spec.reward_files import RewardFile, read_reward
from redline.spec.run import RunSpec
from redline_db import references, runs, tracks
from redline_db.references import PARENT, REWARD


@dataclass
class PinnedRun:
    spec: RunSpec
    # Hashes by name.
    tracks: dict[str, str] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)


@dataclass
class PinnedPlan:
    plan: Plan
    runs: list[PinnedRun] = field(default_factory=list)
    # By hash.
    tracks: dict[str, Track] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    rewards: set[RewardFile] = field(default_factory=set)


class _Pinner:
    """What a run leaves to its parent is the parent's own copy, whatever has become of the name."""

    def __init__(self, connection: Connection, pinned: PinnedPlan, local_folder: Path | None) -> None:
        self._connection = connection
        self._pinned = pinned
        self._local_folder = local_folder
        # The runs of a sweep ask the same few things.
        self._track = cache(self._find_track)
        self._policy = cache(self._find_policy)
        self._reward = cache(self._find_reward)

    def pin(self, spec: RunSpec, given: Mapping[str, Any]) -> PinnedRun:
        run = PinnedRun(spec)
        if spec.parent:
            run.references[PARENT] = self._policy(spec.parent, None, spec.task, "parent")
        for name in spec.stored_opponents:
            run.references[name] = self._policy(name, spec.parent, spec.task, "opponents")
        if spec.training_tracks:
            run.spec = self._pin_tracks(run, spec, given)
        if spec.python_reward:
            run.spec = self._pin_reward(run, *spec.python_reward, given)
        return run

    def _pin_tracks(self, run: PinnedRun, spec: RunSpec, given: Mapping[str, Any]) -> RunSpec:
        trained = {
            name: self._track(name, spec.parent, "track" not in given, "track")
            for name in spec.training_tracks
        }
        for name, track in trained.items():
            require_fit(spec, name, track, "track")
        run.tracks = {name: track.sha256 for name, track in trained.items()}
        for name in spec.lap_tracks:
            if name not in trained or "tracks" in section_of(given, "evaluate"):
                track = self._track(name, spec.parent, False, "evaluate.tracks")
                require_fit(spec, name, track, "evaluate.tracks")
                sha256 = track.sha256
                if run.tracks.setdefault(name, sha256) != sha256:
                    run.tracks[tracks.lap_key(name)] = sha256
        return spec.fitted(given, min(track.narrowest_m for track in trained.values()))

    def _pin_reward(self, run: PinnedRun, name: str, sha256: str | None, given: Mapping[str, Any]) -> RunSpec:
        spec = run.spec
        parent = None if "python" in section_of(given, "reward") else spec.parent
        try:
            file = self._reward(name, parent)
            file.require(sha256)
        except FieldError:
            if spec.learns:
                raise
            return spec
        if spec.learns:
            self._pinned.rewards.add(file)
        run.references[REWARD] = self._keep(file.source)
        return spec.with_python_reward(file)

    def _keep(self, data: bytes) -> str:
        sha256 = hashlib.sha256(data).hexdigest()
        self._pinned.contents[sha256] = data
        return sha256

    def _find_track(self, name: str, parent: str | None, inherited: bool, key: str) -> Track:
        try:
            if parent and inherited:
                track = tracks.by_hash(self._connection, runs.track_hashes(self._connection, parent)[name])
            elif parent:
                track = runs.track_named(self._connection, parent, name)
            else:
                track = tracks.by_name(self._connection, name)
        except NotFoundError as error:
            raise FieldError(key, str(error)) from None
        return self._pinned.tracks.setdefault(track.sha256, track)

    def _find_policy(self, run_id: str, parent: str | None, task: str, key: str) -> str:
        if parent and (data := references.find(self._connection, parent, run_id)):
            return self._keep(data)
        try:
            run = runs.read(self._connection, run_id).require_success()
        except UserError as error:
            raise FieldError(key, str(error)) from None
        if run.spec["task"] != task:
            raise FieldError(key, f"run {run_id} is of the task {run.spec['task']}, not {task}")
        return self._keep(pack(runs.policy(self._connection, run) | {"spec": json.dumps(run.spec)}))

    def _find_reward(self, name: str, parent: str | None) -> RewardFile:
        source = references.find(self._connection, parent, REWARD) if parent else None
        return RewardFile(name, source) if source else read_reward(name, self._local_folder)


def pin(connection: Connection, plan: Plan, local_folder: Path | None) -> PinnedPlan:
    if (
        len({name for spec in plan.runs for name in (*spec.training_tracks, *spec.lap_tracks)})
        > MAX_TRACKS_PER_EXPERIMENT
    ):
        raise FieldError("sweep", f"names more than {MAX_TRACKS_PER_EXPERIMENT} tracks")
    pinned = PinnedPlan(plan)
    pinned.runs = list(map(_Pinner(connection, pinned, local_folder).pin, plan.runs, plan.given))
    return pinned
