"""Makes Ingot's packages, and builds users' CMake projects outside the checkout."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

from support import ROOT

BUILD = ROOT / "build"


def run(*command, succeeds=True, **options):
    """What a command prints on both streams."""
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills for the first of pytest's workers that asks."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, done = base / name, base / f"{name}.done"
    with open(base / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder


def installation(tmp_path_factory):
    """The prefix of `cmake --install`, which has been moved since."""

    def install(folder):
        run("cmake", "--install", BUILD, "--prefix", folder / "first")
        (folder / "first").rename(folder / "the prefix")

    return made_once(tmp_path_factory, "installation", install) / "the prefix"


class Project:
    """A C project whose paths have spaces. `text` follows its `find_package`."""

    def __init__(self, folder: Path, text: str, find="find_package(Ingot 0.1 REQUIRED)"):
        self.source, self.binary = folder / "my project", folder / "my build"
        start = "cmake_minimum_required(VERSION 3.21)\nproject(User C)"
        self.write("CMakeLists.txt", f"{start}\n{find}\n{text}\n")

    def write(self, name, text):
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        (self.source / name).write_text(text)

    def configure(self, prefix, *options, generator="Ninja", **settings):
        return run(
            *("cmake", "-S", self.source, "-B", self.binary, "-G", generator),
            *("-DCMAKE_C_COMPILER=clang-22", f"-DCMAKE_PREFIX_PATH={prefix}", *options),
            **settings,
        )

    def build(self, *options, **settings):
        return run("cmake", "--build", self.binary, *options, **settings)
