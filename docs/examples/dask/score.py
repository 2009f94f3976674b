"""Scores the rows of a data set with a compiled model, on Dask's distributed scheduler.

    python score.py libmodel.so scores part-*.npz [--scheduler tcp://HOST:8786]

Each part holds an array for each of the model's inputs, with one row for each example. Its outputs
go to a file of the same name in the folder `scores`. Workers read and write the parts themselves,
so they must see them, and the library, at the same paths.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster, as_completed

import ingot


def score_part(net: ingot.Model, part: Path, folder: Path, batch: int) -> int:
    """Runs on a worker, and returns the number of rows."""
    with np.load(part) as file:
        inputs = {tensor.name: file[tensor.name] for tensor in net.inputs}
    rows = len(inputs[net.inputs[0].name])
    # A worker's threads share `net`, and would take turns with it. Clones share only the weights.
    with net.clone() as own:
        batches = [
            own.run({name: array[start : start + batch] for name, array in inputs.items()})
            for start in range(0, max(rows, 1), batch)
        ]
    outputs = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
    np.savez(folder / part.name, allow_pickle=False, **outputs)
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Score a data set on Dask.")
    parser.add_argument("library", type=Path, help="a .so file from `ingot compile`")
    parser.add_argument("folder", type=Path, help="where the outputs go")
    parser.add_argument("parts", type=Path, nargs="+", help=".npz files of inputs")
    parser.add_argument("--scheduler", help="a cluster's address; by default, one is started here")
    parser.add_argument("--workers", type=int, default=2, help="how many to start here")
    parser.add_argument("--batch", type=int, default=32, help="rows in a call")
    arguments = parser.parse_args()
    if min(arguments.batch, arguments.workers) < 1:
        parser.error("--batch and --workers must be at least 1")
    if len({part.name for part in arguments.parts}) < len(arguments.parts):
        parser.error("two parts have the same name, so one's outputs would replace the other's")
    if any(part.parent.resolve() == arguments.folder.resolve() for part in arguments.parts):
        parser.error("the outputs would replace the parts; choose another folder")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # Dask runs a task on each core, so a call gets one thread.
    net = ingot.load(arguments.library, threads=1)
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=arguments.workers,
                host="127.0.0.1",
                # Without an address, the scheduler's status pages would listen on all interfaces.
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            )
        )
        client = stack.enter_context(Client(cluster))
        # The model travels as its path, and each worker loads it once.
        shared = client.submit(lambda: net, pure=False)
        tasks = [
            client.submit(score_part, shared, part.absolute(), folder, arguments.batch)
            for part in arguments.parts
        ]
        rows = sum(task.result() for task in as_completed(tasks))
    print(f"Scored {rows} rows in {len(tasks)} parts")


if __name__ == "__main__":
    main()
