/* A pure operator on the instance's threads: global average pooling, [N, C, H, W] to [N, C, 1, 1].
 */
#include "ingot_op.h"

static const char *describe(const ingot_op_shapes *shapes) {
  const ingot_op_type *x = shapes->inputs[0];
  if (x->element != INGOT_OP_F32 || x->rank != 4)
    return "the input must be float32 with four axes";
  ingot_op_type *y = shapes->outputs[0];
  *y = *x;
  y->extents[2] = y->extents[3] = shapes->constant(shapes, 1);
  return NULL;
}

static void average_plane(void *context, int64_t plane) {
  const ingot_op_call *call = context;
  const ingot_op_tensor *x = call->inputs[0];
  int64_t area = x->shape[2] * x->shape[3];
  double sum = 0;
  for (int64_t i = 0; i < area; ++i)
    sum += ((const float *)x->data)[(plane * area) + i];
  ((float *)call->outputs[0]->data)[plane] = (float)(sum / (double)area);
}

static const char *compute(void *state, const ingot_op_call *call) {
  (void)state;
  const int64_t *shape = call->inputs[0]->shape;
  call->parallel_for(call, shape[0] * shape[1], average_plane, (void *)call);
  return NULL;
}

INGOT_OP(gap) = {
    .version = INGOT_OP_VERSION,
    .names = "gap example.Gap",
    .inputs = "X",
    .outputs = "Out",
    .flags = INGOT_OP_PURE,
    .describe = describe,
    .compute_cpu = compute,
};
