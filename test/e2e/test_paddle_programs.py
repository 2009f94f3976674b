"""Paddle programs as a whole: training leftovers, control flow, state and complex numbers."""

import json
import os
import pickle
import shutil
import subprocess

import numpy as np
import pytest

import ingot
from bench.environments import python_of
from paddle_files import (
    ENVIRONMENTS,
    FIXTURES,
    FORMATS,
    arrays_under,
    check_runs,
    edited,
    noisy_pages,
    run_paddle,
    seeded,
)
from support import (
    assert_close,
    assert_outputs_close,
    compile_model,
    inspect,
    refusal,
    run_ingot,
    shared,
)

OLD = FIXTURES / "program_desc" / "training"


def trained(folder):
    """The input, the name of the output, and what Paddle gave for it in test mode."""
    (_, x), (name, expected), _ = np.load(folder.with_suffix(".npz")).items()
    return x, name, expected


@pytest.mark.parametrize(
    "model", [OLD / "files", OLD / "checkpoint", FIXTURES / "pir/training/checkpoint"]
)
def test_training_program_needs_no_label(load, model):
    x, name, expected = trained(model.parent)
    assert_close(load(model, "--fetch", name).run({"x": x})[name], expected)


@pytest.mark.parametrize("folder", FORMATS)
def test_layer_saved_in_train_mode(load, folder):
    arrays = np.load(FIXTURES / folder / "training.npz")
    [y] = load(FIXTURES / folder / "training/layer").run({"x": arrays["x"]}).values()
    assert_close(y, arrays["layer"])


@pytest.mark.parametrize(("folder", "protocol"), [("program_desc", 2), ("pir", 3)])
def test_what_training_writes_reads_as_stored(load, tmp_path, folder, protocol):
    model = FIXTURES / folder / f"training/checkpoint{FORMATS[folder]}"
    x, name, _ = trained(model.parent)
    stored = pickle.loads(model.with_suffix(".pdparams").read_bytes())
    (tmp_path / "checkpoint.pdparams").write_bytes(pickle.dumps(stored, protocol))
    names = ["conv2d_0.w_0", "batch_norm2d_0.w_1"]
    net = load(tmp_path / shutil.copy(model, tmp_path), *(f"--fetch={y}" for y in [name, *names]))
    for _ in range(2):
        outputs = net.run({"x": x})
        for parameter in names:
            np.testing.assert_array_equal(outputs[parameter], stored[parameter])


def test_constant_input(load, tmp_path):
    x, name, expected = trained(OLD)
    np.save(tmp_path / "x.npy", x)
    net = load(OLD / "files", "--fetch", name, "--const", f"x={tmp_path}/x.npy")
    assert_close(net.run({})[name], expected)


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ([], "fetches nothing"),
        (["--fetch", "dropout_0.tmp_1"], "'dropout_0.tmp_1' is kept only for training"),
        (["--fetch", "conv2d_0.w_0@GRAD"], "conv2d_grad: node"),
    ],
)
def test_what_only_training_computes_is_refused(tmp_path, flags, part):
    assert part in refusal(OLD / "checkpoint", tmp_path, *flags)


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        (lambda saved: saved[:-20], "damaged or truncated"),
        (lambda _: pickle.dumps({"other": np.ones(2)}, 4), "has no array named"),
        (lambda _: pickle.dumps({"conv2d_0.w_0": np.ones(2)}, 4), "holds float64 [2]"),
        (lambda _: pickle.dumps({"names": {1, 2}}, 4), "more than arrays"),
    ],
)
def test_damaged_checkpoint(tmp_path, damage, part):
    model = shutil.copy(OLD / "checkpoint.pdmodel", tmp_path)
    saved = (OLD / "checkpoint.pdparams").read_bytes()
    (tmp_path / "checkpoint.pdparams").write_bytes(damage(saved))
    assert part in refusal(model, tmp_path, "--fetch", trained(OLD)[1])


def test_complex_numbers_outside_the_library(tmp_path):
    model = FIXTURES / "pir/complex.json"
    arrays = np.load(model.with_suffix(".npz"))
    inputs, expected = arrays_under(arrays, "1/in/"), arrays["1/out/widened"]
    name = f"fetch_name_{list(arrays_under(arrays, '1/out/')).index('widened')}"
    library = compile_model(model, tmp_path, "--fetch", name, name="z")
    assert '"z", complex64[z_0, 3]' in (tmp_path / "z.h").read_text()
    for subject in (model, library):
        assert '"complex128"' in run_ingot("inspect", subject, "--json").stdout
    for x, value in inputs.items():
        np.save(tmp_path / f"{x}.npy", value.astype(value.dtype.newbyteorder(">")))
    flags = [f"--input={x}={tmp_path}/{x}.npy" for x in inputs]
    run_ingot("run", library, *flags, "--output-dir", tmp_path)
    assert_close(np.load(tmp_path / f"{name}.npy"), expected)
    for values, status in [(expected, 0), (expected.conj(), 1)]:
        np.savez(tmp_path / "expected.npz", **{name: values})
        run_ingot("check", model, *flags, "--expect", tmp_path / "expected.npz", status=status)


