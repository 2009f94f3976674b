"""Cuts the tests' own models into small inputs for the fuzzers, one for each output."""

import contextlib
import hashlib
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf import descriptor_pb2, message_factory
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "test" / "e2e"
WEIGHTS_MARK = b"\n--weights--\n"
LARGEST = 32_000


def needed(
    steps: Sequence[Any],
    wanted: set[Any],
    reads: Callable[[Any], Iterable[Any]],
    writes: Callable[[Any], Iterable[Any]],
) -> list[Any]:
    """The steps that `wanted` depends on. What they read is added to `wanted`."""
    kept = []
    for step in reversed(steps):
        if not wanted.isdisjoint(writes(step)):
            kept.append(step)
            wanted.update(reads(step))
    return kept[::-1]


def keep(field: Any, items: Iterable[Any]) -> None:
    items = list(items)
    del field[:]
    field.extend(items)


def with_weights(model: bytes, files: Iterable[Path]) -> bytes:
    return model + b"".join(WEIGHTS_MARK + file.read_bytes() for file in files)


def onnx_reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from onnx_reads(inner)


def spelled_out(tensor: onnx.TensorProto) -> onnx.TensorProto:
    """With a short tensor's numbers in fields of their own, where the mutator sees them."""
    # Some tests damage a tensor on purpose.
    with contextlib.suppress(ValueError, TypeError):
        if 0 < len(tensor.raw_data) <= 64:
            return helper.make_tensor(
                tensor.name, tensor.data_type, tensor.dims, numpy_helper.to_array(tensor)
            )
    return tensor


def onnx_cuts(model: onnx.ModelProto) -> Iterator[bytes]:
    whole = model.graph
    for output in whole.output:
        names = {output.name}
        nodes = needed(whole.node, names, onnx_reads, lambda node: node.output)
        graph = helper.make_graph(
            nodes,
            "",
            [value for value in whole.input if value.name in names],
            [helper.make_empty_tensor_value_info(output.name)],
            [spelled_out(tensor) for tensor in whole.initializer if tensor.name in names],
            sparse_initializer=whole.sparse_initializer,
        )
        cut = onnx.ModelProto(
            ir_version=10, graph=graph, opset_import=model.opset_import, functions=model.functions
        )
        yield cut.SerializeToString()


def onnx_of_tests() -> Iterator[bytes]:
    """With a compiler that always fails, each test stops at its first model and leaves it."""
    files = [*sorted(TESTS.glob("test_onnx_*.py")), TESTS / "test_rewrites.py"]
    files.remove(TESTS / "test_onnx_files.py")
    with tempfile.TemporaryDirectory() as folder:
        options = ["--tb=no", "--assert=plain", "-p", "no:cacheprovider", f"--basetemp={folder}"]
        subprocess.run(
            [sys.executable, "-m", "pytest", *options, *files],
            cwd=ROOT,
            env=os.environ | {"INGOT_EXECUTABLE": "false"},
            stdout=subprocess.DEVNULL,
            check=False,
        )
        models = [file for file in Path(folder).glob("*/*.onnx") if file.stat().st_size < 1 << 20]
        if not models:
            raise RuntimeError("the ONNX tests left no model")
        for file in models:
            yield from onnx_cuts(onnx.load(file, load_external_data=False))


def onnx_of_schemas() -> Iterator[bytes]:
    """A guess at a node of every operator, with all of its attributes."""
    kinds = onnx.defs.OpSchema.AttrType
    guesses = {kinds.INT: 1, kinds.INTS: [1, 1], kinds.FLOAT: 0.5, kinds.FLOATS: [1.0, 2.0]}
    for schema in onnx.defs.get_all_schemas():
        inputs, constants = [], []
        for formal in schema.inputs:
            if "tensor(float)" in formal.types:
                inputs.append(helper.make_tensor_value_info(formal.name, 1, [2, 2, "n", 4]))
            else:
                constants.append(
                    helper.make_tensor(formal.name, onnx.TensorProto.INT64, [2], [1, 2])
                )
        node = helper.make_node(
            schema.name, [x.name for x in schema.inputs], ["result"], domain=schema.domain
        )
        for name, attribute in sorted(schema.attributes.items()):
            if attribute.default_value.name:
                node.attribute.append(attribute.default_value)
            elif attribute.type in guesses:
                node.attribute.append(helper.make_attribute(name, guesses[attribute.type]))
        graph = helper.make_graph(
            [node], "", inputs, [helper.make_empty_tensor_value_info("result")], constants
        )
        opsets = [helper.make_opsetid(schema.domain, schema.since_version)]
        if not schema.domain:
            yield helper.make_model(graph, opset_imports=opsets).SerializeToString()


def onnx_seeds() -> Iterator[bytes]:
    yield from onnx_of_tests()
    yield from onnx_of_schemas()


