"""Each suite's rows of the record, as Markdown."""

import statistics
from collections.abc import Iterator

from bench.engines import ENGINES, PEERS
from bench.generation import NEW_TOKENS
from bench.measure import Facts

TIE = 0.03


def table(rows: list[list[str]]) -> str:
    """The first column is text, and the others are figures."""
    rule = ["---", *["--:"] * (len(rows[0]) - 1)]
    lines = [f"| {' | '.join(row)} |".replace("|  |", "| |") for row in rows]
    return "\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])


def figure(value: float) -> str:
    """With three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(timing: Facts | None) -> str:
    if not timing or "ms" not in timing:
        return "-"
    ms = timing["ms"]
    return f"{figure(1000 * ms)} µs" if ms < 0.9995 else f"{figure(ms)} ms"


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.0f} MB"


def speed_up(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 1 - TIE else f"**{ratio:.2f}**"


def races(results: list[Facts]) -> Iterator[tuple[list[str], Facts]]:
    """The first two cells of each row, and the timings for its others."""
    for result in results:
        for index, (threads, timings) in enumerate(result["threads"].items()):
            yield ["" if index else result["title"], threads], timings


def peers_in(results: list[Facts]) -> list[str]:
    return [peer for peer in PEERS if any(peer in timings for _, timings in races(results))]


def ratio_to(timings: Facts, peers: list[str]) -> float | None:
    """How many times as fast Ingot is as the fastest of `peers`, if any was timed."""
    times = [timings[peer]["ms"] for peer in peers if "ms" in timings.get(peer, {})]
    return float(min(times) / timings["ingot"]["ms"]) if times else None


def thread_counts(results: list[Facts]) -> list[str]:
    return list(results[0]["threads"])


def ratios(results: list[Facts], threads: str, peers: list[str]) -> dict[str, float]:
    found = {result["title"]: ratio_to(result["threads"][threads], peers) for result in results}
    return {title: ratio for title, ratio in found.items() if ratio}


def summary_table(results: list[Facts]) -> str:
    rows = [["Threads", "Times ONNX Runtime's speed", "Times the fastest peer's", "Slowest case"]]
    for threads in thread_counts(results):
        both = [ratios(results, threads, peers) for peers in (["onnxruntime"], list(PEERS))]
        means = [f"{statistics.geometric_mean(x.values()):.2f}" if x else "-" for x in both]
        slowest = sorted((ratio, title) for title, ratio in both[1].items())[:1]
        case = "".join(f"{title}: {speed_up(ratio)}" for ratio, title in slowest)
        rows.append([threads, *means, case])
    return table(rows)


def peer_table(results: list[Facts]) -> str:
    peers = peers_in(results)
    engines = ["ingot", *peers]
    rivals = {"the fastest": peers} if len(peers) > 1 else {"": peers}
    if len(peers) > 1 and "onnxruntime" in peers:
        rivals = {"ONNX Runtime": ["onnxruntime"]} | rivals
    verdicts = [f"Times as fast{f' as {name}' if name else ''}" for name in rivals]
    rows = [["Model", "Threads", *(ENGINES[name].title for name in engines), *verdicts]]
    for start, timings in races(results):
        found = (ratio_to(timings, group) for group in rivals.values())
        cells = [speed_up(ratio) if ratio else "-" for ratio in found]
        rows.append([*start, *(duration(timings.get(name)) for name in engines), *cells])
    return table(rows)


def float32_tables(results: list[Facts]) -> str:
    lead = f"Geometric means over {len(results)} models, and the least lead over a fastest peer:"
    return "\n\n".join([lead, summary_table(results), peer_table(results)])


def bfloat16_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "float32", "bf16", "Times as fast", "Error"]]
    rows[0] += ["OpenVINO bf16", "Its error"]
    for start, timings in races(results):
        wide, narrow, peer = (timings.get(n, {}) for n in ("ingot", "ingot-bf16", "openvino-bf16"))
        errors = [f"{side['error']:.1%}" if "error" in side else "-" for side in (narrow, peer)]
        gain = speed_up(wide["ms"] / narrow["ms"])
        ours = [duration(wide), duration(narrow), gain, errors[0]]
        rows.append([*start, *ours, duration(peer), errors[1]])
    return table(rows)


def peak_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "Call", "Linear layers", "GFLOP/s", "FMA peak", "Share of peak"]]
    for result in results:
        for threads, facts in result["profiles"].items():
            rate, peak = facts["gflops_per_s"], facts["peak_gflops_per_s"]
            times = [duration(facts), duration({"ms": facts["linear_ms"]})]
            rates = [figure(rate), figure(peak), f"{rate / peak:.1%}"]
            rows.append([result["title"], threads, *times, *rates])
    return table(rows)


def start_up_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "Ingot", "ONNX Runtime", "Share of its time"]]
    rows[0] += ["Ingot's memory", "ONNX Runtime's"]
    for start, timings in races(results):
        both = [timings["ingot"], timings["onnxruntime"]]
        memory = [megabytes(side["peak_resident_bytes"]) for side in both]
        rows.append([*start, *map(duration, both), f"{both[0]['ms'] / both[1]['ms']:.2f}", *memory])
    return table(rows)


def busy_table(results: list[Facts]) -> str:
    rows = [["Model and engine", "One thread", "Two threads", "Times as long", "CPU when idle"]]
    for result in results:
        for name, one in result["threads"]["1"].items():
            two = result["threads"]["2"][name]
            if "ms" in one and "ms" in two:
                cells = [f"{two['ms'] / one['ms']:.2f}", f"{two['idle_share']:.2%}"]
                title = f"{result['title']}, {ENGINES[name].title}"
                rows.append([title, duration(one), duration(two), *cells])
    return table(rows)


def compilation_table(results: list[Facts]) -> str:
    rows = [["Model", "Time", "Peak memory", "Model's size", "Library's size"]]
    for result in results:
        cost = result["compilation"]
        sizes = [cost["peak_resident_bytes"], result["model_bytes"], cost["library_bytes"]]
        rows.append([result["title"], f"{cost['seconds']:.1f} s", *map(megabytes, sizes)])
    return table(rows)


def generation_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "Ingot, tokens a second", "ONNX Runtime", "Times as fast"]]
    for start, timings in races(results):
        ours, theirs = (1000 * NEW_TOKENS / timings[n]["ms"] for n in ("ingot", "onnxruntime"))
        rows.append([*start, figure(ours), figure(theirs), speed_up(ours / theirs)])
    return table(rows)


def dynamic_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "Dynamic", "Static", "Times as long"]]
    for start, timings in races(results):
        both = [timings["dynamic"], timings["static"]]
        rows.append([*start, *map(duration, both), f"{both[0]['ms'] / both[1]['ms']:.2f}"])
    return table(rows)


def setters_table(results: list[Facts]) -> str:
    rows = [["Model", "Threads", "Frozen", "Times as long before a set", "After", "Setting all"]]
    for start, timings in races(results):
        frozen = timings["frozen"]
        cells = [f"{timings[name]['ms'] / frozen['ms']:.2f}" for name in ("unset", "set")]
        rows.append(
            [*start, duration(frozen), *cells, f"{timings['set']['setting_seconds']:.2f} s"]
        )
    return table(rows)


def gaps(part: Facts) -> list[str]:
    """What is missing from a suite's table, and why."""
    reasons = [f"{title}: {reason}" for title, reason in part["skipped"].items()]
    for result in part["results"]:
        reasons += [
            f"{ENGINES[name].title} on {result['title']}: {timing['left_out']}"
            for race in result.get("threads", {}).values()
            for name, timing in race.items()
            if "left_out" in timing
        ]
    return [f"- {reason}" for reason in dict.fromkeys(reasons)]


def provenance(part: Facts) -> str:
    machine = part["machine"]
    results = [result for result in part["results"] if "threads" in result]
    timings = [(name, timing) for _, race in races(results) for name, timing in race.items()]
    versions = [f"Ingot {machine['ingot']}"]
    versions += [
        f"{ENGINES[name].project} {timing['version']}"
        for name, timing in timings
        if timing.get("version")
    ]
    text = f"{machine['cpu']}, {machine['cpus']} CPUs, {machine['date'][:10]}. "
    text += f"{', '.join(dict.fromkeys(versions))}."
    if part["flags"]:
        text += f" Compiled with `{' '.join(part['flags'])}`."
    if spreads := [timing["spread"] for _, timing in timings if "spread" in timing]:
        text += f" Spread: {statistics.median(spreads):.0%} typically, {max(spreads):.0%} at most."
    return text
