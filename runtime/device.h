/* The memory that tensors live in: the host's, or that of the library's device. */
#ifndef INGOT_DEVICE_H
#define INGOT_DEVICE_H

#include "runtime/custom.h"
#include "runtime/instance.h"

/* `rows` runs of `bytes`, each a pitch after the one before. A null `from` stands for zeros. */
struct ingot_copy {
  char *to;
  const char *from;
  int64_t bytes;
  int64_t rows;
  int64_t to_pitch;
  int64_t from_pitch;
};

/* A hook that fails records why in the instance. Work is queued, in order, unless it says so. */
struct ingot_device {
  void *(*allocate)(ingot_instance *instance, int64_t bytes);
  void (*release)(ingot_instance *instance, void *memory);
  /* Both sides are the instance's, and may start at the same address. */
  ingot_status (*copy)(ingot_instance *instance, const struct ingot_copy *copy);
  /* One side is the caller's, on the host or the device. It is done when this returns. */
  ingot_status (*exchange)(ingot_instance *instance, const struct ingot_copy *copy);
  /* Whether an exchange could use the caller's `memory`. */
  ingot_status (*check_reach)(ingot_instance *instance, const void *memory);
  /* Waits for all queued work. Returns that work's failure, or else `status`. */
  ingot_status (*settle)(ingot_instance *instance, ingot_status status);
  /* These two follow a plan that accepted the dims. */
  ingot_status (*reserve)(ingot_instance *instance, int64_t entry);
  ingot_status (*run)(ingot_instance *instance, int64_t entry, const void *const *inputs,
                      void *const *outputs);
  /* A custom operator's functions run between these two. `leave` follows only a success. */
  ingot_status (*enter)(ingot_instance *instance);
  void (*leave)(void);
  /* Calls whichever function of the operator suits. */
  void (*compute)(struct ingot_computation *computation, void *state);
};

static inline struct ingot_copy ingot_rt_one_row(void *to, const void *from, int64_t bytes) {
  return (struct ingot_copy){to, from, bytes, 1};
}

/* memory.c; each does the host's work itself */
ingot_status ingot_rt_allocate_tensor(ingot_instance *instance, int64_t bytes, char **memory);
void ingot_rt_release_tensor(ingot_instance *instance, void *memory);
ingot_status ingot_rt_copy(ingot_instance *instance, struct ingot_copy copy);
ingot_status ingot_rt_exchange(ingot_instance *instance, struct ingot_copy copy);
ingot_status ingot_rt_check_reach(ingot_instance *instance, const void *memory);
ingot_status ingot_rt_settle(ingot_instance *instance, ingot_status status);

#endif
