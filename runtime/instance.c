/* Creating and destroying instances. */
#include "runtime/device.h"
#include "runtime/processors.h"

#include <string.h>

static bool is_zero(const char *bytes, size_t begin, size_t end) {
  for (size_t i = begin; i < end; ++i)
    if (bytes[i] != 0)
      return false;
  return true;
}

/* Returns what is wrong with the options, or null. */
static const char *read_options(const ingot_options *given, ingot_options *options) {
  *options = (ingot_options){0};
  /* Every caller passes this much. Options that are added after it may be left out. */
  const size_t first_size = offsetof(ingot_options, verify_weights) + sizeof given->verify_weights;
  if (given && (given->size || !is_zero((const char *)given, 0, first_size))) {
    if (given->size < first_size || given->size > 4096)
      return "options.size must be sizeof(ingot_options)";
    if (!is_zero((const char *)given, sizeof *given, given->size))
      return "an option is set that is newer than this library; compile the model again";
    memcpy(options, given, given->size < sizeof *given ? given->size : sizeof *given);
  }
  options->size = sizeof *options;
  if (options->threads < 0)
    return "options.threads is negative";
  if (!options->allocate != !options->release)
    return "options.allocate and options.release must be given together";
  if (!ingot_rt_program.map_weights && (options->weights_path || options->verify_weights))
    return "this library holds its weights, so there is no weights file to read or verify";
  if (!ingot_rt_program.device && (options->device || options->stream))
    return "this library runs on the CPU, so it takes no device or stream";
  if (options->device < 0)
    return "options.device is negative";
  if (options->threads == 0)
    options->threads = ingot_rt_processors();
  if (options->threads > INGOT_MAX_THREADS)
    options->threads = INGOT_MAX_THREADS;
  return NULL;
}

static int64_t plan_result_count(const ingot_entry_info *entry) {
  int64_t count = INGOT_PLAN_EXTENTS;
  for (int64_t i = 0; i < entry->output_count; ++i)
    count += entry->outputs[i]->rank;
  return count;
}

static void lay_out(struct ingot_carver *carver, const ingot_options *options) {
  ingot_instance *instance = ingot_rt_carve(carver, 1, sizeof *instance);
  ingot_instance layout = {.options = *options, .code = ingot_rt_chosen_version()->entries};
  layout.lanes = ingot_rt_carve(carver, options->threads, sizeof *layout.lanes);
  layout.buffers = ingot_rt_carve(carver, ingot_rt_program.buffer_count, sizeof *layout.buffers);
  layout.plans = ingot_rt_carve(carver, ingot_rt_model.entry_count, sizeof *layout.plans);
  for (int64_t i = 0; i < ingot_rt_model.entry_count; ++i) {
    const ingot_entry_info *entry = ingot_rt_model.entries[i];
    struct ingot_plan plan = {0};
    plan.dims = ingot_rt_carve(carver, entry->dimension_count, sizeof(int64_t));
    plan.results = ingot_rt_carve(carver, plan_result_count(entry), sizeof(int64_t));
    plan.tensor_bytes =
        ingot_rt_carve(carver, entry->input_count + entry->output_count, sizeof(int64_t));
    if (instance)
      layout.plans[i] = plan;
  }
  if (instance)
    *instance = layout;
}

static ingot_status out_of_memory(void) {
  return ingot_rt_fail_globally(INGOT_OUT_OF_MEMORY, "out of memory for a new instance");
}

static ingot_status attach_weights(ingot_instance *instance, const ingot_instance *original) {
  instance->host_weights = original ? original->host_weights : ingot_rt_program.weights;
  if (!ingot_rt_program.map_weights)
    return INGOT_OK;
  if (original) {
    instance->weights_users = original->weights_users;
    atomic_fetch_add(instance->weights_users, 1);
    return INGOT_OK;
  }
  _Atomic int64_t *users = ingot_rt_allocate(&instance->options, sizeof *users);
  if (!users)
    return out_of_memory();
  ingot_status status = ingot_rt_program.map_weights(&instance->options, &instance->host_weights);
  if (status != INGOT_OK) {
    ingot_rt_release(&instance->options, (void *)users);
    return status;
  }
  atomic_init(users, 1);
  instance->weights_users = users;
  return INGOT_OK;
}

