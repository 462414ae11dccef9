"""Reading a pickled dict of plain values. Nothing in the file is imported, called or trusted for a size."""

import pickletools
from typing import Any

from redline.errors import UserError
from redline.spec.limits import MAX_FOREIGN_VALUES

_VALUES = (
    "INT",
    "BININT",
    "LONG",
    "FLOAT",
    "BINFLOAT",
    "STRING",
    "BINSTRING",
    "UNICODE",
    "BINUNICODE",
    "SHORT_BIN",
)
# Python writes an entry in at most eight.
_MOST_OPERATIONS = 8 * MAX_FOREIGN_VALUES + 8
_PUTS, _GETS = ("PUT", "BINPUT", "LONG_BINPUT"), ("GET", "BINGET", "LONG_BINGET")


def _flat(items: list[Any]) -> tuple[Any, ...]:
    # Hashing tuples within tuples can take for ever.
    if any(isinstance(item, tuple | dict) for item in items):
        raise ValueError("it nests values inside a key")
    return tuple(items)


def _build(data: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(start: int) -> list[Any]:
        items, stack[start:] = stack[start:], []
        return items

    for count, (code, value, _) in enumerate(pickletools.genops(data)):
        name = code.name
        if count > _MOST_OPERATIONS or (
            stack and isinstance(stack[0], dict) and len(stack[0]) > MAX_FOREIGN_VALUES
        ):
            raise UserError(f"the table has more than the limit of {MAX_FOREIGN_VALUES:,} values")
        if name in _PUTS or name == "MEMOIZE":
            memo[len(memo) if name == "MEMOIZE" else value] = stack[-1]
        elif name in _GETS:
            stack.append(memo[value])
        elif name.startswith(_VALUES):
            stack.append(value)
        elif name == "MARK":
            marks.append(len(stack))
        elif name in ("TUPLE", "TUPLE2"):
            stack.append(_flat(take(marks.pop() if name == "TUPLE" else -2)))
        elif name in ("EMPTY_DICT", "DICT", "SETITEM", "SETITEMS"):
            items = [] if name == "EMPTY_DICT" else take(-2 if name == "SETITEM" else marks.pop())
            stack += [{}] * name.endswith("DICT")
            dict.update(stack[-1], zip(items[::2], items[1::2], strict=True))
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(
                f"it holds more than a dict of text and numbers ({name} {str(value or '')[:60]})"
            )
    return stack[-1]


def read_plain_pickle(data: bytes) -> dict[Any, Any]:
    try:
        table = _build(data)
    except UserError:
        raise
    except (ValueError, IndexError, KeyError, TypeError, OverflowError, DeprecationWarning) as error:
        raise UserError(f"not a .npy, nor a pickle that can be read safely: {str(error)[:200]}") from None
    if not isinstance(table, dict):
        raise UserError("the pickle should hold a dict")
    return table
