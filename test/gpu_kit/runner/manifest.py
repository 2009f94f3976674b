"""What a kit holds."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Call:
    """One size at which a library is checked and timed."""

    # The stem of the files with inputs and expected outputs.
    data: str
    title: str = ""
    # How many rows are drawn from those stored. With None, the arrays are used as they are.
    batch: int | None = None
    # How far rounding the operands of products moves the float64 result.
    rounding_error: float = 0


@dataclass(frozen=True)
class Case:
    """One library. A regression case has no network, and is not timed."""

    name: str
    calls: list[Call]
    network: str | None = None
    precision: str = "f32"
    is_small: bool = True

    def library(self, kit: Path) -> Path:
        return kit / "libraries" / f"{self.name}.so"

    def weights(self, kit: Path) -> Path:
        return kit / "libraries" / f"{self.name}.weights.npz"


@dataclass(frozen=True)
class Manifest:
    compiler: str
    cases: list[Case]

    def save(self, kit: Path) -> None:
        (kit / MANIFEST).write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(kit: Path) -> "Manifest":
        stored = json.loads((kit / MANIFEST).read_text())
        cases = [
            Case(**case | {"calls": [Call(**call) for call in case["calls"]]})
            for case in stored["cases"]
        ]
        return Manifest(stored["compiler"], cases)
