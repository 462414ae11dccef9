"""Choosing the pilot for a stored policy."""

from redline.arrays import Arrays
from redline.pilots.network import network_pilot
from redline.pilots.pid import pid_pilot
from redline.pilots.table import table_pilot
from redline.sim.loop import Actor
from redline.spec.agents import NetworkAgent, PidAgent
from redline.spec.driving import DrivingSpec


def load_pilot(spec: DrivingSpec, policy: Arrays) -> Actor:
    if isinstance(spec.agent, NetworkAgent):
        return network_pilot(spec, policy)
    return pid_pilot(spec) if isinstance(spec.agent, PidAgent) else table_pilot(spec, policy)
