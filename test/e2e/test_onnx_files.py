"""Finding and reading a model's files, and the signature that comes of them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from support import assert_outputs_close, inspect, make_model, node, reference, run_ingot

WEIGHT = np.arange(100, dtype=np.float32)


def adder():
    nodes = [node("Add", "x w", "sum"), node("Mul", "sum small", "y")]
    return make_model(nodes, {"x": ["n", 100]}, "y", {"w": WEIGHT, "small": np.float32([2])})


def save_external(folder):
    folder.mkdir(parents=True)
    path = folder / "model.onnx"
    onnx.save(adder(), path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def check_adder(load, path):
    x = np.ones((2, 100), np.float32)
    assert_outputs_close(load(path).run({"x": x}), {"y": (x + WEIGHT) * 2})


def shapes(tensors):
    return {tensor["name"]: tensor["shape"] for tensor in tensors}


def refusal(path, *flags, status=1):
    output = path.parent / "refused.mlir"
    result = run_ingot("compile", path, "--emit", "imported", "-o", output, *flags, status=status)
    assert not output.exists()
    return result.stderr


def test_folder_prefix_and_any_extension(tmp_path):
    onnx.save(adder(), tmp_path / "net.bin")
    onnx.save_tensor(onnx.numpy_helper.from_array(WEIGHT, "x"), tmp_path / "net.pb")
    (tmp_path / "README.md").write_text("# A model\n")
    for given in [tmp_path, tmp_path / "net"]:
        assert inspect(given)["file"] == str(tmp_path / "net.bin")
    onnx.save(adder(), tmp_path / "other.onnx")
    assert "2 models" in run_ingot("inspect", tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\x03\x04", "zip archive"),
        (b"\x08\x07\xff\xff\x03", "damaged"),
        (b"module {\n  func.func @f( }", "line 2"),
    ],
)
def test_files_that_are_no_model(tmp_path, content, cause):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    message = refusal(path)
    assert str(path) in message
    assert cause in message.replace(str(path), "")


def test_truncation_anywhere(tmp_path):
    whole = adder().SerializeToString()
    path = tmp_path / "model.onnx"
    for length in [1, 2, 3, 40, len(whole) // 2, *range(len(whole) - 8, len(whole))]:
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path)


def test_weights_stay_in_the_models_file(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(adder(), path)
    run_ingot("compile", path, "--emit", "imported", "-o", tmp_path / "out.mlir")
    offset = path.read_bytes().index(WEIGHT.tobytes())
    assert f'<"{path.resolve()}", {offset}, 400>' in (tmp_path / "out.mlir").read_text()


def test_tensors_listed_as_numbers(load):
    dtypes = ["bool", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    arrays = {f"{t}_{n}": (np.arange(n) - 2).astype(t) for t in dtypes for n in (3, 70)}
    model = make_model([], {}, list(arrays))
    for name, array in arrays.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.initializer.append(helper.make_tensor(name, element, array.shape, array))
    assert not any(tensor.raw_data for tensor in model.graph.initializer)
    assert_outputs_close(load(model).run({}), arrays)


def test_external_data_in_a_linked_cache(load, tmp_path):
    blobs = save_external(tmp_path / "blobs").parent
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    for name, blob in [("model.onnx", "1a"), ("data", "2b")]:
        (blobs / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    check_adder(load, snapshot)


def test_missing_and_short_external_data(tmp_path):
    path = save_external(tmp_path / "m")
    data = path.with_name("data")
    data.write_bytes(data.read_bytes()[:399])
    assert "'data' is truncated" in refusal(path)
    data.unlink()
    assert "'data' is missing" in refusal(path)
    assert "'data' is missing" in inspect(path)["problem"]


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_stays_in_the_folder(tmp_path, way):
    path = save_external(tmp_path / "m")
    outside = path.with_name("data").rename(tmp_path / "m-data")
    path.with_name("link").symlink_to(outside)
    model = onnx.load(path, load_external_data=False)
    location = {"relative": "sub/../../m-data", "absolute": str(outside), "link": "link"}[way]
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal(path)


def test_untidy_graph(load, rng):
    """Unsorted nodes, an unneeded unknown op, a weight among the inputs, a false shape."""
    tidy, model = adder(), adder()
    model.graph.node.reverse()
    model.graph.node.append(helper.make_node("Loss", ["y", "label"], ["loss"], domain="training"))
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [100]))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 3
    inputs = {"x": rng.standard_normal((2, 100), np.float32)}
    assert_outputs_close(load(model).run(inputs), reference(tidy, inputs))


def test_long_chain_in_reverse(tmp_path):
    model = make_model([], {"v0": [2]}, "v50000")
    model.graph.node.extend(node("Identity", f"v{i - 1}", f"v{i}") for i in range(50000, 0, -1))
    onnx.save(model, tmp_path / "model.onnx")
    assert shapes(inspect(tmp_path)["outputs"]) == {"v50000": [2]}


def test_dimension_names_and_options(tmp_path):
    inputs = {"x": [None, "?", "a + b", 4], "z": ["x_0", -1]}
    onnx.save(make_model([node("Flatten", "x", "y")], inputs, "y"), tmp_path / "model.onnx")
    assert shapes(inspect(tmp_path)["inputs"]) == {
        "x": ["x_0_", "x_1", "a + b", 4],
        "z": ["x_0", "z_1"],
    }
    report = inspect(tmp_path, "--shape", "x=2,H,3,W", "--dim", "H=5")
    assert shapes(report["outputs"]) == {"y": [2, "15 * W"]}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dim m=3", "inputs have n"),
        ("--dim n=3:2:4", "rising order"),
        ("--dim n=1:2", "MIN:OPT:MAX"),
        ("--dim n=1 --dim n=2", "twice"),
        ("--shape w=100", "the model has x"),
        ("--shape x=100", "[n, 100]"),
        ("--shape x=-1,100", "'-1'"),
    ],
)
def test_options_that_do_not_suit(tmp_path, flags, cause):
    onnx.save(adder(), tmp_path / "model.onnx")
    assert cause in refusal(tmp_path / "model.onnx", *flags.split(), status=2)


def test_dim_applies_to_mlir_text(load, tmp_path):
    nodes = [node("Pad", "x pads", "padded"), node("Shape", "padded", "y")]
    onnx.save(
        make_model(nodes, {"x": ["n", "m"]}, "y", {"pads": [1, 0, 2, 0]}), tmp_path / "m.onnx"
    )
    text = tmp_path / "text.mlir"
    run_ingot("compile", tmp_path / "m.onnx", "--emit", "imported", "-o", text, "--dim", "n=1:2:3")
    net = load(text, "--dim", "n=4", "--dim", "m=1:2:8")
    assert net.run({"x": np.zeros((4, 5), np.float32)})["y"].tolist() == [7, 5]
    assert shapes(inspect(text, "--dim", "n=4")["inputs"]) == {"x": [4, "m"]}
    assert "--shape" in refusal(text, "--shape", "x=1,1", status=2)
