"""What a process keeps of stored runs between questions."""

import hashlib
from typing import TYPE_CHECKING

from sqlalchemy import select

from redline.runtime.array_cache import ARRAYS
from redline.runtime.byte_cache import ByteCache
from redline.spec.laps import LapRequest
from redline_db.database import Database
from redline_db.models import RunRow

if TYPE_CHECKING:
    from redline_lab.explaining import Explainer

_DRIVE = "drive."
EXPLAINERS: "ByteCache[tuple[Database, str], Explainer]" = ByteCache(64_000_000, lambda each: each.nbytes)


def drive_name(run_id: str, request: LapRequest, track_sha256: str) -> str:
    """The track's hash is part of it, since a name can be given to another track."""
    options = request.model_dump_json(exclude={"track"})
    return f"{_DRIVE}{run_id}.{hashlib.sha256(f'{track_sha256} {options}'.encode()).hexdigest()}"


def forget_deleted(database: Database) -> None:
    drives = {name: name.split(".")[1] for name in ARRAYS.held() if name.startswith(_DRIVE)}
    held = {*drives.values(), *(run_id for _, run_id in EXPLAINERS.held())}
    if not held:
        return
    with database.autocommit() as connection:
        deleted = held.difference(connection.scalars(select(RunRow.id).where(RunRow.id.in_(held))))
    for run_id in deleted:
        EXPLAINERS.discard((database, run_id))
    for name, run_id in drives.items():
        if run_id in deleted:
            ARRAYS.discard(name)
