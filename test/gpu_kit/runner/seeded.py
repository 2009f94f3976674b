"""Weights that follow from their names and shapes, so that the kit need not hold them."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def generator(name: str) -> np.random.RandomState:
    """NumPy promises a fixed stream only for this class, and not for Generator."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def centre_and_radius(name: str, shape: Sequence[int]) -> tuple[float, float]:
    """Each layer keeps its input's scale, so that depth does not amplify rounding."""
    if name.endswith((".bias", ".running_mean")):
        return 0, 0.1
    if len(shape) == 1:
        return 1, 0.25
    if "embedding" in name:
        return 0, 1
    if "residual" in name:
        gain = 0.5
    elif len(shape) == 4 and "linear" not in name:
        gain = math.sqrt(2)  # Relu halves the variance.
    else:
        gain = 1
    return 0, gain * math.sqrt(3 / math.prod(shape[1:]))


def parameter(name: str, shape: Sequence[int]) -> NDArray[Any]:
    centre, radius = centre_and_radius(name, shape)
    return generator(name).uniform(centre - radius, centre + radius, shape).astype(np.float32)
