"""How far a result is from the expected one, and how far it may be."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .samples import Arrays

# The project's allowance for a framework that differs from itself.
ROUNDING_FACTOR = 4


class WrongResultError(Exception):
    pass


@dataclass(frozen=True, order=True)
class Error:
    """Both are shares of the largest expected value."""

    found: float = 0
    allowed: float = 0


def allowance(largest: float, rounding_error: float) -> float:
    return 1e-4 * largest + 1e-6 + ROUNDING_FACTOR * rounding_error


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    return float(np.max(np.abs(actual.astype(np.float64) - expected)) / np.max(np.abs(expected)))


def compare_output(
    name: str, actual: NDArray[Any], expected: NDArray[Any], rounding_error: float, by_element: bool
) -> Error:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise WrongResultError(
            f"{name} is {actual.dtype}{list(actual.shape)}, "
            f"expected {expected.dtype}{list(expected.shape)}"
        )
    error = Error()
    if expected.dtype.kind == "f":
        finite = np.isfinite(expected)
        sizes = np.abs(np.where(finite, expected, 0), dtype=np.float64)
        largest = float(np.max(sizes, initial=0))
        allowed = 1e-4 + 1e-3 * sizes if by_element else allowance(largest, rounding_error)
        with np.errstate(invalid="ignore"):
            differences = np.abs(actual.astype(np.float64) - expected)
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        right = same | (finite & (differences <= allowed))
        worst = float(np.max(differences, initial=0, where=finite))
        error = Error(worst / (largest or 1), float(np.max(allowed, initial=0)) / (largest or 1))
    elif expected.dtype.kind == "b":
        # A byte that was never written would pass for true.
        right = actual.view(np.uint8) == expected.view(np.uint8)
    else:
        right = actual == expected
    if not np.all(right):
        index = tuple(int(i) for i in np.argwhere(~right)[0])
        message = (
            f"{name}{list(index)} is {actual[index]!s}, expected {expected[index]!s}; "
            f"{np.sum(~right)} of {expected.size} elements are wrong"
        )
        if math.isfinite(error.found) and error.found > error.allowed:
            message += f", by up to {error.found:.1e} where {error.allowed:.1e} is allowed"
        raise WrongResultError(message)
    return error


def compare(
    actual: Arrays, expected: Arrays, rounding_error: float = 0, by_element: bool = False
) -> Error:
    """Raises WrongResultError, or gives the largest error. Regression cases go `by_element`."""
    if list(actual) != list(expected):
        raise WrongResultError(f"the outputs are {list(actual)}, expected {list(expected)}")
    return max(
        compare_output(name, actual[name], expected[name], rounding_error, by_element)
        for name in expected
    )
