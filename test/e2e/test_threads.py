"""The pool, the host's own parallel-for, and how many threads a library uses."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from native import build_program, execute, two_layers
from support import ROOT, assert_outputs_close, compile_model, reference

START = r"""
#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include "model.h"

enum { ROWS = 300 };
static float x[ROWS * 96], y[ROWS * 96], expected[ROWS * 96];

static model_t *create(int threads) {
  model_t *net;
  CHECK(model_create(&(ingot_options){sizeof(ingot_options), threads}, &net) == INGOT_OK);
  return net;
}
static void run(model_t *net, float *out) {
  memset(out, 0, sizeof y);
  CHECK(model_run(net, &(model_dims){ROWS}, x, out) == INGOT_OK);
}
static void check(model_t *net) {
  run(net, y);
  CHECK(memcmp(y, expected, sizeof y) == 0);
}
static void prepare(void) {
  for (int i = 0; i < ROWS * 96; ++i) x[i] = (float)(i % 101 - 50) / 64 + 0.001f;
  model_t *net = create(1);
  run(net, expected);
  check(net);
  model_destroy(net);
}

/* How many of this process's threads have `text` in their status. */
int count_threads(const char *text) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) {
    char buffer[4096] = {0};
    snprintf(buffer, sizeof buffer, "/proc/self/task/%s/status", task->d_name);
    FILE *file = task->d_name[0] == '.' ? NULL : fopen(buffer, "r");
    if (!file) continue;
    count += fread(buffer, 1, sizeof buffer - 1, file) > 0 && strstr(buffer, text);
    fclose(file);
  }
  closedir(tasks);
  return count;
}
/* A thread takes a moment to fall asleep, or to vanish once joined. */
int settles_at(const char *text, int count) {
  for (int i = 0; i < 20000 && count_threads(text) != count; ++i) usleep(1000);
  return count_threads(text) == count;
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_model(two_layers(), tmp_path_factory.mktemp("library"))


@pytest.fixture
def run_main(tmp_path, library):
    def run(body, declarations=""):
        source = f'{START}{declarations}\nint main(void) {{\nprepare();\n{body}\nputs("done");\n}}'
        assert execute(build_program(tmp_path, source, library), timeout=120) == "done\n"

    return run


def test_any_thread_count_gives_the_same_bits(library, rng):
    inputs = {"x": rng.standard_normal((301, 96), np.float32)}
    alone = ingot.load(library, threads=1).run(inputs)
    assert_outputs_close(alone, reference(two_layers(), inputs))
    for threads in (2, 3, 7, 64):
        net = ingot.load(library, threads=threads)
        assert net.threads == threads
        np.testing.assert_array_equal(net.run(inputs)["y"], alone["y"])


def test_instances_on_several_threads_share_the_pool(library, rng):
    inputs = [{"x": rng.standard_normal((40 + i, 96), np.float32)} for i in range(4)]
    expected = [ingot.load(library, threads=1).run(item)["y"] for item in inputs]

    def count_matches(index):
        matches = 0
        for _ in range(10):
            with ingot.load(library, threads=3) as net:
                results = (net.run(inputs[index])["y"] for _ in range(20))
                matches += sum(np.array_equal(result, expected[index]) for result in results)
        return matches

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_matches, range(4))) == [200] * 4


def test_pool_starts_on_demand_sleeps_and_ends_with_the_last_instance(run_main):
    run_main(r"""
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);

    model_t *alone = create(1), *a = create(3), *b = create(3);
    check(alone);
    CHECK(count_threads("Name") == 1);
    check(a);
    CHECK(count_threads("Name") == 3);
    check(b);
    CHECK(count_threads("Name") == 3);
    CHECK(settles_at("State:\tS", 2));
    model_destroy(a);
    check(b);
    CHECK(count_threads("Name") == 3);
    model_destroy(b);
    CHECK(settles_at("Name", 1));

    a = create(2);
    check(a);
    CHECK(count_threads("Name") == 2);
    model_destroy(a);
    model_destroy(alone);
    """)


def test_small_calls_with_pauses_between_them_wake_no_thread(run_main):
    counting = """
    #include <sys/resource.h>
    static long times_workers_slept(void) {
      CHECK(settles_at("State:\\tS", 1));
      struct rusage all, own;
      CHECK(getrusage(RUSAGE_SELF, &all) == 0 && getrusage(RUSAGE_THREAD, &own) == 0);
      return all.ru_nvcsw - own.ru_nvcsw;
    }
    """
    body = """
    model_t *net = create(2);
    check(net);
    long before = times_workers_slept();
    for (int i = 0; i < 50; ++i) {
      usleep(2000);
      CHECK(model_run(net, &(model_dims){13}, x, y) == INGOT_OK);
    }
    CHECK(times_workers_slept() == before);
    check(net);
    CHECK(times_workers_slept() > before);
    model_destroy(net);
    """
    run_main(body, counting)


def launch_under_thread_sanitizer(folder, *flags):
    sources = [ROOT / f"runtime/{name}.c" for name in ("launch", "lane", "pool", "processors")]
    flags += ("-D_GNU_SOURCE", "-O1", "-g", "-fsanitize=thread", "-pthread", f"-I{ROOT}")
    execute("clang-22", *flags, ROOT / "test/e2e/launches.c", *sources, "-o", folder / "launches")
    options = {"TSAN_OPTIONS": "halt_on_error=1 symbolize=0"}
    return execute(folder / "launches", timeout=120, env=os.environ | options)


