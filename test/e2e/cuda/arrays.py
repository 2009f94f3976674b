"""Arrays in the stand-in's memory, as the Python loader takes them."""

import numpy as np

from cuda.stand_in import driver


class OnGpu:
    """A copy of `array`, which starts `skipped` elements into its allocation."""

    def __init__(self, array, skipped=0):
        array = np.asarray(array)
        self.shape, self.dtype = array.shape, array.dtype
        padded = np.concatenate([np.zeros(skipped, array.dtype), array.ravel()])
        self.address = driver().upload(padded) + skipped * array.itemsize
        self.__cuda_array_interface__ = {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.address, False),
            "version": 3,
        }

    def value(self):
        return driver().download(self.address, self.shape, self.dtype)
