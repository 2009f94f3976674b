"""Several models in one library."""

import json

import numpy as np
import onnx
import pytest

import ingot
from bench.exports import whisper_with_caches
from paddle_files import FIXTURES, arrays_under
from support import (
    assert_close,
    assert_outputs_close,
    inspect,
    make_model,
    node,
    reference,
    run_ingot,
)


@pytest.fixture
def entries(tmp_path):
    """`entries(a=model, ...)` saves the models and gives the arguments that name them."""

    def save(**models):
        for name, model in models.items():
            onnx.save(model, tmp_path / f"{name}.onnx")
        return [f"{name}={tmp_path / name}.onnx" for name in models]

    return save


@pytest.fixture
def build(tmp_path):
    """`build(*arguments)` is the library's path, or with a `status` the message."""

    def compile_entries(*arguments, name="both", status=0):
        library = tmp_path / f"lib{name}.so"
        result = run_ingot("compile", *arguments, "-o", library, status=status)
        return result.stderr if status else library

    return compile_entries


def product(weight, name="w", source="x", rows="n"):
    nodes = [node("MatMul", [source, name], "y")]
    return make_model(nodes, {source: [rows, len(weight)]}, "y", {name: weight})


def running_total(size):
    """Adds its input to the state `total`."""
    nodes = [node("Add", "total x", "next"), node("Neg", "next", "y")]
    return make_model(nodes, {"x": [size], "total": [size]}, "y next")


def test_equal_weights_are_stored_once(entries, build, normal):
    weight = normal(64, 48)
    # It differs only where no sample would look.
    other = weight.copy()
    other[13, 7] += 1
    models = {"a": product(weight), "b": product(weight, "renamed"), "w": product(other)}
    library = build(*entries(**models))
    assert inspect(library)["weight_bytes"] == 2 * weight.nbytes
    net, inputs = ingot.load(library), {"x": normal(3, 64)}
    for entry, model in models.items():
        assert_outputs_close(net.run(inputs, entry=entry), reference(model, inputs))


def test_external_layout_is_no_accident(entries, build, normal):
    def compile_with(name, tied, first, second):
        models = {"a": tied, "b": tied, "c": first, "d": second}
        arguments = entries(**{entry: product(weight) for entry, weight in models.items()})
        return inspect(build(*arguments, "--weights", "external", name=name))

    zeros = np.zeros((64, 48), np.float32)
    untrained = compile_with("untrained", normal(64, 48), zeros, zeros)
    trained = compile_with("trained", normal(64, 48), normal(64, 48), normal(64, 48))
    assert untrained["weights_fingerprint"] == trained["weights_fingerprint"]
    assert trained["weight_bytes"] == 3 * zeros.nbytes


def test_one_model_tuned_twice(entries, build, normal):
    model = product(normal(64, 48))
    [many] = entries(many=model)
    one = many.replace("many=", "one=", 1)
    library = build(many, one, "--dim", "one:n=1:1:300", "--dim", "n=1:200:400")
    report = inspect(library)
    assert [entry["dimensions"][0]["opt"] for entry in report["entries"]] == [200, 1]
    assert (report["kernels"], report["weight_bytes"]) == (2, 64 * 48 * 4)
    net = ingot.load(library)
    for entry in ("many", "one"):
        for inputs in ({"x": normal(rows, 64)} for rows in (1, 7, 300)):
            assert_outputs_close(net.run(inputs, entry=entry), reference(model, inputs))


def test_names_in_options(entries, normal, tmp_path):
    weight = normal(4, 2)
    arguments = entries(
        input=product(weight, source="0"), b=product(weight, source="input:0", rows="m")
    )

    def inputs_with(*flags):
        report = inspect(*arguments, *flags)
        return [[x["shape"] for x in entry["inputs"]] for entry in report["entries"]]

    assert inputs_with("--shape", "input:0=3,4") == [[["n", 4]], [[3, 4]]]
    assert inputs_with("--shape", "b:input:0=k,4", "--dim", "k=5") == [[["n", 4]], [[5, 4]]]
    assert inputs_with("--dim", "n=2", "--feed", "b:y") == [[[2, 4]], [["m", 2]]]
    np.save(tmp_path / "x.npy", normal(3, 4))
    assert inputs_with("--const", f"0={tmp_path / 'x.npy'}") == [[], [["m", 4]]]
    for flags, part in [
        (["--dim", "k=2"], "'k', which is no dimension of any entry"),
        (["--dim", "b:n=2"], "'n', which is no dimension of entry 'b'"),
        (["--fetch", "z"], "'z', which is no value of any entry"),
        (["--settable", "b:v*"], "matches no parameter"),
        (["--shape", "0=1"], f"entry 'input' ({tmp_path / 'input.onnx'})"),
        ([arguments[0]], "two entries are named 'input'"),
        ([tmp_path / "b.onnx"], "needs the name of its entry"),
    ]:
        assert part in run_ingot("inspect", *arguments, *flags, status=2).stderr


