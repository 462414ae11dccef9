"""Reading a user's `.npy` of numbers, without trusting the size that its header claims."""

import io
import math
import tokenize

import numpy as np
from numpy.lib import format as npy

from redline.errors import UserError
from redline.formats.arrays import Array


def is_npy(data: bytes) -> bool:
    return data.startswith(npy.MAGIC_PREFIX)


def read_npy(data: bytes) -> Array:
    file = io.BytesIO(data)
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, by_columns, kind = read_header(file)
        if kind.kind not in "fiu":
            raise ValueError(f"it holds {kind}, and should hold plain numbers")
        values = np.frombuffer(data, kind, math.prod(shape), file.tell())
        with np.errstate(all="ignore"):
            return values.reshape(shape, order="F" if by_columns else "C").astype(float)
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise UserError(f"cannot read the .npy file: {str(error)[:200]}") from None
