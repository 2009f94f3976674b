"""Memory and a stream on the first GPU, from the driver alone, since PyTorch may be absent."""

import ctypes
import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

STREAM_NON_BLOCKING = 1
KERNEL_MODULE = Path("/proc/driver/nvidia/version")


class DriverError(Exception):
    pass


class Device:
    """Takes no context, which a GPU in exclusive mode gives to one process only."""

    def __init__(self) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise DriverError(f"there is no NVIDIA driver: {error}") from error
        self.call("cuInit", 0)
        self.handle = self.get("cuDeviceGet", 0)
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), self.handle)
        self.name = name.value.decode()
        version = self.get("cuDriverGetVersion")
        self.driver = f"CUDA {version // 1000}.{version % 1000 // 10}"
        if KERNEL_MODULE.exists():
            self.driver += ", " + " ".join(KERNEL_MODULE.read_text().partition("\n")[0].split())

    def call(self, function: str, *arguments: object) -> None:
        # ctypes would cut addresses to 32 bits.
        wide = [ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments]
        if result := getattr(self._driver, function)(*wide):
            name = ctypes.c_char_p()
            self._driver.cuGetErrorName(result, ctypes.byref(name))
            raise DriverError(f"{function} gave {name.value.decode() if name.value else result}")

    def get(self, function: str, *arguments: object) -> int:
        """Calls a function that answers through its first parameter."""
        answer = ctypes.c_uint64()
        self.call(function, ctypes.byref(answer), *arguments)
        return answer.value


class Gpu(Device):
    def __init__(self) -> None:
        super().__init__()
        # PyTorch and Ingot use the primary context too.
        self.call("cuCtxSetCurrent", self.get("cuDevicePrimaryCtxRetain", self.handle))
        # The null stream would hide work that is queued on the wrong one.
        self.stream = self.get("cuStreamCreate", STREAM_NON_BLOCKING)

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)


@functools.cache
def gpu() -> Gpu:
    return Gpu()


class Buffer:
    """An array on the GPU."""

    def __init__(self, like: NDArray[Any]) -> None:
        self._shape, self._dtype, self._bytes = like.shape, like.dtype, like.nbytes
        self.address = gpu().get("cuMemAlloc_v2", max(like.nbytes, 1))
        self.__cuda_array_interface__: dict[str, Any] = {
            "version": 3,
            "shape": like.shape,
            "typestr": like.dtype.str,
            "data": (self.address, False),
        }

    def write(self, array: NDArray[Any]) -> None:
        if self._bytes:
            gpu().call(
                "cuMemcpyHtoDAsync_v2", self.address, array.tobytes(), self._bytes, gpu().stream
            )

    def spoil(self) -> None:
        """Fills it with what reads as NaN."""
        if self._bytes:
            gpu().call("cuMemsetD8Async", self.address, 0xFF, self._bytes, gpu().stream)

    def read(self) -> NDArray[Any]:
        array = np.empty(self._shape, self._dtype)
        if self._bytes:
            gpu().call(
                "cuMemcpyDtoHAsync_v2", array.ctypes.data, self.address, self._bytes, gpu().stream
            )
        gpu().wait()
        return array


@contextmanager
def buffers(like: Mapping[str, NDArray[Any]]) -> Iterator[dict[str, Buffer]]:
    """After an exception they are left to the end of the process, as the GPU may have faulted."""
    made = {name: Buffer(array) for name, array in like.items()}
    yield made
    gpu().wait()
    for buffer in made.values():
        gpu().call("cuMemFree_v2", buffer.address)
