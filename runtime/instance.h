/* An instance's state, and the functions behind the public ones. */
#ifndef INGOT_INSTANCE_H
#define INGOT_INSTANCE_H

#include "runtime/pool.h"
#include "runtime/program.h"

#include <stdatomic.h>
#include <stdbool.h>

struct ingot_block {
  char *data;
  int64_t bytes;
};

/* What is known about the dims that an entry last accepted. */
struct ingot_plan {
  bool valid;
  int64_t *dims;
  int64_t *results;      /* as the entry's `plan` wrote them */
  int64_t *tensor_bytes; /* of the inputs, then of the outputs */
};
enum { INGOT_PLAN_ARENA, INGOT_PLAN_SCRATCH, INGOT_PLAN_EXTENTS };

struct ingot_instance {
  ingot_options options; /* with the thread count settled */

  const struct ingot_entry_code *const *code; /* of the version for this machine */
  const char *host_weights;
  const char *weights; /* where kernels find them */
  /* How many instances share this mapping of external weights. Null if they are embedded. */
  _Atomic int64_t *weights_users;

  struct ingot_plan *plans;
  /* Every thread's scratch, then the arena. They share huge pages. A device has the arena itself.
   */
  struct ingot_block workspace;
  /* Takes over as scratch if a call needs more while the arena is in use. */
  struct ingot_block larger_scratch;
  char *scratch;
  int64_t scratch_stride;
  char *arena;
  int64_t arena_bytes;
  struct ingot_block *buffers;
  /* Whether the plan that is being made is for `reserve`. */
  bool is_reserving;

  /* Each part makes its own when it attaches. */
  struct ingot_cuda *cuda;
  struct ingot_setters *setters;
  struct ingot_state *state;
  struct ingot_custom *custom;

  struct ingot_lane *lanes; /* one for each thread */
  bool uses_pool;
  /* The effort of the launches since the last pause between calls, until it is worth a wake-up. */
  uint64_t recent_effort;
  int64_t last_call_end;

  int64_t *step_nanoseconds;
  int64_t *step_launches;
  ingot_on_step on_step;
  void *on_step_context;

  char error[512];
};

/* instance.c */
ingot_status ingot_rt_create(const ingot_options *options, ingot_instance **created);
ingot_status ingot_rt_clone(const ingot_instance *instance, ingot_instance **created);
void ingot_rt_destroy(ingot_instance *instance);
const ingot_model *ingot_rt_describe(void);
ingot_status ingot_rt_before_call(ingot_instance *instance, int64_t entry);

/* named.c */
ingot_status ingot_rt_set_parameter(ingot_instance *instance, const char *name, int64_t element,
                                    int64_t rank, const int64_t *shape, const void *data);
ingot_status ingot_rt_reset_state(ingot_instance *instance, const char *name);
ingot_status ingot_rt_get_state(ingot_instance *instance, const char *name, ingot_shape *shape,
                                void *data, size_t capacity_bytes);
ingot_status ingot_rt_set_state(ingot_instance *instance, const char *name, int64_t element,
                                int64_t rank, const int64_t *shape, const void *data);

/* call.c */
ingot_status ingot_rt_shapes(ingot_instance *instance, int64_t entry, const int64_t *dims,
                             ingot_shape *outputs, int64_t *arena_bytes);
ingot_status ingot_rt_reserve(ingot_instance *instance, int64_t entry, const int64_t *dims);
/* Takes each entry's dims. Where there are several entries, null passes over one that has some. */
ingot_status ingot_rt_reserve_all(ingot_instance *instance, const int64_t *const *dims);
ingot_status ingot_rt_run(ingot_instance *instance, int64_t entry, const int64_t *dims,
                          const void *const *inputs, void *const *outputs);

/* launch.c */
int64_t ingot_rt_threads(const ingot_instance *instance);
void ingot_rt_profile(ingot_instance *instance, int64_t *nanoseconds, int64_t *launches);
void ingot_rt_trace(ingot_instance *instance, ingot_on_step on_step, void *context);
/* Adds a step that ends now to the profile, which must be on. */
void ingot_rt_charge_step(ingot_instance *instance, int32_t step, int64_t start);
void ingot_rt_start_threads(ingot_instance *instance);
/* These go around the launches of a call. */
void ingot_rt_begin_launches(ingot_instance *instance);
void ingot_rt_end_launches(ingot_instance *instance);

/* memory.c */
/* Aligned and followed by slack. Null when memory has run out. */
void *ingot_rt_allocate(const ingot_options *options, int64_t bytes);
/* The same without huge pages, which can be slow to get, for memory that is read once. */
void *ingot_rt_allocate_plain(const ingot_options *options, int64_t bytes);
bool ingot_rt_suits_huge_pages(const ingot_options *options, int64_t bytes);
/* Huge pages straight from the system, since pages that the heap has used before stay small. */
void *ingot_rt_map_huge(int64_t bytes);
void ingot_rt_unmap_huge(void *memory, int64_t bytes);
/* Asks for huge pages under weights in a file. They stay shared with other processes. */
void ingot_rt_advise_weights(const char *weights);
void ingot_rt_release(const ingot_options *options, void *memory);
/* Hands out the parts of one allocation. Without memory, it only adds up their sizes. */
struct ingot_carver {
  char *memory;
  size_t used;
};
void *ingot_rt_carve(struct ingot_carver *carver, int64_t count, size_t size);
/* Makes `block`, which holds a tensor, at least `bytes` long. On failure it stays as it was. */
ingot_status ingot_rt_grow(ingot_instance *instance, struct ingot_block *block, int64_t bytes,
                           bool keeps_contents);
ingot_status ingot_rt_grow_workspace(ingot_instance *instance, int64_t arena_bytes,
                                     int64_t scratch_bytes);

/* errors.c */
const char *ingot_rt_error(const ingot_instance *instance);
__attribute__((format(printf, 3, 4))) ingot_status ingot_rt_failf(ingot_instance *instance,
                                                                  ingot_status status,
                                                                  const char *format, ...);
/* For a failure with no instance to hold it. */
__attribute__((format(printf, 2, 3))) ingot_status ingot_rt_fail_globally(ingot_status status,
                                                                          const char *format, ...);

static inline ingot_status ingot_rt_check_instance(const ingot_instance *instance) {
  if (instance)
    return INGOT_OK;
  ingot_rt_fail_globally(INGOT_INVALID_ARGUMENT, "the instance is null");
  return INGOT_INVALID_ARGUMENT;
}

/* weights.c; reached only through the program's table, so that few libraries hold it */
ingot_status ingot_rt_map_weights(const ingot_options *options, const char **weights);
void ingot_rt_unmap_weights(const char *weights);

/* features.c */
/* Null if this machine can run none. */
const struct ingot_version *ingot_rt_chosen_version(void);
const char *ingot_rt_chosen_cpu(void);
ingot_status ingot_rt_check_features(void);

#endif
