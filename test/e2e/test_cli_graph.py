"""`ingot inspect --graph`. The pictures are read back from Graphviz's SVG."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from native import scaling, two_entries
from onnx_text import parse
from support import compile_model, make_model, node, run_ingot

HERE = Path(__file__).parent
SVG = "{http://www.w3.org/2000/svg}"


class Picture:
    def __init__(self, path):
        self.boxes, self.edges, self.frames = {}, set(), []
        for group in ElementTree.parse(path).iter(f"{SVG}g"):
            lines = [text.text.replace("\xa0", " ").strip() for text in group.iter(f"{SVG}text")]
            title = group.findtext(f"{SVG}title")
            if group.get("class") == "node":
                self.boxes[title] = lines
            elif group.get("class") == "edge":
                self.edges.add(tuple(title.split("->")))
            elif group.get("class") == "cluster":
                self.frames += lines

    def box(self, line):
        [lines] = [lines for lines in self.boxes.values() if line in lines]
        return lines

    def arrows(self):
        """By the boxes' first lines."""
        return {(self.boxes[a][0], self.boxes[b][0]) for a, b in self.edges}

    def times(self):
        found = (re.match(r"([\d.]+) ms", lines[1]) for lines in self.boxes.values() if lines[1:])
        return [float(match[1]) for match in found if match]


def save(model, folder, name="model.onnx"):
    onnx.save(model, folder / name)
    return folder / name


@pytest.fixture
def draw(tmp_path):
    def inspect(model, *flags, warning=""):
        path = save(model, tmp_path) if isinstance(model, onnx.ModelProto) else model
        result = run_ingot("inspect", path, "--graph", tmp_path / "out.svg", "--json", *flags)
        assert warning in result.stderr if warning else not result.stderr
        return Picture(tmp_path / "out.svg")

    return inspect


def profile(model, folder, *flags, entry="main"):
    """A real profile, in which step i takes i + 1 ms."""
    library = compile_model(model, folder, *flags)
    printed = run_ingot("bench", library, "--profile", "--json", "--runs=1", "--threads=1",
                        "--entry", entry).stdout  # fmt: skip
    report = json.loads(printed)
    for number, step in enumerate(report["steps"]):
        step["ms"] = number + 1
    path = folder / f"{entry}.json"
    path.write_text(json.dumps(report))
    return path


def residual():
    nodes = [
        node("MatMul", "x w", "a", name="first"),
        node("Relu", "a", "b", name="activation"),
        node("MatMul", "b w", "c", name="second"),
        node("Add", "c x", "d", name="skip"),
        node("Softmax", "d", "y", name="scores"),
    ]
    return make_model(nodes, {"x": ["n", 32]}, "y", {"w": np.ones((32, 32), np.float32)})


@pytest.fixture(scope="module")
def times(tmp_path_factory):
    return profile(residual(), tmp_path_factory.mktemp("times"))


def test_groups_and_their_arrows(draw):
    picture = draw(residual())
    assert picture.box("first") == [
        *("#0 product", "MatMul", "first", "Relu", "activation"),
        *("float32[n, 32]", "4.1 kB of weights"),
    ]
    assert picture.arrows() == {
        ("x", "#0 product"),
        ("x", "#1 product"),
        ("#0 product", "#1 product"),
        ("#1 product", "#2 softmax"),
        ("#2 softmax", "y"),
    }


def test_each_group_has_its_time(draw, times):
    picture = draw(residual(), "--profile", times)
    assert [picture.box(name)[1] for name in ("first", "skip", "scores")] == [
        "1.000 ms, 16.7%",
        "2.000 ms, 33.3%",
        "3.000 ms, 50.0%",
    ]
    assert "6.000 ms" in picture.frames


def test_options_choose_the_groups(draw, tmp_path):
    nodes = [node("Conv", "x w", "a", pads=[1] * 4), node("Conv", "a w", "y", pads=[1] * 4)]
    weights = {"w": np.ones((32, 32, 3, 3), np.float32)}
    model = make_model(nodes, {"x": [1, 32, 56, 56]}, "y", weights)
    path = profile(model, tmp_path, "--no-winograd")
    steps = len(json.loads(path.read_text())["steps"])
    exact = draw(model, "--profile", path, "--no-winograd")
    assert sorted(exact.times()) == list(range(1, steps + 1))
    near = draw(model, "--profile", path, "--target=cuda",
                warning="has other groups")  # fmt: skip
    assert sum(near.times()) == sum(exact.times())
    assert any("other groups" in line for line in near.frames)


def test_other_profiles_are_refused(tmp_path, times):
    longer, other_op = residual(), residual()
    longer.graph.node.append(node("LogSoftmax", "y", "z", name="more"))
    longer.graph.output[0].name = "z"
    other_op.graph.node[-1].op_type = "Tanh"
    report = json.loads(times.read_text())
    (tmp_path / "plain.json").write_text(json.dumps(report | {"steps": None}))
    (tmp_path / "entry.json").write_text(json.dumps(report | {"entry": "decode"}))
    (tmp_path / "cut.json").write_text(times.read_text()[:99])
    (tmp_path / "out.svg").write_text("earlier")
    for model, paths, message in [
        (scaling(2), [times], "another model: it times 'contraction"),
        (longer, [times], "another model: it has no time for the node 'more'"),
        (other_op, [times], "another model: it times 'softmax"),
        (residual(), ["entry.json"], "entry 'decode', but the model has only 'main'"),
        (residual(), ["plain.json"], "plain.json: not what `ingot bench --profile --json` prints"),
        (residual(), ["cut.json"], "cut.json: not what"),
        (residual(), ["none.json"], "none.json: No such file"),
        (residual(), [times, times], "has a profile already"),
    ]:
        flags = [f"--profile={path}" for path in paths]
        result = run_ingot("inspect", save(model, tmp_path), "--graph=out.svg", *flags,
                           status=1, cwd=tmp_path)  # fmt: skip
        assert message in result.stderr
    assert (tmp_path / "out.svg").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


