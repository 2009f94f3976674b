"""Reads the arrays of any library that speaks DLPack. NumPy's reader has no GPU and no bfloat16."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any, Protocol

from ingot import _abi
from ingot._device import ForeignArray, Gpu
from ingot._signature import dtype_of

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_DEFAULT_STREAM = 1
_READ_ONLY, _COPIED = 1, 2
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}

# Prototypes of our own, since those of `ctypes.pythonapi` are shared with every other package.
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLPackArray(Protocol):
    def __dlpack__(self) -> Any: ...

    def __dlpack_device__(self) -> tuple[Any, int]: ...


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def _export(value: Any, **arguments: object) -> object:
    try:
        return value.__dlpack__(max_version=(1, 0), copy=False, **arguments)
    except TypeError:  # a producer from before DLPack 1.0
        return value.__dlpack__(**arguments)


def _open(capsule: object, subject: str) -> tuple[_Tensor, int]:
    """The tensor and its flags. They last as long as the capsule, which then releases them."""
    if _is_named(capsule, b"dltensor"):
        return _Tensor.from_address(_pointer_in(capsule, b"dltensor")), 0
    if not _is_named(capsule, b"dltensor_versioned"):
        raise TypeError(f"{subject} gave no unused DLPack capsule")
    managed = _VersionedTensor.from_address(_pointer_in(capsule, b"dltensor_versioned"))
    if managed.major != 1:
        raise TypeError(f"{subject} is in DLPack {managed.major}, but only 1 is known")
    return managed.tensor, managed.flags


def _element_of(tensor: _Tensor, subject: str) -> str:
    name = f"{_KINDS.get(tensor.code)}{tensor.bits}".replace("bool8", "bool")
    if name not in _abi.ELEMENTS or tensor.lanes != 1:
        raise TypeError(
            f"{subject} has a type that no model takes: DLPack's code {tensor.code}, "
            f"with {tensor.lanes} x {tensor.bits} bits"
        )
    return name


def read_dlpack(value: Any, subject: str, gpu: Gpu | None) -> ForeignArray:
    """Never copies. An array on the GPU is made ready for the instance's stream."""
    device, ordinal = value.__dlpack_device__()
    is_on_gpu = device in (_CUDA, _MANAGED)
    if not is_on_gpu and device not in (_CPU, _PINNED):
        raise TypeError(f"{subject} is on DLPack's device type {device}, neither the CPU nor CUDA")
    if gpu and device == _CUDA and ordinal != gpu.ordinal:
        raise ValueError(f"{subject} is on GPU {ordinal}, but the model is on GPU {gpu.ordinal}")
    waiting = {"stream": gpu.stream or _DEFAULT_STREAM} if gpu and is_on_gpu else {}
    capsule = _export(value, **waiting)
    tensor, flags = _open(capsule, subject)
    element = _element_of(tensor, subject)
    dtype = dtype_of(element)
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    return ForeignArray(
        owner=capsule,
        address=tensor.data + tensor.byte_offset,
        element=element,
        dtype=dtype,
        shape=tuple(tensor.shape[: tensor.ndim]),
        strides=tuple(step * dtype.itemsize for step in steps) if steps else None,
        is_writable=not flags & (_READ_ONLY | _COPIED),
        is_on_gpu=is_on_gpu,
    )
