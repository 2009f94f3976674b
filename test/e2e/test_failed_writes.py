"""An interrupt, a full disk or a failed write leaves all earlier outputs, and no litter."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from native import execute
from support import INGOT, make_model, node, run_ingot

COMMANDS = {
    "so": "compile ../net.onnx -o libnet.so --weights=external --depfile=net.d -j1",
    "a": "compile ../net.onnx -o libnet.a -j1",
    "text": "compile ../net.onnx -o net.mlir --emit=optimized --depfile=net.d",
    "run": "run ../libnet.so --input=x=../x.npy --output-dir=.",
    "graph": "inspect ../net.onnx --graph=net.svg",
}
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE]
PAGE = resource.getpagesize()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


class Scene:
    """A folder of earlier outputs, and one for temporary files, beside a model."""

    def __init__(self, root):
        self.root, self.out, self.temporary = root, root / "out", root / "tmp"
        self.out.mkdir()
        self.temporary.mkdir()
        # Folding the transpose writes derived weights through a mapping.
        nodes = [node("Transpose", "w", "t"), node("Add", "x t", "y"), node("Neg", "y", "z")]
        x = np.ones((128, 128), np.float32)
        onnx.save(make_model(nodes, {"x": x}, "y z", {"w": x.cumsum(0)}), root / "net.onnx")
        np.save(root / "x.npy", x)

    def prepare(self, kind):
        if kind == "graph" and not shutil.which("dot"):
            pytest.skip("Graphviz is not installed")
        if kind == "run":
            run_ingot("compile", "net.onnx", "-o", "libnet.so", cwd=self.root)
        self.command = [str(INGOT), *COMMANDS[kind].split()]
        assert self.run().returncode == 0
        self.new = contents(self.out)
        self.earlier = {name: b"earlier " + name.encode() for name in self.new}
        return self

    def restore(self):
        for name, content in self.earlier.items():
            (self.out / name).write_bytes(content)

    def run(self, prefix=(), before=None, **settings):
        variables = os.environ | {"TMPDIR": self.temporary} | settings
        result = subprocess.run(
            [*prefix, *self.command],
            cwd=self.out,
            env={name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            preexec_fn=before,
            timeout=120,
        )
        assert not contents(self.temporary)
        return result


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture(scope="module")
def interrupter(tmp_path_factory):
    library = tmp_path_factory.mktemp("interrupter") / "interrupter.so"
    execute(
        "clang-22", "-shared", "-fPIC", Path(__file__).with_name("interrupter.c"), "-o", library
    )
    return library


def heed_signals():
    for number in SIGNALS:
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize(
    "kind",
    ["text", "run", "graph", *(pytest.param(x, marks=pytest.mark.full) for x in ("so", "a"))],
)
def test_an_interrupt_at_each_step(scene, interrupter, kind):
    scene.prepare(kind)
    kept = []
    for step, number in enumerate(itertools.cycle(SIGNALS), 1):
        scene.restore()
        result = scene.run(before=heed_signals, LD_PRELOAD=interrupter, STEP=step, SIGNAL=+number)
        assert contents(scene.out) in (scene.earlier, scene.new), (step, os.listdir(scene.out))
        if result.returncode == 0:
            break
        assert result.returncode == -number
        kept.append(contents(scene.out) == scene.earlier)
    assert set(kept) == {True, False}


def test_an_interrupt_leaves_no_empty_folder(scene, interrupter):
    def without_core_dumps():
        heed_signals()
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    scene.prepare("run")
    (scene.out / "mine").mkdir()
    scene.command[-1] = "--output-dir=mine/new/folder"
    for number, step in itertools.product([*SIGNALS, signal.SIGQUIT], (1, 4)):
        result = scene.run(
            before=without_core_dumps, LD_PRELOAD=interrupter, STEP=step, SIGNAL=+number
        )
        assert result.returncode != 0
        assert not os.listdir(scene.out / "mine"), (number, step)


def test_a_hangup_under_nohup_changes_nothing(scene, interrupter):
    scene.prepare("text").restore()
    result = scene.run(["nohup"], LD_PRELOAD=interrupter, STEP=3, SIGNAL=+signal.SIGHUP)
    assert result.returncode == 0, result.stderr
    assert contents(scene.out) == scene.new


@pytest.mark.parametrize(
    ("kind", "renames", "no_exchange"),
    [("text", (1, 2, 3), 0), ("text", (1, 2, 4, 5, 7), 1), ("run", (2,), 0)],
)
def test_one_output_cannot_be_put_in_place(scene, interrupter, kind, renames, no_exchange):
    scene.prepare(kind)
    for number in renames:
        scene.restore()
        result = scene.run(LD_PRELOAD=interrupter, FAILED_RENAME=number, NO_EXCHANGE=no_exchange)
        # A failed exchange is tried again in three steps.
        assert contents(scene.out) == (scene.earlier if result.returncode else scene.new)
    assert "Input/output error" in result.stderr

    for file in scene.out.iterdir():
        file.unlink()
    assert scene.run(LD_PRELOAD=interrupter, FAILED_RENAME=2).returncode == 1
    assert not contents(scene.out)


def test_outputs_that_cannot_all_be_written(scene):
    scene.prepare("text").restore()
    for flags, cause in [
        ("-o /dev/full --depfile=net.d", "No space left"),
        ("-o net.mlir --depfile=../out/net.mlir", "two outputs"),
        ("-o net.mlir --depfile=absent/net.d", "No such file"),
    ]:
        scene.command = [INGOT, "compile", "../net.onnx", "--emit=optimized", *flags.split()]
        result = scene.run()
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
        assert contents(scene.out) == scene.earlier


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    "kind", ["so", "run", "graph", pytest.param("text", marks=pytest.mark.full)]
)
def test_a_limit_on_the_size_of_files(scene, kind):
    scene.prepare(kind).restore()
    for size in (100, max(map(len, scene.new.values())) - 1):
        result = scene.run(before=limit_files_to(size))
        assert (result.returncode, "File too large" in result.stderr) == (1, True), result.stderr
        assert contents(scene.out) == scene.earlier
    if kind == "run":
        scene.command[-1] = "--output-dir=new/folder"
        assert scene.run(before=limit_files_to(100)).returncode == 1
        assert contents(scene.out) == scene.earlier


def test_a_missing_folder_for_temporary_files(scene):
    scene.prepare("so").restore()
    result = scene.run(TMPDIR="/absent")
    assert (result.returncode, "/absent" in result.stderr, "TMPDIR" in result.stderr) == (
        1,
        True,
        True,
    )
    assert contents(scene.out) == scene.earlier


@pytest.mark.parametrize("folder", ["out", "tmp"])
@pytest.mark.parametrize("growth", [2, pytest.param(1.05, marks=pytest.mark.full)])
def test_a_disk_that_fills(scene, folder, growth):
    """A small disk is mounted where only the command sees it, and grows until it is enough."""
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", scene.out]).returncode:
        pytest.skip("this user may not mount a tmpfs")
    scene.prepare("so").restore()
    script = """
        set -e; disk=$1; size=$2; shift 2
        cp -a "$disk" ../copy; mount -t tmpfs -o "size=$size" none "$disk"; cd "$PWD"
        cp -a ../copy/. "$disk"; rm -r ../copy
        status=0; "$@" || status=$?
        cd "$disk/.."; cp -a "$disk" copy; umount "$disk"; cp -a copy/. "$disk"; rm -r copy
        exit $status"""
    pages = least = 4 if folder == "out" else 1
    while True:
        mounted = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            script,
            "sh",
            scene.root / folder,
            str(pages * PAGE),
        ]
        result = scene.run(mounted)
        if result.returncode == 0:
            break
        assert (result.returncode, "No space left" in result.stderr) == (1, True), result.stderr
        assert result.stderr.startswith("error: ")
        assert contents(scene.out) == scene.earlier
        pages = int(pages * growth) + 1
    assert pages > least
    assert contents(scene.out) == scene.new
