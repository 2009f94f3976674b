"""Loads and runs libraries that `ingot compile` made.

>>> net = ingot.load("libresnet.so", threads=1)
>>> outputs = net.run({"image": image})
"""

from ingot._model import Model, load
from ingot._signature import Dimension, Entry, IngotError, Status, Tensor

__all__ = ["Dimension", "Entry", "IngotError", "Model", "Status", "Tensor", "load"]
