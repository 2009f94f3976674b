/* A lane is one thread's share of a launch: a range of tasks, and scratch memory. */
#ifndef INGOT_LANE_H
#define INGOT_LANE_H

#include "runtime/services.h"

#include <stdatomic.h>

/* One cache line holds all that a thread needs to start. */
struct ingot_lane {
  /* Whoever counts `unclaimed` down gets a task: the owner from `begin`, others from `end`. */
  _Alignas(64) _Atomic int64_t unclaimed;
  int64_t begin;
  _Atomic int64_t end;

  ingot_kernel kernel;
  const void *arguments;
  char *scratch;
  uint32_t float_mode;
  int32_t index; /* in the launch's array of lanes */
  int32_t count;
  int32_t worker; /* to which the pool offered this lane */
};

/* The calling thread's rounding mode and treatment of denormals. */
uint32_t ingot_rt_float_mode(void);

static inline void ingot_rt_mark_new_launch(char *scratch) { *(int64_t *)scratch = 0; }

/* Does this lane's tasks, then any that are left in the other lanes. */
void ingot_rt_run_lane(struct ingot_lane *lane);

#endif
