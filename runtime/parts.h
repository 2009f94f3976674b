/* The parts of the runtime that few libraries need. Each is reached only through the program's
 * table, so that the others hold none of its code. */
#ifndef INGOT_PARTS_H
#define INGOT_PARTS_H

#include "runtime/ingot.h"

#include <stdbool.h>

/* In the order in which they attach and prepare a call. They detach in reverse. */
enum {
  INGOT_PART_DEVICE,
  INGOT_PART_SETTERS,
  INGOT_PART_STATE,
  INGOT_PART_CUSTOM,
  INGOT_PART_COUNT
};

/* A hook that fails records why in the instance. One that a part has no use for is null. */
struct ingot_part {
  /* On create, and on clone with the `original`. The weights are ready. */
  ingot_status (*attach)(ingot_instance *instance, const ingot_instance *original);
  /* It also runs if `attach` failed or was never reached. */
  void (*detach)(ingot_instance *instance);
  /* Once a call's arguments are accepted, and before its workspace is sized. */
  ingot_status (*before_call)(ingot_instance *instance, int64_t entry);
  /* Once the entry's code has returned. Only the state part has it. */
  void (*after_call)(ingot_instance *instance, bool has_succeeded);
  /* Resets state `index`, or with -1 everything that the part carries from call to call. */
  ingot_status (*reset)(ingot_instance *instance, int64_t index);

  /* These take a position in the descriptor's parameters or states. `write` gets a value of the
   * tensor's type and rank, with its fixed extents and none above a maximum; `data` may be
   * unaligned, and null if it has no bytes. `read` gets room for what `measure` said. */
  ingot_status (*write)(ingot_instance *instance, int64_t index, const int64_t *shape,
                        const void *data);
  void (*measure)(const ingot_instance *instance, int64_t index, int64_t *shape);
  ingot_status (*read)(ingot_instance *instance, int64_t index, void *data);
};

/* The states, or the settable parameters. */
struct ingot_named_list {
  const char *kind; /* as messages call one */
  int64_t count;
  const ingot_tensor_info *const *tensors;
};

struct ingot_named_checks {
  ingot_status (*find)(ingot_instance *instance, const struct ingot_named_list *list,
                       const char *name, int64_t *index);
  ingot_status (*check_value)(ingot_instance *instance, const char *kind,
                              const ingot_tensor_info *tensor, int64_t element, int64_t rank,
                              const int64_t *shape, const void *data);
};

extern const struct ingot_part ingot_rt_cuda_part;
extern const struct ingot_part ingot_rt_setters_part;
extern const struct ingot_part ingot_rt_state_part;
extern const struct ingot_part ingot_rt_custom_part;
extern const struct ingot_named_checks ingot_rt_named_checks;

#endif
