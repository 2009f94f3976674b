"""Loads the stand-in for the NVIDIA driver, which test/driver builds, and wraps its C interface."""

import ctypes
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# A subprocess finds the stand-in with this folder in LD_LIBRARY_PATH.
FOLDER = Path(__file__).resolve().parents[3] / "build" / "stand-in"


class DriverError(RuntimeError):
    """`name` is the result, such as CUDA_ERROR_INVALID_VALUE; the text adds the last fault."""

    def __init__(self, function: str, name: str, fault: str) -> None:
        super().__init__(f"{function} returned {name}: {fault}")
        self.name = name


class Driver:
    """Works in the primary context of device 0, which it retains once and for all."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(FOLDER / "libcuda.so.1"))
        self.library.standInCounter.restype = ctypes.c_int64
        self.library.standInLastFault.restype = ctypes.c_char_p
        self.context = ctypes.c_void_p()
        self.call_without_context("cuInit", 0)
        self.call_without_context("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)

    def counter(self, name: str) -> int:
        value = self.library.standInCounter(name.encode())
        if value < 0:
            raise KeyError(name)
        return value

    def reset_counters(self) -> None:
        self.library.standInResetCounters()

    def last_fault(self) -> str:
        return self.library.standInLastFault().decode()

    def clear_fault(self) -> None:
        self.library.standInClearFault()

    def call_without_context(self, name: str, *arguments: Any) -> None:
        """Passes Python integers as 64 bits, so that addresses and handles survive."""
        widened = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        if result := getattr(self.library, name)(*widened):
            error = ctypes.c_char_p()
            self.library.cuGetErrorName(result, ctypes.byref(error))
            raise DriverError(name, error.value.decode(), self.last_fault())

    @contextmanager
    def current(self) -> Iterator[None]:
        self.call_without_context("cuCtxPushCurrent_v2", self.context)
        try:
            yield
        finally:
            self.call_without_context("cuCtxPopCurrent_v2", None)

    def call(self, name: str, *arguments: Any) -> None:
        with self.current():
            self.call_without_context(name, *arguments)

    def create(self, name: str, *arguments: Any) -> int:
        """Calls a function that gives a handle or an address through its first parameter."""
        result = ctypes.c_uint64()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def upload(self, array: NDArray[Any]) -> int:
        """Returns a new allocation whose contents every stream can see."""
        array = np.ascontiguousarray(array)
        address = self.create("cuMemAlloc_v2", max(array.nbytes, 1))
        self.call("cuMemcpyHtoD_v2", address, array.ctypes.data, array.nbytes)
        self.call("cuStreamSynchronize", None)
        return address

    def download(self, address: int, shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """Waits for the null stream and the blocking streams, but not for the others."""
        array = np.empty(shape, dtype)
        self.call("cuMemcpyDtoH_v2", array.ctypes.data, address, array.nbytes)
        return array

    def free(self, address: int) -> None:
        self.call("cuMemFree_v2", address)

    def create_stream(self, blocking: bool = True) -> int:
        return self.create("cuStreamCreate", int(not blocking))


@functools.cache
def driver() -> Driver:
    """After this call, dlopen("libcuda.so.1") in this process finds the stand-in."""
    return Driver()
