"""A stored run's own copies of what its spec names."""

from pathlib import Path

from redline.driving.tracks.track import Track
from redline.learning.policy import Policy
from redline.spec.reward_files import RewardFile, read_reward
from redline.spec.run import RunSpec
from redline_db import references, runs, tracks
from redline_db.database import Database


class StoredReferences:
    """The `References` that a `Task` is given."""

    def __init__(
        self, database: Database, run_id: str, spec: RunSpec, hashes: dict[str, str] | None = None
    ) -> None:
        self._database = database
        self._run_id = run_id
        self._spec = spec
        if hashes is None:
            with database.reading() as connection:
                hashes = runs.track_hashes(connection, run_id)
        self._hashes = hashes

    def training_track(self, name: str) -> Track:
        sha256 = self._hashes[name]
        if track := tracks.in_memory(sha256):
            return track
        with self._database.autocommit() as connection:
            return tracks.by_hash(connection, sha256)

    def lap_track(self, name: str) -> Track:
        key = tracks.lap_key(name)
        return self.training_track(key if key in self._hashes else name)

    def policy(self, name: str) -> Policy:
        with self._database.autocommit() as connection:
            return Policy.from_npz(references.read(connection, self._run_id, name))

    def reward(self) -> RewardFile | None:
        if self._spec.python_reward is None:
            return None
        name, sha256 = self._spec.python_reward
        with self._database.autocommit() as connection:
            if source := references.find(connection, self._run_id, references.REWARD):
                return RewardFile(name, source)
        # A run stored in format 0001 has only the file's name and hash.
        file = read_reward(name, Path() if Path(name).is_absolute() else None)
        file.require(sha256)
        return file
