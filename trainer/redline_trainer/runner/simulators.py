"""Giving a run the simulator that it asks for. Gazebo is imported and leased only when first needed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from redline.driving.scene import Scene
from redline.driving.simulator import FastSimulator, Simulator
from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track

if TYPE_CHECKING:
    from redline_ros.client import GazeboLease


class Simulators:
    def __init__(self) -> None:
        self._lease: GazeboLease | None = None

    def open(
        self, name: str, spec: DrivingSpec, track: Track, look: str, check: Callable[[], None] = lambda: None
    ) -> Simulator:
        """`check` is called at each step in Gazebo, and may raise to end a long drive."""
        if name == "fast":
            self.close()
            return FastSimulator()
        from redline_ros.client import GazeboLease, GazeboSimulator

        self._lease = self._lease or GazeboLease()
        return GazeboSimulator(self._lease, Scene.for_run(spec, track, look), check)

    def close(self) -> None:
        lease, self._lease = self._lease, None
        if lease:
            lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
