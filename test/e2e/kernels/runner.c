/* Calls a library named `model` under conditions that show stray accesses: every tensor and every
 * allocation touches a page that faults, and starts out as NaNs.
 *
 *   runner LIBRARY CALLS THREADS start|end < calls > results
 *
 * A call is each input's extents and elements, and its result is the same for each output. Extents
 * are int64. Given only a library, it lists each step's nodes with the step's description. */
#include "runtime/ingot.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int touches_end;

static void require(int holds, const char *complaint) {
  if (holds)
    return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

static void *allocate(void *context, size_t bytes, size_t alignment) {
  size_t page = sysconf(_SC_PAGESIZE);
  size_t usable = (bytes + alignment + page - 1) / page * page;
  char *map = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(map != MAP_FAILED && mprotect(map + page, usable, PROT_READ | PROT_WRITE) == 0,
          "out of memory");
  char *start = memset(map + page, 0xFF, usable);
  char *block = touches_end ? start + usable - bytes : start + alignment - 1;
  return block - (uintptr_t)block % alignment;
}

/* The process is short-lived, and keeping memory means that none is handed out twice. */
static void release(void *context, void *memory) {}

static void *read_input(const ingot_tensor_info *tensor, int64_t *dims) {
  size_t bytes = tensor->element_bytes;
  for (int64_t i = 0; i < tensor->rank; ++i) {
    const ingot_axis_info *axis = tensor->axes[i];
    int64_t extent = 0;
    require(fread(&extent, sizeof extent, 1, stdin) == 1, "an extent is missing");
    if (axis->dimension >= 0)
      dims[axis->dimension] = extent;
    bytes *= extent;
  }
  char *data = allocate(NULL, bytes, tensor->element_bytes);
  require(fread(data, 1, bytes, stdin) == bytes, "an input is cut short");
  size_t ahead = (uintptr_t)data % sysconf(_SC_PAGESIZE);
  require(bytes == 0 || mprotect(data - ahead, ahead + bytes, PROT_READ) == 0, "mprotect failed");
  return data;
}

static size_t bytes_of(const ingot_shape *shape, const ingot_tensor_info *tensor) {
  size_t bytes = tensor->element_bytes;
  for (int64_t axis = 0; axis < shape->rank; ++axis)
    bytes *= shape->extents[axis];
  return bytes;
}

static void call(const ingot_model *model, ingot_instance *instance) {
  const ingot_entry_info *entry = model->entries[0];
  int64_t dims[entry->dimension_count + 1];
  const void *inputs[entry->input_count + 1];
  void *outputs[entry->output_count];
  ingot_shape shapes[entry->output_count];
  ingot_tensor owned[entry->output_count];
  int64_t arena_bytes = 0;

  for (int64_t i = 0; i < entry->input_count; ++i)
    inputs[i] = read_input(entry->inputs[i], dims);
  ingot_status status = model->shapes(instance, 0, dims, shapes, &arena_bytes);
  require(status == INGOT_OK, model->error(instance));
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const ingot_tensor_info *tensor = entry->outputs[i];
    outputs[i] = tensor->owned_by_instance
                     ? &owned[i]
                     : allocate(NULL, bytes_of(&shapes[i], tensor), tensor->element_bytes);
  }
  status = model->run(instance, 0, dims, inputs, outputs);
  if (status != INGOT_OK) {
    fprintf(stderr, "status %d: %s\n", status, model->error(instance));
    exit(1);
  }
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const void *data = outputs[i];
    if (entry->outputs[i]->owned_by_instance) {
      data = owned[i].data;
      memcpy(shapes[i].extents, owned[i].shape, owned[i].rank * sizeof(int64_t));
    }
    fwrite(shapes[i].extents, sizeof(int64_t), shapes[i].rank, stdout);
    fwrite(data, 1, bytes_of(&shapes[i], entry->outputs[i]), stdout);
  }
}

static void list_steps(const ingot_model *model) {
  for (int64_t i = 0; i < model->step_count; ++i)
    for (int64_t j = 0; j < model->steps[i]->node_count; ++j)
      printf("%s %s\n", model->steps[i]->nodes[j], model->steps[i]->description);
}

int main(int argc, char **argv) {
  require(argc == 2 || argc == 5, "usage: runner LIBRARY [CALLS THREADS start|end]");
  void *library = dlopen(argv[1], RTLD_NOW);
  require(library != NULL, dlerror());
  const ingot_model *model = ((const ingot_model *(*)(void))dlsym(library, "model_model"))();
  if (argc == 2) {
    list_steps(model);
    return 0;
  }
  touches_end = strcmp(argv[4], "end") == 0;

  ingot_options options = {.size = sizeof options,
                           .threads = strtol(argv[3], NULL, 10),
                           .allocate = allocate,
                           .release = release};
  ingot_instance *instance = NULL;
  ingot_status status = model->create(&options, &instance);
  require(status == INGOT_OK, model->error(NULL));
  for (long calls = strtol(argv[2], NULL, 10); calls > 0; --calls)
    call(model, instance);
  model->destroy(instance);
  return 0;
}
