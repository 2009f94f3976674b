"""Branches, loops and tensor arrays, built by hand and converted from Python."""

import numpy as np
import paddle
from framework import IS_PIR
from paddle import static
from paddle.static.nn import cond, switch_case, while_loop
from paddle.tensor import array_length, array_read, array_write, create_array
from paddle.tensor.manipulation import tensor_array_to_tensor
from saving import FOLDER, normal, raw, record, save, save_layer, weight

SHAPES = {"x": [None, 3], "n": [1]}


def runs():
    return [
        {"x": normal(rows, 3) + shift, "n": np.array([n])}
        for rows, shift, n in [(2, 3, 3), (4, -3, 0), (1, -3, 1), (3, 3, 2)]
    ]


def count(value=0):
    return paddle.full([1], value, "int64")


def branches(x, n):
    w, positive = weight(3, 3), x.sum() > 0
    yield "weights", cond(positive, lambda: x @ w, lambda: x - 1)
    first, second = cond(n > 1, lambda: (x, x * 2), lambda: (x + 1, x))
    yield "passed_on", first
    yield "second", second
    yield "extents", cond(positive, lambda: paddle.concat([x, x]), lambda: x[:, :2])
    yield "nested", cond(positive, lambda: cond(n > 2, lambda: x * 3, lambda: x * 4), lambda: x * 5)
    yield "on_shape", cond(paddle.shape(x)[0] > 2, lambda: x + 1, lambda: x * x)
    yield "switch", switch_case(n, {0: lambda: x * 2, 2: lambda: x @ w}, default=lambda: x + 7)
    # Nothing here supports an inverse.
    yield "dead", cond(positive, lambda: (x + 2, paddle.inverse(w)), lambda: (x, w))[0]
    kept = x * 1.5

    def overwrite():
        paddle.assign(x + 9, kept)

    cond(n > 1, overwrite, None)
    yield "in_place", kept + 1
    yield "print", static.Print(x + 3, summarize=1) * 2
    if IS_PIR:
        yield "share_data", paddle._C_ops.share_data_(x + 4) * 2
        return
    yield "share_data", raw("share_data", {"X": x + 4})
    yield "memcpy", raw("memcpy", {"X": x + 5}, dst_place_type=0)
    routed = [x * 2, x * 3]
    inputs = {"X": x + 6, "Mask": positive.cast("int32")}
    block = static.default_main_program().global_block()
    block.append_op(type="select_output", inputs=inputs, outputs={"Out": routed})
    yield "select_output", routed[0] - routed[1]


def loops(x, n):
    w = weight(3, 3)

    def repeat(step, *start, rounds=n):
        return while_loop(
            lambda i, *_: i < rounds, lambda i, *now: [i + 1, *step(i, *now)], [count(), *start]
        )[1:]

    yield "weights", repeat(lambda _, y: [paddle.tanh(y @ w)], x * 1)[0]
    yield "growing", repeat(lambda _, y: [paddle.concat([y, x * 2])], x * 1)[0]
    yield "pair", repeat(lambda _, a, b: [a + b, a * 1], x * 1, x * 2)[0]
    yield "nested", repeat(lambda i, y: repeat(lambda _, z: [z + x], y * 2, rounds=i), x * 1)[0]
    yield "branch", repeat(lambda i, y: [cond(i > 0, lambda: y * 2, lambda: y + 1)], x * 1)[0]
    yield "in_branch", cond(n > 1, lambda: repeat(lambda _, y: [y + x], x * 1)[0], lambda: x * 3)
    yield "dead", repeat(lambda _, y, m: [y * 2, paddle.inverse(m)], x * 1, w * 1)[0]
    [y] = while_loop(lambda y: (y * y).sum() < 1000, lambda y: [y * 2], [x * 1])
    yield "on_data", y
    captured = n + 7
    yield "sum", repeat(lambda _, y: [y + paddle.increment(captured, 2).cast("float32")], x * 1)[0]
    yield "incremented", captured * 2


