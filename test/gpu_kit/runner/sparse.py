"""Stores a file that is nearly all zeros as its other blocks."""

from pathlib import Path

import numpy as np

BLOCK = 4096


def shrink(file: Path, archive: Path) -> None:
    offsets, blocks, zeros = [], [], bytes(BLOCK)
    with file.open("rb") as source:
        while block := source.read(BLOCK):
            if block != zeros:
                offsets.append(source.tell() - len(block))
                blocks.append(block)
    content = np.frombuffer(b"".join(blocks), np.uint8)
    np.savez_compressed(archive, size=file.stat().st_size, offsets=offsets, content=content)


def restore(archive: Path, file: Path) -> None:
    with np.load(archive) as stored, file.open("wb") as target:
        target.truncate(int(stored["size"]))
        content = stored["content"].tobytes()
        for number, offset in enumerate(stored["offsets"]):
            target.seek(offset)
            target.write(content[number * BLOCK : (number + 1) * BLOCK])
