"""MXNet's saved fixtures, and the parts of a checkpoint that is written by hand."""

import struct

from support import ROOT

FIXTURES = ROOT / "test" / "e2e" / "mxnet_fixtures"


def op(kind, name, *inputs, **attributes):
    return {"op": kind, "name": name, "inputs": [[i, 0] for i in inputs], "param": attributes}


def parameters(weights, layout="legacy"):
    content = struct.pack("<3Q", 0x112, 0, len(weights))
    start = {
        "v1": struct.pack("<I", 0xF993FAC8),
        "v2": struct.pack("<2I", 0xF993FAC9, 0),
        "v3": struct.pack("<2I", 0xF993FACA, 0),
    }
    for array in weights.values():
        extent = "I" if layout == "legacy" else "q"
        content += start.get(layout, b"")
        content += struct.pack(f"<I{array.ndim}{extent}3i", array.ndim, *array.shape, 1, 0, 0)
        content += array.tobytes()
    content += struct.pack("<Q", len(weights))
    return content + b"".join(struct.pack("<Q", len(name)) + name.encode() for name in weights)
