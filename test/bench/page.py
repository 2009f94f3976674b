"""The record of results, and the parts of docs/performance.md that are made from it.

`python -m bench.page` makes them again without measuring.
"""

import json
import re
import textwrap
from pathlib import Path

from bench.chart import chart
from bench.measure import Facts
from bench.suites import SUITES
from support import ROOT

PAGE = ROOT / "docs" / "performance.md"
RECORD = PAGE.with_suffix(".json")
CHART = PAGE.with_suffix(".svg")


def read_record(path: Path) -> Facts:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def replace_part(path: Path, suite: str, part: Facts) -> None:
    record = read_record(path) | {suite: part}
    text = json.dumps({name: record[name] for name in SUITES if name in record}, indent=1)
    # An object or a list with no object in it takes one line.
    flat = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(flat.sub(lambda match: re.sub(r"\n *", " ", match[0]), text) + "\n")
    partial.replace(path)


def filled(page: str, record: Facts) -> str:
    """The page with each suite's tables between `<!-- SUITE -->` and `<!-- end -->`."""

    def section(match: re.Match[str]) -> str:
        name = match[1]
        text = SUITES[name].markdown(record[name]) if name in record else "Not measured."
        *blocks, last = text.split("\n\n")
        body = "\n\n".join([*blocks, textwrap.fill(last, 100, break_on_hyphens=False)])
        return f"<!-- {name} -->\n{body}\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", section, page, flags=re.DOTALL)


def publish() -> None:
    record = read_record(RECORD)
    PAGE.write_text(filled(PAGE.read_text(), record))
    if results := record.get("f32", {}).get("results"):
        CHART.write_text(chart(results))


if __name__ == "__main__":
    publish()
