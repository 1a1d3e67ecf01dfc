"""Names for the arrays that move between stages."""

import numpy as np
from numpy.typing import NDArray

from vevo2.errors import InputError

Floats = NDArray[np.float32]
Codes = NDArray[np.int32]
Bytes = NDArray[np.uint8]


def checked_codes(values: object, count: int, what: str) -> Codes:
    """A caller's codes or token ids, which must lie in range(count)."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must be a flat sequence of integers") from error
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"{what} must be a flat sequence of integers")
    outside = array[(array < 0) | (array >= count)] if array.size else array
    if outside.size:
        raise InputError(f"{what} must be from 0 to {count - 1}, but one is {outside[0]}")
    return array.astype(np.int32)
