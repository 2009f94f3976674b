/* An operator with only a CUDA function: y = x, by a copy that it queues and does not wait for. */
#include "ingot_op.h"

#include <dlfcn.h>

static const char *describe(const ingot_op_shapes *shapes) {
  *shapes->outputs[0] = *shapes->inputs[0];
  return NULL;
}

/* The compiler loads this file on machines without a driver, so it cannot link against one. */
static const char *compute(void *state, const ingot_op_call *call, void *stream) {
  (void)state;
  int (*copy)(void *to, void *from, size_t bytes, void *stream) = NULL;
  *(void **)&copy = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyDtoDAsync_v2");
  const ingot_op_tensor *x = call->inputs[0];
  if (copy(call->outputs[0]->data, x->data, x->shape[0] * sizeof(float), stream) != 0)
    return "the driver refuses the copy";
  return NULL;
}

INGOT_OP(queued_copy) = {.version = INGOT_OP_VERSION,
                         .names = "local.QueuedCopy",
                         .inputs = "X",
                         .outputs = "Y",
                         .describe = describe,
                         .compute_cuda = compute};
