/* Checking a call's arguments, planning its memory and running it. */
#include "runtime/device.h"
#include "runtime/float_mode.h"

#include <inttypes.h>

static ingot_status check_dims(ingot_instance *instance, const ingot_entry_info *entry,
                               const int64_t *dims) {
  for (int64_t i = 0; i < entry->dimension_count; ++i) {
    const ingot_dimension_info *dimension = entry->dimensions[i];
    if (dims[i] < dimension->min || dims[i] > dimension->max)
      return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                            "dimension '%s' is %" PRId64 ", outside its range of %" PRId64
                            " to %" PRId64,
                            dimension->name, dims[i], dimension->min, dimension->max);
  }
  return INGOT_OK;
}

static ingot_status count_bytes(ingot_instance *instance, const ingot_tensor_info *tensor,
                                const int64_t *extents, int64_t *bytes) {
  *bytes = tensor->element_bytes;
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    if (extents[axis] < 0 || __builtin_mul_overflow(*bytes, extents[axis], bytes))
      return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                            "these dimensions give '%s' an impossible size", tensor->name);
  return INGOT_OK;
}

static ingot_status measure_inputs(ingot_instance *instance, const ingot_entry_info *entry,
                                   const int64_t *dims, int64_t *bytes) {
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; i < entry->input_count && status == INGOT_OK; ++i) {
    const ingot_tensor_info *input = entry->inputs[i];
    int64_t extents[INGOT_MAX_RANK] = {0};
    for (int64_t axis = 0; axis < input->rank; ++axis) {
      const ingot_axis_info *info = input->axes[axis];
      extents[axis] = info->dimension >= 0 ? dims[info->dimension] : info->extent;
    }
    status = count_bytes(instance, input, extents, &bytes[i]);
  }
  return status;
}

static ingot_status measure_outputs(ingot_instance *instance, const ingot_entry_info *entry,
                                    const int64_t *extents, int64_t *bytes) {
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; i < entry->output_count && status == INGOT_OK; ++i) {
    const ingot_tensor_info *output = entry->outputs[i];
    if (output->owned_by_instance)
      bytes[i] = sizeof(ingot_tensor);
    else
      status = count_bytes(instance, output, extents, &bytes[i]);
    extents += output->rank;
  }
  return status;
}

/* Brings `instance->plans[index]` up to date with `dims`. */
static ingot_status update_plan(ingot_instance *instance, int64_t index, const int64_t *dims) {
  ingot_status status = ingot_rt_check_instance(instance);
  if (status != INGOT_OK)
    return status;
  if (index < 0 || index >= ingot_rt_model.entry_count)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "there is no entry %" PRId64, index);
  const ingot_entry_info *entry = ingot_rt_model.entries[index];
  if (!dims && entry->dimension_count > 0)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "dims is null");

  struct ingot_plan *plan = &instance->plans[index];
  for (int64_t i = 0; i < entry->dimension_count; ++i) {
    if (plan->dims[i] != dims[i])
      plan->valid = false;
    plan->dims[i] = dims[i];
  }
  if (plan->valid)
    return INGOT_OK;

  status = check_dims(instance, entry, plan->dims);
  if (status == INGOT_OK)
    status = measure_inputs(instance, entry, plan->dims, plan->tensor_bytes);
  if (status == INGOT_OK)
    status = instance->code[index]->plan(instance, plan->dims, plan->results);
  if (status == INGOT_OK && !(instance->is_reserving && ingot_rt_program.state))
    status = measure_outputs(instance, entry, plan->results + INGOT_PLAN_EXTENTS,
                             plan->tensor_bytes + entry->input_count);
  /* A plan also depends on the shapes of the states, so it serves only once if there are any. */
  plan->valid = status == INGOT_OK && !ingot_rt_program.state;
  return status;
}

static bool overlap(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes) {
  uintptr_t a_start = (uintptr_t)a;
  uintptr_t b_start = (uintptr_t)b;
  if (a_bytes == 0 || b_bytes == 0)
    return false;
  return a_start <= b_start ? b_start - a_start < (uintptr_t)a_bytes
                            : a_start - b_start < (uintptr_t)b_bytes;
}

static bool overlaps_any(const void *data, int64_t bytes, const struct ingot_block *blocks,
                         int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    if (overlap(data, bytes, blocks[i].data, blocks[i].bytes))
      return true;
  return false;
}

static ingot_status check_pointer(ingot_instance *instance, const char *role,
                                  const ingot_tensor_info *tensor, const void *data,
                                  int64_t bytes) {
  size_t alignment =
      tensor->owned_by_instance ? _Alignof(ingot_tensor) : (size_t)tensor->element_bytes;
  const char *fault = NULL;
  if (bytes == 0)
    return INGOT_OK;
  if (!data)
    fault = "is null";
  else if (((uintptr_t)data & (alignment - 1)) != 0)
    fault = "is not aligned for its type";
  else if (overlaps_any(data, bytes, &instance->workspace, 1) ||
           overlaps_any(data, bytes, instance->buffers, ingot_rt_program.buffer_count))
    fault = "lies in memory that the instance reuses; copy it first";
  else
    return INGOT_OK;
  return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "%s '%s' %s", role, tensor->name, fault);
}

