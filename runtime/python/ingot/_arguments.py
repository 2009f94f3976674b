"""Checks a call's inputs against an entry, and finds its dimensions."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot._signature import Entry, Tensor


def check_names(given: Iterable[str], known: list[str], what: str) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f"there is no {what} {name!r}; the model has {known}")


def _as_array(value: ArrayLike, tensor: Tensor) -> NDArray[Any]:
    """Arrays must have the input's type. Python's own numbers take it, if they are of its kind."""
    array = np.asarray(value)
    if array.dtype.name == tensor.element == "bfloat16":
        array = array.view(np.uint16)
    elif not hasattr(value, "dtype") and tensor.element != "bfloat16":
        kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[tensor.dtype.kind]
        if array.dtype.kind in kinds or array.size == 0:
            array = np.asarray(value, tensor.dtype)
    if array.dtype.name != tensor.dtype.name:
        raise TypeError(f"input {tensor.name!r} is {tensor.element}, but {array.dtype} was given")
    return np.require(array, tensor.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def read_inputs(entry: Entry, inputs: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
    """Dense arrays in the entry's order."""
    names = [tensor.name for tensor in entry.inputs]
    check_names(inputs, names, "input")
    if missing := [name for name in names if name not in inputs]:
        raise ValueError(f"these inputs need a value: {missing}")
    return [_as_array(inputs[tensor.name], tensor) for tensor in entry.inputs]


def infer_dims(entry: Entry, arrays: list[NDArray[Any]]) -> dict[str, int]:
    dims: dict[str, int] = {}
    origins: dict[str, str] = {}
    for tensor, array in zip(entry.inputs, arrays, strict=True):
        axes = list(zip(tensor.shape, array.shape, strict=False))
        if array.ndim != len(tensor.shape) or any(
            isinstance(declared, int) and declared != extent for declared, extent in axes
        ):
            raise ValueError(
                f"input {tensor.name!r} has the shape {list(tensor.shape)}, "
                f"but {list(array.shape)} was given"
            )
        for name, extent in axes:
            if not isinstance(name, str):
                continue
            origin = origins.setdefault(name, tensor.name)
            if dims.setdefault(name, extent) != extent:
                raise ValueError(
                    f"dimension {name!r} is {dims[name]} in input {origin!r}, "
                    f"but {extent} in input {tensor.name!r}"
                )
    return dims


def order_dims(entry: Entry, dims: Mapping[str, int]) -> NDArray[np.int64]:
    """The array that the library takes."""
    names = [dimension.name for dimension in entry.dimensions]
    check_names(dims, names, "dimension")
    if missing := [name for name in names if name not in dims]:
        raise ValueError(f"these dimensions need an extent: {missing}")
    return np.array([operator.index(dims[name]) for name in names], np.int64)
