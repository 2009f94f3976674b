"""Saves models with MXNet, and what MXNet computes for them. It runs in MXNet's environment.

make.py fixtures FOLDER            writes the fixtures, which are kept beside this file
make.py graph FOLDER NAME          writes one of them
make.py zoo NAME SIZE PREFIX       saves a seeded network of Gluon's vision zoo
make.py run PARAMS INPUTS OUTPUTS  runs a checkpoint on an .npz file
"""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import operators


def evaluate(symbol, weights, inputs):
    arguments, _, statistics = symbol.infer_shape_partial(**{k: x.shape for k, x in inputs.items()})
    given = {name[4:]: weight.tostype("default") for name, weight in weights.items()}
    given.update({name: mx.nd.array(x) for name, x in inputs.items()})

    def arrays(names, shapes):
        pairs = zip(names, shapes, strict=True)
        return [given[name] if name in given else mx.nd.zeros(shape) for name, shape in pairs]

    # Unlike simple_bind, this takes control flow, whose outputs have no shape in advance.
    outputs = symbol.bind(
        mx.cpu(),
        arrays(symbol.list_arguments(), arguments),
        aux_states=arrays(symbol.list_auxiliary_states(), statistics),
        grad_req="null",
    ).forward(is_train=False)
    return {name: x.asnumpy() for name, x in zip(symbol.list_outputs(), outputs, strict=True)}


def save(prefix, symbol, reference, weights, inputs):
    # Without indentation the file is half as large.
    Path(f"{prefix}-symbol.json").write_text(
        json.dumps(json.loads(symbol.tojson(remove_amp_cast=False))) + "\n"
    )
    # Saving notes the size of a sparse array without waiting for it to be computed.
    mx.nd.waitall()
    mx.nd.save(f"{prefix}-0000.params", weights)
    np.savez_compressed(f"{prefix}-inputs.npz", **inputs)
    outputs = zip(symbol.list_outputs(), evaluate(reference, weights, inputs).values(), strict=True)
    np.savez_compressed(f"{prefix}-outputs.npz", **dict(outputs))


def seeded(symbol, rng):
    """The weights and the inputs."""
    arguments, _, statistics = symbol.infer_shape_partial()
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


def make_graph(folder, name):
    pairs = [x if isinstance(x, tuple) else (x, x) for x in getattr(operators, name)()]
    symbol, reference = (mx.sym.Group(side) for side in zip(*pairs, strict=True))
    save(Path(folder, name), symbol, reference, *seeded(reference, np.random.default_rng(0)))


def aliases(folder):
    """The other names that MXNet has for the operators in the fixtures."""
    graphs = (json.loads(file.read_text()) for file in Path(folder).glob("*-symbol.json"))
    used = {node["op"] for graph in graphs for node in graph["nodes"]}
    for name in sorted(mx.operator.get_all_registered_operators()):
        handle, own = ctypes.c_void_p(), ctypes.c_char_p()
        mx.base.check_call(mx.base._LIB.NNGetOpHandle(name.encode(), ctypes.byref(handle)))
        mx.base.check_call(mx.base._LIB.MXSymbolGetAtomicSymbolName(handle, ctypes.byref(own)))
        if name != own.value.decode() and own.value.decode() in used:
            yield name, own.value.decode()


def make_fixtures(folder):
    for graph in operators.GRAPHS:
        # oneDNN fails on some of these forms, and MXNet reads this only once in a process.
        plain = graph in (operators.windows, operators.elementwise)
        environment = {**os.environ, "MXNET_MKLDNN_ENABLED": str(int(not plain))}
        command = [sys.executable, __file__, "graph", folder, graph.__name__]
        subprocess.run(command, env=environment, check=True)

    hidden = mx.sym.FullyConnected(mx.sym.var("x", shape=(2, 12)), num_hidden=8, name="first")
    symbol = mx.sym.FullyConnected(hidden, num_hidden=9, name="second")
    weights, inputs = seeded(symbol, np.random.default_rng(0))
    first, second = weights["arg:first_weight"], weights["arg:second_weight"]
    first[1:4] = 0
    weights["arg:first_weight"] = first.tostype("row_sparse")
    weights["arg:second_weight"] = mx.nd.relu(second).tostype("csr")
    save(Path(folder, "sparse"), symbol, symbol, weights, inputs)
    Path(folder, "aliases.json").write_text(json.dumps(dict(aliases(folder)), indent=1) + "\n")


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
    commands = {"fixtures": make_fixtures, "graph": make_graph, "zoo": make_zoo_network, "run": run}
    commands[sys.argv[1]](*sys.argv[2:])