def test_formats_and_graphviz_trouble(tmp_path, monkeypatch):
    def inspect(*flags, status=0, model="model.onnx"):
        return run_ingot("inspect", model, *flags, status=status, cwd=tmp_path).stderr

    compile_model(residual(), tmp_path)
    inspect("--graph=a.PNG")
    assert Image.open(tmp_path / "a.PNG").format == "PNG"
    inspect("--graph=a.pdf")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert "must end in .svg" in inspect("--graph=model.onnx", status=2)
    assert "--graph" in inspect("--profile=times.json", status=2)
    assert "draws a model" in inspect("--graph=b.svg", model="libmodel.so", status=2)
    assert "none/b.svg" in inspect("--graph=none/b.svg", status=1)

    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs Graphviz" in inspect("--graph=b.svg", status=1)
    inspect("--graph=a.dot")
    assert (tmp_path / "a.dot").read_text().startswith("digraph")
    (tmp_path / "dot").write_text("#!/bin/sh\necho half; echo out of memory >&2; exit 3\n")
    (tmp_path / "dot").chmod(0o755)
    assert "status 3: out of memory" in inspect("--graph=b.svg", status=1)
    assert not (tmp_path / "b.svg").exists()


def test_names_stay_text(draw, tmp_path):
    shown = {name: name for name in ['a"];b', r"\N\G\l\\", "end\\", "<b>&amp;&#65;]]>", "é名🙂{0}"]}
    shown |= {"two\nlines": r"two\x0Alines", "\uffff": r"\xEF\xBF\xBF", "bad@@": r"bad\xFF\xC3"}
    shown["l" * 20000] = "l" * 48 + "…" + "l" * 48
    nodes = [node("Softmax", [name], [f"y{i}"], name=name) for i, name in enumerate(shown)]
    model = make_model(nodes, {name: ['<"n">', 4] for name in shown}, [n.output[0] for n in nodes])
    path = tmp_path / "<i>&.onnx"
    path.write_bytes(model.SerializeToString().replace(b"bad@@", b"bad\xff\xc3"))
    picture = draw(path, "--profile", profile(path, tmp_path))
    assert len(picture.boxes) == 3 * len(shown)
    for text in shown.values():
        assert sum(text in lines for lines in picture.boxes.values()) == 2, text


def test_branches_and_loops(draw, tmp_path):
    model = parse("""g (float[4] x, bool c) => (float[4] y) <int64 n = {3}, bool go = {1}> {
      y = Loop(n, go, x) <body = b (int64 i, bool on, float[4] v) => (bool still, float[4] w) {
        still = Identity(on)
        w = If(c) <then_branch = t () => (float[4] p) { p = Softmax(v) },
                   else_branch = e () => (float[4] q) { q = Neg(v) }>
      }>
    }""")
    picture = draw(model, "--profile", profile(model, tmp_path))
    assert {"each round", "then", "else"} <= set(picture.frames)
    then, otherwise = picture.box("p"), picture.box("q")
    assert sorted("not run" in box for box in (then, otherwise)) == [False, True]
    assert "3 launches in a call" in then + otherwise
    assert picture.arrows() >= {
        *(("x", "loop"), ("c", "if"), ("if", then[0]), ("if", otherwise[0]), ("loop", then[0])),
        *((then[0], "end if"), ("end if", "end of round"), ("end of round", "y")),
    }


def test_entries_and_states(draw, tmp_path):
    path = two_entries(tmp_path)
    picture = draw(path, "--profile", profile(path, tmp_path, entry="total"))
    assert {"Entry total", "Entry prefix"} <= set(picture.frames)
    assert picture.times() == [1]
    add = "#0 elementwise or copy"
    assert picture.arrows() >= {("state sum", add), (add, "state sum"), (add, "negated")}

    models = [f"a={save(residual(), tmp_path, 'a')}", f"b={save(scaling(2), tmp_path, 'b')}"]
    picture = draw(*models)
    assert "Softmax" in picture.box("scores")
    assert "y" in picture.box("Mul")


@pytest.mark.parametrize(
    "model", ["mxnet_fixtures/layers-symbol.json", "paddle_fixtures/pir/lstm.json"]
)
def test_other_formats(draw, tmp_path, model):
    path = profile(HERE / model, tmp_path)
    steps = json.loads(path.read_text())["steps"]
    picture = draw(HERE / model, "--profile", path)
    assert sorted(picture.times()) == list(range(1, len(steps) + 1))


def test_a_tensor_that_every_layer_reads_has_no_long_arrows(draw):
    nodes = [node("Neg", "v0", "mask")]
    for i in range(700):
        nodes += [node("Add", f"v{i} mask", f"s{i}"), node("Softmax", f"s{i}", f"v{i + 1}")]
    picture = draw(make_model(nodes, {"v0": [4, 64]}, "v700 mask"))
    readers = {b for a, b in picture.arrows() if a.endswith("#0 elementwise or copy")}
    # Each sum is computed with the softmax before it, so the last softmax reads no mask.
    assert readers == {f"#{i} softmax" for i in range(1, 700)} | {"mask"}
    assert sum(lines[0].startswith("from #0") for lines in picture.boxes.values()) > 650
