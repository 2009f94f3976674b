"""Arrays in a GPU's memory, as PyTorch, CuPy and Numba describe them."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class DeviceArray:
    owner: CudaArray
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_dense: bool
    is_writable: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)


def on_device(value: Any) -> DeviceArray | None:
    """None for anything that is not on a GPU."""
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None:
        return None
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    address, is_read_only = interface["data"]
    is_dense = interface.get("mask") is None and all(
        stride == dtype.itemsize * math.prod(shape[axis + 1 :]) or shape[axis] == 1 or 0 in shape
        for axis, stride in enumerate(interface.get("strides") or ())
    )
    return DeviceArray(value, address, dtype, shape, is_dense, not is_read_only)
