"""Inputs with their expected outputs. A large batch is drawn from a few stored rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .manifest import Call
from .seeded import generator

Arrays = dict[str, NDArray[Any]]


def files(kit: Path, data: str) -> list[Path]:
    return [kit / "data" / f"{data}.{kind}.npz" for kind in ("inputs", "expected")]


@dataclass(frozen=True)
class Sample:
    inputs: Arrays
    expected: Arrays

    def save(self, kit: Path, data: str) -> None:
        for file, arrays in zip(files(kit, data), (self.inputs, self.expected), strict=True):
            file.parent.mkdir(exist_ok=True)
            np.savez_compressed(file, *arrays.values(), names=np.array(list(arrays), str))


def read(file: Path) -> Arrays:
    with np.load(file) as stored:
        return {str(name): stored[f"arr_{i}"] for i, name in enumerate(stored["names"])}


def draw(kit: Path, call: Call, turn: int) -> Sample:
    """Every row changes from one turn to the next, so that a stale result is a wrong one."""
    stored = [read(file) for file in files(kit, call.data)]
    if call.batch is None:
        return Sample(*stored)
    count = len(next(iter(stored[0].values())))
    # Rows in a regular cycle would hide an index that is off by its length.
    rows = (generator("rows").permutation(call.batch) + turn) % count
    return Sample(*({name: array[rows] for name, array in each.items()} for each in stored))
