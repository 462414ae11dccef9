"""Giving a run the simulator that it asks for. Gazebo is imported and leased only when first needed."""

from collections.abc import Callable
from typing import Any, Self

from redline.driving.simulator import FastSimulator, Simulator
from redline.driving.spec import DrivingSpec
from redline.driving.tracks.track import Track
from redline.runtime.providers import provider


class Simulators:
    def __init__(self, check: Callable[[], None] | None = None) -> None:
        """`check` is called at each step in Gazebo, and may raise to end a long drive."""
        self._check = check
        self._lease: Any = None
        self.was_leased = False

    @property
    def is_leased(self) -> bool:
        return self._lease is not None

    def open(self, name: str, spec: DrivingSpec, track: Track, look: str) -> Simulator:
        if name == "fast":
            self.close()
            return FastSimulator()
        self._lease = self._lease or provider(name)()
        self.was_leased = True
        simulator: Simulator = self._lease.simulator(spec, track, look, self._check or (lambda: None))
        return simulator

    def close(self) -> None:
        lease, self._lease = self._lease, None
        if lease:
            lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
