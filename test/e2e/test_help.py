"""The help, the man page and completion in real shells."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

from help_text import commands, examples, option_forms
from native import execute
from support import INGOT, ROOT, run_ingot

INGOT_OPT = ROOT / "build" / "bin" / "ingot-opt"
VERSION = re.search(r"project\(Ingot VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


def test_versions():
    assert run_ingot("--version").stdout == f"ingot {VERSION}\n"
    assert execute(INGOT_OPT, "--version").startswith(f"ingot-opt {VERSION} (MLIR 22.")


def test_pass_driver_help_has_the_passes_and_not_llvms_options():
    text = execute(INGOT_OPT, "--help")
    assert "--ingot-rewrite" in text
    assert "Examples:" in text
    assert "--x86-asm-syntax" not in text


def test_every_example_is_a_valid_command_line(tmp_path):
    for command in ["", *commands()]:
        assert examples(command)
        for line in examples(command):
            words = shlex.split(re.search(r"ingot ([^|>)]*)", line)[1])
            assert command in ("", words[0]), line
            result = run_ingot(*words, status=None, cwd=tmp_path)
            # The folder is empty, so the most that a sound example can do is to miss a file.
            assert result.returncode in (0, 1), f"{line}\n{result.stderr}"


def test_man_page_renders_all_options_and_examples():
    roff = run_ingot("manual").stdout
    assert f'.TH INGOT 1 "" "ingot {VERSION}"' in roff
    text = execute("groff", "-man", "-ww", "-Tutf8", "-P-cbou", input=roff, encoding="utf-8")
    parts = re.split(r"^   ingot (\w+)$", text, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == commands()
    for command, body in sections.items():
        for name, form in option_forms(command).items():
            if name not in ("-h", "--help"):
                assert re.search(rf" {name}(, \S+)?\s{re.escape(form)}", body), (command, name)
        for line in examples(command):
            assert line in body


def test_unknown_shell_is_refused():
    assert "bash,zsh,fish" in run_ingot("completion", "csh", status=2).stderr


# What is typed before a tab, and the line after it.
COMPLETIONS = {
    "ingot ins": "ingot inspect",
    "ingot --ver": "ingot --version",
    "ingot compile mod": "ingot compile model.onnx",
    "ingot compile encode=mod": "ingot compile encode=model.onnx",
    "ingot compile two": r"ingot compile two\ words.onnx",
    "ingot compile --no-w": "ingot compile --no-winograd",
    "ingot compile --no-winograd mod": "ingot compile --no-winograd model.onnx",
    "ingot compile model.onnx --target cu": "ingot compile model.onnx --target cuda",
    "ingot compile --emit=op": "ingot compile --emit=optimized",
    "ingot compile --cpu po": "ingot compile --cpu portable",
    "ingot run --dim s=1:2:3 --precision b": "ingot run --dim s=1:2:3 --precision bf16",
    "ingot compile --dim mod": "ingot compile --dim mod",
    "ingot compile -o mod": "ingot compile -o model.onnx",
    "ingot run --input x=cat": "ingot run --input x=cat.npy",
    "ingot run --output-dir ou": "ingot run --output-dir out/",
    "ingot run --entry compile --depf": "ingot run --entry compile --depf",
    "ingot completion z": "ingot completion zsh",
    "ingot operators mod": "ingot operators mod",
}

# Each starts an interactive shell, loads the script, and makes Ctrl-T print the line and clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        """source <(ingot completion bash)
        bind -x '"\\C-t": printf "<%s%s>\\n" "line:" "$READLINE_LINE"; READLINE_LINE='
        """,
    ),
    "zsh": (
        ["zsh", "-fi"],
        """autoload compinit; compinit -D -u; source <(ingot completion zsh)
        show() { printf '<%s%s>\\n' line: $BUFFER; BUFFER= }; zle -N show; bindkey '^T' show
        """,
    ),
    "fish": (
        ["fish", "--no-config", "-i"],
        """ingot completion fish | source
        bind \\ct 'printf "<%s%s>\\n" line: (commandline); commandline ""'
        """,
    ),
}


def read_until(terminal, pattern):
    seen = ""
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], f"the shell stopped at {seen!r}"
        seen += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    command, setup = SHELLS[shell]
    folder = tmp_path / "work"
    (folder / "out").mkdir(parents=True)
    for name in ("model.onnx", "two words.onnx", "cat.npy", "outline.txt"):
        (folder / name).touch()
    (tmp_path / "setup").write_text(setup)
    environment = {
        "PATH": f"{INGOT.parent}:{os.environ['PATH']}",
        "HOME": tmp_path,
        "TERM": "vt100",
    }
    terminal, device = pty.openpty()
    streams = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen(["setsid", "-c", *command], cwd=folder, env=environment, **streams)
    try:
        os.write(terminal, b"source ../setup; printf '%s-%s' is ready\n")
        read_until(terminal, "is-ready")
        lines = {}
        for typed in COMPLETIONS:
            os.write(terminal, f"{typed}\t\x14".encode())
            lines[typed] = read_until(terminal, "<line:(.*?)>")[1].strip()
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(device)
    assert lines == COMPLETIONS


def test_bash_offers_exactly_the_options_of_the_help():
    script = run_ingot("completion", "bash").stdout
    for command in ["", *commands()]:
        words = f"ingot {command} -".split()
        line = " ".join(words)
        call = f"""COMP_LINE='{line}' COMP_POINT={len(line)} COMP_CWORD={len(words) - 1}
            COMP_WORDS=({line}); _ingot ingot -; echo "${{COMPREPLY[@]}}" """
        assert execute("bash", input=script + call).split() == list(option_forms(command))
