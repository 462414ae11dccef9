"""The part of a lab that figures, reports and films read. The store and the REST client both provide it."""

from typing import Protocol

from redline.driving.tracks.track import Track
from redline.formats.arrays import Array
from redline.results import Episodes, Method, QTable, Reliability
from redline.spec.options import LapRequest


class Reader(Protocol):
    def episodes(self, run_id: str) -> list[Episodes]: ...

    def q_table(self, run_id: str) -> QTable: ...

    def path(self, run_id: str, request: LapRequest) -> Array: ...

    def geometry(self, name: str) -> Track: ...

    def calibration(self, run_id: str) -> dict[Method, Reliability]: ...
