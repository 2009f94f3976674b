"""The tensors that an instance holds and a caller can reach by name."""

import ctypes
from typing import Any

from ingot import _abi
from ingot._arguments import Array, address_of, check_names, read_array
from ingot._device import Gpu
from ingot._signature import Tensor, decode, read_tensors


class NamedTensors:
    """A library's states, or its settable parameters."""

    def __init__(self, what: str, option: str, infos: Any, count: int) -> None:
        self.what = what
        self.option = option
        self.tensors = {tensor.name: tensor for tensor in read_tensors(infos, count)}
        # Decoding changes a name that is not UTF-8.
        self._spellings: dict[str, bytes] = {
            decode(info[0].name): info[0].name for info in infos[:count]
        }

    def find(self, name: str) -> Tensor:
        if not self.tensors:
            raise ValueError(f"the model has no {self.what}; compile it with {self.option}")
        check_names([name], self.tensors, self.what)
        return self.tensors[name]

    def spelling(self, name: str) -> bytes:
        """The name as the library has it."""
        return self._spellings[self.find(name).name]

    def read_value(self, name: str, value: object, gpu: Gpu | None) -> Array:
        return read_array(value, self.find(name), self.what, gpu)

    def arguments(self, name: str, array: Array) -> tuple[object, ...]:
        """What follows the instance in a call that sets `name`."""
        element = _abi.ELEMENTS.index(self.tensors[name].element)
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        return self.spelling(name), element, array.ndim, shape, address_of(array)