@pytest.mark.parametrize(
    ("program", "old", "new", "part"),
    [
        ("complex", '"1.conj"', '"1.relu"', "(relu): input 'X' is complex"),
        ("loops", '"1.tanh"', '"1.novelty"', "novelty: node"),
        ("arrays", '"1.array_length"', '"1.relu"', "(relu): input 'X' is a tensor array"),
    ],
)
def test_refused_by_name(tmp_path, program, old, new, part):
    assert part in refusal(edited(program, old, new, tmp_path), tmp_path)


def test_dead_ops_in_blocks_are_no_obstacle():
    report = inspect(FIXTURES / "pir/loops.json")
    [inverse] = [op for op in report["operators"] if op["name"] == "inverse"]
    assert inverse["supported"]


def test_position_outside_an_array_fails_the_call(load):
    net = load(FIXTURES / "pir/arrays")
    with pytest.raises(ingot.IngotError):
        net.run({"x": np.ones((1, 3), np.float32), "n": [-1]})


def remake(folder, into, script, *arguments, **settings):
    python = python_of(ENVIRONMENTS[FORMATS[folder]])
    environment = os.environ | {"FIXTURES": str(into)} | settings
    subprocess.run([python, FIXTURES / script, *arguments], check=True, env=environment)
    return into / folder


@pytest.mark.full
@pytest.mark.parametrize("folder", FORMATS)
def test_fixtures_made_afresh(load, tmp_path, folder):
    made = sorted(remake(folder, tmp_path, "make.py").glob(f"*{FORMATS[folder]}"))
    kept = sorted((FIXTURES / folder).glob(f"*{FORMATS[folder]}"))
    assert [path.name for path in made] == [path.name for path in kept]
    for model in made:
        check_runs(load(model), model.with_suffix(""))


@pytest.mark.full
@pytest.mark.parametrize("folder", FORMATS)
def test_training_leaves_nothing_in_the_library(tmp_path, folder):
    saved = remake(folder, tmp_path, "make.py", "training", TRAINING_WIDTH="256") / "training"
    x, name, expected = trained(saved)
    export = compile_model(saved / "export", tmp_path, name="export")
    library = compile_model(saved / "checkpoint", tmp_path, "--fetch", name, name="train")
    assert_close(ingot.load(library).run({"x": x})[name], expected)
    print(f"{library.stat().st_size} bytes, and {export.stat().st_size} from the export")
    assert library.stat().st_size == pytest.approx(export.stat().st_size, rel=0.01)


@pytest.mark.full
@pytest.mark.parametrize("folder", FORMATS)
def test_encoder_with_a_greedy_decoder(load, tmp_path, folder):
    prefix = remake(folder, tmp_path, "decoder.py") / "decoder"
    check_runs(load(prefix), prefix)


@pytest.mark.full
def test_table_recogniser_with_its_loop(load, tmp_path):
    model = seeded(shared("models", "paddle-graphs", "slanet.pdmodel"), tmp_path)
    net = load(model)
    for size in [(1, 96, 128), (2, 64, 64)]:
        expected = run_paddle(model, {"x": noisy_pages(*size)}, tmp_path)
        assert all(np.ptp(y, axis=1).max() > 1e-3 for y in expected.values()), "rounds must differ"
        assert_outputs_close(net.run({"x": noisy_pages(*size)}), expected)


def test_list_of_integers_saved_as_floats_is_converted(load, tmp_path):
    def attributes(**all_of_them):
        return [{"N": name, "AT": {"#": tag, "D": x}} for name, (tag, x) in all_of_them.items()]

    vector = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [2]]}
    listed = attributes(value=("1.a_intarray", [3, -7]), dtype=("1.a_dtype", "float32"))
    fetched = attributes(name=("0.a_str", "y"), col=("0.a_i32", 0))
    ops = [
        {"#": "1.full_int_array", "A": listed, "O": [{"%": 1, "TT": vector}]},
        {"#": "1.fetch", "A": fetched, "I": [{"%": 1}]},
    ]
    program = {"regions": [{"blocks": [{"ops": ops}]}]}
    model = tmp_path / "listed.json"
    model.write_text(json.dumps({"base_code": {"magic": "pir", "version": 4}, "program": program}))
    assert_close(load(model).run({})["y"], np.array([3, -7], np.float32))
