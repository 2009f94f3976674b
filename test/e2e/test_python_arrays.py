"""The Python loader and arrays that offer nothing but DLPack. NumPy makes the capsules."""

import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import ingot
from cuda.arrays import OnGpu
from native import scaling
from support import compile_model, make_model, node

# From dlpack.h: where a DLTensor's fields lie, and where it starts in a versioned capsule.
DATA, DEVICE, CODE, BYTE_OFFSET, VERSIONED_START = 0, 8, 20, 40, 32
CPU, CUDA, ROCM, BFLOAT = 1, 2, 10, 4

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Packed:
    """Exports `array`, or says that it is `on_gpu`, or that its bits have the type `code`."""

    def __init__(self, array, on_gpu=None, code=None, device=None):
        self.array, self.on_gpu, self.code = array, on_gpu, code
        self.device = device or (CUDA if on_gpu else CPU, 0)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **options):
        self.stream = stream
        capsule = self.array.__dlpack__(**options)
        tensor = pointer_in(capsule, b"dltensor_versioned") + VERSIONED_START
        if self.code:
            ctypes.c_uint8.from_address(tensor + CODE).value = self.code
        if self.on_gpu:
            ctypes.c_uint64.from_address(tensor + DATA).value = self.on_gpu.address - 256
            ctypes.c_uint64.from_address(tensor + BYTE_OFFSET).value = 256
            ctypes.c_int32.from_address(tensor + DEVICE).value = CUDA
        return capsule


class PackedBeforeVersions(Packed):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return ingot.load(compile_model(scaling(3, ["n", 2]), tmp_path_factory.mktemp("net")))


@pytest.mark.parametrize("pack", [Packed, PackedBeforeVersions])
def test_inputs_and_outputs_in_any_layout(net, normal, pack):
    wide = normal(4, 4)
    for x in (wide[:, :2].copy(), wide[:, ::2], wide[::-1, 1:3], wide[:2].T, wide[:0, :2]):
        y = pack(np.zeros(x.shape, np.float32))
        assert net.run({"x": pack(x)}, out={"y": y})["y"] is y
        np.testing.assert_array_equal(y.array, 3 * x)


def test_input_is_not_copied_and_is_let_go(net):
    x = np.ones((4, 2), np.float32)

    class ChangesTheInput(Packed):
        """Outputs are looked at after inputs, so a copy would miss this."""

        def __dlpack__(self, **options):
            alive()[:] = 2
            return super().__dlpack__(**options)

    alive = weakref.ref(x)
    y = ChangesTheInput(np.zeros_like(x))
    net.run({"x": Packed(x)}, out={"y": y})
    assert (y.array == 6).all()
    del x
    gc.collect()
    assert alive() is None


def test_every_element_type(load):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    inputs = {name: np.array([0, 1, 100], name) for name in names.split()}
    nodes = [node("Identity", name, f"{name}_out") for name in inputs]
    net = load(make_model(nodes, inputs, [f"{name}_out" for name in inputs]))
    outputs = net.run({name: Packed(array) for name, array in inputs.items()})
    for name, array in inputs.items():
        np.testing.assert_array_equal(outputs[f"{name}_out"], array, strict=True)
    with pytest.raises(TypeError, match="'uint16' is uint16, but bfloat16 was given"):
        net.run(inputs | {"uint16": Packed(inputs["uint16"], code=BFLOAT)})


def test_unfit_arrays_are_refused(net):
    x = np.ones((2, 2), np.float32)
    frozen = np.frombuffer(x.tobytes(), np.float32).reshape(2, 2)
    assert (net.run({"x": Packed(frozen)})["y"] == 3).all()
    for given, out, error, message in [
        (Packed(np.ones((2, 2))), x, TypeError, "'x' is float32, but float64"),
        (Packed(x, code=3), x, TypeError, "'x' has a type that no model takes"),
        (Packed(x[0]), x, ValueError, r"but \[2\] was given"),
        (Packed(x, device=(ROCM, 0)), x, TypeError, "device type 10"),
        (Packed(x, device=(CUDA, 0)), x, TypeError, "on a GPU, but the library runs on the CPU"),
        (Packed(x.astype(">f4")), x, BufferError, "input 'x' cannot be exported"),
        (x, Packed(frozen), ValueError, "contiguous and writable"),
        (x, Packed(x.T), ValueError, "contiguous and writable"),
    ]:
        with pytest.raises(error, match=message):
            net.run({"x": given}, out={"y": out})


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_bfloat16(load, gpu, target):
    x = np.array([1.5, -2, 300], ml_dtypes.bfloat16)
    net = load(make_model([node("Neg", "x", "y")], {"x": x}, "y"), f"--target={target}")
    bits, result = x.view(np.uint16), np.zeros(3, np.uint16)
    places = [OnGpu(bits), OnGpu(result)] if target == "cuda" else [None, None]
    net.run({"x": Packed(bits, places[0], BFLOAT)}, out={"y": Packed(result, places[1], BFLOAT)})
    result = places[1].value() if places[1] else result
    assert result.view(x.dtype).tolist() == [-1.5, 2, -300]
    assert net.run({"x": x}, out={"y": np.zeros_like(x)})["y"].tolist() == [-1.5, 2, -300]


def test_arrays_on_the_gpu_stay_there(load_on_gpu, gpu, normal, tmp_path):
    stream = gpu.create_stream()
    net = load_on_gpu(scaling(3, [4, 2]), stream=stream)
    x = normal(4, 2)
    given, out = Packed(np.zeros_like(x), OnGpu(x)), Packed(np.zeros_like(x), OnGpu(0 * x))
    gpu.reset_counters()
    net.run({"x": given}, out={"y": out})
    assert gpu.counter("bytes_to_device") == gpu.counter("bytes_to_host") == 0
    assert given.stream == out.stream == stream
    gpu.call("cuStreamSynchronize", ctypes.c_void_p(stream))
    np.testing.assert_array_equal(out.on_gpu.value(), 3 * x)

    net = ingot.load(tmp_path / "libmodel0.so")
    on_host = Packed(x)
    for array in (given, on_host):
        np.testing.assert_array_equal(net.run({"x": array})["y"], 3 * x)
    assert (given.stream, on_host.stream) == (1, None)
    with pytest.raises(ValueError, match="on GPU 1, but the model is on GPU 0"):
        net.run({"x": Packed(x, given.on_gpu, device=(CUDA, 1))})
    with pytest.raises(ValueError, match="must be contiguous"):
        net.run({"x": Packed(np.asfortranarray(x), given.on_gpu)})
