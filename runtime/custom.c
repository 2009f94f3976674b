/* The states of custom operators, and what an operator may ask for while it computes. */
#include "runtime/custom.h"
#include "runtime/clock.h"
#include "runtime/device.h"
#include "runtime/services.h"

struct ingot_custom {
  int64_t count; /* of the states that have been made */
  void *states[];
};

static ingot_status fail(ingot_instance *instance, const struct ingot_custom_node *entry,
                         const char *message) {
  return ingot_rt_failf(instance, INGOT_OPERATOR_FAILED, "node '%s' (%s): %.*s", entry->node->name,
                        entry->op_name, INGOT_OP_MESSAGE_BYTES, message);
}

static void destroy_states(ingot_instance *instance, struct ingot_custom *custom) {
  /* Work that an operator has queued may still use its state. */
  const struct ingot_device *device = custom ? ingot_rt_program.device : NULL;
  bool has_entered = device && device->enter(instance) == INGOT_OK;
  if (has_entered)
    device->settle(instance, INGOT_OK);
  while (custom && custom->count > 0) {
    const ingot_op *op = ingot_rt_program.custom->nodes[--custom->count]->op;
    if (op->destroy)
      op->destroy(custom->states[custom->count]);
  }
  if (has_entered)
    device->leave();
  ingot_rt_release(&instance->options, custom);
}

static ingot_status create_state(ingot_instance *instance, const struct ingot_custom_node *entry,
                                 void **state) {
  /* The compiler may have seen another build of the operator. */
  const struct ingot_device *device = ingot_rt_program.device;
  if (entry->op->version < 1 || entry->op->version > INGOT_OP_VERSION ||
      !(entry->op->compute_cpu || (device && entry->op->compute_cuda)))
    return fail(instance, entry, "the linked operator is for a newer Ingot, or not for the CPU");
  ingot_status status = device ? device->enter(instance) : INGOT_OK;
  if (status != INGOT_OK)
    return status;
  char buffer[INGOT_OP_MESSAGE_BYTES] = "";
  ingot_op_setup setup = {entry->node, buffer};
  *state = NULL;
  const char *message = entry->op->create ? entry->op->create(&setup, state) : NULL;
  if (device)
    device->leave();
  return message ? fail(instance, entry, message) : INGOT_OK;
}

/* Any earlier states stay unless all the new ones can be made. */
static ingot_status renew_states(ingot_instance *instance) {
  const struct ingot_custom_table *table = ingot_rt_program.custom;
  struct ingot_custom *fresh = ingot_rt_allocate(
      &instance->options, (int64_t)(sizeof *fresh + (table->node_count * sizeof(void *))));
  if (!fresh)
    return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY, "out of memory for operators' states");
  for (fresh->count = 0; fresh->count < table->node_count; ++fresh->count) {
    ingot_status status =
        create_state(instance, table->nodes[fresh->count], &fresh->states[fresh->count]);
    if (status != INGOT_OK) {
      destroy_states(instance, fresh);
      return status;
    }
  }
  destroy_states(instance, instance->custom);
  instance->custom = fresh;
  return INGOT_OK;
}

static ingot_status attach(ingot_instance *instance, const ingot_instance *original) {
  return renew_states(instance);
}

static void detach(ingot_instance *instance) { destroy_states(instance, instance->custom); }

static ingot_status reset(ingot_instance *instance, int64_t index) {
  return renew_states(instance);
}

const struct ingot_part ingot_rt_custom_part = {.attach = attach, .detach = detach, .reset = reset};

/* ThreadSanitizer sees an operator's code but not the pool's, so it is told what the pool orders.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming) */
__attribute__((weak, visibility("default"))) void __tsan_acquire(const void *address);
__attribute__((weak, visibility("default"))) void __tsan_release(const void *address);
/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */

static void tell(void (*sanitizer)(const void *), const void *event) {
  if (sanitizer)
    sanitizer(event);
}

