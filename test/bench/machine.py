"""The machine that the benchmark runs on."""

import os
import platform
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from support import run_ingot

# The features that decide which of Ingot's kernels run, as Linux names them.
FEATURES = ["avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "asimd", "asimddp", "bf16"]


def cpu_fields() -> dict[str, str]:
    listing = subprocess.check_output(["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"})
    return {"Model name": platform.machine(), "Flags": ""} | {
        key.strip(): value.strip()
        for key, _, value in (line.partition(":") for line in listing.splitlines())
    }


def cpu_features() -> list[str]:
    flags = cpu_fields()["Flags"].split()
    return [feature for feature in FEATURES if feature in flags]


def usable_cpus() -> list[int]:
    """This process's CPUs, with one on each core before any core's second hardware thread."""

    def place_on_core(cpu: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings")
        mask = int(siblings.read_text().replace(",", ""), 16) if siblings.exists() else 0
        return sum(mask >> other & 1 for other in allowed if other < cpu)

    allowed = sorted(os.sched_getaffinity(0))
    return sorted(allowed, key=place_on_core)


def describe_machine() -> dict[str, object]:
    fields = cpu_fields()
    family = f" (family {fields['CPU family']})" if "CPU family" in fields else ""
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "cpu": fields["Model name"] + family,
        "features": cpu_features(),
        "cpus": len(usable_cpus()),
        "system": f"{platform.system()} {platform.release().partition('-')[0]}",
        "ingot": run_ingot("--version").stdout.split()[-1],
    }
