/* A library that was compiled under the name `model`. */
#include "caller.h"
#include "runtime/ingot.h"

#include <dlfcn.h>

static const ingot_model *model;
static ingot_instance *instance;
static int64_t dims[MAX_RANK];
static const void *input_pointers[MAX_TENSORS];
static void *output_pointers[MAX_TENSORS];

const char *engine_open(const char *path, int threads, const struct tensors *inputs,
                        const struct tensors *outputs) {
  void *library = dlopen(path, RTLD_NOW);
  const ingot_model *(*describe)(void) =
      library ? (const ingot_model *(*)(void))dlsym(library, "model_model") : NULL;
  if (!describe)
    fail(dlerror());
  model = describe();
  const ingot_entry_info *entry = model->entries[0];
  if (entry->dimension_count > MAX_RANK || entry->input_count != inputs->count ||
      entry->output_count != outputs->count)
    fail("the library takes other arguments");
  ingot_options options = {.size = sizeof options, .threads = threads};
  if (model->create(&options, &instance) != INGOT_OK)
    fail(model->error(NULL));

  for (int i = 0; i < inputs->count; ++i) {
    input_pointers[i] = inputs->items[i].data;
    for (int64_t axis = 0; axis < entry->inputs[i]->rank; ++axis)
      if (entry->inputs[i]->axes[axis]->dimension >= 0)
        dims[entry->inputs[i]->axes[axis]->dimension] = inputs->items[i].shape[axis];
  }
  for (int i = 0; i < outputs->count; ++i) {
    if (entry->outputs[i]->owned_by_instance)
      fail("an output's shape depends on data");
    output_pointers[i] = outputs->items[i].data;
  }
  return "";
}

void engine_run(void) {
  if (model->run(instance, 0, dims, input_pointers, output_pointers) != INGOT_OK)
    fail(model->error(instance));
}
