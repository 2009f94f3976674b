/* Custom operators in a library for a GPU. One with no CUDA function gets copies on the host. */
#include "runtime/cuda/instance.h"

static int64_t bytes_of(const ingot_op_tensor *tensor) {
  static const uint8_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  _Static_assert(sizeof sizes == INGOT_OP_F64 + 1, "one for each type");
  int64_t bytes = sizes[tensor->element];
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

/* The descriptions are on the stack of the host code, which needs their addresses back. */
static bool move_to_host(ingot_instance *instance, int64_t number, const ingot_op_tensor *tensor,
                         bool has_value) {
  void *origin = instance->cuda->origins[number] = tensor->data;
  void *copy = ingot_rt_cuda_download(instance, (int32_t)number, has_value ? origin : NULL,
                                      bytes_of(tensor));
  ((ingot_op_tensor *)tensor)->data = copy;
  return copy != NULL;
}

static void *allocate_on_host(const ingot_op_call *call, int64_t output, const int64_t *shape) {
  struct ingot_computation *computation = (struct ingot_computation *)call;
  ingot_instance *instance = computation->instance;
  if (!instance->cuda->allocate_on_device(call, output, shape))
    return NULL;
  if (!move_to_host(instance, output, call->outputs[output], false))
    computation->status = instance->cuda->status;
  return call->outputs[output]->data;
}

static ingot_status compute_on_host(struct ingot_computation *computation, void *state) {
  ingot_instance *instance = computation->instance;
  struct ingot_cuda *cuda = instance->cuda;
  ingot_op_call *call = &computation->call;
  int64_t outputs = call->node->output_count;
  for (int64_t i = 0; i < call->node->input_count; ++i)
    if (call->inputs[i] && !move_to_host(instance, outputs + i, call->inputs[i], true))
      return cuda->status;
  for (int64_t i = 0; i < outputs; ++i)
    if (((const struct ingot_custom_output *)call->outputs[i])->buffer < 0 &&
        !move_to_host(instance, i, call->outputs[i], false))
      return cuda->status;

  cuda->allocate_on_device = call->allocate;
  call->allocate = allocate_on_host;
  computation->message = computation->entry->op->compute_cpu(state, call);
  for (int64_t i = 0; i < outputs && !computation->message; ++i) {
    ingot_op_tensor *output = (ingot_op_tensor *)call->outputs[i];
    if (!output->data)
      continue;
    ingot_rt_cuda_upload(instance, cuda->origins[i], output->data, bytes_of(output));
    output->data = cuda->origins[i];
  }
  return cuda->status;
}

static ingot_status compute_on_gpu(struct ingot_computation *computation, void *state) {
  ingot_instance *instance = computation->instance;
  /* An operator's state cannot be undone, so it never sees what follows from a bad index. */
  if (instance->cuda->has_unread_flags)
    ingot_rt_cuda_wait_and_check(instance);
  ingot_rt_cuda_flush(instance);
  if (instance->cuda->status != INGOT_OK || ingot_rt_cuda_enter(instance) != INGOT_OK)
    return instance->cuda->status;
  computation->message =
      computation->entry->op->compute_cuda(state, &computation->call, instance->options.stream);
  ingot_rt_cuda_leave();
  return INGOT_OK;
}

void ingot_rt_cuda_compute(struct ingot_computation *computation, void *state) {
  ingot_status status = computation->entry->op->compute_cuda ? compute_on_gpu(computation, state)
                                                             : compute_on_host(computation, state);
  if (computation->is_timed)
    ingot_rt_cuda_wait(computation->instance);
  if (status != INGOT_OK)
    computation->status = status;
}
