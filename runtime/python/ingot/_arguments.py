"""Checks names and values against what a library declares, and finds a call's dimensions."""

import difflib
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._device import DeviceArray, on_device
from ingot._signature import Dimension, Entry, Tensor

_MOST_NAMES_SHOWN = 12

Array = NDArray[Any] | DeviceArray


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


def _check_form(array: Array, tensor: Tensor, what: str, shape: tuple[int | str, ...]) -> None:
    if array.dtype.name != tensor.dtype.name:
        raise TypeError(f"{what} {tensor.name!r} is {tensor.element}, but {array.dtype} was given")
    if array.ndim != len(shape) or any(
        isinstance(declared, int) and declared != extent
        for declared, extent in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(
            f"{what} {tensor.name!r} has the shape {list(shape)}, but {list(array.shape)} was given"
        )


def _read_on_device(value: object, tensor: Tensor, what: str, has_gpu: bool) -> DeviceArray | None:
    array = on_device(value)
    if array and not has_gpu:
        raise TypeError(f"{what} {tensor.name!r} is on a GPU, but the library runs on the CPU")
    if array and not (array.is_dense and array.dtype.isnative):
        raise ValueError(f"{what} {tensor.name!r} is on the GPU, where it must be contiguous")
    return array


def read_destination(value: object, tensor: Tensor, shape: tuple[int, ...], has_gpu: bool) -> Array:
    """The caller's own array for an output."""
    if tensor.depends_on_data:
        raise ValueError(
            f"the shape of output {tensor.name!r} depends on data, so it takes no array"
        )
    array = _read_on_device(value, tensor, "output", has_gpu) or value
    if not isinstance(array, np.ndarray | DeviceArray):
        raise TypeError(f"output {tensor.name!r} needs an array, not {type(value).__name__}")
    _check_form(array, tensor, "output", shape)
    if isinstance(array, DeviceArray):
        is_usable = array.is_writable
    else:
        is_usable = array.flags.carray and array.dtype.isnative
    if not is_usable:
        raise ValueError(f"output {tensor.name!r} needs an array that is contiguous and writable")
    return array


def read_array(value: Any, tensor: Tensor, what: str, has_gpu: bool) -> Array:
    """Arrays must have the tensor's type. Python's own numbers take it, if they are of its kind."""
    if on_gpu := _read_on_device(value, tensor, what, has_gpu):
        _check_form(on_gpu, tensor, what, tensor.shape)
        return on_gpu
    array = np.asarray(value)
    if array.dtype.name == tensor.element == "bfloat16":
        array = array.view(np.uint16)
    elif not hasattr(value, "dtype") and tensor.element != "bfloat16":
        kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[tensor.dtype.kind]
        if array.dtype.kind in kinds or array.size == 0:
            array = np.asarray(value, tensor.dtype)
    _check_form(array, tensor, what, tensor.shape)
    return np.require(array, tensor.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def read_inputs(entry: Entry, inputs: Mapping[str, object], has_gpu: bool) -> list[Array]:
    """Dense arrays in the entry's order."""
    check_all_names(inputs, [tensor.name for tensor in entry.inputs], "input")
    return [read_array(inputs[tensor.name], tensor, "input", has_gpu) for tensor in entry.inputs]


def infer_dims(entry: Entry, arrays: list[Array]) -> dict[str, int]:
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


def check_maxima(array: Array, state: Tensor, dimensions: Iterable[Dimension]) -> None:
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
