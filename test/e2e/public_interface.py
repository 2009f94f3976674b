"""Prints all that users' programs can rely on, a fact to a line, as the record of a release."""

import dataclasses
import inspect
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import ingot
from help_text import commands, option_forms
from support import ROOT, TensorType, make_model, node, run_ingot


def command_line() -> Iterator[str]:
    for command in ["", *commands()]:
        prefix = f"ingot {command}".strip()
        yield f"command {prefix}"
        for name, form in option_forms(command).items():
            yield f"{'option' if form else 'flag'} {prefix} {name}"
            if "|" in form:
                choices = [word for word in form.split("|") if word.islower()]
                yield from (f"choice {prefix} {name} {word}" for word in choices)


def write_headers(folder: Path) -> Path:
    """Returns a source file that includes each kind of header that users get."""
    shapes: dict[str, TensorType] = {"fixed": [2], "dynamic": ["rows", "columns"]}
    for name, shape in shapes.items():
        model = make_model([node("Relu", "x", "y")], {"x": shape}, "y")
        onnx.save(model, folder / f"{name}.onnx")
    onnx.save(
        make_model([node("NonZero", "x", "y")], {"x": (np.int32, [2])}, "y"), folder / "n.onnx"
    )
    run_ingot("compile", "dynamic.onnx", "-o", "one.o", cwd=folder)
    run_ingot("compile", "a=fixed.onnx", "b=dynamic.onnx", "c=n.onnx", "-o", "many.o", cwd=folder)
    (folder / "op.h").write_text(run_ingot("header", "op").stdout)
    headers = ["one.h", "many.h", "op.h", ROOT / "runtime" / "weights_file.h"]
    (folder / "all.c").write_text("".join(f'#include "{header}"\n' for header in headers))
    return folder / "all.c"


def declarations(declaration: dict[str, Any]) -> Iterator[str]:
    name, kind = declaration.get("name", ""), declaration["kind"]
    if name.lower().startswith(("ingot_", "one_", "many_")) and "checksum" not in name.lower():
        if kind == "EnumConstantDecl":
            value = declaration["inner"][0]["value"]
            yield f"{'version' if name.endswith('_VERSION') else 'constant'} {name} {value}"
        elif kind in ("FunctionDecl", "TypedefDecl"):
            yield f"c {name} {declaration['type']['qualType']}"
    if kind in ("TranslationUnitDecl", "EnumDecl"):
        for inner in declaration.get("inner", []):
            yield from declarations(inner)


def c_interface() -> Iterator[str]:
    """As a C compiler sees the headers. Both architectures lay these structs out alike."""
    with tempfile.TemporaryDirectory() as folder:
        source = write_headers(Path(folder))

        def clang(*flags: str) -> str:
            return subprocess.check_output(["clang-22", *flags, source], text=True)

        tree = json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))
        layouts = clang("-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
        macros = clang("-E", "-dM")
    yield from declarations(tree)
    for name, value in sorted(re.findall(r'#define (INGOT_\w+) (\d+|".*")\n', macros)):
        yield f"{'version' if name.endswith('_VERSION') else 'constant'} {name} {value}"
    for struct, body in re.findall(
        r"\| struct ((?:ingot|one|many)_\w+)\n(.*?)sizeof", layouts, re.S
    ):
        if "checksum" not in struct:
            for offset, field in re.findall(r"(\d+) \|   (\S.*)", body):
                yield f"field {struct} {offset} {field}"


def parameters(name: str, function: Any) -> Iterator[str]:
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"python {name} {place} {parameter.name}{default}"


def python_package() -> Iterator[str]:
    yield from (f"python {name}" for name in ingot.__all__)
    yield from parameters("load", ingot.load)
    yield from (f"python Status.{status.name} {status.value}" for status in ingot.Status)
    for record in (ingot.Dimension, ingot.Entry, ingot.Tensor):
        yield from (f"python {record.__name__}.{f.name}" for f in dataclasses.fields(record))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(make_model([node("Relu", "x", "y")], {"x": [2]}, "y"), f"{folder}/m.onnx")
        run_ingot("compile", "m.onnx", "-o", "libm.so", cwd=Path(folder))
        with ingot.load(f"{folder}/libm.so", threads=1) as net:
            members = [name for name in dir(net) if not name.startswith("_")]
    for name in members:
        yield f"python Model.{name}"
        if inspect.isfunction(method := getattr(ingot.Model, name, None)):
            yield from parameters(f"Model.{name}", method)


def cmake_package() -> Iterator[str]:
    module = (ROOT / "runtime" / "cmake" / "IngotModels.cmake").read_text()
    for name, body in re.findall(r"^function\((ingot_\w+)(.*?)^endfunction", module, re.S | re.M):
        yield f"cmake {name}"
        lists = re.findall(r"(?:set\(passed_|_ingot_parse\(|\(PARSE_ARGV)([^)]*)", body)
        keywords = set(re.findall(r"\b[A-Z][A-Z_]+\b", " ".join(lists))) - {"ARGN"}
        yield from (f"cmake {name} {keyword}" for keyword in sorted(keywords))


def public_interface() -> list[str]:
    return list(
        dict.fromkeys([*command_line(), *c_interface(), *python_package(), *cmake_package()])
    )


if __name__ == "__main__":
    print("\n".join(public_interface()))
