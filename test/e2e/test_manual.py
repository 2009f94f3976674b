"""The manual holds together, is current, and its first page works as printed."""

import os
import re
import shutil
import subprocess
import sys

from dialect_reference import dialect_reference
from help_text import commands, option_forms
from support import INGOT, ROOT

DOCS = ROOT / "docs"
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    found = [(p, *link) for p in [ROOT / "README.md", *DOCS.rglob("*.md")] for link in links(p)]
    assert len(found) > 100
    known = {path: anchors(path) for path in {f[1] for f in found if f[2] and f[1].is_file()}}
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page, path, anchor in found
        if not path.exists() or (anchor and anchor not in known.get(path, ()))
    ]
    assert not broken


def test_readme_lists_every_page():
    assert not set(DOCS.glob("*.md")) - {path for path, _ in links(ROOT / "README.md")}


def test_command_line_page_has_every_command_and_option():
    page = (DOCS / "command-line.md").read_text()
    assert not [command for command in commands() if f"\ningot {command} " not in page]
    options = {name for command in ["", *commands()] for name in option_forms(command)}
    assert "--dim" in options
    missing = options - set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", page))
    assert not missing


def test_dialect_reference_is_current():
    is_current = (DOCS / "dialect.md").read_text() == dialect_reference()
    assert is_current, "build/venv/bin/python test/e2e/dialect_reference.py > docs/dialect.md"


def test_files_that_the_extending_page_names_exist():
    page = (DOCS / "extending.md").read_text()
    paths = re.findall(r"(?<![\w/])(?:compiler|dialects|lowering|test)/[\w/.*]*", page)
    assert len(paths) > 10
    assert not [path for path in paths if not list(ROOT.glob(path))]


def test_getting_started_runs_as_printed(tmp_path):
    """Code is saved under the name in its first line. A `text` block is the output before it."""
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "ingot").symlink_to(INGOT)
    (tools / "cc").symlink_to(shutil.which("clang-22"))
    path = os.pathsep.join([str(tools), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT / "runtime" / "python")}

    # The larger examples need real models, and have tests of their own.
    page = (DOCS / "getting-started.md").read_text().split("## Larger examples")[0]
    printed, compared = None, 0
    for language, code in FENCE.findall(page):
        if language == "sh":
            printed = subprocess.check_output(
                ["sh", "-ec", code], cwd=tmp_path, env=environment, text=True
            )
        elif language == "text":
            assert printed == code
            compared += 1
        else:
            (tmp_path / re.match(r"(?:#|//) (\S+)\n", code)[1]).write_text(code)
    assert compared == 3
    assert (tmp_path / "out" / "scores.npy").exists()
