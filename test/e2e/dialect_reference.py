"""Prints docs/dialect.md, which mlir-tblgen makes from the dialect's definitions."""

import re
import subprocess
from pathlib import Path


def dialect_reference() -> str:
    command = ["mlir-tblgen-22", "-gen-dialect-doc", "-dialect=ingot", "dialects/Ops.td"]
    command += ["-I.", "-I/usr/lib/llvm-22/include"]
    text = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    # Only MLIR's own site expands [TOC].
    ops = re.findall(r"^### `ingot\.(\w+)` \(::ingot::(\w+)\)", text, re.MULTILINE)
    contents = ",\n".join(f"[`{op}`](#ingot{op}-ingot{name.lower()})" for op, name in ops)
    return re.sub(r"\n{3,}", "\n\n", text.replace("[TOC]", contents)).strip() + "\n"


if __name__ == "__main__":
    print(dialect_reference(), end="")
