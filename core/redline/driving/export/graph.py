"""A driver's graph as it is built: its inputs, its command, and what it remembers between steps."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from redline.driving.export.tensor import Shape, Tensor, as_tensor, concatenate

COMMAND_SHAPE = (1, 2)


def named(name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
    """Stands for one of the graph's inputs or outputs."""
    return Tensor("Named", (), shape, np.dtype(dtype), {"name": name})


@dataclass
class Memory:
    """A stretch of `memory`. `last` is zeros at the first step, and then what `next` was a step ago."""

    last: Tensor
    next: Tensor


class Graph:
    def __init__(self) -> None:
        self.inputs: dict[str, Tensor] = {}
        # This step's output, for a memory's `next`.
        self.command = named("command", COMMAND_SHAPE)
        self._memories: list[Memory] = []
        self._memory_size = 0

    def input(self, name: str, *shape: int, dtype: DTypeLike = np.float32) -> Tensor:
        return self.inputs.setdefault(name, named(name, shape, dtype))

    def memory(self, *shape: int) -> Memory:
        """A new stretch. Set its `next`."""
        start = self._memory_size
        self._memory_size += math.prod(shape)
        whole = self.inputs["memory"] = named("memory", (1, self._memory_size))
        last = whole[:, start : self._memory_size].reshape(*shape)
        self._memories.append(Memory(last, last))
        return self._memories[-1]

    @cached_property
    def started(self) -> Tensor:
        """False at the first step, and true after it."""
        flag = self.memory(1, 1)
        flag.next = as_tensor([[1.0]])
        return flag.last > 0.0

    def outputs(self, command: Tensor) -> dict[str, Tensor]:
        kept = [memory.next.astype(np.float32).reshape(1, -1) for memory in self._memories]
        return {"command": command} | ({"next_memory": concatenate(kept)} if kept else {})
