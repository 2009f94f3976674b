/* An instance's life on a GPU, and bringing a call's tensors there and back. */
#include "runtime/cuda/instance.h"

#include <string.h>

static int64_t most_tensors(void) {
  int64_t most = 0;
  for (int64_t i = 0; i < ingot_rt_model.entry_count; ++i) {
    const ingot_entry_info *entry = ingot_rt_model.entries[i];
    if (entry->input_count + entry->output_count > most)
      most = entry->input_count + entry->output_count;
  }
  return most;
}

static int64_t flag_bytes(void) { return (ingot_rt_model.step_count + 1) * 8; }

static void lay_out(struct ingot_carver *carver) {
  int64_t host_copies = ingot_rt_program.cuda->host_copy_count;
  struct ingot_cuda *cuda = ingot_rt_carve(carver, 1, sizeof *cuda);
  struct ingot_cuda layout = {0};
  layout.queue = ingot_rt_carve(carver, INGOT_CUDA_QUEUE_WORDS, sizeof *layout.queue);
  layout.kept = ingot_rt_carve(carver, INGOT_CUDA_KEPT_WORDS, sizeof *layout.kept);
  layout.host_flags = ingot_rt_carve(carver, flag_bytes(), 1);
  layout.tensors = (void **)ingot_rt_carve(carver, most_tensors(), sizeof *layout.tensors);
  layout.tensor_copies = ingot_rt_carve(carver, most_tensors(), sizeof *layout.tensor_copies);
  layout.host_copies = ingot_rt_carve(carver, host_copies, sizeof *layout.host_copies);
  layout.origins = (void **)ingot_rt_carve(carver, host_copies, sizeof *layout.origins);
  if (cuda)
    *cuda = layout;
}

static ingot_status attach(ingot_instance *instance, const ingot_instance *original) {
  struct ingot_carver measure = {0};
  lay_out(&measure);
  struct ingot_cuda *cuda = ingot_rt_allocate_plain(&instance->options, (int64_t)measure.used);
  if (!cuda)
    return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY, "out of memory for a new instance");
  instance->cuda = memset(cuda, 0, measure.used);
  lay_out(&(struct ingot_carver){.memory = (char *)cuda});

  if (ingot_rt_cuda_join(instance) != INGOT_OK)
    return cuda->status;
  instance->weights = (const char *)(uintptr_t)cuda->gpu->weights;
  cuda->flags = ingot_rt_cuda_allocate(instance, flag_bytes());
  if (cuda->flags)
    ingot_rt_cuda_copy(instance, cuda->flags, NULL, flag_bytes());
  return ingot_rt_cuda_settle(instance, INGOT_OK);
}

static void detach(ingot_instance *instance) {
  struct ingot_cuda *cuda = instance->cuda;
  if (cuda && cuda->gpu) {
    ingot_rt_cuda_release(instance, cuda->flags);
    ingot_rt_cuda_release(instance, cuda->detour.data);
    for (int64_t i = 0; i < most_tensors(); ++i)
      ingot_rt_cuda_release(instance, cuda->tensor_copies[i].data);
    for (int64_t i = 0; i < ingot_rt_program.cuda->host_copy_count; ++i)
      ingot_rt_release(&instance->options, cuda->host_copies[i].data);
    ingot_rt_cuda_forget_replays(instance);
    ingot_rt_cuda_part_from(instance);
  }
  ingot_rt_release(&instance->options, cuda);
}

static bool is_owned_by_instance(const ingot_entry_info *entry, int64_t position) {
  return position >= entry->input_count &&
         entry->outputs[position - entry->input_count]->owned_by_instance;
}

static ingot_status reserve(ingot_instance *instance, int64_t index) {
  const ingot_entry_info *entry = ingot_rt_model.entries[index];
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; i < entry->input_count + entry->output_count && status == INGOT_OK; ++i)
    if (!is_owned_by_instance(entry, i))
      status = ingot_rt_grow(instance, &instance->cuda->tensor_copies[i],
                             instance->plans[index].tensor_bytes[i], false);
  /* Conditions and sizes come to the host through the first copy. */
  if (status == INGOT_OK && ingot_rt_program.cuda->host_copy_count > 0)
    ingot_rt_cuda_download(instance, 0, NULL, sizeof(int64_t));
  return ingot_rt_cuda_take_status(instance, status);
}

