"""`make.py [FAMILY...]` makes the fixtures of each cases_FAMILY.py, by default of all.

Run it once with PaddlePaddle 2.6 and once with 3. $FIXTURES names another folder to write to.
"""

import importlib
import sys

import numpy as np
import paddle
import saving

if __name__ == "__main__":
    saving.FOLDER.mkdir(parents=True, exist_ok=True)
    paddle.enable_static()
    modules = [f"cases_{family}" for family in sys.argv[1:]]
    for module in modules or sorted(path.stem for path in saving.HERE.glob("cases_*.py")):
        paddle.seed(0)
        saving.rng = np.random.default_rng(0)
        importlib.import_module(module).make()
