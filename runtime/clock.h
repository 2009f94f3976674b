#ifndef INGOT_CLOCK_H
#define INGOT_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t ingot_rt_in_nanoseconds(struct timespec time) {
  return (time.tv_sec * INT64_C(1000000000)) + time.tv_nsec;
}

static inline int64_t ingot_rt_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ingot_rt_in_nanoseconds(now);
}

#endif