/* Finds the kernels a place for the caller's tensor. Returns whether it is on the host. */
static bool place(ingot_instance *instance, int64_t position, const void *given, int64_t bytes,
                  bool is_input) {
  struct ingot_cuda *cuda = instance->cuda;
  struct ingot_block *copy = &cuda->tensor_copies[position];
  bool is_on_gpu = bytes > 0 && ingot_rt_cuda_is_on_gpu(instance, given);
  cuda->tensors[position] = (void *)given;
  if (is_on_gpu && (uintptr_t)given % INGOT_CUDA_ALIGNMENT == 0)
    return false;
  ingot_status status = cuda->status ? cuda->status : ingot_rt_grow(instance, copy, bytes, false);
  if (status != INGOT_OK) {
    cuda->status = status;
    return false;
  }
  cuda->tensors[position] = copy->data;
  if (is_input && is_on_gpu)
    ingot_rt_cuda_copy(instance, copy->data, given, bytes);
  else if (is_input)
    ingot_rt_cuda_send(instance, copy->data, given, bytes);
  return bytes > 0 && !is_on_gpu;
}

static void hand_back(ingot_instance *instance, void *given, const void *used, int64_t bytes) {
  if (given == used || bytes == 0)
    return;
  if (ingot_rt_cuda_is_on_gpu(instance, given))
    ingot_rt_cuda_copy(instance, given, used, bytes);
  else
    ingot_rt_cuda_fetch(instance, given, used, bytes);
}

static ingot_status run(ingot_instance *instance, int64_t index, const void *const *inputs,
                        void *const *outputs) {
  struct ingot_cuda *cuda = instance->cuda;
  const ingot_entry_info *entry = ingot_rt_model.entries[index];
  const struct ingot_plan *plan = &instance->plans[index];
  int64_t first_output = entry->input_count;
  bool uses_host = false;
  for (int64_t i = 0; i < first_output + entry->output_count; ++i) {
    const void *given = i < first_output ? inputs[i] : outputs[i - first_output];
    if (is_owned_by_instance(entry, i))
      cuda->tensors[i] = (void *)given;
    else
      uses_host |= place(instance, i, given, plan->tensor_bytes[i], i < first_output);
  }

  ingot_status status = cuda->status;
  if (status == INGOT_OK)
    status = instance->code[index]->run(instance, plan->dims, (const void *const *)cuda->tensors,
                                        cuda->tensors + first_output, instance->arena,
                                        instance->weights);
  for (int64_t i = first_output; i < first_output + entry->output_count && status == INGOT_OK; ++i)
    hand_back(instance, outputs[i - first_output], cuda->tensors[i], plan->tensor_bytes[i]);

  if (uses_host || cuda->has_unread_flags || status != INGOT_OK)
    return ingot_rt_cuda_settle(instance, status);
  ingot_rt_cuda_flush(instance);
  return ingot_rt_cuda_take_status(instance, status);
}

static ingot_status check_reach(ingot_instance *instance, const void *memory) {
  ingot_rt_cuda_is_on_gpu(instance, memory);
  return ingot_rt_cuda_take_status(instance, INGOT_OK);
}

static ingot_status enter(ingot_instance *instance) {
  ingot_status status = ingot_rt_cuda_enter(instance);
  return status == INGOT_OK ? status : ingot_rt_cuda_take_status(instance, status);
}

const struct ingot_part ingot_rt_cuda_part = {.attach = attach, .detach = detach};

const struct ingot_device ingot_rt_cuda_device = {.allocate = ingot_rt_cuda_allocate,
                                                  .release = ingot_rt_cuda_release,
                                                  .copy = ingot_rt_cuda_copy_rows,
                                                  .exchange = ingot_rt_cuda_exchange,
                                                  .check_reach = check_reach,
                                                  .settle = ingot_rt_cuda_settle,
                                                  .reserve = reserve,
                                                  .run = run,
                                                  .enter = enter,
                                                  .leave = ingot_rt_cuda_leave,
                                                  .compute = ingot_rt_cuda_compute};
