"""Installing the Python loader with pip, with no index: the build backend is the venv's own."""

import os
import shutil
import subprocess
import sys

import pytest

from native import execute, scaling
from support import ROOT, compile_model, run_ingot

PROBE = """import importlib.metadata, ingot, sys
print(ingot.__file__, importlib.metadata.version("ingot"), *importlib.metadata.requires("ingot"))
print(ingot.load(sys.argv[1]).run({"x": [1, 2, 3, 4]})["y"].tolist())"""


def pip(command, *arguments):
    quiet = ["--disable-pip-version-check", "--no-cache-dir"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", command, *quiet, *offline, *arguments], check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's files, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pyproject.toml", "CMakeLists.txt", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for name in ("runtime", "docs"):
        shutil.copytree(ROOT / name, folder / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for command in (
        ["init", "--initial-branch=main"],
        ["add", "."],
        [*author, "commit", "-m", "All"],
    ):
        execute("git", "-C", folder, *command)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git", "subfolder"])
def test_installs_and_runs(repository, tmp_path, source):
    requirement = {"git": f"git+file://{repository}", "subfolder": repository / "runtime/python"}
    if source == "wheel":
        pip("wheel", "--wheel-dir", tmp_path, repository)
        [requirement["wheel"]] = tmp_path.glob("ingot-*-py3-none-any.whl")
    site = tmp_path / "site"
    pip("install", "--target", site, requirement[source])

    version = run_ingot("--version").stdout.split()[1]
    assert {path.name for path in site.iterdir()} == {"ingot", f"ingot-{version}.dist-info"}
    assert (site / "ingot/py.typed").exists()
    library = compile_model(scaling(2), tmp_path)
    printed = execute(sys.executable, "-c", PROBE, library, cwd=tmp_path,
                      env=os.environ | {"PYTHONPATH": str(site)})  # fmt: skip
    assert printed == f"{site}/ingot/__init__.py {version} numpy\n[2.0, 4.0, 6.0, 8.0]\n"
