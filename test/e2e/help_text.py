"""What `ingot --help` and each command's help say."""

import functools
import re

from support import run_ingot


@functools.cache
def help_of(command: str) -> str:
    """The empty command is the program itself."""
    return run_ingot(*command.split(), "--help").stdout


def section(command: str, heading: str) -> str:
    return help_of(command).split(f"\n{heading}:\n")[1].split("\n\n")[0]


def commands() -> list[str]:
    return re.findall(r"^  (\w+)", section("", "Subcommands"), re.MULTILINE)


def option_forms(command: str) -> dict[str, str]:
    """By each of an option's names, the form of its value, which is empty for a flag."""
    rows = re.findall(r"^  (-\S+) ?(\S*)", section(command, "Options"), re.MULTILINE)
    return {name: form for names, form in rows for name in names.split(",")}


def examples(command: str) -> list[str]:
    return [line.strip() for line in section(command, "Examples").splitlines()]
