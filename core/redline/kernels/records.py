"""Records: C structs that compiled code and Python both change in place, declared as typed classes."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, ClassVar, Self, cast, dataclass_transform, get_origin, get_type_hints

import numpy as np

from redline.formats.arrays import Array
from redline.kernels.sources import source_digest

RandomState = Annotated[Any, "u8"]
_SCALARS = {float: "f8", int: "i8", bool: "?"}
_TAGGED: dict[str, type] = {}


def _format_of(hint: Any) -> Any:
    return hint.__metadata__[0] if get_origin(hint) is Annotated else _SCALARS.get(hint) or hint.dtype


@cache
def _with_attributes(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype((np.record, dtype))


def new_records(dtype: np.dtype[Any], count: int) -> Array:
    """Zeroed records whose fields read as attributes in Python, as they do in compiled code."""
    return np.zeros(count, _with_attributes(dtype))


@dataclass_transform(kw_only_default=True)
class Record:
    """A subclass declares a NumPy dtype, and calling it gives one element of an array of that dtype.

    A field is a float, an int, a bool, another record, or `Annotated[Array, ("f8", length)]`.
    """

    dtype: ClassVar[np.dtype[Any]]
    _formats: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls._formats = {
            name: _format_of(hint) for name, hint in hints.items() if get_origin(hint) is not ClassVar
        }
        cls.dtype = cls.dtype_with()

    @classmethod
    def dtype_with(cls, **formats: Any) -> np.dtype[Any]:
        """With other formats for some fields."""
        return np.dtype(list((cls._formats | formats).items()), align=True)

    def __new__(cls, **fields: Any) -> Self:
        record = cls.zeros(1)[0]
        for name, value in fields.items():
            if isinstance(value, np.ndarray | list | tuple):
                record[name][: len(value)] = value
            else:
                record[name] = value
        return cast(Self, record)

    @classmethod
    def blank(cls, **fields: Any) -> Self:
        """With zero in every field that is not given."""
        return cls(**fields)

    @classmethod
    def zeros(cls, count: int) -> Array:
        return new_records(cls.dtype, count)


class TaggedRecord(Record):
    """Its class is part of its type, so that kernels can call its methods through `virtual`."""

    def __init_subclass__(cls) -> None:
        # With the digest in the type, an edit to the class's file recompiles the kernels that use it.
        tag = f"is {cls.__name__} {source_digest(cls.__module__)}"
        _TAGGED[tag] = cls
        super().__init_subclass__()
        cls._formats[tag] = "?"
        cls.dtype = cls.dtype_with()


def class_of(field_names: Iterable[str]) -> type:
    return next(_TAGGED[name] for name in field_names if name in _TAGGED)


def array_of(record: Record) -> Array:
    """The array that a record is an element of."""
    return cast(Array, cast(np.void, record).base)


def copy_record(record: Any) -> Any:
    """One that can be changed. NumPy drops what is assigned to a record that was pickled or copied."""
    return np.array([record], record.dtype)[0]


def assign_by_name(target: Array, source: Array) -> None:
    """NumPy assigns records field by position. Here a field that `source` lacks keeps its value."""
    if target.dtype.names is None:
        target[...] = source
        return
    for name in set(target.dtype.names).intersection(source.dtype.names or ()):
        assign_by_name(target[name], source[name])
