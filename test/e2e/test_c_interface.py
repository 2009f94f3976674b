"""What the functions of a generated header promise."""

import pytest

from native import COUNTING_ALLOCATOR, build_program, execute, two_entries, two_layers
from support import compile_model, make_model, node

START = """
#include "model.h"
float x[64 * 96], y[64 * 96], z[64 * 96];
static model_t *net;
ingot_status run(int64_t rows, const float *in, float *out) {
  model_dims dims = {rows};
  return model_run(net, &dims, in, out);
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(two_layers(), tmp_path_factory.mktemp("library"), "--dim", "rows=1:8:64")


@pytest.fixture
def run_main(tmp_path, library):
    def run(body, declarations="", library=library, start=START):
        source = f"{start}{declarations}\nint main(void) {{\n{body}\nreturn 0;\n}}"
        return execute(build_program(tmp_path, source, library))

    return run


def test_refused_calls_say_why_and_leave_the_instance_usable(run_main):
    printed = run_main(r"""
    #define REFUSED(call, status) CHECK((call) == status); puts(model_error(net))
    CHECK(model_create(NULL, &net) == INGOT_OK);
    REFUSED(run(65, x, y), INGOT_INVALID_SHAPE);
    REFUSED(run(65, x, y), INGOT_INVALID_SHAPE);
    REFUSED(run(-1, x, y), INGOT_INVALID_SHAPE);
    REFUSED(model_run(net, NULL, x, y), INGOT_INVALID_ARGUMENT);
    REFUSED(run(2, NULL, y), INGOT_INVALID_ARGUMENT);
    REFUSED(run(2, x, NULL), INGOT_INVALID_ARGUMENT);
    REFUSED(run(2, x, (float *)((uintptr_t)y + 2)), INGOT_INVALID_ARGUMENT);
    REFUSED(run(2, x, x + 2 * 96 - 1), INGOT_INVALID_ARGUMENT);
    REFUSED(run(2, x + 2 * 96 - 1, x), INGOT_INVALID_ARGUMENT);
    CHECK(run(2, x, x + 2 * 96) == INGOT_OK && run(2, x + 2 * 96, x) == INGOT_OK);
    CHECK(run(3, x + 1, y + 3) == INGOT_OK);
    model_destroy(net);
    net = NULL;
    REFUSED(run(2, x, y), INGOT_INVALID_ARGUMENT);
    model_destroy(NULL);
    """)
    assert printed.splitlines() == [
        "dimension 'rows' is 65, outside its range of 1 to 64",
        "dimension 'rows' is 65, outside its range of 1 to 64",
        "dimension 'rows' is -1, outside its range of 1 to 64",
        "dims is null",
        "input 'x' is null",
        "output 'y' is null",
        "output 'y' is not aligned for its type",
        "output 'y' overlaps input 'x'",
        "output 'y' overlaps input 'x'",
        "the instance is null",
    ]


def test_options_are_checked_and_may_come_from_another_header(run_main):
    body = r"""
    #define REFUSED(options) net = (model_t *)x; \
      CHECK(model_create(options, &net) == INGOT_INVALID_ARGUMENT && !net); puts(model_error(NULL))
    struct { ingot_options known; int64_t newer; } future = {{sizeof future, 3}, 0};
    CHECK(model_create(&future.known, &net) == INGOT_OK);
    CHECK(model_model()->threads((ingot_instance *)net) == 3);
    model_destroy(net);
    CHECK(model_create(&(ingot_options){0}, &net) == INGOT_OK);
    model_destroy(net);
    future.newer = 1;
    REFUSED(&future.known);
    REFUSED(&((ingot_options){.threads = 1}));
    REFUSED(&((ingot_options){.size = sizeof(ingot_options), .threads = -1}));
    REFUSED(&((ingot_options){.size = sizeof(ingot_options), .release = ignore}));
    CHECK(model_create(NULL, NULL) == INGOT_INVALID_ARGUMENT);
    """
    printed = run_main(body, "static void ignore(void *a, void *b) { (void)a, (void)b; }")
    assert printed.splitlines() == [
        "an option is set that is newer than this library; compile the model again",
        "options.size must be sizeof(ingot_options)",
        "options.threads is negative",
        "options.allocate and options.release must be given together",
    ]


def test_shapes_gives_outputs_and_arena(run_main):
    printed = run_main("""
    ingot_shape shape;
    int64_t small, large;
    CHECK(model_create(NULL, &net) == INGOT_OK);
    CHECK(model_shapes(net, &(model_dims){8}, NULL, &small) == INGOT_OK);
    CHECK(model_shapes(net, &(model_dims){64}, &shape, &large) == INGOT_OK);
    CHECK(small == model_model()->entries[0]->arena_bytes && small < large);
    CHECK(model_shapes(net, &(model_dims){0}, &shape, NULL) == INGOT_INVALID_SHAPE);
    printf("%d %d %d", (int)shape.rank, (int)shape.extents[0], (int)shape.extents[1]);
    model_destroy(net);
    """)
    assert printed == "2 64 96"


def test_empty_tensors_may_be_null_and_absurd_ones_are_refused(tmp_path, run_main):
    model = make_model([node("Neg", "x", "y")], {"x": ["a", "b", "c"]}, "y")
    body = """
    model_t *net;
    float x = 0, y;
    CHECK(model_create(NULL, &net) == INGOT_OK);
    CHECK(model_run(net, &(model_dims){3, 0, 5}, NULL, NULL) == INGOT_OK);
    model_dims absurd = {INT32_MAX, INT32_MAX, INT32_MAX};
    CHECK(model_run(net, &absurd, &x, &y) == INGOT_INVALID_SHAPE);
    printf("%s", model_error(net));
    model_destroy(net);
    """
    printed = run_main(body, library=compile_model(model, tmp_path), start='#include "model.h"')
    assert printed == "these dimensions give 'x' an impossible size"


def test_warm_and_reserved_calls_allocate_nothing(run_main):
    interposed = """
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
        *__libc_memalign(size_t, size_t);
    static volatile int count;
    void *malloc(size_t n) { return ++count, __libc_malloc(n); }
    void *calloc(size_t m, size_t n) { return ++count, __libc_calloc(m, n); }
    void *realloc(void *p, size_t n) { return ++count, __libc_realloc(p, n); }
    void *aligned_alloc(size_t a, size_t n) { return ++count, __libc_memalign(a, n); }
    int posix_memalign(void **p, size_t a, size_t n) { return !(*p = aligned_alloc(a, n)); }
    void *mmap(void *p, size_t n, int access, int flags, int file, off_t offset) {
      return ++count, (void *)syscall(SYS_mmap, p, n, access, flags, file, offset);
    }
    """
    body = """
    CHECK(model_create(&(ingot_options){sizeof(ingot_options), 2}, &net) == INGOT_OK);
    count = 0;
    CHECK(run(32, x, y) == INGOT_OK && count > 0);
    count = 0;
    CHECK(run(32, x, y) == INGOT_OK && run(5, x, y) == INGOT_OK);
    int warm = count;
    model_destroy(net);

    CHECK(model_create(&(ingot_options){sizeof(ingot_options), 2}, &net) == INGOT_OK);
    CHECK(model_reserve(net, &(model_dims){64}) == INGOT_OK);
    count = 0;
    for (int rows = 1; rows <= 64; ++rows)
      CHECK(run(rows, x, y) == INGOT_OK);
    printf("%d %d", warm, count);
    model_destroy(net);
    """
    assert run_main(body, interposed) == "0 0"


def test_allocator_serves_all_memory_and_gets_it_back(run_main):
    body = """
    for (int i = 0; i < 64 * 96; ++i) x[i] = i % 7 - 3;
    CHECK(model_create(NULL, &net) == INGOT_OK && run(61, x, z) == INGOT_OK);
    model_destroy(net);

    CHECK(model_create(&options, &net) == INGOT_OK && run(8, x, y) == INGOT_OK);
    int cold = calls;
    CHECK(run(8, x, y) == INGOT_OK && calls == cold);
    CHECK(run(61, x, y) == INGOT_OK && calls > cold);
    CHECK(memcmp(y, z, sizeof y) == 0);
    model_destroy(net);
    printf("%d", live);
    """
    assert run_main(body, COUNTING_ALLOCATOR) == "0"


def test_each_allocation_may_fail(tmp_path, run_main):
    body = """
    int failures = 0;
    for (fail_at = 0; fail_at == failures; ++fail_at) {
      float x[2] = {1, 2};
      int64_t count = 2;
      ingot_tensor y;
      model_t *net;
      calls = 0;
      ingot_status status = model_create(&options, &net);
      if (status == INGOT_OK)
        status = model_run_prefix(net, &(model_dims_prefix){2}, x, &count, &y);
      if (status != INGOT_OK) {
        CHECK(status == INGOT_OUT_OF_MEMORY && strstr(model_error(net), "out of memory"));
        CHECK(!net || model_run_prefix(net, &(model_dims_prefix){2}, x, &count, &y) == INGOT_OK);
        ++failures;
      }
      model_destroy(net);
      CHECK(live == 0);
    }
    CHECK(failures == calls);
    printf("%d", failures);
    """
    library = compile_model(two_entries(tmp_path), tmp_path)
    # The instance, its parameter, the arena and the output.
    assert int(run_main(body, COUNTING_ALLOCATOR, library, '#include "model.h"')) >= 4


def test_entries_clones_and_outputs_that_the_instance_owns(tmp_path, run_main):
    body = r"""
    float x[3] = {1, 2, 3}, a[2], b[2];
    model_t *net, *copy;
    CHECK(model_create(NULL, &net) == INGOT_OK && model_reserve(net, NULL) == INGOT_OK);
    CHECK(model_run_total(net, x, a) == INGOT_OK && model_clone(net, &copy) == INGOT_OK);
    CHECK(model_run_total(net, x, a) == INGOT_OK && model_run_total(net, x, a) == INGOT_OK);
    model_destroy(net);
    CHECK(model_run_total(copy, x, b) == INGOT_OK);
    printf("%g %g %g %g\n", a[0], a[1], b[0], b[1]);

    int64_t count = 2;
    ingot_shape shape;
    ingot_tensor y;
    CHECK(model_shapes_prefix(copy, &(model_dims_prefix){3}, &shape, NULL) == INGOT_OK);
    CHECK(model_run_prefix(copy, &(model_dims_prefix){3}, x, &count, &y) == INGOT_OK);
    const float *data = y.data;
    printf("%d %d %d %g %g\n", (int)shape.extents[0], (int)y.rank, (int)y.shape[0], data[0],
           data[1]);
    CHECK(model_run_total(copy, data, a) == INGOT_INVALID_ARGUMENT);
    puts(model_error(copy));
    model_destroy(copy);
    """
    library = compile_model(two_entries(tmp_path), tmp_path)
    assert run_main(body, "", library, '#include "model.h"').splitlines() == [
        "3 6 2 4",
        "-1 1 2 -1 -2",
        "input 'x' lies in memory that the instance reuses; copy it first",
    ]
