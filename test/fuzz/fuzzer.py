"""Where the sanitized program is, and what counts as a fault."""

from pathlib import Path

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build" / "fuzz"
FOUND = HERE / "found"
# The program runs some 30 times slower than Ingot does. Leaks are still reported, when it ends.
LIMITS = ["-timeout=60", "-rss_limit_mb=3072", "-malloc_limit_mb=1024", "-detect_leaks=0"]


def command(target: str, *arguments: object) -> list[str]:
    return [str(BUILD / "ingot-fuzz"), f"--{target}", *map(str, arguments)]
