"""Runs in an environment that has PaddlePaddle.

`framework.py run MODEL INPUTS.npz OUTPUTS.npz` runs a saved model.
`framework.py vision NAME PREFIX` saves one of paddle.vision.models with seeded weights.
"""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import inference

IS_PIR = not paddle.__version__.startswith("2.")


def load(model):
    """Paddle Inference, with its graph rewrites and oneDNN turned off."""
    config = inference.Config(str(model), str(Path(model).with_suffix(".pdiparams")))
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    return inference.create_predictor(config)


def run(model, inputs, predictor=None):
    """The outputs by name."""
    predictor = predictor or load(model)
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(inputs[name])
    predictor.run()
    names = predictor.get_output_names()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}


def save_vision_model(name, prefix, side=224, resizable=False):
    paddle.seed(0)
    net = getattr(paddle.vision.models, name)(num_classes=10)
    shape = [1, 28, 28] if name == "LeNet" else [3, side, side]
    # Training leaves residual branches weak. At full strength thirty of them magnify rounding so
    # much that Paddle differs from itself by more than the tolerance.
    blocks = [layer for layer in net.sublayers() if hasattr(layer, "bn3")]
    for block in blocks if len(blocks) > 30 else []:
        block.bn3.weight.set_value(block.bn3.weight * 0.25)
    # Statistics that suit the weights keep the signal from dying out or blowing up.
    for layer in net.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    with paddle.no_grad():
        net(paddle.randn([4, *shape]))
    net.eval()
    if resizable:
        shape[1:] = None, None
    paddle.jit.save(net, prefix, [paddle.static.InputSpec([None, *shape], "float32", "x")])


if __name__ == "__main__":
    if sys.argv[1] == "run":
        np.savez(sys.argv[4], **run(sys.argv[2], np.load(sys.argv[3])))
    else:
        save_vision_model(*sys.argv[2:])