static void do_work(const void *arguments, int64_t task, __attribute__((unused)) char *scratch) {
  const struct ingot_computation *computation = arguments;
  tell(__tsan_acquire, &computation->started);
  computation->work(computation->context, task);
  tell(__tsan_release, &computation->finished);
}

static void parallel_for(const ingot_op_call *call, int64_t count,
                         void (*work)(void *context, int64_t index), void *context) {
  struct ingot_computation *computation = (struct ingot_computation *)call;
  if (computation->work) {
    for (int64_t index = 0; index < count; ++index)
      work(context, index);
  } else if (count > 0) {
    computation->work = work;
    computation->context = context;
    tell(__tsan_release, &computation->started);
    ingot_rt_launch(computation->instance, do_work, computation, count, 0, UINT64_MAX);
    tell(__tsan_acquire, &computation->finished);
    computation->work = NULL;
  }
}

static struct ingot_custom_output *output_of(const ingot_op_call *call, int64_t number) {
  return (struct ingot_custom_output *)call->outputs[number];
}

static void *refuse(struct ingot_computation *computation, const char *message) {
  computation->status = fail(computation->instance, computation->entry, message);
  return NULL;
}

static void *allocate(const ingot_op_call *call, int64_t number, const int64_t *shape) {
  struct ingot_computation *computation = (struct ingot_computation *)call;
  if (number < 0 || number >= call->node->output_count || output_of(call, number)->buffer < 0 ||
      call->outputs[number]->data)
    return refuse(computation, "it may allocate only an output with an unknown extent, and once");
  struct ingot_custom_output *output = output_of(call, number);
  int64_t *extents = (int64_t *)output->tensor.shape;
  int64_t bytes = output->element_bytes;
  for (int64_t axis = 0; axis < output->tensor.rank; ++axis) {
    if (shape[axis] < 0 || shape[axis] > INT32_MAX ||
        __builtin_mul_overflow(bytes, shape[axis], &bytes))
      return refuse(computation, "it allocates a shape that is negative or too large");
    if (extents[axis] >= 0 && extents[axis] != shape[axis])
      return refuse(computation, "it allocates another shape than it described");
    extents[axis] = shape[axis];
  }
  output->tensor.data = ingot_rt_buffer(computation->instance, (int32_t)output->buffer, bytes);
  if (!output->tensor.data)
    computation->status = INGOT_OUT_OF_MEMORY;
  return output->tensor.data;
}

ingot_status ingot_rt_compute(ingot_instance *instance, int32_t number,
                              const ingot_op_tensor *const *inputs,
                              const ingot_op_tensor *const *outputs, int32_t step) {
  const struct ingot_custom_node *entry = ingot_rt_program.custom->nodes[number];
  char buffer[INGOT_OP_MESSAGE_BYTES] = "";
  struct ingot_computation computation = {
      {entry->node, buffer, inputs, outputs, allocate, parallel_for, instance->options.threads},
      instance,
      entry};

  /* A profile counts the whole operator, and not its launches again. */
  int64_t *nanoseconds = instance->step_nanoseconds;
  int64_t start = nanoseconds ? ingot_rt_nanoseconds() : 0;
  instance->step_nanoseconds = NULL;
  computation.is_timed = nanoseconds != NULL;
  void *state = instance->custom->states[number];
  if (ingot_rt_program.device)
    ingot_rt_program.device->compute(&computation, state);
  else
    computation.message = entry->op->compute_cpu(state, &computation.call);
  const char *message = computation.message;
  instance->step_nanoseconds = nanoseconds;
  if (nanoseconds)
    ingot_rt_charge_step(instance, step, start);

  if (computation.status != INGOT_OK)
    return computation.status;
  for (int64_t i = 0; !message && i < entry->node->output_count; ++i)
    if (output_of(&computation.call, i)->buffer >= 0 && !outputs[i]->data)
      message = "it did not allocate an output with an unknown extent";
  return message ? fail(instance, entry, message) : INGOT_OK;
}
