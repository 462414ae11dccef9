"""Networks as named arrays, and one forward pass that runs on numpy and on JAX alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from redline.formats.arrays import Arrays
from redline.formats.layers import CONVOLUTIONS, layers

# The network whose outputs choose the action.
ACTOR = "actor"
# An empty array of this name marks a network whose outputs add up to 1.
SOFTMAX = "softmax"


def _orthogonal(rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Any:
    basis = np.linalg.qr(rng.standard_normal((max(inputs, outputs), min(inputs, outputs))))[0]
    return np.ascontiguousarray(gain * (basis if inputs >= outputs else basis.T), np.float32)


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
        if pictures and layer < len(CONVOLUTIONS):
            values = _patches(values, CONVOLUTIONS[layer][0])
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