static ingot_status check_tensors(ingot_instance *instance, const ingot_entry_info *entry,
                                  const int64_t *input_bytes, const void *const *inputs,
                                  void *const *outputs) {
  if ((!inputs && entry->input_count > 0) || (!outputs && entry->output_count > 0))
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "a list of tensors is null");
  const int64_t *output_bytes = input_bytes + entry->input_count;
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; i < entry->input_count && status == INGOT_OK; ++i)
    status = check_pointer(instance, "input", entry->inputs[i], inputs[i], input_bytes[i]);
  for (int64_t o = 0; o < entry->output_count && status == INGOT_OK; ++o)
    status = check_pointer(instance, "output", entry->outputs[o], outputs[o], output_bytes[o]);
  if (status != INGOT_OK)
    return status;

  for (int64_t o = 0; o < entry->output_count; ++o) {
    for (int64_t i = 0; i < entry->input_count; ++i)
      if (overlap(outputs[o], output_bytes[o], inputs[i], input_bytes[i]))
        return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "output '%s' overlaps input '%s'",
                              entry->outputs[o]->name, entry->inputs[i]->name);
    for (int64_t other = 0; other < o; ++other)
      if (overlap(outputs[o], output_bytes[o], outputs[other], output_bytes[other]))
        return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "output '%s' overlaps output '%s'",
                              entry->outputs[o]->name, entry->outputs[other]->name);
  }
  return INGOT_OK;
}

static ingot_status make_room(ingot_instance *instance, const struct ingot_plan *plan) {
  return ingot_rt_grow_workspace(instance, plan->results[INGOT_PLAN_ARENA],
                                 plan->results[INGOT_PLAN_SCRATCH]);
}

ingot_status ingot_rt_shapes(ingot_instance *instance, int64_t entry, const int64_t *dims,
                             ingot_shape *outputs, int64_t *arena_bytes) {
  ingot_status status = update_plan(instance, entry, dims);
  if (status != INGOT_OK)
    return status;
  const ingot_entry_info *info = ingot_rt_model.entries[entry];
  const int64_t *results = instance->plans[entry].results;
  if (arena_bytes)
    *arena_bytes = results[INGOT_PLAN_ARENA];
  const int64_t *extent = results + INGOT_PLAN_EXTENTS;
  for (int64_t i = 0; outputs && i < info->output_count; ++i) {
    outputs[i] = (ingot_shape){.rank = info->outputs[i]->rank};
    for (int64_t axis = 0; axis < outputs[i].rank; ++axis)
      outputs[i].extents[axis] = *extent++;
  }
  return INGOT_OK;
}

static bool reaches_every_maximum(const ingot_entry_info *entry, const int64_t *dims) {
  for (int64_t i = 0; i < entry->dimension_count; ++i)
    if (entry->dimensions[i]->max < INT32_MAX && dims[i] < entry->dimensions[i]->max)
      return false;
  return true;
}

ingot_status ingot_rt_reserve(ingot_instance *instance, int64_t entry, const int64_t *dims) {
  ingot_status status = ingot_rt_check_instance(instance);
  if (status != INGOT_OK)
    return status;
  instance->is_reserving = true;
  status = update_plan(instance, entry, dims);
  instance->is_reserving = false;
  if (status != INGOT_OK)
    return status;
  /* Deriving from new parameters allocates. */
  const struct ingot_part *setters = ingot_rt_program.parts[INGOT_PART_SETTERS];
  status = setters ? setters->before_call(instance, entry) : INGOT_OK;
  if (status != INGOT_OK)
    return status;
  /* A tensor may be largest at smaller extents, as padding up to a fixed length is. */
  const ingot_entry_info *info = ingot_rt_model.entries[entry];
  if (info->max_arena_bytes >= 0 && reaches_every_maximum(info, dims))
    status = ingot_rt_grow_workspace(instance, info->max_arena_bytes, info->max_scratch_bytes);
  if (status == INGOT_OK)
    status = make_room(instance, &instance->plans[entry]);
  if (status == INGOT_OK && ingot_rt_program.device)
    return ingot_rt_program.device->reserve(instance, entry);
  if (status == INGOT_OK)
    ingot_rt_start_threads(instance);
  return status;
}

ingot_status ingot_rt_reserve_all(ingot_instance *instance, const int64_t *const *dims) {
  ingot_status status = ingot_rt_check_instance(instance);
  int64_t count = ingot_rt_model.entry_count;
  for (int64_t i = 0; i < count && status == INGOT_OK; ++i)
    if (dims[i] || count == 1 || ingot_rt_model.entries[i]->dimension_count == 0)
      status = ingot_rt_reserve(instance, i, dims[i]);
  return status;
}

ingot_status ingot_rt_run(ingot_instance *instance, int64_t entry, const int64_t *dims,
                          const void *const *inputs, void *const *outputs) {
  ingot_status status = update_plan(instance, entry, dims);
  if (status != INGOT_OK)
    return status;
  const struct ingot_plan *plan = &instance->plans[entry];
  status =
      check_tensors(instance, ingot_rt_model.entries[entry], plan->tensor_bytes, inputs, outputs);
  if (status == INGOT_OK)
    status = ingot_rt_before_call(instance, entry);
  if (status == INGOT_OK)
    status = make_room(instance, plan);
  if (status != INGOT_OK)
    return status;
  struct ingot_saved_float_mode callers_mode;
  ingot_rt_mask_traps(&callers_mode);
  ingot_rt_begin_launches(instance);
  if (ingot_rt_program.device)
    status = ingot_rt_program.device->run(instance, entry, inputs, outputs);
  else
    status = instance->code[entry]->run(instance, plan->dims, inputs, outputs, instance->arena,
                                        instance->weights);
  ingot_rt_end_launches(instance);
  ingot_rt_leave_float_mode(&callers_mode);
  if (ingot_rt_program.state)
    ingot_rt_program.parts[INGOT_PART_STATE]->after_call(instance, status == INGOT_OK);
  return status;
}
