"""Saves models with MXNet, and what MXNet computes for them. It runs in MXNet's environment.

make.py                            writes the fixtures beside this file
make.py graph NAME                 writes one of them
make.py zoo NAME SIZE PREFIX       saves a seeded network of Gluon's vision zoo
make.py run PARAMS INPUTS OUTPUTS  runs a checkpoint on an .npz file
"""

import os
import subprocess
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import operators

HERE = Path(__file__).parent


def evaluate(symbol, weights, inputs):
    executor = symbol.simple_bind(
        mx.cpu(), grad_req="null", **{name: array.shape for name, array in inputs.items()}
    )
    arrays = {**executor.arg_dict, **executor.aux_dict}
    for name, weight in weights.items():
        if name[4:] in arrays:
            arrays[name[4:]][:] = weight.tostype("default")
    outputs = executor.forward(is_train=False, **inputs)
    return {name: x.asnumpy() for name, x in zip(symbol.list_outputs(), outputs, strict=True)}


def save(name, symbol, weights, inputs):
    symbol.save(str(HERE / f"{name}-symbol.json"))
    # Saving notes the size of a sparse array without waiting for it to be computed.
    mx.nd.waitall()
    mx.nd.save(str(HERE / f"{name}-0000.params"), weights)
    np.savez_compressed(HERE / f"{name}-inputs.npz", **inputs)
    np.savez_compressed(HERE / f"{name}-outputs.npz", **evaluate(symbol, weights, inputs))


def seeded(symbol, rng):
    """The weights and the inputs."""
    arguments, _, statistics = symbol.infer_shape()
    weights, inputs = {}, {}
    for name, shape in zip(symbol.list_arguments(), arguments, strict=True):
        values = rng.standard_normal(shape).astype(np.float32)
        if name in ("x", "ids"):
            inputs[name] = values
        elif not name.endswith("label"):
            weights[f"arg:{name}"] = mx.nd.array(values / 2)
    for name, shape in zip(symbol.list_auxiliary_states(), statistics, strict=True):
        weights[f"aux:{name}"] = mx.nd.array(rng.uniform(0.1, 1, shape))
    return weights, inputs


def make_graph(name):
    symbol = mx.sym.Group(list(getattr(operators, name)()))
    save(name, symbol, *seeded(symbol, np.random.default_rng(0)))


def make_fixtures():
    for graph in operators.GRAPHS:
        # oneDNN fails on one Deconvolution, and MXNet reads this only once in a process.
        environment = {**os.environ, "MXNET_MKLDNN_ENABLED": str(int(graph != operators.windows))}
        command = [sys.executable, __file__, "graph", graph.__name__]
        subprocess.run(command, env=environment, check=True)

    hidden = mx.sym.FullyConnected(mx.sym.var("x", shape=(2, 12)), num_hidden=8, name="first")
    symbol = mx.sym.FullyConnected(hidden, num_hidden=9, name="second")
    weights, inputs = seeded(symbol, np.random.default_rng(0))
    first, second = weights["arg:first_weight"], weights["arg:second_weight"]
    first[1:4] = 0
    weights["arg:first_weight"] = first.tostype("row_sparse")
    weights["arg:second_weight"] = mx.nd.relu(second).tostype("csr")
    save("sparse", symbol, weights, inputs)


def make_zoo_network(name, size, prefix):
    mx.random.seed(0)
    network = mx.gluon.model_zoo.vision.get_model(name, classes=10)
    network.initialize(mx.init.Xavier(factor_type="in", magnitude=6))
    network.hybridize()
    network(mx.nd.zeros((1, 3, int(size), int(size))))
    for parameter in network.collect_params(".*(gamma|running_var)").values():
        parameter.set_data(mx.nd.random.uniform(0.8, 1.2, parameter.shape))
    for parameter in network.collect_params(".*(beta|bias|running_mean)").values():
        parameter.set_data(mx.nd.random.uniform(-0.1, 0.1, parameter.shape))
    network.export(prefix)


def run(parameters, inputs, outputs):
    symbol = mx.sym.load(parameters.rsplit("-", 1)[0] + "-symbol.json")
    np.savez(outputs, **evaluate(symbol, mx.nd.load(parameters), dict(np.load(inputs))))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        make_fixtures()
    else:
        {"graph": make_graph, "zoo": make_zoo_network, "run": run}[sys.argv[1]](*sys.argv[2:])
