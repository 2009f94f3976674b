/* Mutable parameters: the tensors that an instance keeps from call to call. */
#ifndef INGOT_STATE_H
#define INGOT_STATE_H

#include "runtime/ingot.h"

struct ingot_mutable_parameter {
  const ingot_tensor_info *info;
  int64_t initial_position;   /* in the weights, or -1 for zeros */
  const int64_t *start_shape; /* -1 where the first call chooses */
};

/* The descriptor's states come first, in its order. */
struct ingot_state_table {
  int64_t count;
  const struct ingot_mutable_parameter *const *parameters;
};

#endif
