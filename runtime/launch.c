/* Sharing a kernel's tasks among threads, and timing the steps. */
#include "runtime/clock.h"
#include "runtime/float_mode.h"
#include "runtime/instance.h"

/* In nanoseconds of effort. */
enum {
  /* A thread's share must outweigh passing the lane and its data between caches. */
  WORTH_A_THREAD = 1500,
  /* A sleeping thread takes tens of microseconds to arrive, and costs its waker a few. */
  WORTH_A_WAKE_UP = 50000,
  /* Schedules do not cut work much finer, whatever their counts of operations say. */
  LEAST_PER_TASK = 100,
};

int64_t ingot_rt_threads(const ingot_instance *instance) {
  return instance ? instance->options.threads : 0;
}

void ingot_rt_profile(ingot_instance *instance, int64_t *nanoseconds, int64_t *launches) {
  if (!instance)
    return;
  instance->step_nanoseconds = launches ? nanoseconds : NULL;
  instance->step_launches = launches;
}

void ingot_rt_trace(ingot_instance *instance, ingot_on_step on_step, void *context) {
  if (!instance)
    return;
  instance->on_step = on_step;
  instance->on_step_context = context;
}

void ingot_rt_charge_step(ingot_instance *instance, int32_t step, int64_t start) {
  int64_t end = ingot_rt_nanoseconds();
  instance->step_nanoseconds[step] += end - start;
  ++instance->step_launches[step];
  if (instance->on_step)
    instance->on_step(instance->on_step_context, step, start, end);
}

void ingot_rt_start_threads(ingot_instance *instance) {
  if (instance->uses_pool || instance->options.threads == 1 || instance->options.parallel_for)
    return;
  ingot_rt_pool_join(instance->options.threads);
  instance->uses_pool = true;
}

void ingot_rt_begin_launches(ingot_instance *instance) {
  if (instance->recent_effort > 0 &&
      ingot_rt_nanoseconds() - instance->last_call_end > INGOT_POOL_PATIENCE)
    instance->recent_effort = 0;
}

void ingot_rt_end_launches(ingot_instance *instance) {
  if (instance->recent_effort > 0)
    instance->last_call_end = ingot_rt_nanoseconds();
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static int32_t choose_threads(ingot_instance *instance, int64_t tasks, uint64_t effort) {
  if (tasks <= 1 || tasks > UINT32_MAX || instance->options.threads == 1)
    return 1;
  if (effort / LEAST_PER_TASK < (uint64_t)tasks)
    effort = (uint64_t)tasks * LEAST_PER_TASK;
  int32_t count =
      (int32_t)smaller(smaller(tasks, instance->options.threads), effort / WORTH_A_THREAD);
  if (count <= 1)
    return 1;
  /* Even if none is woken yet: a later call of this size must find them, and allocate nothing. */
  ingot_rt_start_threads(instance);
  if (instance->recent_effort < WORTH_A_WAKE_UP)
    instance->recent_effort += smaller(effort, WORTH_A_WAKE_UP);
  if (instance->recent_effort < WORTH_A_WAKE_UP)
    return 1;
  return instance->options.parallel_for ? count : ingot_rt_pool_threads(count);
}

static void run_lane_for_host(void *lanes, int32_t index) {
  ingot_rt_run_lane((struct ingot_lane *)lanes + index);
}

static void run_tasks(ingot_instance *instance, ingot_kernel kernel, const void *arguments,
                      int64_t tasks, uint64_t effort) {
  const ingot_options *options = &instance->options;
  int32_t count = choose_threads(instance, tasks, effort);
  if (count == 1) {
    ingot_rt_mark_new_launch(instance->scratch);
    for (int64_t task = 0; task < tasks; ++task)
      kernel(arguments, task, instance->scratch);
    return;
  }

  uint32_t float_mode = ingot_rt_float_mode();
  int64_t begin = 0;
  for (int32_t i = 0; i < count; ++i) {
    int64_t share = (tasks / count) + (i < tasks % count);
    struct ingot_lane *lane = &instance->lanes[i];
    atomic_init(&lane->range, ingot_rt_range(begin, begin + share));
    lane->kernel = kernel;
    lane->arguments = arguments;
    lane->scratch = instance->scratch + (i * instance->scratch_stride);
    lane->float_mode = float_mode;
    lane->index = i;
    lane->count = count;
    begin += share;
  }

  if (options->parallel_for)
    options->parallel_for(options->parallel_context, count, run_lane_for_host, instance->lanes);
  else
    ingot_rt_pool_run(instance->lanes, count);
}

void ingot_rt_launch(ingot_instance *instance, ingot_kernel kernel, const void *arguments,
                     int64_t tasks, int32_t step, uint64_t effort) {
  int64_t start = instance->step_nanoseconds ? ingot_rt_nanoseconds() : 0;
  run_tasks(instance, kernel, arguments, tasks, effort);
  if (instance->step_nanoseconds)
    ingot_rt_charge_step(instance, step, start);
}
