"""The benchmark's own checks, its record, and the page that is made from that."""

import json
from contextlib import closing

import numpy as np
import onnx
import pytest

from bench import page, tables
from bench.accuracy import OnnxReference, Reference
from bench.chart import chart
from bench.contenders import CContender, Entry, build_caller
from bench.machine import usable_cpus
from bench.measure import line_up
from bench.suites import SUITES
from support import assert_outputs_close, compile_model, make_model, node

INPUTS = {"x": np.random.default_rng(0).standard_normal((3, 5), np.float32)}


def saved(op, folder):
    path = folder / f"{op}.onnx"
    onnx.save(make_model([node(op, "x", "y")], {"x": ["rows", 5]}, "y"), path)
    return path


def test_page_and_chart_are_made_from_the_record():
    record, text = page.read_record(page.RECORD), page.PAGE.read_text()
    assert all(f"<!-- {suite} -->" in text for suite in SUITES)
    assert page.filled(text, record) == text
    assert chart(record["f32"]["results"]) == page.CHART.read_text()


def test_suite_replaces_only_its_own_part(tmp_path):
    path, awkward = tmp_path / "record.json", {"skipped": {"a": 'no "}" {\n  here'}}
    for suite, part in [("int8", {"results": [1]}), ("f32", awkward), ("int8", {"results": [2]})]:
        page.replace_part(path, suite, part)
    assert json.loads(path.read_text()) == {"f32": awkward, "int8": {"results": [2]}}


def test_means_are_against_each_models_fastest_peer():
    def result(title, **times):
        timings = {name: {"ms": ms} for name, ms in times.items()}
        return {"title": title, "threads": {"1": timings | {"iree": {"left_out": "wrong"}}}}

    results = [
        result("A", ingot=1, onnxruntime=8, openvino=4.5),
        result("B", ingot=4, onnxruntime=2, openvino=3),
    ]
    assert tables.summary_table(results).endswith("| 1 | 2.00 | 1.50 | B: **0.50** |")


def test_wrong_peer_is_left_out_and_wrong_library_fails(tmp_path):
    relu, other = saved("Relu", tmp_path), saved("Abs", tmp_path)
    entries = {
        "ingot": Entry("ingot", compile_model(relu, tmp_path)),
        "onnxruntime": Entry("onnxruntime", other),
    }
    cpus = usable_cpus()[:1]
    with line_up(entries, INPUTS, cpus, OnnxReference(relu, INPUTS)) as (contenders, facts):
        assert list(contenders) == ["ingot"]
        assert len(contenders["ingot"].time_calls(0)) == 1
    assert facts["onnxruntime"]["left_out"].startswith("wrong answer: y[")
    with pytest.raises(AssertionError, match="expected"), line_up(entries, INPUTS, cpus, None):
        pass


def test_approximation_has_its_error_reported_and_bounded():
    reference = Reference({"y": np.float32([1, -4])})
    near, far = ({"y": np.float32([1 + error, -4])} for error in (0.125, 2))
    assert reference.check(near, approximates=True) == 1 / 32
    for outputs, approximates in [(near, False), (far, True), ({"y": near["y"] * np.nan}, True)]:
        with pytest.raises(AssertionError):
            reference.check(outputs, approximates)


def test_c_program_calls_a_library(tmp_path):
    library = compile_model(saved("Relu", tmp_path), tmp_path)
    entry = Entry("ingot", library, caller=build_caller("ingot", tmp_path))
    expected = {"y": np.maximum(INPUTS["x"], 0)}
    with closing(CContender(entry, INPUTS, usable_cpus()[:1], expected)) as contender:
        assert_outputs_close(contender.outputs, expected)
        assert len(contender.time_calls(0)) == 1
