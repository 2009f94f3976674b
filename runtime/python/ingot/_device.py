"""Arrays that another library owns, above all those in a GPU's memory."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Gpu:
    """Where an instance runs."""

    ordinal: int
    stream: int


@dataclass(frozen=True)
class ForeignArray:
    owner: object
    address: int
    element: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In bytes; None if it is dense."""
    is_writable: bool
    is_on_gpu: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_dense(self) -> bool:
        return 0 in self.shape or all(
            stride == self.dtype.itemsize * math.prod(self.shape[axis + 1 :])
            for axis, stride in enumerate(self.strides or ())
            if self.shape[axis] != 1
        )

    def view(self) -> NDArray[Any]:
        """Of an array in the host's memory, whose owner it keeps alive."""
        if 0 in self.shape:  # its address may be null
            return np.empty(self.shape, self.dtype)
        interface = {
            "version": 3,
            "data": (self.address, not self.is_writable),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": self.strides,
        }
        return np.asarray(SimpleNamespace(owner=self.owner, __array_interface__=interface))


def read_cuda_array(value: Any, subject: str) -> ForeignArray | None:
    """None for anything without a `__cuda_array_interface__`."""
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None:
        return None
    if interface.get("mask") is not None:
        raise ValueError(f"{subject} is on the GPU, where it must be contiguous and have no mask")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    address, is_read_only = interface["data"]
    strides = interface.get("strides")
    return ForeignArray(value, address, dtype.name, dtype, shape, strides, not is_read_only, True)
