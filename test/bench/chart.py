"""The float32 results as an SVG chart: each engine's speed as a multiple of ONNX Runtime's."""

import math
from html import escape

from bench.engines import ENGINES
from bench.measure import Facts
from bench.tables import peers_in, thread_counts

BASELINE = "onnxruntime"
COLOURS = {"ingot": "#c8561b", "openvino": "#3d78b4", "iree": "#9aa3ad"}
INK, GRID = "#24292f", "#dde1e6"
LABELS, PANEL, GAP, TOP, BAR, BETWEEN = 170, 320, 34, 76, 8, 10


def text(x: float, y: float, words: str, anchor: str = "start", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{extra}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def speed(timings: Facts, engine: str) -> float | None:
    base, own = (timings.get(name, {}).get("ms") for name in (BASELINE, engine))
    return float(base / own) if base and own else None


def chart(results: list[Facts]) -> str:
    engines = [name for name in ["ingot", *peers_in(results)] if name in COLOURS]
    counts = thread_counts(results)
    speeds = [
        speed(race, e) or 0 for r in results for race in r["threads"].values() for e in engines
    ]
    # The longest bar leaves room for its figure.
    scale = (PANEL - 26) / max(*speeds, 1)
    tick = 0.5 if PANEL / scale < 4.5 else math.ceil(PANEL / scale / 8)
    pitch = BAR * len(engines) + BETWEEN
    bottom = TOP + pitch * len(results)
    width, height = LABELS + len(counts) * (PANEL + GAP) - GAP + 12, bottom + 26

    bold = ' font-weight="bold"'
    shapes = [box(0, 0, width, height, "#fff")]
    shapes.append(text(12, 22, "Speed in float32, as a multiple of ONNX Runtime's", extra=bold))
    for index, engine in enumerate(engines):
        x = LABELS + 100 * index
        shapes += [box(x, 34, 10, 10, COLOURS[engine]), text(x + 15, 43, ENGINES[engine].title)]
    for row, result in enumerate(results):
        shapes.append(text(LABELS - 8, TOP + pitch * (row + 0.5) + 4, result["title"], "end"))

    for panel, threads in enumerate(counts):
        left = LABELS + panel * (PANEL + GAP)
        shapes.append(text(left, TOP - 8, f"{threads} thread{'s' * (threads != '1')}", extra=bold))
        for mark in (tick * step for step in range(int(PANEL / scale / tick) + 1)):
            shapes.append(box(left + mark * scale - 0.5, TOP, 1, bottom - TOP, GRID))
            shapes.append(text(left + mark * scale, bottom + 15, f"{mark:g}", "middle"))
        for row, result in enumerate(results):
            for index, engine in enumerate(engines):
                y = TOP + pitch * row + BETWEEN / 2 + BAR * index
                if ratio := speed(result["threads"][threads], engine):
                    shapes.append(box(left, y, ratio * scale, BAR - 1, COLOURS[engine]))
                    if engine == "ingot":
                        end = left + max(ratio, 1) * scale + 4
                        shapes.append(text(end, y + 7, f"{ratio:.2f}", extra=' font-size="10"'))
        shapes.append(box(left + scale - 0.5, TOP, 1, bottom - TOP, INK))

    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([head, *shapes, "</svg>"]) + "\n"
