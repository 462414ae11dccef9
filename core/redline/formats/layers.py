"""The sizes of a network's layers, as stored policies have them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Each convolution's kernel, which is also its stride, and its channels.
CONVOLUTIONS = ((4, 32), (2, 32))


class Layer(NamedTuple):
    inputs: int
    units: int
    # How many patches of a picture it is applied to. A dense layer has 1.
    places: int = 1


def layers(shape: Sequence[int], hidden: Sequence[int], outputs: int) -> list[Layer]:
    """For observations of `shape`: a vector, or height, width and colours."""
    sizes = []
    if len(shape) == 3:
        for kernel, channels in CONVOLUTIONS:
            inputs = kernel * kernel * shape[2]
            shape = (shape[0] // kernel, shape[1] // kernel, channels)
            sizes.append(Layer(inputs, channels, shape[0] * shape[1]))
    return sizes + list(map(Layer, [math.prod(shape), *hidden], [*hidden, outputs]))
