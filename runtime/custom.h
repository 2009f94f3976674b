/* The tables and the service through which a library calls custom operators. */
#ifndef INGOT_CUSTOM_H
#define INGOT_CUSTOM_H

#include "runtime/ingot.h"
#include "runtime/ingot_op.h"

#include <stdbool.h>

struct ingot_custom_node {
  const ingot_op *op;
  const char *op_name;
  const ingot_op_node *node;
};

struct ingot_custom_table {
  int64_t node_count;
  const struct ingot_custom_node *const *nodes;
};

/* What each output that generated code passes really is. */
struct ingot_custom_output {
  ingot_op_tensor tensor;
  int64_t element_bytes;
  int64_t buffer; /* the growable one that the operator asks for, or -1 if it has memory */
};

/* One call of an operator. */
struct ingot_computation {
  ingot_op_call call;
  ingot_instance *instance;
  const struct ingot_custom_node *entry;
  bool is_timed;
  ingot_status status;
  const char *message; /* what the operator returned */
  /* Of the `parallel_for` in progress. */
  void (*work)(void *context, int64_t index);
  void *context;
  int64_t started, finished; /* only their addresses matter */
};

/* Runs node `number`, and charges a profile's `step`. It records a failure. */
ingot_status ingot_rt_compute(ingot_instance *instance, int32_t number,
                              const ingot_op_tensor *const *inputs,
                              const ingot_op_tensor *const *outputs, int32_t step);

#endif
