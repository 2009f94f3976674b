/* The tables for settable parameters. Their slots are numbered with the descriptor's parameters
 * first, and then the derived ones. */
#ifndef INGOT_SETTERS_H
#define INGOT_SETTERS_H

#include "runtime/program.h"

struct ingot_setter_slot {
  int64_t bytes;
  /* In the weights. It is -1 for a value that is needed only from a set until it is derived from.
   */
  int64_t initial_position;
};

/* A piece of the startup function. It is an entry without inputs, whose output is the parameter. */
struct ingot_derivation {
  int64_t entry; /* in an `ingot_version` */
  int64_t arena_bytes;
  int64_t scratch_bytes;
  int64_t source_count;
  const int64_t *const *sources; /* the slots that it reads; none of them is derived */
};

struct ingot_setters_table {
  int64_t slot_count;
  const struct ingot_setter_slot *const *slots;
  const struct ingot_derivation *const *derivations;
};

#endif
