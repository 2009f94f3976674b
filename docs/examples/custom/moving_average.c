/* A stateful operator: each element's exponential moving average over the calls so far.
 *   average = decay * average + (1 - decay) * x, starting from zeros */
#include "ingot_op.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct state {
  double decay;
  int64_t count;
  double *averages; /* null until the first call */
};

static const char *describe(const ingot_op_shapes *shapes) {
  if (shapes->inputs[0]->element != INGOT_OP_F32)
    return "the input must be float32";
  *shapes->outputs[0] = *shapes->inputs[0];
  return NULL;
}

static const char *create(const ingot_op_setup *setup, void **made) {
  const ingot_op_attribute *decay = ingot_op_find(setup->node, "decay");
  if (!decay || decay->count != 1 || !(decay->floats[0] >= 0 && decay->floats[0] <= 1))
    return "'decay' must be a number from 0 to 1";
  struct state *state = calloc(1, sizeof *state);
  if (!state)
    return "out of memory";
  state->decay = decay->floats[0];
  *made = state;
  return NULL;
}

static void destroy(void *state) {
  free(((struct state *)state)->averages);
  free(state);
}

static const char *compute(void *opaque, const ingot_op_call *call) {
  struct state *state = opaque;
  const ingot_op_tensor *input = call->inputs[0];
  int64_t count = 1;
  for (int64_t axis = 0; axis < input->rank; ++axis)
    count *= input->shape[axis];

  if (!state->averages) {
    state->averages = calloc((size_t)count + 1, sizeof *state->averages);
    if (!state->averages)
      return "out of memory";
    state->count = count;
  }
  if (count != state->count) {
    (void)snprintf(call->message, INGOT_OP_MESSAGE_BYTES,
                   "the input has %" PRId64 " elements, but had %" PRId64 " before", count,
                   state->count);
    return call->message;
  }

  const float *x = input->data;
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < count; ++i) {
    state->averages[i] = (state->decay * state->averages[i]) + ((1 - state->decay) * x[i]);
    y[i] = (float)state->averages[i];
  }
  return NULL;
}

INGOT_OP(moving_average) = {
    .version = INGOT_OP_VERSION,
    .names = "example.MovingAverage moving_average",
    .inputs = "X",
    .outputs = "Out",
    .describe = describe,
    .create = create,
    .destroy = destroy,
    .compute_cpu = compute,
};
