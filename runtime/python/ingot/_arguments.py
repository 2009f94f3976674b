"""Checks names and values against what a library declares, and finds a call's dimensions."""

import ctypes
import difflib
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import _abi
from ingot._device import ForeignArray, Gpu, read_cuda_array
from ingot._dlpack import read_dlpack
from ingot._signature import Dimension, Entry, Tensor

_MOST_NAMES_SHOWN = 12

# A foreign one is on the GPU.
Array = NDArray[Any] | ForeignArray


def address_of(value: Array | _abi.Tensor) -> int:
    if isinstance(value, ForeignArray):
        return value.address
    return value.ctypes.data if isinstance(value, np.ndarray) else ctypes.addressof(value)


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


def _read_foreign(value: object, subject: str, gpu: Gpu | None) -> ForeignArray | None:
    if hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__"):
        try:
            return read_dlpack(value, subject, gpu)
        except BufferError as error:
            if not hasattr(value, "__cuda_array_interface__") and not hasattr(value, "__array__"):
                raise BufferError(f"{subject} cannot be exported: {error}") from error
    return read_cuda_array(value, subject)


def _borrow(value: object, tensor: Tensor, what: str, gpu: Gpu | None) -> Array | None:
    """The value's own memory, with bfloat16 as uint16; None if it is no array."""
    if isinstance(value, np.ndarray):
        is_narrow = tensor.element == "bfloat16" and value.dtype.name == "bfloat16"
        return value.view(np.uint16) if is_narrow else value
    subject = f"{what} {tensor.name!r}"
    array = _read_foreign(value, subject, gpu)
    if array is None:
        return None
    if array.is_on_gpu and not gpu:
        raise TypeError(f"{subject} is on a GPU, but the library runs on the CPU")
    if array.element not in (tensor.element, tensor.dtype.name):
        raise TypeError(f"{subject} is {tensor.element}, but {array.element} was given")
    if not array.is_on_gpu:
        return array.view()
    if not (array.is_dense and array.dtype.isnative):
        raise ValueError(f"{subject} is on the GPU, where it must be contiguous")
    return array


def read_destination(
    value: object, tensor: Tensor, shape: tuple[int, ...], gpu: Gpu | None
) -> Array:
    """The caller's own array for an output."""
    if tensor.depends_on_data:
        raise ValueError(
            f"the shape of output {tensor.name!r} depends on data, so it takes no array"
        )
    array = _borrow(value, tensor, "output", gpu)
    if array is None:
        raise TypeError(f"output {tensor.name!r} needs an array, not {type(value).__name__}")
    _check_form(array, tensor, "output", shape)
    if isinstance(array, ForeignArray):
        is_usable = array.is_writable
    else:
        is_usable = array.flags.carray and array.dtype.isnative
    if not is_usable:
        raise ValueError(f"output {tensor.name!r} needs an array that is contiguous and writable")
    return array


def read_array(value: Any, tensor: Tensor, what: str, gpu: Gpu | None) -> Array:
    """Arrays must have the tensor's type. Python's own numbers take it, if they are of its kind."""
    borrowed = _borrow(value, tensor, what, gpu)
    if isinstance(borrowed, ForeignArray):
        _check_form(borrowed, tensor, what, tensor.shape)
        return borrowed
    if borrowed is not None:
        value = borrowed
    array = np.asarray(value)
    if array.dtype.name == tensor.element == "bfloat16":
        array = array.view(np.uint16)
    elif not hasattr(value, "dtype") and tensor.element != "bfloat16":
        kinds = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[tensor.dtype.kind]
        if array.dtype.kind in kinds or array.size == 0:
            array = np.asarray(value, tensor.dtype)
    _check_form(array, tensor, what, tensor.shape)
    return np.require(array, tensor.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def read_inputs(entry: Entry, inputs: Mapping[str, object], gpu: Gpu | None) -> list[Array]:
    """Dense arrays in the entry's order."""
    check_all_names(inputs, [tensor.name for tensor in entry.inputs], "input")
    return [read_array(inputs[tensor.name], tensor, "input", gpu) for tensor in entry.inputs]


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
