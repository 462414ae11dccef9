"""Networks as named arrays, and one forward pass that runs on numpy and on JAX alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from redline.formats.arrays import Arrays

# Each convolution's kernel, which is also its stride, and its channels.
_CONVOLUTIONS = ((4, 32), (2, 32))
# The network whose outputs choose the action.
ACTOR = "actor"
# An empty array of this name marks a network whose outputs add up to 1.
SOFTMAX = "softmax"


def _orthogonal(rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Any:
    basis = np.linalg.qr(rng.standard_normal((max(inputs, outputs), min(inputs, outputs))))[0]
    return np.ascontiguousarray(gain * (basis if inputs >= outputs else basis.T), np.float32)


class Layer(NamedTuple):
    inputs: int
    units: int
    # How many patches of a picture it is applied to. A dense layer has 1.
    places: int = 1


def layers(shape: Sequence[int], hidden: Sequence[int], outputs: int) -> list[Layer]:
    """For observations of `shape`: a vector, or height, width and colours."""
    sizes = []
    if len(shape) == 3:
        for kernel, channels in _CONVOLUTIONS:
            inputs = kernel * kernel * shape[2]
            shape = (shape[0] // kernel, shape[1] // kernel, channels)
            sizes.append(Layer(inputs, channels, shape[0] * shape[1]))
    return sizes + list(map(Layer, [math.prod(shape), *hidden], [*hidden, outputs]))


def new_network(
    rng: np.random.Generator,
    name: str,
    shape: Sequence[int],
    hidden: Sequence[int],
    outputs: int,
    gain: float,
) -> Arrays:
    """`gain` scales the last layer."""
    sizes = layers(shape, hidden, outputs)
    network = {}
    for layer, (inputs, units, _) in enumerate(sizes):
        network[f"{name}.{layer}.weights"] = _orthogonal(
            rng, inputs, units, gain if layer == len(sizes) - 1 else 2**0.5
        )
        network[f"{name}.{layer}.biases"] = np.zeros(units, np.float32)
    return network


def _patches(images: Any, kernel: int) -> Any:
    count, down, across = len(images), images.shape[1] // kernel, images.shape[2] // kernel
    tiles = images[:, : down * kernel, : across * kernel].reshape(count, down, kernel, across, -1)
    return tiles.swapaxes(2, 3).reshape(count, down, across, -1)


def _softmax(values: Any) -> Any:
    powers = values.__array_namespace__().exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def forward(arrays: Mapping[str, Any], name: str, batch: Any) -> Any:
    """ReLU layers, then a linear one."""
    pictures = batch.ndim == 4
    values, layer = batch.astype(np.float32) / 128 - 1 if pictures else batch, 0
    while True:
        if pictures and layer < len(_CONVOLUTIONS):
            values = _patches(values, _CONVOLUTIONS[layer][0])
        else:
            values = values.reshape(len(values), -1)
        values = values @ arrays[f"{name}.{layer}.weights"] + arrays[f"{name}.{layer}.biases"]
        layer += 1
        if f"{name}.{layer}.weights" not in arrays:
            return _softmax(values) if f"{name}.{SOFTMAX}" in arrays else values
        values = values * (values > 0)


def greedy_actions(arrays: Mapping[str, Any], observations: Any, masks: Any, *, continuous: bool) -> Any:
    outputs = forward(arrays, ACTOR, observations)
    return outputs if continuous else np.where(masks, outputs, -np.inf).argmax(axis=1)
