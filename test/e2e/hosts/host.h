/* What the programs of this folder share. Each uses any library named `model` by its descriptor. */
#ifndef INGOT_TEST_HOST_H
#define INGOT_TEST_HOST_H

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier, readability-identifier-naming) */

#include "runtime/ingot.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static inline void check(bool holds, const char *condition, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d failed: %s\n", line, condition);
  _exit(1);
}

static inline const ingot_model *model_of(void *library) {
  CHECK(library != NULL);
  return ((const ingot_model *(*)(void))dlsym(library, "model_model"))();
}

static inline const ingot_model *load(const char *path) { return model_of(dlopen(path, RTLD_NOW)); }

static inline ingot_instance *create(const ingot_model *model, int64_t threads) {
  ingot_instance *instance = NULL;
  ingot_options options = {.size = sizeof options, .threads = threads};
  CHECK(model->create(&options, &instance) == INGOT_OK);
  return instance;
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, argument) == 0);
  return thread;
}

/* A number from /proc/self/status, such as "Threads:". */
static inline long status_of(const char *field) {
  char text[8192] = "";
  FILE *file = fopen("/proc/self/status", "r");
  CHECK(file && fread(text, 1, sizeof text - 1, file) > 0 && strstr(text, field));
  fclose(file);
  return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

static inline size_t bytes_of(const ingot_tensor_info *tensor, const int64_t *extents) {
  size_t bytes = tensor->element_bytes;
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= extents[axis];
  return bytes;
}

/* Floats between -1 and 1, or integers that are all 1. */
static inline void *make_value(const ingot_tensor_info *tensor, const int64_t *extents) {
  size_t bytes = bytes_of(tensor, extents);
  char *data = calloc(bytes + 1, 1);
  for (size_t i = 0; i < bytes / tensor->element_bytes; ++i) {
    if (tensor->element == INGOT_F32)
      ((float *)data)[i] = (float)((int)(i % 101) - 50) / 61;
    else
      data[i * tensor->element_bytes] = 1;
  }
  return data;
}

enum { MOST_TENSORS = 32 };

/* The arguments for the first entry, and a value for the first settable parameter. */
struct call {
  const ingot_model *model;
  int64_t dims[MOST_TENSORS];
  const void *inputs[MOST_TENSORS];
  void *outputs[MOST_TENSORS];
  ingot_shape shapes[MOST_TENSORS];
  int64_t parameter_shape[INGOT_MAX_RANK];
  void *parameter;
};

/* Every dynamic dimension is `extent`. */
static inline struct call *prepare(const ingot_model *model, int64_t extent) {
  const ingot_entry_info *entry = model->entries[0];
  CHECK(entry->input_count <= MOST_TENSORS && entry->output_count <= MOST_TENSORS);
  struct call *call = calloc(1, sizeof *call);
  call->model = model;
  for (int64_t i = 0; i < entry->dimension_count; ++i)
    call->dims[i] = extent;
  for (int64_t i = 0; i < entry->input_count; ++i) {
    const ingot_tensor_info *input = entry->inputs[i];
    int64_t extents[INGOT_MAX_RANK] = {0};
    for (int64_t axis = 0; axis < input->rank; ++axis)
      extents[axis] = input->axes[axis]->extent < 0 ? extent : input->axes[axis]->extent;
    call->inputs[i] = make_value(input, extents);
  }
  ingot_instance *instance = create(model, 1);
  CHECK(model->shapes(instance, 0, call->dims, call->shapes, NULL) == INGOT_OK);
  model->destroy(instance);
  for (int64_t i = 0; i < entry->output_count; ++i)
    call->outputs[i] = entry->outputs[i]->owned_by_instance
                           ? malloc(sizeof(ingot_tensor))
                           : make_value(entry->outputs[i], call->shapes[i].extents);
  if (model->parameter_count > 0) {
    for (int64_t axis = 0; axis < model->parameters[0]->rank; ++axis)
      call->parameter_shape[axis] = model->parameters[0]->axes[axis]->extent;
    call->parameter = make_value(model->parameters[0], call->parameter_shape);
  }
  return call;
}

static inline ingot_status run(const struct call *call, ingot_instance *instance) {
  return call->model->run(instance, 0, call->dims, call->inputs, call->outputs);
}

static inline ingot_status set_parameter(const struct call *call, ingot_instance *instance) {
  if (!call->parameter)
    return INGOT_OK;
  const ingot_tensor_info *info = call->model->parameters[0];
  return call->model->set_parameter(instance, info->name, info->element, info->rank,
                                    call->parameter_shape, call->parameter);
}

/* A hash of the last call's outputs. It clears them, so that the next call has to write its own. */
static inline uint64_t take_outputs(const struct call *call) {
  const ingot_entry_info *entry = call->model->entries[0];
  uint64_t hash = 0;
  for (int64_t i = 0; i < entry->output_count; ++i) {
    const ingot_tensor *owned = entry->outputs[i]->owned_by_instance ? call->outputs[i] : NULL;
    const unsigned char *data = owned ? owned->data : call->outputs[i];
    size_t bytes = bytes_of(entry->outputs[i], owned ? owned->shape : call->shapes[i].extents);
    for (size_t at = 0; at < bytes; ++at)
      hash = (hash * 1099511628211U) + data[at] + 1;
    memset(call->outputs[i], 0, owned ? sizeof *owned : bytes);
  }
  return hash;
}

/* The outputs of a call from fresh states. */
static inline uint64_t answer(const struct call *call, ingot_instance *instance) {
  CHECK(call->model->reset_state(instance, NULL) == INGOT_OK);
  CHECK(run(call, instance) == INGOT_OK);
  return take_outputs(call);
}

/* An instance's whole life. */
static inline uint64_t live_once(const struct call *call, int64_t threads) {
  ingot_instance *instance = create(call->model, threads);
  ingot_instance *copy = NULL;
  CHECK(set_parameter(call, instance) == INGOT_OK);
  CHECK(call->model->clone(instance, &copy) == INGOT_OK);
  call->model->destroy(instance);
  uint64_t hash = answer(call, copy);
  call->model->destroy(copy);
  return hash;
}

#endif
