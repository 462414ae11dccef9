"""Fixing, at submission, which geometry each track name of a run means."""

from functools import cache

from sqlalchemy import Connection, select

from redline.errors import FieldError, NotFoundError
from redline.limits import MAX_TRACKS_PER_EXPERIMENT
from redline.spec.driving import DrivingSpec
from redline.spec.experiment import Plan, RunSpec
from redline_db import tracks
from redline_db.models import RunRow


def pin_tracks(connection: Connection, plan: Plan) -> list[dict[str, str]]:
    """For each run, its tracks' hashes by name."""
    if len({name for spec in plan.runs for name in spec.track_names}) > MAX_TRACKS_PER_EXPERIMENT:
        raise FieldError("sweep", f"names more than {MAX_TRACKS_PER_EXPERIMENT} tracks")

    @cache
    def current(name: str, key: str) -> str:
        try:
            return tracks.pin(connection, name)
        except NotFoundError as error:
            raise FieldError(key, str(error)) from None

    @cache
    def parents(run_id: str) -> dict[str, str]:
        return connection.scalar(select(RunRow.tracks).filter_by(id=run_id)) or {}

    def hashes(spec: RunSpec) -> dict[str, str]:
        if not isinstance(spec, DrivingSpec):
            return {}
        # A run that only evaluates was trained on its parent's tracks, whatever has become of their names.
        kept = parents(spec.parent) if spec.parent and not spec.steps else {}
        trained = {name: kept.get(name) or current(name, "track") for name in spec.training_tracks}
        return trained | {name: current(name, "evaluate.tracks") for name in spec.evaluate.tracks}

    return [hashes(spec) for spec in plan.runs]
