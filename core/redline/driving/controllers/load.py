"""Choosing the pilot for a stored policy."""

from redline.driving.controllers.network import network_pilot
from redline.driving.controllers.pid import pid_pilot
from redline.driving.controllers.table import table_pilot
from redline.driving.simulator import Actor
from redline.driving.spec import DrivingSpec
from redline.formats.arrays import Arrays
from redline.spec.agents import NetworkAgent, PidAgent


def load_pilot(spec: DrivingSpec, policy: Arrays) -> Actor:
    if isinstance(spec.agent, NetworkAgent):
        return network_pilot(spec, policy)
    return pid_pilot(spec) if isinstance(spec.agent, PidAgent) else table_pilot(spec, policy)
