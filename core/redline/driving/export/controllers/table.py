"""`q_learning` and `sarsa`. The graph holds each state's best action: the first, where several are equal."""

from typing import cast

import numpy as np

from redline.driving.controllers.table import TableAgent
from redline.driving.export.controllers.base import CONTROLLER_GRAPHS, listed_command
from redline.driving.export.graph import Graph
from redline.driving.export.sensors.base import SensorGraph
from redline.driving.export.tensor import Tensor, as_tensor, concatenate
from redline.driving.sensors.sectors import ROW_STATES
from redline.driving.spec import DrivingSpec
from redline.formats.arrays import Arrays


def table_command(graph: Graph, spec: DrivingSpec, sensor: SensorGraph, policy: Arrays) -> Tensor:
    readings = spec.perception.n_readings
    trust_visits = cast(TableAgent, spec.agent).trust_visits if readings > 1 else 0
    trusted = policy["visits"].min(axis=1) >= trust_visits
    if trust_visits:
        fallback_state = sensor.row_states(sensor.steering_point(), "round")
        otherwise = as_tensor(policy["advice"].argmax(axis=1), np.int64).take(fallback_state, axis=0)
    else:
        # In a state that was never met, every action is worth 0.
        otherwise = as_tensor([[0]], np.int64)
    code = (sensor.state_digits() * ROW_STATES ** np.arange(readings)[::-1]).sum()
    # The code itself comes last, so the search ends there if no trusted state matches.
    states = concatenate([as_tensor(policy["states"][trusted][None], np.int64), code])
    actions = concatenate([as_tensor(policy["values"][trusted].argmax(axis=1)[None], np.int64), otherwise])
    slot = states.equals(code).astype(np.float32).argmax()
    return listed_command(spec, actions.take(slot, axis=1))


CONTROLLER_GRAPHS.add("q_learning", table_command)
CONTROLLER_GRAPHS.add("sarsa", table_command)
