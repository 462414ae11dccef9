"""Driving greedily with a network. This needs no JAX."""

from redline.arrays import Arrays
from redline.networks import greedy_actions
from redline.sim.cars import scaled_command
from redline.sim.loop import Actor
from redline.sim.observation import look, new_observations
from redline.sim.state import Simulation
from redline.spec.driving import DrivingSpec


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