def test_path_with_an_equals_sign(normal, tmp_path):
    onnx.save(product(normal(4, 2)), tmp_path / "lr=3.onnx")
    for argument, title in [("lr=3.onnx", "lr=3"), ("lr=3", "lr=3"), ("a=lr=3.onnx", "Entry 'a'")]:
        assert title in run_ingot("inspect", argument, cwd=tmp_path).stdout.splitlines()[0]


def test_mixed_formats_and_their_files(entries, build, normal, tmp_path):
    model, paddle = product(normal(64, 48)), FIXTURES / "pir/lstm"
    depfile = tmp_path / "both.d"
    net = ingot.load(build(*entries(a=model), f"b={paddle}", "--depfile", depfile))
    for file in ("a.onnx", "lstm.json", "lstm.pdiparams"):
        assert file in depfile.read_text()
    inputs = {"x": normal(2, 64)}
    assert_outputs_close(net.run(inputs, entry="a"), reference(model, inputs))
    arrays = np.load(f"{paddle}.npz")
    given, expected = arrays_under(arrays, "0/in/"), arrays_under(arrays, "0/out/").values()
    for actual, wanted in zip(net.run(given, entry="b").values(), expected, strict=True):
        assert_close(actual, wanted)


def test_message_names_the_file_at_fault(entries, build, normal, tmp_path):
    (tmp_path / "bad.mlir").write_text(
        """ingot.global frozen @w : tensor<2xf32> loc("w")
        func.func @main() -> tensor<2xf32> {
          %w = ingot.parameter @w : tensor<2xf32> loc("w")
          return %w : tensor<2xf32>
        }"""
    )
    message = build(*entries(a=product(normal(4, 2))), f"b={tmp_path / 'bad.mlir'}", status=1)
    assert "bad.mlir" in message
    assert "a.onnx" not in message


def test_settable_parameters_are_shared_by_name(entries, build, normal):
    weight, new, x = normal(64, 48), normal(64, 48), normal(2, 64)
    arguments = entries(a=product(weight), b=product(weight), c=product(weight, "v"))
    library = build(*arguments, "--settable", "*")
    for report in (inspect(library), inspect(*arguments, "--settable", "*")):
        assert sorted(tensor["name"] for tensor in report["settable"]) == ["v", "w"]
    net = ingot.load(library)
    net.set_parameter("w", new)
    for entry, used in {"a": new, "b": new, "c": weight}.items():
        assert_close(net.run({"x": x}, entry=entry)["y"], x @ used)


@pytest.mark.parametrize(("rows", "part"), [(4, "one value in"), (5, "float32[5, 2] in")])
def test_clash_names_both(entries, build, normal, rows, part):
    arguments = entries(a=product(normal(4, 2)), b=product(normal(rows, 2)))
    message = build(*arguments, "--settable", "w", status=1)
    assert all(text in message for text in (part, "'w'", "a.onnx", "b.onnx"))


