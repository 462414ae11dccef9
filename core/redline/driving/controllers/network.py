"""Driving greedily with a network. This needs no JAX."""

from redline.driving.observation import look, new_observations
from redline.driving.simulator import Actor
from redline.driving.spec import DrivingSpec
from redline.driving.state import Simulation
from redline.driving.vehicles.base import scaled_command
from redline.formats.arrays import Arrays
from redline.networks import greedy_actions


def network_pilot(spec: DrivingSpec, policy: Arrays) -> Actor:
    seen, commands = new_observations(spec, 1), spec.commands

    def steer(sim: Simulation, _: None) -> bool:
        look(sim, seen[0])
        (action,) = greedy_actions(policy, seen, True, continuous=not commands)
        if commands:
            sim.drive.command_v, sim.drive.command_w = commands[action]
        else:
            scaled_command(sim.world.rules, sim.drive, *action)
        return True

    return Actor(None, steer)
