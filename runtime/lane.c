#include "runtime/lane.h"
#include "runtime/float_mode.h"

enum { NO_TASK = -1 };

static uint32_t begin_of(uint64_t range) { return (uint32_t)range; }
static uint32_t end_of(uint64_t range) { return range >> 32; }

/* The pool, or the host's `parallel_for`, orders all else that threads write. */
static uint64_t look_at(struct ingot_lane *lane) {
  return atomic_load_explicit(&lane->range, memory_order_relaxed);
}

static bool change(struct ingot_lane *lane, uint64_t *seen, uint32_t begin, uint32_t end) {
  return atomic_compare_exchange_weak_explicit(&lane->range, seen, ingot_rt_range(begin, end),
                                               memory_order_relaxed, memory_order_relaxed);
}

static int64_t claim(struct ingot_lane *lane) {
  for (uint64_t seen = look_at(lane); begin_of(seen) < end_of(seen);)
    if (change(lane, &seen, begin_of(seen) + 1, end_of(seen)))
      return begin_of(seen);
  return NO_TASK;
}

/* Moves half of `other` to the empty `lane`, and claims the first. Kernels prefetch and reuse from
 * one task to the next, so a run of them is worth more than as many single ones. */
static int64_t steal(struct ingot_lane *lane, struct ingot_lane *other) {
  for (uint64_t seen = look_at(other); begin_of(seen) < end_of(seen);) {
    uint32_t middle = begin_of(seen) + ((end_of(seen) - begin_of(seen)) / 2);
    if (change(other, &seen, begin_of(seen), middle)) {
      atomic_store_explicit(&lane->range, ingot_rt_range(middle + 1, end_of(seen)),
                            memory_order_relaxed);
      return middle;
    }
  }
  return NO_TASK;
}

static int64_t next_task(struct ingot_lane *lane) {
  int64_t task = claim(lane);
  for (int32_t distance = 1; task == NO_TASK && distance < lane->count; ++distance)
    task = steal(lane, lane - lane->index + ((lane->index + distance) % lane->count));
  return task;
}

void ingot_rt_run_lane(struct ingot_lane *lane) {
  ingot_kernel kernel = lane->kernel;
  const void *arguments = lane->arguments;
  char *scratch = lane->scratch;
  struct ingot_saved_float_mode own_mode;
  ingot_rt_enter_float_mode(lane->float_mode, &own_mode);

  ingot_rt_mark_new_launch(scratch);
  for (int64_t task = next_task(lane); task != NO_TASK; task = next_task(lane))
    kernel(arguments, task, scratch);

  ingot_rt_leave_float_mode(&own_mode);
}
