"""Loads and launches PTX on the stand-in, without a library of Ingot's."""

import ctypes

import numpy as np
import pytest

from cuda.stand_in import DriverError, driver


class Module:
    def __init__(self, ptx):
        self.handle = driver().create("cuModuleLoadData", ptx.encode())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        driver().clear_fault()
        driver().call("cuModuleUnload", self.handle)

    def launch(self, name, *words, grid=(1,), block=(32,), shared=0, stream=None):
        function = driver().create("cuModuleGetFunction", self.handle, name.encode())
        values = [ctypes.c_uint64(word) for word in words]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = [*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3]]
        driver().call("cuLaunchKernel", function, *sizes, shared, stream, pointers, None)

    def run(self, name, *arguments, **sizes):
        """Launches on copies of the arrays among `arguments`, and returns the last as it ends."""
        words = [a if isinstance(a, int) else driver().upload(a) for a in arguments]
        arrays = [(w, a) for w, a in zip(words, arguments, strict=True) if not isinstance(a, int)]
        try:
            self.launch(name, *words, **sizes)
            address, last = arrays[-1]
            return driver().download(address, last.shape, last.dtype)
        finally:
            driver().clear_fault()
            for address, _ in arrays:
                driver().free(address)

    def per_thread(self, name, count, dtype, *inputs):
        """The `count` results of each element of `inputs`, a row for each kind of result."""
        size = len(inputs[0])
        return self.run(name, *inputs, np.zeros((size, count), dtype), block=(size,)).T


def kernel(body, bounds="", version="7.8", target="sm_80"):
    """`body` starts on line 8, with the thread's index in %r0 and the parameter in %rd0."""
    return f""".version {version}
        .target {target}
        .address_size 64
        .visible .entry test(.param .u64 data) {bounds} {{
        .reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .pred %p; .shared .align 16 .b8 tile[256];
        ld.param.u64 %rd0, [data];
        mov.u32 %r0, %tid.x;
        {body}
        }}"""


def refused(result, text=""):
    return pytest.raises(DriverError, match=f"CUDA_ERROR_{result}: .*{text}")
