"""Opens a compiled library and finds its descriptor."""

import ctypes
import os
import struct
from pathlib import Path
from typing import BinaryIO

from ingot import _abi

_NAME_SECTION = b".ingot.name"
_ELF_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_ELF_HEADER = struct.Struct("<6s10xHH20xQ10xHHH")
_SECTION_HEADER = struct.Struct("<I20xQQ")
_SHARED_OBJECT = 3
_MACHINES = {62: "x86_64", 183: "aarch64"}

# The inodes that each path has led to, in the order in which they were loaded.
_loaded: dict[Path, list[int]] = {}


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    if offset + size > os.fstat(file.fileno()).st_size:
        raise OSError(f"{file.name} is truncated, or is not a shared library")
    file.seek(offset)
    return file.read(size)


def _read_name(file: BinaryIO) -> str:
    """Reads the library's C prefix without loading it, so that no foreign library's code runs."""
    magic, kind, machine, table, stride, count, titles_index = _ELF_HEADER.unpack(
        _read(file, 0, _ELF_HEADER.size)
    )
    if magic != _ELF_MAGIC or kind != _SHARED_OBJECT:
        raise OSError(
            f"{file.name} is not a shared library; make one with `ingot compile MODEL -o X.so`"
        )
    architecture = _MACHINES.get(machine, "another architecture")
    if architecture != os.uname().machine:
        raise OSError(f"{file.name} is compiled for {architecture}, which this machine cannot load")

    def section(index: int) -> tuple[int, ...]:
        return _SECTION_HEADER.unpack(_read(file, table + index * stride, _SECTION_HEADER.size))

    titles = _read(file, *section(titles_index)[1:])
    for title, offset, size in map(section, range(count)):
        if titles.startswith(_NAME_SECTION + b"\0", title):
            name = _read(file, offset, size).rstrip(b"\0")
            if b"\0" in name:
                raise OSError(f"{file.name} holds several models; give each its own library")
            return name.decode()
    raise OSError(f"{file.name} is not a library that Ingot compiled")


def open_library(path: Path) -> _abi.Model:
    """The library stays loaded until the process ends."""
    with path.open("rb") as file:
        name = _read_name(file)
        inode = os.fstat(file.fileno()).st_ino

    # dlopen answers a path that it has seen with the old library, even after a new compile, so
    # each new file at a path is opened under a new spelling of it.
    path = path.resolve()
    inodes = _loaded.setdefault(path, [])
    if inode not in inodes:
        inodes.append(inode)
    library = ctypes.CDLL(f"{path.parent}/{'./' * inodes.index(inode)}{path.name}")

    describe = library[f"{name}_model"]
    describe.restype = ctypes.c_void_p
    return _abi.Model.from_address(describe())