static ingot_status attach_parts(ingot_instance *instance, const ingot_instance *original) {
  ingot_status status = INGOT_OK;
  for (int i = 0; i < INGOT_PART_COUNT && status == INGOT_OK; ++i) {
    const struct ingot_part *part = ingot_rt_program.parts[i];
    if (part && part->attach)
      status = part->attach(instance, original);
  }
  if (status != INGOT_OK)
    ingot_rt_fail_globally(status, "%s", instance->error);
  return status;
}

static ingot_status make_instance(const ingot_options *options, const ingot_instance *original,
                                  ingot_instance **created) {
  struct ingot_carver measure = {0};
  lay_out(&measure, options);
  ingot_instance *instance = ingot_rt_allocate(options, (int64_t)measure.used);
  if (!instance)
    return out_of_memory();
  memset(instance, 0, measure.used);
  lay_out(&(struct ingot_carver){.memory = (char *)instance}, options);
  ingot_status status = attach_weights(instance, original);
  instance->weights = instance->host_weights;
  if (status == INGOT_OK && !original)
    ingot_rt_advise_weights(instance->weights);
  if (status == INGOT_OK)
    status = attach_parts(instance, original);
  if (status == INGOT_OK)
    *created = instance;
  else
    ingot_rt_destroy(instance);
  return status;
}

static ingot_status clear_result(ingot_instance **created) {
  if (!created)
    return ingot_rt_fail_globally(INGOT_INVALID_ARGUMENT, "the place for the new instance is null");
  *created = NULL;
  return INGOT_OK;
}

ingot_status ingot_rt_create(const ingot_options *options, ingot_instance **created) {
  ingot_status status = clear_result(created);
  if (status == INGOT_OK)
    status = ingot_rt_check_features();
  if (status != INGOT_OK)
    return status;
  ingot_options settled;
  const char *fault = read_options(options, &settled);
  if (fault)
    return ingot_rt_fail_globally(INGOT_INVALID_ARGUMENT, "%s", fault);
  return make_instance(&settled, NULL, created);
}

ingot_status ingot_rt_clone(const ingot_instance *instance, ingot_instance **created) {
  ingot_status status = clear_result(created);
  if (status != INGOT_OK)
    return status;
  if (!instance)
    return ingot_rt_fail_globally(INGOT_INVALID_ARGUMENT, "the instance to clone is null");
  return make_instance(&instance->options, instance, created);
}

void ingot_rt_destroy(ingot_instance *instance) {
  if (!instance)
    return;
  for (int64_t i = 0; i < ingot_rt_program.buffer_count; ++i)
    ingot_rt_release_tensor(instance, instance->buffers[i].data);
  if (ingot_rt_program.device)
    ingot_rt_release_tensor(instance, instance->arena);
  for (int i = INGOT_PART_COUNT - 1; i >= 0; --i) {
    const struct ingot_part *part = ingot_rt_program.parts[i];
    if (part && part->detach)
      part->detach(instance);
  }
  ingot_options options = instance->options;
  if (instance->uses_pool)
    ingot_rt_pool_leave(options.threads);
  if (instance->weights_users && atomic_fetch_sub(instance->weights_users, 1) == 1) {
    ingot_rt_program.unmap_weights(instance->host_weights);
    ingot_rt_release(&options, (void *)instance->weights_users);
  }
  ingot_rt_release(&options, instance->larger_scratch.data);
  ingot_rt_release(&options, instance->workspace.data);
  ingot_rt_release(&options, instance);
}

ingot_status ingot_rt_before_call(ingot_instance *instance, int64_t entry) {
  ingot_status status = INGOT_OK;
  for (int i = 0; i < INGOT_PART_COUNT && status == INGOT_OK; ++i) {
    const struct ingot_part *part = ingot_rt_program.parts[i];
    if (part && part->before_call)
      status = part->before_call(instance, entry);
  }
  return status;
}

const ingot_model *ingot_rt_describe(void) { return &ingot_rt_model; }