def arrays(x, n):
    fixed = create_array("float32")
    for i in range(3):
        array_write(x * i, count(i), fixed)
    array_write(x + 5, count(1), fixed)
    yield "read", array_read(fixed, count(1))
    yield "read_at_run_time", array_read(fixed, paddle.minimum(n, count(2)))
    yield "joined", tensor_array_to_tensor(fixed, axis=1)[0]
    grown = array_write(x * weight(3), count())

    def step(i, grown):
        array_write(array_read(grown, i) * 2 + 1, i + 1, grown)
        return i + 1, grown

    _, grown = while_loop(lambda i, _: i < n, step, [count(), grown])
    yield "length", array_length(grown)
    yield "last", array_read(grown, n)
    yield "stacked", tensor_array_to_tensor(grown, axis=1, use_stack=True)[0]
    joined, lengths = tensor_array_to_tensor(grown, axis=0)
    yield "concatenated", joined
    if IS_PIR:  # Paddle 2.6 leaves them unwritten.
        yield "lengths", lengths
        stack = create_array("float32", [x * 4, x * 5, x * 6])
        yield "popped", paddle._pir_ops.array_pop(stack, -1)
        yield "left", array_length(stack)


class Scripted(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = paddle.nn.Linear(3, 3)

    def early_return(self, x):
        if x.sum() > 0:
            return x * 2
        return self.fc(x)

    def return_from_loop(self, y, n):
        i = paddle.zeros([1], "int64")
        while i < 3:
            if i == n:
                return y
            y = y * 2
            i += 1
        return y + 1

    def forward(self, x, n):
        # Paddle 3 cannot convert it.
        found = x * 2 if IS_PIR else self.return_from_loop(x * 2, n)
        if x.mean() > 0:
            chosen = self.fc(x)
            only_here = chosen * 2
            chosen = chosen + only_here
        else:
            chosen = x - 1
        state, states = x, []
        for _ in range(n + 1):
            inner = self.fc(state)
            state = paddle.tanh(inner)
            states.append(state)
        total = paddle.zeros([3])
        for i in range(paddle.shape(x)[0]):
            total = total + x[i]
        y, rounds = x, paddle.zeros([1], "int64")
        while rounds < 5:
            rounds += 1
            if rounds == 2:
                continue
            if rounds > n:
                break
            y = y * 2
        stacked, joined = paddle.stack(states), paddle.concat(states, 1)
        return chosen, stacked, joined, states[-1], total, y, self.early_return(x), found


def state(x, n):
    total, calls = weight(3), weight(1)
    yield "before", total * 3
    paddle.assign(total + x.sum(0), total)
    yield "after", total * 2

    def tally():
        paddle.assign(calls + 1, calls)
        return x * 3

    yield "tallied", cond(n > 0, tally, lambda: x * 2)
    yield "counted", calls * 2
    if IS_PIR:
        kept = weight(3)
        last = kept + x.sum(0)
        yield "set", last
        paddle._pir_ops.set_parameter(last * 0.5, kept.name)


def save_state():
    """Parameters that each call changes for the next. PIR's export would drop those writes."""
    if not IS_PIR:
        return save(state, SHAPES, runs(), keeps_state=True)
    main, startup, given = static.Program(), static.Program(), runs()
    with static.program_guard(main, startup):
        outputs = dict(state(static.data("x", [None, 3]), static.data("n", [1], "int64")))
        for name, y in outputs.items():
            paddle._C_ops.set_persistable_value(y, name)
    executor = static.Executor(paddle.CPUPlace())
    executor.run(startup)
    static.save(main, str(FOLDER / "state"))
    (FOLDER / "state.pdopt").unlink()
    results = [executor.run(main, run, [*outputs.values()]) for run in given]
    return record(FOLDER / "state", outputs, given, results=results)


def make():
    for cases in (branches, loops, arrays):
        save(cases, SHAPES, runs())
    paddle.disable_static()
    cases = ["if", "stack", "concat", "last", "rows", "break", "return", "found"]
    save_layer("scripted", Scripted(), SHAPES, runs(), cases)
    save_state()
