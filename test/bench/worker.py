"""The process in which a contender runs. Its argument is the descriptor of its pipe."""

import importlib.metadata
import os
import statistics
import sys
from multiprocessing.connection import Connection

from bench.engines import ENGINES, time_calls
from bench.generation import GENERATORS

WARM_UP_SECONDS = 0.05
ROUND_SECONDS = 0.3
MINIMUM_CALLS = 3


def serve(descriptor: int) -> None:
    """Loads the model and answers with its outputs, then times a round for each request."""
    pipe = Connection(descriptor)
    name, file, generates, inputs = pipe.recv()
    engine = ENGINES[name]
    load = GENERATORS[name] if generates else engine.load
    run = load(file, len(os.sched_getaffinity(0)), inputs)
    version = engine.distribution and importlib.metadata.version(engine.distribution)
    pipe.send((version, dict(run(inputs))))
    while pipe.recv():
        time_calls(run, inputs, WARM_UP_SECONDS, 1)
        pipe.send(1000 * statistics.median(time_calls(run, inputs, ROUND_SECONDS, MINIMUM_CALLS)))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
