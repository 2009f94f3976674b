"""The `ingot` Python package."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from native import execute, scaling, two_entries
from support import compile_model, make_model, node


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    model = make_model(
        [node("Sub", "b a", "z"), node("Neg", "k", "m")],
        {"b": ["n", 2], "a": ["n", 2], "k": (np.int32, [])},
        "z m",
    )
    return compile_model(model, tmp_path_factory.mktemp("library"), "--dim", "n=0:2:8")


@pytest.fixture
def net(library):
    return ingot.load(library)


ONES = np.ones((3, 2), np.float32)
GOOD = {"a": ONES, "b": 3 * ONES, "k": np.int32(4)}


def test_describes_the_model(net):
    assert net.name == "model"
    assert [tensor.name for tensor in net.inputs] == ["b", "a", "k"]
    assert net.outputs == (
        ingot.Tensor("z", "float32", ("n", 2), depends_on_data=False),
        ingot.Tensor("m", "int32", (), depends_on_data=False),
    )
    assert net.entries["main"].dimensions == (ingot.Dimension("n", 0, 2, 8),)
    assert net.shapes({"n": 5}) == {"z": (5, 2), "m": ()}


def test_outputs_are_new_arrays_in_the_models_order(net):
    net.reserve({"n": 8})
    first = net.run(GOOD)
    net.run(GOOD | {"b": ONES})
    assert list(first) == ["z", "m"]
    np.testing.assert_array_equal(first["z"], 2 * ONES, strict=True)
    np.testing.assert_array_equal(first["m"], np.array(-4, np.int32), strict=True)
    assert net.run(GOOD | {"a": ONES[:0], "b": ONES[:0]})["z"].shape == (0, 2)


def test_takes_any_layout_and_python_numbers(net):
    b = np.arange(6, dtype=np.float32).reshape(3, 2)
    misaligned = np.frombuffer(b"\0" + b.tobytes(), np.float32, offset=1).reshape(3, 2)
    strided = np.repeat(b, 2, axis=1)[:, ::2]
    for given in (np.asfortranarray(b), b.astype(">f4"), misaligned, strided, b.tolist()):
        outputs = net.run({"a": ONES, "b": given, "k": 7})
        np.testing.assert_array_equal(outputs["z"], b - 1)
        assert outputs["m"] == -7


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"a": ONES, "b": ONES}, ValueError, r"need a value: \['k'\]"),
        (GOOD | {"c": ONES}, ValueError, "there is no input 'c'"),
        (GOOD | {"a": np.ones((3, 2))}, TypeError, "'a' is float32, but float64 was given"),
        (GOOD | {"k": 1.5}, TypeError, "'k' is int32, but float64 was given"),
        (GOOD | {"k": 2**40}, OverflowError, "out of bounds"),
        (GOOD | {"a": ONES.T}, ValueError, r"'a' has the shape \['n', 2\], but \[2, 3\]"),
        (GOOD | {"a": ONES[0]}, ValueError, r"but \[2\] was given"),
        (GOOD | {"a": ONES[:2]}, ValueError, "'n' is 3 in input 'b', but 2 in input 'a'"),
    ],
)
def test_refuses_bad_inputs(net, inputs, error, message):
    with pytest.raises(error, match=message):
        net.run(inputs)


def test_librarys_refusal_carries_its_status(net, library):
    nine = np.ones((9, 2), np.float32)
    with pytest.raises(ingot.IngotError, match=r"^dimension 'n' is 9, outside") as refusal:
        net.run(GOOD | {"a": nine, "b": nine})
    assert refusal.value.status == ingot.Status.INVALID_SHAPE
    with pytest.raises(ingot.IngotError, match="threads is negative"):
        ingot.load(library, threads=-1)


def test_entries_and_clones(tmp_path):
    net = ingot.load(compile_model(two_entries(tmp_path), tmp_path))
    with pytest.raises(ValueError, match=r"choose one of \['total', 'prefix'\]"):
        net.run({"x": [1, 2]})
    net.run({"x": [1, 2]}, entry="total")
    clone = net.clone()
    assert net.run({"x": [10, 10]}, entry="total")["sum"].tolist() == [11, 12]
    assert clone.run({"x": [0, 1]}, entry="total")["sum"].tolist() == [1, 3]

    results = [net.run({"x": [n, 5, 6], "count": n}, entry="prefix") for n in (2, 0, 3)]
    assert [result["negated"].tolist() for result in results] == [[-2, -5], [], [-3, -5, -6]]


def test_threads_take_turns_with_one_instance(net):
    def difference(rows):
        b = np.full((rows, 2), rows, np.float32)
        return all((net.run({"a": -b, "b": b, "k": 0})["z"] == 2 * rows).all() for _ in range(200))

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(difference, [1, 3, 5, 8]))


def test_closed_model_refuses_calls(net):
    with net:
        clone = net.clone()
    net.close()
    with pytest.raises(ValueError, match="closed"):
        net.run(GOOD)
    assert clone.run(GOOD)["m"] == -4


def test_library_compiled_again_at_the_same_path_is_loaded_anew(tmp_path):
    nets = [ingot.load(compile_model(scaling(factor), tmp_path)) for factor in (2, 3, 4)]
    assert [net.run({"x": [1, 1, 1, 1]})["y"][0] for net in nets] == [2, 3, 4]


def test_renamed_and_stripped_library_loads(tmp_path, library, monkeypatch):
    shutil.copy(library, tmp_path / "renamed.bin")
    monkeypatch.chdir(tmp_path)
    execute("llvm-strip-22", "renamed.bin")
    assert ingot.load("renamed.bin").run(GOOD)["m"] == -4


def test_other_files_are_refused(tmp_path, library):
    (tmp_path / "cut.so").write_bytes(library.read_bytes()[:5000])
    for path, message in [
        (tmp_path / "none.so", "No such file"),
        (tmp_path / "cut.so", "truncated"),
        (library.with_name("model.h"), "not a shared library"),
        (np.random.bit_generator.__file__, "not a library that Ingot compiled"),
    ]:
        with pytest.raises(OSError, match=message):
            ingot.load(path)


def test_outputs_go_into_the_callers_arrays(load, normal):
    net = load(make_model([node("Neg", "x", "y")], {"x": ["n"]}, ["y", "y"]))
    x, y = normal(2, 4)
    assert net.run({"x": x}, out={"y": y})["y"] is y
    np.testing.assert_array_equal(y, -x)
    for unfit, error, message in [
        (np.zeros(5, np.float32), ValueError, r"has the shape \[4\], but \[5\]"),
        (np.zeros(4), TypeError, "is float32, but float64"),
        (np.zeros(8, np.float32)[::2], ValueError, "contiguous and writable"),
        ([0.0] * 4, TypeError, "needs an array, not list"),
    ]:
        with pytest.raises(error, match=message):
            net.run({"x": x}, out={"y": unfit})
