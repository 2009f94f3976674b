"""An instance of a compiled model."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot import _abi
from ingot._arguments import (
    Array,
    address_of,
    check_all_names,
    check_maxima,
    check_names,
    infer_dims,
    order_dims,
    read_destination,
    read_inputs,
)
from ingot._device import CudaArray, Gpu
from ingot._dlpack import DLPackArray
from ingot._library import open_library
from ingot._named import NamedTensors
from ingot._origin import LoadedFile, Origin, digest
from ingot._signature import (
    Dimension,
    Entry,
    IngotError,
    Status,
    Tensor,
    decode,
    read_dimensions,
    read_entries,
)

Value = ArrayLike | DLPackArray | CudaArray


def load(
    path: str | os.PathLike[str],
    threads: int = 0,
    *,
    weights: str | os.PathLike[str] | None = None,
    verify_weights: bool = False,
    device: int = 0,
    stream: int = 0,
) -> "Model":
    """Loads a .so file from `ingot compile`. With `threads` at 0, calls use all available cores.

    External weights are read from `weights`, by default `path` followed by ".weights".
    `verify_weights` reads them all now, and checks their checksum. A library for a GPU runs on
    the one with the ordinal `device`, and queues its work on the CUstream `stream`.
    """
    library = LoadedFile.at(Path(path).absolute())
    descriptor = open_library(Path(path))
    options = _abi.Options(size=ctypes.sizeof(_abi.Options), threads=threads)
    options.device, options.stream = device, stream
    options.weights_path = None if weights is None else os.fsencode(weights)
    options.verify_weights = bool(verify_weights)
    weights = None if weights is None else Path(weights).absolute()
    files = [library]
    if descriptor.external_weights:
        # If they are missing, `create` says so.
        with suppress(OSError):
            beside = Path(f"{library.path.resolve()}.weights")
            files.append(LoadedFile.at(weights or beside, is_weights=True))
    origin = Origin(library.path, threads, weights, verify_weights, device, stream, tuple(files))
    return Model(descriptor, origin, lambda created: descriptor.create(options, created))


def _unpickle(
    path: str, options: dict[str, Any], digests: list[str], states: dict[str, NDArray[Any]]
) -> "Model":
    model = load(path, **options)
    for file, expected in zip(model._origin.files, digests, strict=False):
        if digest(file) != expected:
            raise OSError(f"{file.path} is not the file that the pickled model was loaded from")
    for name, state in states.items():
        # Setting an unused state would settle the extents that its first call may choose.
        first = model.get_state(name)
        if (first.shape, first.tobytes()) != (state.shape, state.tobytes()):
            model.set_state(name, state)
    return model


def _addresses(values: list[Any]) -> "ctypes.Array[ctypes.c_void_p]":
    return (ctypes.c_void_p * len(values))(*map(address_of, values))


def _copy_out(result: _abi.Tensor, tensor: Tensor) -> NDArray[Any]:
    array = np.empty(result.shape[: result.rank], tensor.dtype)
    if array.size > 0:
        ctypes.memmove(array.ctypes.data, result.data, array.nbytes)
    return array


class Model:
    """Made by `load`. Its calls release the GIL but take turns; `clone` it for parallel calls."""

    def __init__(
        self, descriptor: _abi.Model, origin: Origin, create: Callable[[ctypes.c_void_p], int]
    ) -> None:
        self.name: str = decode(descriptor.name)
        self.entries: Mapping[str, Entry] = read_entries(descriptor)
        has_field = descriptor.version >= _abi.FIRST_VERSION_WITH_GPU
        self.gpu: str | None = (has_field and decode(descriptor.gpu)) or None
        self._descriptor = descriptor
        self._origin = origin
        self._place = Gpu(origin.device, origin.stream or 0) if self.gpu else None
        self._replaced: frozenset[str] = frozenset()
        self._may_have_hidden_state = has_field and bool(descriptor.has_hidden_state)
        self._has_run = False
        self._lock = threading.Lock()
        self._instance = ctypes.c_void_p()
        self._check(create(self._instance))
        self._destroy = weakref.finalize(self, descriptor.destroy, self._instance)
        # At exit, a daemon thread may still be in a call.
        self._destroy.atexit = False
        self.threads: int = descriptor.threads(self._instance)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """Those of the only entry."""
        return self._find(None)[1].inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """Those of the only entry."""
        return self._find(None)[1].outputs

    @property
    def parameters(self) -> Mapping[str, Tensor]:
        """Those that can be set."""
        return MappingProxyType(self._parameters.tensors)

    @property
    def states(self) -> Mapping[str, Tensor]:
        return MappingProxyType(self._states.tensors)

    @cached_property
    def state_dimensions(self) -> tuple[Dimension, ...]:
        """The dimensions in the states' shapes."""
        model = self._descriptor
        return read_dimensions(model.state_dimensions, model.state_dimension_count)

    @property
    def cpu(self) -> str:
        """The processor whose version of the code this machine runs."""
        model = self._descriptor
        has_field = model.version >= _abi.FIRST_VERSION_WITH_GPU
        return decode(model.chosen_cpu() if has_field else model.cpu)

    @property
    def host_steps(self) -> tuple[str, ...]:
        """What a library for a GPU computes on the host, with copies there and back."""
        steps = self._descriptor.steps[: self._descriptor.step_count] if self.gpu else []
        return tuple(decode(step[0].description) for step in steps if step[0].host_copy_bytes >= 0)

    def run(
        self,
        inputs: Mapping[str, Value],
        entry: str | None = None,
        *,
        out: Mapping[str, NDArray[Any] | DLPackArray | CudaArray] | None = None,
    ) -> dict[str, Any]:
        """Returns arrays by the model's names, in its order. Shapes settle the dimensions.

        The arrays are new, but for those in `out`, which are filled in.
        """
        index, signature = self._find(entry)
        arrays = read_inputs(signature, inputs, self._place)
        dims = order_dims(signature, infer_dims(signature, arrays))
        given = dict(out or {})
        unused = dict(given)
        check_names(given, [tensor.name for tensor in signature.outputs], "output")

        def destination(tensor: Tensor, shape: tuple[int, ...]) -> Array | _abi.Tensor:
            # An output that the model lists twice takes the caller's array once.
            if tensor.name in unused:
                return read_destination(unused.pop(tensor.name), tensor, shape, self._place)
            return _abi.Tensor() if tensor.depends_on_data else np.empty(shape, tensor.dtype)

        with self._turn():
            shapes = self._shapes(index, signature, dims)
            results: list[Any] = list(map(destination, signature.outputs, shapes))
            self._has_run = True
            self._check(
                self._descriptor.run(
                    self._instance, index, dims.ctypes.data, _addresses(arrays), _addresses(results)
                )
            )
            return {
                tensor.name: _copy_out(result, tensor) if tensor.depends_on_data else result
                for tensor, result in zip(signature.outputs, results, strict=True)
            } | given

    def shapes(
        self, dims: Mapping[str, int] | None = None, entry: str | None = None
    ) -> dict[str, tuple[int, ...]]:
        """Each output's shape for these dimensions, with -1 where data decides."""
        index, signature = self._find(entry)
        with self._turn():
            shapes = self._shapes(index, signature, order_dims(signature, dims or {}))
        return {tensor.name: shape for tensor, shape in zip(signature.outputs, shapes, strict=True)}

    def reserve(self, dims: Mapping[str, int] | None = None, entry: str | None = None) -> None:
        """Allocates and starts threads now, so that calls up to these extents need not."""
        index, signature = self._find(entry)
        extents = order_dims(signature, dims or {})
        with self._turn():
            self._check(self._descriptor.reserve(self._instance, index, extents.ctypes.data))

    def set_parameter(self, name: str, value: Value) -> None:
        """Copies `value`, which has the model's own layout. Other instances keep theirs."""
        array = self._parameters.read_value(name, value, self._place)
        arguments = self._parameters.arguments(name, array)
        with self._turn():
            self._check(self._descriptor.set_parameter(self._instance, *arguments))
            self._replaced |= {name}

    def reset_state(self, name: str | None = None) -> None:
        """Without a name, resets every state and that of custom operators."""
        spelling = None if name is None else self._states.spelling(name)
        with self._turn():
            self._check(self._descriptor.reset_state(self._instance, spelling))
            self._has_run &= name is not None

    def get_state(self, name: str) -> NDArray[Any]:
        """Returns a copy."""
        state = self._states.find(name)
        with self._turn():
            return self._read_state(state)

    def set_state(self, name: str, value: Value) -> None:
        self._write_states({name: value})

    def get_states(self) -> dict[str, NDArray[Any]]:
        """Copies of all states, from which `set_states` resumes."""
        with self._turn():
            return self._read_states()

    def set_states(self, values: Mapping[str, Value]) -> None:
        """Takes a value for every state. If one is refused, none is set."""
        check_all_names(values, self.states, "state")
        self._write_states(values)

    def clone(self) -> "Model":
        """Another instance, with this one's options and parameters, and a copy of its states."""
        with self._turn():
            copy = Model(
                self._descriptor,
                self._origin,
                lambda created: self._descriptor.clone(self._instance, created),
            )
            copy._replaced, copy._has_run = self._replaced, self._has_run
            return copy

    def close(self) -> None:
        """Frees the instance now, and not when it is collected."""
        with self._lock:
            self._destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> "Model":
        self._refuse_hidden_state("copied")
        return self.clone()

    def __deepcopy__(self, memo: object) -> "Model":
        return self.__copy__()

    def __reduce__(self) -> tuple[object, ...]:
        """By path, with the options and the states. What cannot go along is refused."""
        origin = self._origin
        with self._turn():
            self._refuse_hidden_state("pickled")
            if self._replaced:
                raise TypeError(
                    f"the model cannot be pickled with the parameters {sorted(self._replaced)} "
                    "set; pickle it before, and set them afterwards"
                )
            if self._place and self._place.stream:
                raise TypeError("the model cannot be pickled, since its stream is this process's")
            states = self._read_states()
        options = {
            "threads": origin.threads,
            "weights": origin.weights and str(origin.weights),
            "verify_weights": origin.verify_weights,
            "device": origin.device,
        }
        return _unpickle, (str(origin.path), options, list(map(digest, origin.files)), states)

    def _refuse_hidden_state(self, verb: str) -> None:
        if self._may_have_hidden_state and self._has_run:
            raise TypeError(
                f"the model cannot be {verb} once it has run, since it has state without a name, "
                "as custom and random operators do; call reset_state() first"
            )

    @cached_property
    def _parameters(self) -> NamedTensors:
        model = self._descriptor
        return NamedTensors(
            "settable parameter", "--settable", model.parameters, model.parameter_count
        )

    @cached_property
    def _states(self) -> NamedTensors:
        model = self._descriptor
        return NamedTensors("state", "--state", model.states, model.state_count)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if not self._destroy.alive:
                raise ValueError("the model is closed")
            yield

    def _find(self, entry: str | None) -> tuple[int, Entry]:
        names = list(self.entries)
        if entry is None:
            if len(names) > 1:
                raise ValueError(f"there are several entries; choose one of {names}")
            entry = names[0]
        check_names([entry], names, "entry")
        return names.index(entry), self.entries[entry]

    def _shapes(self, index: int, entry: Entry, dims: NDArray[np.int64]) -> list[tuple[int, ...]]:
        shapes = (_abi.Shape * len(entry.outputs))()
        self._check(self._descriptor.shapes(self._instance, index, dims.ctypes.data, shapes, None))
        return [tuple(shape.extents[: shape.rank]) for shape in shapes]

    def _read_state(self, state: Tensor) -> NDArray[Any]:
        get, name = self._descriptor.get_state, self._states.spelling(state.name)
        shape = _abi.Shape()
        self._check(get(self._instance, name, shape, None, 0))
        array = np.empty(shape.extents[: shape.rank], state.dtype)
        self._check(get(self._instance, name, None, array.ctypes.data, array.nbytes))
        return array

    def _read_states(self) -> dict[str, NDArray[Any]]:
        return {name: self._read_state(state) for name, state in self.states.items()}

    def _write_states(self, values: Mapping[str, Value]) -> None:
        arrays = {
            name: self._states.read_value(name, value, self._place)
            for name, value in values.items()
        }
        for name, array in arrays.items():
            check_maxima(array, self.states[name], self.state_dimensions)
        with self._turn():
            for name, array in arrays.items():
                arguments = self._states.arguments(name, array)
                self._check(self._descriptor.set_state(self._instance, *arguments))

    def _check(self, status: int) -> None:
        if status != Status.OK:
            raise IngotError(decode(self._descriptor.error(self._instance)), status)
