"""The stand-in driver's contexts, memory, streams and graphs."""

import ctypes
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cuda.modules import Module, kernel, refused
from cuda.stand_in import FOLDER, driver

pytestmark = pytest.mark.usefixtures("gpu")


def test_host_pointer_in_a_kernel_faults_at_the_next_wait_and_for_good():
    host = np.zeros(1, np.uint32)
    with Module(kernel("st.global.u32 [%rd0], 1;")) as module:
        module.launch("test", host.ctypes.data)
        with refused("ILLEGAL_ADDRESS", "in no allocation"):
            driver().call("cuCtxSynchronize")
        with refused("ILLEGAL_ADDRESS"):
            driver().create_stream()


def in_new_process(code, **environment):
    prelude = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); word = ctypes.c_void_p();"
    environment = {**os.environ, "LD_LIBRARY_PATH": str(FOLDER), **environment}
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_host_use_of_a_device_pointer_is_a_segmentation_fault():
    result = in_new_process(
        "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); cuda.cuInit(0);"
        "cuda.cuDevicePrimaryCtxRetain(ctypes.byref(word), 0); cuda.cuCtxSetCurrent(word);"
        "print(cuda.cuMemAlloc_v2(ctypes.byref(word), 64), flush=True); ctypes.string_at(word, 4)"
    )
    assert (result.stdout, result.returncode) == ("0\n", -signal.SIGSEGV)


def test_calls_need_initialization_and_a_device():
    code = "print(cuda.cuDeviceGetCount(ctypes.byref(word)), cuda.cuInit(0))"
    assert in_new_process(code).stdout == "3 0\n"
    assert in_new_process(code, INGOT_STAND_IN_DEVICES="0").stdout == "3 100\n"


def test_a_context_is_current_only_on_its_thread():
    with driver().current(), ThreadPoolExecutor() as pool, refused("INVALID_CONTEXT"):
        pool.submit(driver().call_without_context, "cuCtxSynchronize").result()


def test_memory_runs_out(monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_MEMORY", "1000")
    with refused("OUT_OF_MEMORY"):
        driver().create("cuMemAlloc_v2", 1001)


@pytest.fixture
def word():
    address = driver().upload(np.uint32([0]))
    yield address
    driver().free(address)


@pytest.fixture
def stream():
    handle = driver().create_stream(blocking=False)
    yield handle
    driver().call("cuStreamDestroy_v2", handle)


def test_work_waits_in_its_stream(word, stream):
    source, result = np.uint32([7]), np.uint32([1])
    driver().call("cuMemcpyHtoDAsync_v2", word, source.ctypes.data, 4, stream)
    driver().call("cuMemcpyDtoHAsync_v2", result.ctypes.data, word, 4, stream)
    source[0] = 8
    assert (driver().download(word, 1, np.uint32), result) == ([0], [1])
    driver().call("cuStreamSynchronize", stream)
    assert result == [7]


def test_a_plain_upload_may_not_have_reached_a_non_blocking_stream(word, stream):
    source, result = np.uint32([7]), np.uint32([1])
    driver().call("cuMemcpyHtoD_v2", word, source.ctypes.data, 4)
    driver().call("cuMemcpyDtoHAsync_v2", result.ctypes.data, word, 4, stream)
    driver().call("cuStreamSynchronize", stream)
    assert (result, driver().download(word, 1, np.uint32)) == ([0], [7])


def test_the_null_stream_waits_for_blocking_streams(word):
    blocking = driver().create_stream()
    driver().call("cuMemsetD8Async", word, 1, 4, None)
    driver().call("cuMemsetD8Async", word, 2, 2, blocking)
    driver().call("cuMemsetD8Async", word, 3, 1, None)
    driver().call("cuStreamDestroy_v2", blocking)
    assert driver().download(word, 4, np.uint8).tolist() == [3, 2, 1, 1]


def test_a_graph_replays_what_was_captured(word, stream):
    graphs, graph = driver().counter("live_graphs"), ctypes.c_void_p()
    with Module(kernel("red.global.add.u32 [%rd0], 1;")) as module:
        driver().call("cuStreamBeginCapture_v2", stream, 0)
        module.launch("test", word, stream=stream)
        driver().call("cuStreamEndCapture", stream, ctypes.byref(graph))
        executable = driver().create("cuGraphInstantiateWithFlags", graph, 0)
        assert driver().counter("live_graphs") == graphs + 2
        driver().call("cuGraphDestroy", graph)
        for _ in range(3):
            driver().call("cuGraphLaunch", executable, stream)
        driver().call("cuGraphExecDestroy", executable)
        driver().call("cuStreamSynchronize", stream)
    assert driver().download(word, 1, np.uint32) == [3 * 32]
    names = ["launches", "direct_launches", "graph_launches", "graphs_instantiated", "live_graphs"]
    assert [driver().counter(name) for name in names] == [3, 0, 3, 1, graphs]


def test_calls_that_a_capture_forbids(stream):
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        driver().call("cuStreamBeginCapture_v2", None, 0)
    driver().call("cuStreamBeginCapture_v2", stream, 1)
    with refused("STREAM_CAPTURE_UNSUPPORTED"):
        driver().create("cuMemAlloc_v2", 4)
    with refused("STREAM_CAPTURE_INVALIDATED"):
        driver().call("cuStreamEndCapture", stream, ctypes.byref(ctypes.c_void_p()))
