/* Drives the runtime's launches with kernels of its own, so that a sanitizer sees all the code. */
#include "runtime/instance.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 3, CALLERS = 2, MOST_TASKS = 37, ROUNDS = 3000, STRIDE = 64 };
enum { ROUNDS_PER_INSTANCE = ROUNDS / 30 };

struct job {
  int64_t round;
  int64_t *values;
  pthread_t caller;
  _Atomic int64_t *helped;
};

static void require(bool holds, const char *complaint) {
  if (holds)
    return;
  puts(complaint);
  exit(1);
}

static void count_up(const void *arguments, int64_t task, char *scratch) {
  const struct job *job = arguments;
  int64_t *mark = (int64_t *)scratch;
  require(*mark == 0 || *mark == job->round, "scratch holds another launch's mark");
  *mark = job->round;
  job->values[task] += job->round;
  bool is_worker = !pthread_equal(pthread_self(), job->caller);
  /* A caller that pauses lets workers in, and a worker that does stalls the launch. */
  if (job->round % 500 == 1 && task < 2)
    usleep(3000);
  if (is_worker && atomic_fetch_add(job->helped, 1) % 5000 == 100)
    usleep(10000);
}

static void *call(void *helped) {
  struct ingot_lane lanes[THREADS];
  _Alignas(STRIDE) char scratch[THREADS * STRIDE];
  ingot_instance instance = {
      .options.threads = THREADS, .lanes = lanes, .scratch = scratch, .scratch_stride = STRIDE};
  int64_t values[MOST_TASKS] = {0};
  int64_t expected[MOST_TASKS] = {0};
  for (int64_t round = 1; round <= ROUNDS; ++round) {
    int64_t tasks = (round * 7) % (MOST_TASKS + 1);
    ingot_rt_launch(&instance, count_up, &(struct job){round, values, pthread_self(), helped},
                    tasks, 0, UINT64_MAX);
    for (int64_t task = 0; task < MOST_TASKS; ++task) {
      expected[task] += task < tasks ? round : 0;
      require(values[task] == expected[task], "a task did not run exactly once");
    }
    /* Workers end and start while the other caller launches. */
    if (round % ROUNDS_PER_INSTANCE == 0) {
      ingot_rt_pool_leave(THREADS);
      instance.uses_pool = false;
    }
  }
  return NULL;
}

int main(void) {
  _Atomic int64_t helped = 0;
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; ++i)
    require(pthread_create(&callers[i], NULL, call, (void *)&helped) == 0, "no thread");
  for (int i = 0; i < CALLERS; ++i)
    pthread_join(callers[i], NULL);
  require(helped > 0, "no worker did a task");
  puts("done");
}
