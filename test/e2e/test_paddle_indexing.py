"""What Paddle's indexing ops do with integers that run time shows not to fit."""

import numpy as np
import pytest

import ingot
from paddle_files import FIXTURES, FORMATS


@pytest.mark.full
@pytest.mark.parametrize("folder", FORMATS)
@pytest.mark.parametrize(
    ("program", "dtype", "fitting", "unfit"),
    [
        ("shapes", "int32", [2, -1, 0], [5, -1, 0]),
        ("slices", "int32", [2, -1, 0], [2, 0, 0]),
        ("gathers", "int64", [2, 0, 2], [2, 0, 3]),
        ("ordering", "int64", [3, 0, 2], [4, 0, 2]),
    ],
)
def test_the_call_fails(load, normal, folder, program, dtype, fitting, unfit):
    net = load(FIXTURES / folder / program)
    x = normal(2, 3, 4)
    with pytest.raises(ingot.IngotError):
        net.run({"x": x, "at": np.array(unfit, dtype)})
    net.run({"x": x, "at": np.array(fitting, dtype)})