def program_desc_class() -> Any:
    folder = ROOT / "compiler" / "import" / "paddle"
    command = ["protoc", f"-I{folder}", "-o/dev/stdout", "paddle.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command)).file
    # The format is told by these numbers, which have to stay first.
    (block,) = (message for message in files[0].message_type if message.name == "Block")
    for number, name in enumerate(("index", "parent"), 1):
        block.field.add(name=name, number=number, type="TYPE_INT64", label="LABEL_OPTIONAL")
    return message_factory.GetMessages(files)["ingot.paddle.proto.Program"]


def program_desc_cuts(whole: Any) -> Iterator[bytes]:
    def variables(slots: Any) -> list[bytes]:
        return [name for slot in slots for name in slot.variables]

    def mentioned(op: Any) -> list[bytes]:
        named = [name for x in op.attributes for name in (*x.variable, *x.variables)]
        return variables(op.inputs) + variables(op.outputs) + named

    for op in (op for block in whole.blocks for op in block.ops):
        keep(
            op.attributes,
            (x for x in op.attributes if not x.name.startswith((b"op_", b"with_quant"))),
        )
    ops = whole.blocks[0].ops
    for fetch in (op for op in ops if op.type == b"fetch"):
        names = set(variables(fetch.inputs))
        kept = needed(ops, names, mentioned, lambda op: variables(op.outputs))
        cut = type(whole).FromString(whole.SerializeToString())
        keep(cut.blocks[0].ops, [*kept, fetch])
        if not any(x.block or x.blocks for op in kept for x in op.attributes):
            del cut.blocks[1:]
        names.update(name for block in cut.blocks for op in block.ops for name in mentioned(op))
        keep(
            cut.blocks[0].variables,
            (x for x in cut.blocks[0].variables if x.name in names or x.persistable),
        )
        yield cut.SerializeToString()


def pir_cuts(root: Any) -> Iterator[bytes]:
    def reads(op: Any) -> Iterator[int]:
        yield from (operand["%"] for operand in op.get("I", []) if operand["%"])
        for region in op.get("regions", []):
            for inner in (inner for block in region["blocks"] for inner in block["ops"]):
                yield from reads(inner)

    def writes(op: Any) -> list[int]:
        # An op in place, or a loop, may change what it reads.
        changed = list(reads(op))[:1] if op["#"].endswith("_") else []
        return changed + [result["%"] for result in op.get("O", [])]

    block = root["program"]["regions"][0]["blocks"][0]
    parameters = [op for op in block["ops"] if op["#"] == "p"]
    ops = [op if op["#"] == "1.data" else op | {"OA": []} for op in block["ops"] if op["#"] != "p"]
    for fetch in (op for op in ops if op["#"] == "1.fetch"):
        block["ops"] = [*parameters, *needed(ops, set(reads(fetch)), reads, writes), fetch]
        yield json.dumps(root, separators=(",", ":")).encode()


def paddle_seeds() -> Iterator[bytes]:
    program_desc = program_desc_class()
    folder = TESTS / "paddle_fixtures"
    for file in [*folder.rglob("*.pdmodel"), *folder.rglob("*.json")]:
        content = file.read_bytes()
        if file.suffix == ".json":
            cuts = list(pir_cuts(json.loads(content)))
        else:
            cuts = list(program_desc_cuts(program_desc.FromString(content)))
        for cut in cuts or [content]:
            yield with_weights(cut, file.parent.glob(f"{file.stem}.pd*params"))


def mxnet_seeds() -> Iterator[bytes]:
    """The fixtures stack many operators into one output, so there is a cut for every node."""
    for file in (TESTS / "mxnet_fixtures").glob("*-symbol.json"):
        symbol = json.loads(file.read_text())
        nodes = symbol["nodes"]
        weights = file.with_name(file.name.replace("symbol.json", "0000.params"))
        for last in (number for number, node in enumerate(nodes) if node["op"] != "null"):
            kept = needed(
                list(enumerate(nodes)),
                {last},
                lambda x: (entry[0] for entry in x[1]["inputs"]),
                lambda x: x[:1],
            )
            places = {number: place for place, (number, _) in enumerate(kept)}
            cut = [
                node | {"inputs": [[places[x], *rest] for x, *rest in node["inputs"]]}
                for _, node in kept
            ]
            text = json.dumps(
                {"nodes": cut, "heads": [[places[last], 0, 0]], "attrs": symbol["attrs"]}
            )
            is_stored = any(f":{node['name']}".encode() in weights.read_bytes() for node in cut)
            yield with_weights(text.encode(), [weights] if is_stored else [])


def numpy_seeds() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in TESTS.glob("mxnet_fixtures/*-inputs.npz"))
    for dtype in ("?", "i1", ">i2", "<u4", ">i8", "<f2", "<f4", ">f8", ">c8", "<c16", "S3"):
        for shape in ((), (0, 2), (3,), (2, 3, 2)):
            for array in (np.ones(shape, dtype), np.ones(shape, dtype, order="F")):
                for version in ((1, 0), (2, 0)):
                    np.lib.format.write_array(out := io.BytesIO(), array, version)
                    yield out.getvalue()
    for save in (np.savez, np.savez_compressed):
        save(out := io.BytesIO(), a=np.arange(6).reshape(2, 3).T, b=np.float32(1))
        yield out.getvalue()


SEEDS = {"onnx": onnx_seeds, "paddle": paddle_seeds, "mxnet": mxnet_seeds, "numpy": numpy_seeds}


def write_seeds(target: str, folder: Path) -> list[Path]:
    """Returns the files in an order that depends only on their contents."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = {
        folder / hashlib.sha1(seed).hexdigest(): seed
        for seed in SEEDS[target]()
        if len(seed) <= LARGEST
    }
    for file, seed in seeds.items():
        file.write_bytes(seed)
    return sorted(seeds)
