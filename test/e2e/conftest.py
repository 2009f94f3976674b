"""Fixtures and options for all end-to-end tests."""

import gc
import itertools
import os
import zlib

import numpy as np
import pytest

import ingot
from bench.cache import DownloadError, UnavailableError, download
from bench.models import MINILM
from cuda import stand_in
from support import TARGET_FLAGS, compile_model


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also test the large models")
    parser.addoption(
        "--cuda", action="store_true", help="run the `any_target` tests on the stand-in GPU"
    )


def pytest_configure(config):
    if config.getoption("--cuda"):
        TARGET_FLAGS.append("--target=cuda")
        stand_in.driver()
        os.environ["LD_LIBRARY_PATH"] = str(stand_in.FOLDER)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--cuda"):
        items[:] = [
            item
            for item in items
            if item.get_closest_marker("any_target") and not item.get_closest_marker("cpu_only")
        ]


def pytest_runtest_setup(item):
    if item.get_closest_marker("full") and not item.config.getoption("--full"):
        pytest.skip("the large models are tested only by ./dev test --full")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that a failure repeats."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def normal(rng):
    """`normal(2, 3)` is a random float32 array."""
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


@pytest.fixture
def load(tmp_path):
    """`load(model, *flags, threads=1)` compiles an ONNX model or a file and loads the library."""
    # dlopen would answer a path it has seen with the earlier library.
    names = (f"model{i}" for i in itertools.count())

    def compile_and_load(model, *flags, threads=1, **options):
        library = compile_model(model, tmp_path, *flags, name=next(names))
        return ingot.load(library, threads=threads, **options)

    return compile_and_load


@pytest.fixture(scope="session")
def minilm():
    """The folder of a trained sentence encoder that is published as ONNX."""
    try:
        for file in ("onnx/model.onnx", "tokenizer.json", "vocab.txt"):
            path = download(MINILM, file)
    except DownloadError:
        pytest.skip(f"{MINILM} cannot be downloaded from huggingface.co")
    return path.parent


def pytest_terminal_summary(terminalreporter):
    """Shows the totals that a test has recorded, which pytest would print only on failure."""
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            if totals := dict(report.user_properties).get("totals"):
                terminalreporter.write_line(f"{report.head_line}: {totals}")


@pytest.fixture
def gpu():
    """The stand-in driver, which libraries in this process then use, with its counters at zero."""
    driver = stand_in.driver()
    # An earlier test's instance would otherwise end in the middle of a count.
    gc.collect()
    driver.clear_fault()
    driver.reset_counters()
    return driver


@pytest.fixture
def load_on_gpu(load, gpu):
    return lambda model, *flags, **options: load(model, "--target=cuda", *flags, **options)
