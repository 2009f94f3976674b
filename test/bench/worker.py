"""The process in which a contender runs. Its argument is the descriptor of its pipe."""

import importlib.metadata
import sys
from multiprocessing.connection import Connection

from bench.engines import ENGINES, time_calls
from bench.generation import GENERATORS


def serve(descriptor: int) -> None:
    """Loads the model and answers with its outputs, then calls it for each time asked for."""
    pipe = Connection(descriptor)
    name, file, generates, threads, inputs = pipe.recv()
    engine = ENGINES[name]
    load = GENERATORS[name] if generates else engine.load
    run = load(file, threads, inputs)
    version = engine.distribution and importlib.metadata.version(engine.distribution)
    pipe.send((version, dict(run(inputs))))
    while True:
        pipe.send(time_calls(run, inputs, pipe.recv(), 1))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
