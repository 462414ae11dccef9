"""Tensors that record ONNX operators. They act enough like NumPy's arrays to pass through `forward`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    """The result of one operator. In arithmetic, the other operand is cast to this one's type."""

    op: str
    inputs: tuple["Tensor", ...]
    shape: Shape
    dtype: np.dtype[Any]
    attributes: dict[str, Any] = field(default_factory=dict)

    # So that NumPy leaves `array - tensor` to the tensor.
    __array_ufunc__ = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value until the graph runs; use `where`")

    def __add__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Add", other)

    def __sub__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Sub", other)

    def __rsub__(self, other: "Operand") -> "Tensor":
        return as_tensor(other, self.dtype) - self

    def __mul__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Mul", other)

    def __truediv__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Div", other)

    def __rtruediv__(self, other: "Operand") -> "Tensor":
        return as_tensor(other, self.dtype) / self

    def __lt__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Less", other, bool)

    def __gt__(self, other: "Operand") -> "Tensor":
        return self._elementwise("Greater", other, bool)

    def __ge__(self, other: "Operand") -> "Tensor":
        return self._elementwise("GreaterOrEqual", other, bool)

    def equals(self, other: "Operand") -> "Tensor":
        return self._elementwise("Equal", other, bool)

    def clip(self, low: float, high: float) -> "Tensor":
        return self._elementwise("Max", low)._elementwise("Min", high)

    def sqrt(self) -> "Tensor":
        return Tensor("Sqrt", (self,), self.shape, self.dtype)

    def sign(self) -> "Tensor":
        return Tensor("Sign", (self,), self.shape, self.dtype)

    def __matmul__(self, other: "Operand") -> "Tensor":
        matrix = as_tensor(other, self.dtype)
        return Tensor("MatMul", (self, matrix), (*self.shape[:-1], matrix.shape[1]), self.dtype)

    def sum(self) -> "Tensor":
        """Over the last axis."""
        return Tensor("ReduceSum", (self, _integers([-1])), (*self.shape[:-1], 1), self.dtype)

    def min(self, axis: int) -> "Tensor":
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return Tensor("ReduceMin", (self,), shape, self.dtype, {"axes": [axis], "keepdims": 0})

    def argmax(self) -> "Tensor":
        """Over the last axis, which keeps a length of 1. Of equal values, the first."""
        return Tensor("ArgMax", (self,), (*self.shape[:-1], 1), np.dtype(np.int64), {"axis": -1})

    def astype(self, dtype: DTypeLike) -> "Tensor":
        wanted = np.dtype(dtype)
        return self if wanted == self.dtype else Tensor("Cast", (self,), self.shape, wanted, {"to": wanted})

    def reshape(self, *sizes: int) -> "Tensor":
        shape = np.empty(self.shape, bool).reshape(sizes).shape
        return self if shape == self.shape else Tensor("Reshape", (self, _integers(shape)), shape, self.dtype)

    def swapaxes(self, first: int, second: int) -> "Tensor":
        order = list(range(self.ndim))
        order[first], order[second] = second, first
        shape = tuple(self.shape[axis] for axis in order)
        return Tensor("Transpose", (self,), shape, self.dtype, {"perm": order})

    def take(self, indices: "Operand", axis: int) -> "Tensor":
        chosen = as_tensor(indices, np.int64)
        shape = (*self.shape[:axis], *chosen.shape, *self.shape[axis + 1 :])
        return Tensor("Gather", (self, chosen), shape, self.dtype, {"axis": axis})

    def __getitem__(self, slices: tuple[slice, ...]) -> "Tensor":
        """Slices of the leading axes, with positive steps."""
        bounds = [part.indices(size) for part, size in zip(slices, self.shape, strict=False)]
        starts, ends, steps = zip(*bounds, strict=True)
        arguments = map(_integers, (starts, ends, range(len(slices)), steps))
        return Tensor("Slice", (self, *arguments), np.empty(self.shape, bool)[slices].shape, self.dtype)

    def _elementwise(self, op: str, other: "Operand", dtype: DTypeLike | None = None) -> "Tensor":
        operand = as_tensor(other, self.dtype)
        shape = np.broadcast_shapes(self.shape, operand.shape)
        return Tensor(op, (self, operand), shape, np.dtype(dtype or self.dtype))


Operand = Tensor | ArrayLike


def as_tensor(value: Operand, dtype: DTypeLike = np.float32) -> Tensor:
    if isinstance(value, Tensor):
        return value.astype(dtype)
    array = np.asarray(value, dtype)
    return Tensor("Constant", (), array.shape, array.dtype, {"value": array})


def _integers(values: Sequence[int]) -> Tensor:
    return as_tensor(values, np.int64)


def where(condition: Tensor, chosen: Tensor, otherwise: Operand) -> Tensor:
    other = as_tensor(otherwise, chosen.dtype)
    shape = np.broadcast_shapes(condition.shape, chosen.shape, other.shape)
    return Tensor("Where", (condition, chosen, other), shape, chosen.dtype)


def concatenate(parts: Sequence[Tensor]) -> Tensor:
    """Along the last axis."""
    shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
    return Tensor("Concat", tuple(parts), shape, parts[0].dtype, {"axis": -1})
