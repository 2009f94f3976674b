/* What generated code may ask of the runtime. Nothing here is visible outside a library. */
#ifndef INGOT_SERVICES_H
#define INGOT_SERVICES_H

#include <stdint.h>

struct ingot_instance;

/* Does one task of a launch. `scratch` is 64-byte aligned and belongs to the calling thread. Its
 * first 8 bytes are zero at the thread's first task of a launch, and the runtime leaves it alone
 * between that launch's tasks. A thread does runs of consecutive tasks, in rising order. */
typedef void (*ingot_kernel)(const void *arguments, int64_t task, char *scratch);

/* Runs tasks 0 to `tasks` - 1, each once, and returns when all are done. Neighbouring tasks touch
 * neighbouring memory. `step` says which step of the program a profile charges. `effort` is a
 * guess at the nanoseconds that one thread would take, and decides whether others help. */
void ingot_rt_launch(struct ingot_instance *instance, ingot_kernel kernel, const void *arguments,
                     int64_t tasks, int32_t step, uint64_t effort);

/* Records why the call fails and returns `status`. Each byte 1 in `message` stands for the next of
 * `values`, in decimal. */
int32_t ingot_rt_fail(struct ingot_instance *instance, int32_t status, const char *message,
                      const int64_t *values);

/* Growable buffer `index`, 64-byte aligned and at least `bytes` long. Growing loses its contents.
 * Returns null only when memory has run out, and has then recorded the failure. */
char *ingot_rt_buffer(struct ingot_instance *instance, int32_t index, int64_t bytes);

/* The same, but growing keeps the contents. */
char *ingot_rt_extend(struct ingot_instance *instance, int32_t index, int64_t bytes);

/* Gives each thread at least `bytes` of scratch from the next launch on, for sizes that the plan
 * could not know. The arena stays where it is. Returns a status, and records a failure. */
int32_t ingot_rt_scratch(struct ingot_instance *instance, int64_t bytes);

/* The rest of these work on mutable parameter `index`. Those that return a status record a failure.
 * Nothing that they change outlasts a call that fails. */

/* It is -1 if the parameter has yet to be given one. */
int64_t ingot_rt_state_extent(struct ingot_instance *instance, int32_t index, int32_t axis);
/* Fails if the parameter has other extents, unless the plan is for `reserve`. */
int32_t ingot_rt_check_state(struct ingot_instance *instance, int32_t index,
                             const int64_t *extents);
int32_t ingot_rt_is_reserving(struct ingot_instance *instance);
/* Does nothing unless the plan is for `reserve`. */
int32_t ingot_rt_reserve_state(struct ingot_instance *instance, int32_t index, int64_t bytes,
                               int32_t is_replaced);
/* Gives the dense value in place. It lasts until an append, or a write that is not the first. */
int32_t ingot_rt_read_state(struct ingot_instance *instance, int32_t index, const int64_t *extents,
                            char **data);
int32_t ingot_rt_copy_state(struct ingot_instance *instance, int32_t index, const int64_t *extents,
                            char *copy);
/* Memory for the call's only write, which then copies nothing. Null as for `ingot_rt_buffer`. */
char *ingot_rt_spare_state(struct ingot_instance *instance, int32_t index, int64_t bytes);
int32_t ingot_rt_write_state(struct ingot_instance *instance, int32_t index, const int64_t *extents,
                             const char *data);

struct ingot_roomy {
  char *data;
  int64_t room; /* the extent of the growing axis in memory */
};

/* `result->room` is the room that the caller needs it to have, or -1 for any. */
int32_t ingot_rt_append_state(struct ingot_instance *instance, int32_t index,
                              const int64_t *extents, const char *data, int64_t axis, int64_t start,
                              struct ingot_roomy *result);

/* The present value in slot `index` of runtime/setters.h. */
const char *ingot_rt_settable(struct ingot_instance *instance, int32_t index);

/* Kernels call the rest, from any thread. */

struct ingot_keyed {
  uint64_t key;
  int64_t position;
};

/* Moves the least `wanted` of `count` items, by key and then position, to the end: the least last.
 */
void ingot_rt_sort(struct ingot_keyed *items, int64_t count, int64_t wanted);

/* Clears `keep` for each box that `ingot.suppress` drops. It overwrites `boxes`. A negative
   `margin` stands for none. */
void ingot_rt_suppress(float (*boxes)[4], uint8_t *keep, int64_t count, float threshold,
                       int64_t limit, float margin, float decay);

#endif
