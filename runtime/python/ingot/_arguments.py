"""Checks names and values against what a library declares, and finds a call's dimensions."""

import difflib
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot._signature import Dimension, Entry, Tensor

_MOST_NAMES_SHOWN = 12


def check_names(given: Iterable[str], known: Collection[str], what: str) -> None:
    for name in given:
        if name in known:
            continue
        if len(known) <= _MOST_NAMES_SHOWN:
            raise ValueError(f"there is no {what} {name!r}; the model has {list(known)}")
        nearest = difflib.get_close_matches(str(name), known, cutoff=0)
        raise ValueError(
            f"there is no {what} {name!r}; the nearest of the model's {len(known)} are {nearest}"
        )


def check_all_names(given: Collection[str], known: Collection[str], what: str) -> None:
    check_names(given, known, what)
    if missing := [name for name in known if name not in given]:
        raise ValueError(f"these {what}s need a value: {missing}")


def read_array(value: ArrayLike, tensor: Tensor, what: str) -> NDArray[Any]:
    """Arrays must have the tensor's type. Python's own numbers take it, if they are of its kind."""
    array = np.asarray(value)
    if array.dtype.name == tensor.element == "bfloat16":
        array = array.view(np.uint16)
    elif not hasattr(value, "dtype") and tensor.element != "bfloat16":
        kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[tensor.dtype.kind]
        if array.dtype.kind in kinds or array.size == 0:
            array = np.asarray(value, tensor.dtype)
    if array.dtype.name != tensor.dtype.name:
        raise TypeError(f"{what} {tensor.name!r} is {tensor.element}, but {array.dtype} was given")
    if array.ndim != len(tensor.shape) or any(
        isinstance(declared, int) and declared != extent
        for declared, extent in zip(tensor.shape, array.shape, strict=True)
    ):
        raise ValueError(
            f"{what} {tensor.name!r} has the shape {list(tensor.shape)}, "
            f"but {list(array.shape)} was given"
        )
    return np.require(array, tensor.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def read_inputs(entry: Entry, inputs: Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
    """Dense arrays in the entry's order."""
    check_all_names(inputs, [tensor.name for tensor in entry.inputs], "input")
    return [read_array(inputs[tensor.name], tensor, "input") for tensor in entry.inputs]


def infer_dims(entry: Entry, arrays: list[NDArray[Any]]) -> dict[str, int]:
    dims: dict[str, int] = {}
    origins: dict[str, str] = {}
    for tensor, array in zip(entry.inputs, arrays, strict=True):
        for name, extent in zip(tensor.shape, array.shape, strict=True):
            if not isinstance(name, str):
                continue
            origin = origins.setdefault(name, tensor.name)
            if dims.setdefault(name, extent) != extent:
                raise ValueError(
                    f"dimension {name!r} is {dims[name]} in input {origin!r}, "
                    f"but {extent} in input {tensor.name!r}"
                )
    return dims


def check_maxima(array: NDArray[Any], state: Tensor, dimensions: Iterable[Dimension]) -> None:
    maxima: dict[int | str, int] = {dimension.name: dimension.max for dimension in dimensions}
    for name, extent in zip(state.shape, array.shape, strict=True):
        if extent > maxima.get(name, extent):
            raise ValueError(
                f"dimension {name!r} is at most {maxima[name]}, "
                f"but {extent} in state {state.name!r}"
            )


def order_dims(entry: Entry, dims: Mapping[str, int]) -> NDArray[np.int64]:
    """The array that the library takes."""
    names = [dimension.name for dimension in entry.dimensions]
    check_names(dims, names, "dimension")
    if missing := [name for name in names if name not in dims]:
        raise ValueError(f"these dimensions need an extent: {missing}")
    return np.array([operator.index(dims[name]) for name in names], np.int64)
