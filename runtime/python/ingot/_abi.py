"""The structs of runtime/ingot.h, for ctypes."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)

MAX_RANK = 16
FIRST_VERSION_WITH_GPU = 3

# By element code.
ELEMENTS = (
    "bool",
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("complex64", "complex128"),
)


class Options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int64),
        ("parallel_for", c_void_p),
        ("parallel_context", c_void_p),
        ("allocate", c_void_p),
        ("release", c_void_p),
        ("allocator_context", c_void_p),
        ("weights_path", c_char_p),
        ("verify_weights", c_int64),
        ("device", c_int64),
        ("stream", c_void_p),
    )


class Shape(Structure):
    _fields_ = (("rank", c_int64), ("extents", c_int64 * MAX_RANK))


class Tensor(Structure):
    _fields_ = (("data", c_void_p), ("rank", c_int64), ("shape", c_int64 * MAX_RANK))


class DimensionInfo(Structure):
    _fields_ = (("name", c_char_p), ("min", c_int64), ("opt", c_int64), ("max", c_int64))


class AxisInfo(Structure):
    _fields_ = (("text", c_char_p), ("extent", c_int64), ("dimension", c_int64))


class TensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("element", c_int64),
        ("element_bytes", c_int64),
        ("owned_by_instance", c_int64),
        ("rank", c_int64),
        ("axes", POINTER(POINTER(AxisInfo))),
    )


class EntryInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dimension_count", c_int64),
        ("dimensions", POINTER(POINTER(DimensionInfo))),
        ("input_count", c_int64),
        ("inputs", POINTER(POINTER(TensorInfo))),
        ("output_count", c_int64),
        ("outputs", POINTER(POINTER(TensorInfo))),
        ("arena_bytes", c_int64),
        ("scratch_bytes", c_int64),
        ("max_arena_bytes", c_int64),
    )


class StepInfo(Structure):
    _fields_ = (
        ("entry", c_int64),
        ("kernel", c_char_p),
        ("description", c_char_p),
        ("node_count", c_int64),
        ("nodes", POINTER(c_char_p)),
        ("flops", c_int64),
        ("bytes", c_int64),
        ("host_copy_bytes", c_int64),
    )


_Setter = CFUNCTYPE(c_int32, c_void_p, c_char_p, c_int64, c_int64, c_void_p, c_void_p)


class Model(Structure):
    _fields_ = (
        ("version", c_int64),
        ("name", c_char_p),
        ("compiler", c_char_p),
        ("triple", c_char_p),
        ("cpu", c_char_p),
        ("weight_bytes", c_int64),
        ("kernel_count", c_int64),
        ("entry_count", c_int64),
        ("entries", POINTER(POINTER(EntryInfo))),
        ("step_count", c_int64),
        ("steps", POINTER(POINTER(StepInfo))),
        ("create", CFUNCTYPE(c_int32, POINTER(Options), POINTER(c_void_p))),
        ("clone", CFUNCTYPE(c_int32, c_void_p, POINTER(c_void_p))),
        ("destroy", CFUNCTYPE(None, c_void_p)),
        ("error", CFUNCTYPE(c_char_p, c_void_p)),
        ("shapes", CFUNCTYPE(c_int32, c_void_p, c_int64, c_void_p, c_void_p, c_void_p)),
        ("reserve", CFUNCTYPE(c_int32, c_void_p, c_int64, c_void_p)),
        ("run", CFUNCTYPE(c_int32, c_void_p, c_int64, c_void_p, c_void_p, c_void_p)),
        ("threads", CFUNCTYPE(c_int64, c_void_p)),
        ("profile", c_void_p),
        ("external_weights", c_int64),
        ("weights_fingerprint", c_uint64),
        ("parameter_count", c_int64),
        ("parameters", POINTER(POINTER(TensorInfo))),
        ("state_count", c_int64),
        ("states", POINTER(POINTER(TensorInfo))),
        ("state_dimension_count", c_int64),
        ("state_dimensions", POINTER(POINTER(DimensionInfo))),
        ("set_parameter", _Setter),
        ("reset_state", CFUNCTYPE(c_int32, c_void_p, c_char_p)),
        ("get_state", CFUNCTYPE(c_int32, c_void_p, c_char_p, POINTER(Shape), c_void_p, c_size_t)),
        ("set_state", _Setter),
        ("trace", c_void_p),
        ("gpu", c_char_p),
        ("chosen_cpu", CFUNCTYPE(c_char_p)),
        ("has_hidden_state", c_int64),
    )
