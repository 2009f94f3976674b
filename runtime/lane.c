#include "runtime/lane.h"

#include <stdbool.h>

#ifdef __x86_64__
enum { EXCEPTION_FLAGS = 0x3f };
uint32_t ingot_rt_float_mode(void) { return __builtin_ia32_stmxcsr() & ~EXCEPTION_FLAGS; }
static void set_float_mode(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
uint32_t ingot_rt_float_mode(void) { return __builtin_arm_rsr64("fpcr"); }
static void set_float_mode(uint32_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

static bool claim(struct ingot_lane *lane) {
  /* Reading first keeps a finished lane's cache line shared. */
  return atomic_load_explicit(&lane->unclaimed, memory_order_relaxed) > 0 &&
         atomic_fetch_sub_explicit(&lane->unclaimed, 1, memory_order_relaxed) > 0;
}

void ingot_rt_run_lane(struct ingot_lane *lane) {
  ingot_kernel kernel = lane->kernel;
  const void *arguments = lane->arguments;
  char *scratch = lane->scratch;
  int32_t index = lane->index;
  int32_t count = lane->count;
  uint32_t callers_mode = lane->float_mode;
  uint32_t own_mode = ingot_rt_float_mode();
  if (own_mode != callers_mode)
    set_float_mode(callers_mode);

  ingot_rt_mark_new_launch(scratch);
  for (int64_t task = lane->begin; claim(lane); ++task)
    kernel(arguments, task, scratch);
  for (int32_t distance = 1; distance < count; ++distance) {
    struct ingot_lane *other = lane - index + ((index + distance) % count);
    while (claim(other))
      kernel(arguments, atomic_fetch_sub_explicit(&other->end, 1, memory_order_relaxed) - 1,
             scratch);
  }

  if (own_mode != callers_mode)
    set_float_mode(own_mode);
}
