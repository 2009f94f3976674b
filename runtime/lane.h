/* A lane is one thread's share of a launch: a range of tasks, and scratch memory. */
#ifndef INGOT_LANE_H
#define INGOT_LANE_H

#include "runtime/services.h"

#include <stdatomic.h>

/* One cache line holds all that a thread needs to start. */
struct ingot_lane {
  /* The tasks that nobody has begun, as `ingot_rt_range` packs them. The owner takes the first,
   * and a thread that has run out takes the later half. */
  _Alignas(64) _Atomic uint64_t range;

  ingot_kernel kernel;
  const void *arguments;
  char *scratch;
  uint32_t float_mode;
  int32_t index; /* in the launch's array of lanes */
  int32_t count;
  int32_t worker; /* to which the pool offered this lane */
};

static inline uint64_t ingot_rt_range(uint32_t begin, uint32_t end) {
  return ((uint64_t)end << 32) | begin;
}

static inline void ingot_rt_mark_new_launch(char *scratch) { *(int64_t *)scratch = 0; }

/* Does this lane's tasks, then any that are left in the other lanes. */
void ingot_rt_run_lane(struct ingot_lane *lane);

#endif
