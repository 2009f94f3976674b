/* Sharing a kernel's tasks among threads. */
#include "runtime/clock.h"
#include "runtime/instance.h"

int64_t ingot_rt_threads(const ingot_instance *instance) {
  return instance ? instance->options.threads : 0;
}

void ingot_rt_profile(ingot_instance *instance, int64_t *nanoseconds, int64_t *launches) {
  if (!instance)
    return;
  instance->step_nanoseconds = launches ? nanoseconds : NULL;
  instance->step_launches = launches;
}

void ingot_rt_start_threads(ingot_instance *instance) {
  if (instance->uses_pool || instance->options.threads == 1 || instance->options.parallel_for)
    return;
  ingot_rt_pool_join(instance->options.threads);
  instance->uses_pool = true;
}

static void run_lane_for_host(void *lanes, int32_t index) {
  ingot_rt_run_lane((struct ingot_lane *)lanes + index);
}

static void run_tasks(ingot_instance *instance, ingot_kernel kernel, const void *arguments,
                      int64_t tasks) {
  const ingot_options *options = &instance->options;
  int32_t count = (int32_t)(tasks < options->threads ? tasks : options->threads);
  if (count <= 1) {
    for (int64_t task = 0; task < tasks; ++task)
      kernel(arguments, task, instance->scratch);
    return;
  }

  uint32_t float_mode = ingot_rt_float_mode();
  int64_t begin = 0;
  for (int32_t i = 0; i < count; ++i) {
    int64_t share = (tasks / count) + (i < tasks % count);
    struct ingot_lane *lane = &instance->lanes[i];
    atomic_init(&lane->unclaimed, share);
    lane->begin = begin;
    atomic_init(&lane->end, begin + share);
    lane->kernel = kernel;
    lane->arguments = arguments;
    lane->scratch = instance->scratch + (i * instance->scratch_stride);
    lane->float_mode = float_mode;
    lane->index = i;
    lane->count = count;
    begin += share;
  }

  if (options->parallel_for) {
    options->parallel_for(options->parallel_context, count, run_lane_for_host, instance->lanes);
  } else {
    ingot_rt_start_threads(instance);
    ingot_rt_pool_run(instance->lanes, count);
  }
}

void ingot_rt_launch(ingot_instance *instance, ingot_kernel kernel, const void *arguments,
                     int64_t tasks, int32_t step) {
  int64_t start = instance->step_nanoseconds ? ingot_rt_nanoseconds() : 0;
  run_tasks(instance, kernel, arguments, tasks);
  if (instance->step_nanoseconds) {
    instance->step_nanoseconds[step] += ingot_rt_nanoseconds() - start;
    ++instance->step_launches[step];
  }
}
