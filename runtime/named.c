/* Reading and writing states and parameters by name: the checks that they share. */
#include "runtime/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* How many characters differ, apart from a shared start and a shared end. */
static size_t difference(const char *a, const char *b) {
  for (; *a && *a == *b; ++a)
    ++b;
  size_t a_length = strlen(a);
  size_t b_length = strlen(b);
  for (; a_length > 0 && b_length > 0 && a[a_length - 1] == b[b_length - 1]; --a_length)
    --b_length;
  return a_length + b_length;
}

static ingot_status refuse_name(ingot_instance *instance, const struct ingot_named_list *list,
                                const char *name) {
  char all[200];
  size_t used = 0;
  const char *nearest = list->tensors[0]->name;
  for (int64_t i = 0; i < list->count; ++i) {
    const char *known = list->tensors[i]->name;
    if (used < sizeof all)
      used += snprintf(all + used, sizeof all - used, "%s'%s'", i > 0 ? ", " : "", known);
    if (difference(name, known) < difference(name, nearest))
      nearest = known;
  }
  if (used < sizeof all)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT,
                          "there is no %s '%.200s'; the library has %s", list->kind, name, all);
  return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT,
                        "there is no %s '%.200s'; the nearest of the library's %" PRId64 " is '%s'",
                        list->kind, name, list->count, nearest);
}

static ingot_status find_name(ingot_instance *instance, const struct ingot_named_list *list,
                              const char *name, int64_t *index) {
  if (!name)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "the %s's name is null", list->kind);
  for (*index = 0; *index < list->count; ++*index)
    if (strcmp(name, list->tensors[*index]->name) == 0)
      return INGOT_OK;
  return refuse_name(instance, list, name);
}

static const char *element_name(int64_t element) {
  static const char names[][11] = {"bool",     "int8",    "int16",   "int32",     "int64",
                                   "uint8",    "uint16",  "uint32",  "uint64",    "float16",
                                   "bfloat16", "float32", "float64", "complex64", "complex128"};
  return element >= 0 && element <= INGOT_C128 ? names[element] : "an unknown type";
}

static ingot_status check_extent(ingot_instance *instance, const char *kind,
                                 const ingot_tensor_info *tensor, int64_t axis, int64_t extent) {
  const ingot_axis_info *info = tensor->axes[axis];
  if (info->extent >= 0 && extent != info->extent)
    return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                          "%s '%s' has the extent %" PRId64 " on axis %" PRId64 ", but %" PRId64
                          " was given",
                          kind, tensor->name, info->extent, axis, extent);
  int64_t max =
      info->dimension >= 0 ? ingot_rt_model.state_dimensions[info->dimension]->max : INT64_MAX;
  if (extent < 0 || extent > max)
    return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                          "%s '%s' takes an extent of 0 to %" PRId64 " on axis %" PRId64
                          " (%s), but %" PRId64 " was given",
                          kind, tensor->name, max, axis, info->text, extent);
  return INGOT_OK;
}

static ingot_status check_value(ingot_instance *instance, const char *kind,
                                const ingot_tensor_info *tensor, int64_t element, int64_t rank,
                                const int64_t *shape, const void *data) {
  if (element != tensor->element)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "%s '%s' is %s, but %s was given", kind,
                          tensor->name, element_name(tensor->element), element_name(element));
  if (rank != tensor->rank)
    return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                          "%s '%s' has rank %" PRId64 ", but rank %" PRId64 " was given", kind,
                          tensor->name, tensor->rank, rank);
  if (!shape && rank > 0)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "the shape for %s '%s' is null", kind,
                          tensor->name);
  /* Strides must fit even where another axis is empty. */
  int64_t bytes = tensor->element_bytes;
  bool is_empty = false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    ingot_status status = check_extent(instance, kind, tensor, axis, shape[axis]);
    if (status != INGOT_OK)
      return status;
    if (shape[axis] == 0)
      is_empty = true;
    else if (__builtin_mul_overflow(bytes, shape[axis], &bytes))
      return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                            "this shape gives %s '%s' an impossible size", kind, tensor->name);
  }
  if (!data && !is_empty)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT, "the data for %s '%s' is null", kind,
                          tensor->name);
  return INGOT_OK;
}

