"""Results as lines of text."""

from .trial import Result

LEGEND = """\
Errors are max|a - b| / max|b| against float64. Times are median milliseconds a call.
Ratio is Ingot's time over PyTorch's best, so that below 1 Ingot is faster.
"""


def line(name: str, verdict: str, *cells: str) -> str:
    return f"{name:<47}{verdict:<7}{''.join(f'{cell:>10}' for cell in cells)}".rstrip()


HEADING = "\n".join(
    [
        line("", "", "Ingot's", "Allowed", "PyTorch's", "Ingot", "PyTorch", "PyTorch"),
        line("Case", "Result", "error", "error", "error", "ms", "eager ms", "graph ms", "Ratio"),
    ]
)


def row(result: Result) -> str:
    name = f"{result.case} {result.size}"
    if result.failure or not result.error:
        return f"{line(name, 'FAILED')}\n    {result.failure}"

    def best(way: str) -> float | None:
        times = [each.median for key, each in result.milliseconds.items() if key.startswith(way)]
        return min(times, default=None)

    def cell(value: float | None, style: str) -> str:
        return "-" if value is None else format(value, style)

    ours, *theirs = times = [best(way) for way in ("ingot", "eager", "graph")]
    fastest = min(filter(None, theirs), default=None)
    errors = [result.error.found, result.error.allowed]
    cells = [
        *(
            cell(each, ".1e")
            for each in [*errors, max(result.pytorch_errors.values(), default=None)]
        ),
        *(cell(each, ".3f") for each in times),
        cell(ours / fastest if ours and fastest else None, ".2f"),
    ]
    notes = [f"on the host: {step}" for step in result.host_steps]
    if result.pytorch_failure:
        notes.append(f"PyTorch failed, so Ingot was timed alone: {result.pytorch_failure}")
    return "\n    ".join([line(name, "right", *cells), *notes])
