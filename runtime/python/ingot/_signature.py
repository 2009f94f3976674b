"""What a library says about itself, as plain Python values."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot import _abi


class Status(enum.IntEnum):
    OK = 0
    INVALID_ARGUMENT = 1
    INVALID_SHAPE = 2
    OUT_OF_MEMORY = 3
    INVALID_DATA = 4
    UNSUPPORTED_CPU = 5
    INVALID_WEIGHTS = 6
    OPERATOR_FAILED = 7
    NO_DRIVER = 8
    UNSUPPORTED_DRIVER = 9
    NO_DEVICE = 10
    UNSUPPORTED_DEVICE = 11
    DEVICE_FAILED = 12


class IngotError(RuntimeError):
    """The library refused a call. `status` equals a `Status`, unless the library is newer."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


def dtype_of(element: str) -> np.dtype[Any]:
    return np.dtype("uint16" if element == "bfloat16" else element)


@dataclass(frozen=True)
class Dimension:
    name: str
    min: int
    opt: int
    max: int


@dataclass(frozen=True)
class Tensor:
    name: str
    element: str
    """As NumPy names it, or "bfloat16"."""
    shape: tuple[int | str, ...]
    """Numbers, dimensions' names and, for outputs, expressions."""
    depends_on_data: bool
    """Whether the shape is known only once the call has run."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so its bits travel as uint16."""
        return dtype_of(self.element)


@dataclass(frozen=True)
class Entry:
    name: str
    dimensions: tuple[Dimension, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    max_arena_bytes: int | None
    """What no call exceeds; None if that depends on a dimension with no maximum."""


def decode(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def _items(pointers: Any, count: int) -> Iterator[Any]:
    return (pointers[index].contents for index in range(count))


def _read_tensor(info: _abi.TensorInfo) -> Tensor:
    if info.element >= len(_abi.ELEMENTS):
        raise OSError(f"'{decode(info.name)}' has a type that needs a newer ingot package")
    shape = tuple(
        axis.extent if axis.extent >= 0 else decode(axis.text)
        for axis in _items(info.axes, info.rank)
    )
    return Tensor(
        decode(info.name), _abi.ELEMENTS[info.element], shape, bool(info.owned_by_instance)
    )


def read_dimensions(pointers: Any, count: int) -> tuple[Dimension, ...]:
    return tuple(
        Dimension(decode(item.name), item.min, item.opt, item.max)
        for item in _items(pointers, count)
    )


def read_tensors(pointers: Any, count: int) -> tuple[Tensor, ...]:
    return tuple(map(_read_tensor, _items(pointers, count)))


def _read_entry(info: _abi.EntryInfo) -> Entry:
    return Entry(
        decode(info.name),
        read_dimensions(info.dimensions, info.dimension_count),
        read_tensors(info.inputs, info.input_count),
        read_tensors(info.outputs, info.output_count),
        info.max_arena_bytes if info.max_arena_bytes >= 0 else None,
    )


def read_entries(model: _abi.Model) -> dict[str, Entry]:
    entries = map(_read_entry, _items(model.entries, model.entry_count))
    return {entry.name: entry for entry in entries}