const struct ingot_named_checks ingot_rt_named_checks = {find_name, check_value};

/* Every library holds the rest. */

static ingot_status find(ingot_instance *instance, int part, const char *name,
                         struct ingot_named_list *list, int64_t *index) {
  const ingot_model *model = &ingot_rt_model;
  bool is_state = part == INGOT_PART_STATE;
  *list = is_state ? (struct ingot_named_list){"state", model->state_count, model->states}
                   : (struct ingot_named_list){"settable parameter", model->parameter_count,
                                               model->parameters};
  ingot_status status = ingot_rt_check_instance(instance);
  if (status != INGOT_OK)
    return status;
  if (list->count == 0)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT,
                          "this library has no %s; compile the model with %s", list->kind,
                          is_state ? "--state" : "--settable");
  return ingot_rt_program.named_checks->find(instance, list, name, index);
}

static ingot_status write_named(ingot_instance *instance, const char *name, int64_t element,
                                int64_t rank, const int64_t *shape, const void *data, int part) {
  struct ingot_named_list list;
  int64_t index = 0;
  ingot_status status = find(instance, part, name, &list, &index);
  if (status == INGOT_OK)
    status = ingot_rt_program.named_checks->check_value(instance, list.kind, list.tensors[index],
                                                        element, rank, shape, data);
  if (status != INGOT_OK)
    return status;
  return ingot_rt_program.parts[part]->write(instance, index, shape, data);
}

ingot_status ingot_rt_set_parameter(ingot_instance *instance, const char *name, int64_t element,
                                    int64_t rank, const int64_t *shape, const void *data) {
  return write_named(instance, name, element, rank, shape, data, INGOT_PART_SETTERS);
}

ingot_status ingot_rt_set_state(ingot_instance *instance, const char *name, int64_t element,
                                int64_t rank, const int64_t *shape, const void *data) {
  return write_named(instance, name, element, rank, shape, data, INGOT_PART_STATE);
}

ingot_status ingot_rt_get_state(ingot_instance *instance, const char *name, ingot_shape *shape,
                                void *data, size_t capacity_bytes) {
  struct ingot_named_list list;
  int64_t index = 0;
  ingot_status status = find(instance, INGOT_PART_STATE, name, &list, &index);
  if (status != INGOT_OK)
    return status;
  const struct ingot_part *part = ingot_rt_program.parts[INGOT_PART_STATE];
  ingot_shape held = {.rank = list.tensors[index]->rank};
  part->measure(instance, index, held.extents);
  if (shape)
    *shape = held;
  size_t bytes = list.tensors[index]->element_bytes;
  for (int64_t axis = 0; axis < held.rank; ++axis)
    bytes *= held.extents[axis];
  if (!data || bytes == 0)
    return INGOT_OK;
  if (capacity_bytes < bytes)
    return ingot_rt_failf(instance, INGOT_INVALID_ARGUMENT,
                          "state '%s' has %zu bytes, but there is room for %zu", name, bytes,
                          capacity_bytes);
  return part->read(instance, index, data);
}

ingot_status ingot_rt_reset_state(ingot_instance *instance, const char *name) {
  if (name) {
    struct ingot_named_list list;
    int64_t index = 0;
    ingot_status status = find(instance, INGOT_PART_STATE, name, &list, &index);
    return status == INGOT_OK ? ingot_rt_program.parts[INGOT_PART_STATE]->reset(instance, index)
                              : status;
  }
  /* Custom operators go first, since making their new state may fail. */
  ingot_status status = ingot_rt_check_instance(instance);
  for (int i = INGOT_PART_COUNT - 1; i >= 0 && status == INGOT_OK; --i) {
    const struct ingot_part *part = ingot_rt_program.parts[i];
    if (part && part->reset)
      status = part->reset(instance, -1);
  }
  return status;
}