def test_state_through_the_command_line(entries, build, normal, tmp_path):
    nodes = [node("Concat", "past x", "present", axis=0), node("Neg", "present", "y")]
    grower = make_model(nodes, {"x": [1, 3], "past": ["length", 3]}, "y present")
    arguments = entries(a=running_total(3), b=running_total(3), grow=grower)
    arguments += ["--state", "total=next", "--state", "past=present"]
    library = build(*arguments)
    for report in (inspect(library), inspect(*arguments)):
        assert sorted(state["name"] for state in report["states"]) == ["past", "total"]
        assert [[x["name"] for x in entry["inputs"]] for entry in report["entries"]] == [["x"]] * 3

    x = normal(3)
    np.save(tmp_path / "x.npy", x)
    call = ["run", library, "--input", "x=x.npy", "--output-dir", ".", "--entry"]
    run_ingot(*call, "a", cwd=tmp_path)
    run_ingot(*call, "b", "--input", "total=total.npy", cwd=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), -2 * x)
    timing = run_ingot("bench", library, "--entry", "grow", "--dim", "length=9", "--runs", 50)
    assert "50 runs" in timing.stdout

    np.savez(tmp_path / "values.npz", y=-x)
    flags = ["--state", "total=next", "--input", "x=x.npy", "--expect", "values.npz"]
    assert "No difference" in run_ingot("check", "a.onnx", *flags, cwd=tmp_path).stdout


@pytest.mark.parametrize("folder", ["program_desc", "pir"])
def test_paddle_startup_and_main(build, folder):
    saved = FIXTURES / folder / "startup"
    net = ingot.load(build(f"main={saved / 'main'}", f"startup={saved / 'startup'}"))
    expected = np.load(saved / "expected.npz")
    draws = []
    for _ in range(2):
        assert net.run({}, entry="startup") == {}
        for x, y in zip(expected["x"], expected["y"], strict=True):
            actual, *drawn = net.run({"x": x}, entry="main").values()
            assert_close(actual, y)
        draws += drawn
        # Over 200,000 draws, these deciles have a standard error of 0.01 at most.
        for values, deciles in zip(drawn, expected["deciles"], strict=True):
            np.testing.assert_allclose(
                np.quantile(values, np.linspace(0.1, 0.9, 9)), deciles, atol=0.06
            )
        for bounded in (0, 3):
            extremes = (drawn[bounded].min(), drawn[bounded].max())
            np.testing.assert_allclose(extremes, expected["ranges"][bounded], atol=0.01)
    correlations = np.corrcoef([values.ravel() for values in draws]) - np.eye(len(draws))
    assert np.abs(correlations).max() < 0.015


def test_paddle_initialiser_with_a_seed_repeats(build, tmp_path):
    saved = json.loads((FIXTURES / "pir/startup/startup.json").read_text())
    [op] = [x for x in saved["program"]["regions"][0]["blocks"][0]["ops"] if x["#"] == "1.uniform"]
    [seed] = [attribute for attribute in op["A"] if attribute["N"] == "seed"]
    seed["AT"]["D"] = 7
    (tmp_path / "startup.json").write_text(json.dumps(saved))
    net, draws = ingot.load(build(tmp_path / "startup.json")), []
    for _ in range(2):
        net.run({})
        draws.append(net.get_state("uniform.w"))
    assert draws[0].std() > 0.5
    np.testing.assert_array_equal(*draws)


def test_paddle_parameter_that_nothing_initialises(build, tmp_path):
    saved = FIXTURES / "pir/startup"
    text = (saved / "startup.json").read_text()
    (tmp_path / "startup.json").write_text(text.replace('"bias"', '"other"'))
    message = build(f"start={tmp_path / 'startup'}", f"main={saved / 'main'}", status=1)
    assert "main.json: no weights file holds 'bias', and no entry initialises it" in message


@pytest.mark.full
def test_whisper_transcribes_as_transformers_does(build):
    folder = whisper_with_caches()
    models = [f"encode={folder / 'encoder.onnx'}", f"decode={folder / 'decoder.onnx'}"]
    net = ingot.load(build(*models, "--state", "past.*=present.*", "--dim", "sequence=1:1:448"))
    recordings = sorted(folder.glob("*.npz"))
    assert len(recordings) == 2
    for recording in map(np.load, recordings):
        expected, tokens = recording["tokens"].tolist(), recording["prompt"].tolist()
        assert len(set(expected)) > 15
        net.reset_state()
        assert net.run({"input_features": recording["features"]}, entry="encode") == {}
        fresh, banned = list(tokens), [*recording["suppressed"], *recording["suppressed_at_first"]]
        while len(tokens) < len(expected):
            logits = net.run({"input_ids": np.array([fresh])}, entry="decode")["logits"][0, -1]
            logits[banned] = -np.inf
            fresh, banned = [int(logits.argmax())], recording["suppressed"]
            tokens += fresh
        assert tokens == expected