def test_each_task_runs_once_and_without_a_race_when_workers_stall(tmp_path):
    assert launch_under_thread_sanitizer(tmp_path) == "done\n"


def test_thread_sanitizer_sees_a_pool_that_does_not_order_its_work(tmp_path):
    relaxed = ["-Wno-builtin-macro-redefined", "-U__ATOMIC_SEQ_CST", "-D__ATOMIC_SEQ_CST=0"]
    with pytest.raises(AssertionError, match="ThreadSanitizer: data race"):
        launch_under_thread_sanitizer(tmp_path, *relaxed)


def test_workers_block_signals_and_the_callers_mask_stays(run_main):
    run_main(r"""
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    model_t *net = create(3);
    check(net);
    CHECK(settles_at("State:\tS", 2));
    CHECK(count_threads("SigBlk:\t0000000000000000") == 1 && count_threads("SigBlk:\tffff") == 2);
    model_destroy(net);
    """)


def test_workers_use_the_callers_rounding_mode(run_main):
    run_main("""
    model_t *alone = create(1), *net = create(2);
    check(net);
    fesetround(FE_UPWARD);
    run(alone, expected);
    CHECK(memcmp(y, expected, sizeof y) != 0);
    for (int i = 0; i < 100; ++i) check(net);
    CHECK(fegetround() == FE_UPWARD);
    """)


def test_child_of_a_fork_runs_and_destroys_an_instance(run_main):
    run_main("""
    int status;
    model_t *net = create(2);
    check(net);
    if (fork() == 0) {
      check(net);
      model_destroy(net);
      _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    check(net);
    """)


def test_hosts_parallel_for_takes_the_place_of_the_pool(run_main):
    declarations = """
    struct job { ingot_work work; void *context; int index; pthread_t thread; };
    static int launches;
    static void *run_job(void *argument) {
      struct job *job = argument;
      fesetround(FE_DOWNWARD);
      job->work(job->context, job->index);
      CHECK(fegetround() == FE_DOWNWARD);
      return NULL;
    }
    static void on_threads(void *counter, int32_t count, ingot_work work, void *context) {
      struct job jobs[3];
      CHECK(count >= 2 && count <= 3);
      ++*(int *)counter;
      for (int i = 0; i < count; ++i) {
        jobs[i] = (struct job){work, context, i};
        CHECK(pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]) == 0);
      }
      for (int i = 0; i < count; ++i) pthread_join(jobs[i].thread, NULL);
    }
    static void backwards(void *counter, int32_t count, ingot_work work, void *context) {
      ++*(int *)counter;
      while (count-- > 0) work(context, count);
    }
    """
    body = """
    for (int i = 0; i < 2; ++i) {
      model_t *net, *copy;
      ingot_options options = {sizeof options, 3, i ? backwards : on_threads, &launches};
      CHECK(model_create(&options, &net) == INGOT_OK && model_clone(net, &copy) == INGOT_OK);
      CHECK(model_reserve(copy, &(model_dims){ROWS}) == INGOT_OK);
      launches = 0;
      check(copy);
      CHECK(launches > 0 && settles_at("Name", 1));
    }
    """
    run_main(body, declarations)


def test_default_count_follows_the_affinity_mask(library, quota):
    script = (
        "import os, sys; sys.path.insert(0, sys.argv[1]); import ingot\n"
        "os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])\n"
        "print(ingot.load(sys.argv[2]).threads)"
    )
    assert execute(sys.executable, "-c", script, ROOT / "runtime/python", library) == "1\n"
    allowed = quota("/proc/self/cgroup", "/sys/fs/cgroup")
    assert ingot.load(library).threads == min(len(os.sched_getaffinity(0)), allowed, 256)


@pytest.fixture(scope="module")
def quota(tmp_path_factory):
    """The runtime's reader of cgroup files, which takes their place as arguments."""
    path = tmp_path_factory.mktemp("quota") / "quota.so"
    source = ROOT / "runtime/processors.c"
    execute("clang-22", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{ROOT}", source, "-o", path)
    function = ctypes.CDLL(str(path)).ingot_rt_cgroup_quota
    function.restype = ctypes.c_int64
    return lambda membership, root: function(os.fsencode(membership), os.fsencode(root))


UNLIMITED = 2**63 - 1


def version_1(group, quota):
    return {f"cpu{group}/cpu.cfs_quota_us": quota, f"cpu{group}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, UNLIMITED),
        ("0::/", {"cpu.max": "300000 100000"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "1000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "200000 50000"}, 4),
        ("0::/a/b", {"a/c/cpu.max": "100000 100000"}, UNLIMITED),
        ("0::/a:b", {"a:b/cpu.max": "500000 100000"}, 5),
        ("3:cpuset:/other\n2:cpu,cpuacct:/a\n0::/", version_1("/a", 250000), 3),
        ("3:cpuset:/a\n2:cpuacct,cpu:/b", version_1("/a", 100000) | version_1("/b", -1), UNLIMITED),
        ("2:cpu:/docker/seen/only/by/the/host", version_1("", 200000), 2),
        ("nonsense\n:\n0::/", {"cpu.max": "100000 0"}, UNLIMITED),
    ],
)
def test_cgroup_quota(tmp_path, quota, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert quota(tmp_path / "membership", tmp_path) == expected
