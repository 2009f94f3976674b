"""What an instance was loaded from, so that another process can load the same."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

# A weights file ends with a checksum of the weights.
_CHECKSUM_BYTES = 8


def _stamp(file: Path | int) -> tuple[int, ...]:
    status = os.stat(file)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class LoadedFile:
    path: Path
    stamp: tuple[int, ...]
    is_weights: bool

    @classmethod
    def at(cls, path: Path, *, is_weights: bool = False) -> Self:
        return cls(path, _stamp(path), is_weights)


@cache
def digest(loaded: LoadedFile) -> str:
    """Tells the file by its contents, since each machine may have a copy of its own."""
    with loaded.path.open("rb") as file:
        if _stamp(file.fileno()) != loaded.stamp:
            raise OSError(f"{loaded.path} has changed since the model was loaded; load it again")
        if loaded.is_weights:
            file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Origin:
    """The arguments of `load`, with absolute paths, and the files that they led to."""

    path: Path
    threads: int
    weights: Path | None
    verify_weights: bool
    device: int
    stream: int
    files: tuple[LoadedFile, ...]
