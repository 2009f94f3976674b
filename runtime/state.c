/* Reading, writing and growing states, for generated code and for the caller. */
#include "runtime/state.h"
#include "runtime/device.h"
#include "runtime/services.h"

#include <inttypes.h>
#include <string.h>

struct ingot_state_value {
  struct ingot_block memory;
  /* Until then it is the start value, which is built when a call first needs it. */
  bool is_built;
  int64_t extents[INGOT_MAX_RANK];
  /* The memory is laid out as if `axis` were `room` long. Without room it is dense. */
  int64_t axis;
  int64_t room;
};

/* An instance has one for each parameter.
 * A call only adds to the end of `held`, or writes `spare`, so that a failure can be undone. */
struct ingot_state {
  struct ingot_state_value held;
  struct ingot_state_value spare;
  /* The most bytes that `reserve` has asked for, over all entries. */
  int64_t reserved;
  /* What the running call has done. */
  bool has_built;
  bool has_replaced;
  int64_t appended;
};

static const struct ingot_mutable_parameter *declared(int64_t index) {
  return ingot_rt_program.state->parameters[index];
}

static struct ingot_state_value *latest(struct ingot_state *state) {
  return state->has_replaced ? &state->spare : &state->held;
}

/* Both saturate, and no allocation is that large. */
static int64_t times(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static int64_t count(const int64_t *extents, int64_t begin, int64_t end) {
  int64_t product = 1;
  for (int64_t axis = begin; axis < end; ++axis)
    product = times(product, extents[axis]);
  return product;
}

/* Of one step along `axis`; of the whole tensor for -1. */
static int64_t step_bytes(const ingot_tensor_info *info, const int64_t *extents, int64_t axis) {
  return times(info->element_bytes, count(extents, axis + 1, info->rank));
}

/* Copies a tensor between two layouts of `axis`, which may start at the same address. */
static struct ingot_copy relaid(const ingot_tensor_info *info, const int64_t *extents, int64_t axis,
                                char *to, int64_t to_room, const char *from, int64_t from_room) {
  int64_t step = step_bytes(info, extents, axis);
  int64_t rows = step == 0 || extents[axis] == 0 ? 0 : count(extents, 0, axis);
  return (struct ingot_copy){
      to, from, times(extents[axis], step), rows, times(to_room, step), times(from_room, step)};
}

static struct ingot_copy dense(const ingot_tensor_info *info, const struct ingot_state_value *value,
                               char *to) {
  if (!value->room)
    return ingot_rt_one_row(to, value->memory.data, step_bytes(info, value->extents, -1));
  return relaid(info, value->extents, value->axis, to, value->extents[value->axis],
                value->memory.data, value->room);
}

static ingot_status make_dense(ingot_instance *instance, const ingot_tensor_info *info,
                               struct ingot_state_value *value) {
  ingot_status status = ingot_rt_copy(instance, dense(info, value, value->memory.data));
  if (status == INGOT_OK)
    value->room = 0;
  return status;
}

static struct ingot_copy start_value(const ingot_instance *instance, int64_t index, void *to,
                                     int64_t bytes) {
  int64_t position = declared(index)->initial_position;
  return ingot_rt_one_row(to, position >= 0 ? instance->weights + position : NULL, bytes);
}

/* Makes `value` a dense tensor that is yet to be filled. A failure leaves it as it was. */
static ingot_status reshape(ingot_instance *instance, const ingot_tensor_info *info,
                            struct ingot_state_value *value, const int64_t *extents) {
  ingot_status status =
      ingot_rt_grow(instance, &value->memory, step_bytes(info, extents, -1), false);
  if (status != INGOT_OK)
    return status;
  for (int64_t axis = 0; axis < info->rank; ++axis)
    value->extents[axis] = extents[axis];
  value->is_built = true;
  value->room = 0;
  return INGOT_OK;
}

static ingot_status duplicate(ingot_instance *instance, const ingot_tensor_info *info,
                              struct ingot_state_value *to, const struct ingot_state_value *from) {
  ingot_status status = reshape(instance, info, to, from->extents);
  return status == INGOT_OK ? ingot_rt_copy(instance, dense(info, from, to->memory.data)) : status;
}

int64_t ingot_rt_state_extent(ingot_instance *instance, int32_t index, int32_t axis) {
  const struct ingot_state_value *value = latest(&instance->state[index]);
  return value->is_built ? value->extents[axis] : declared(index)->start_shape[axis];
}

int32_t ingot_rt_check_state(ingot_instance *instance, int32_t index, const int64_t *extents) {
  const ingot_tensor_info *info = declared(index)->info;
  for (int32_t axis = 0; axis < info->rank && !instance->is_reserving; ++axis) {
    int64_t extent = ingot_rt_state_extent(instance, index, axis);
    if (extent >= 0 && extent != extents[axis])
      return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                            "axis %d (%s) of state '%s' is %" PRId64
                            ", but this call needs %" PRId64
                            "; reset the state, or set one of that shape",
                            axis, info->axes[axis]->text, info->name, extent, extents[axis]);
  }
  return INGOT_OK;
}

/* Makes sure that the latest value exists and has these extents. */
static ingot_status build(ingot_instance *instance, int32_t index, const int64_t *extents) {
  struct ingot_state *state = &instance->state[index];
  const ingot_tensor_info *info = declared(index)->info;
  ingot_status status = ingot_rt_check_state(instance, index, extents);
  if (status != INGOT_OK || latest(state)->is_built)
    return status;
  status = reshape(instance, info, &state->held, extents);
  if (status != INGOT_OK)
    return status;
  state->has_built = true;
  return ingot_rt_copy(instance, start_value(instance, index, state->held.memory.data,
                                             step_bytes(info, extents, -1)));
}

int32_t ingot_rt_read_state(ingot_instance *instance, int32_t index, const int64_t *extents,
                            char **data) {
  ingot_status status = build(instance, index, extents);
  if (status != INGOT_OK)
    return status;
  struct ingot_state_value *value = latest(&instance->state[index]);
  *data = value->memory.data;
  return make_dense(instance, declared(index)->info, value);
}

int32_t ingot_rt_copy_state(ingot_instance *instance, int32_t index, const int64_t *extents,
                            char *copy) {
  ingot_status status = build(instance, index, extents);
  if (status != INGOT_OK)
    return status;
  return ingot_rt_copy(instance,
                       dense(declared(index)->info, latest(&instance->state[index]), copy));
}

char *ingot_rt_spare_state(ingot_instance *instance, int32_t index, int64_t bytes) {
  struct ingot_block *memory = &instance->state[index].spare.memory;
  return ingot_rt_grow(instance, memory, bytes, false) == INGOT_OK ? memory->data : NULL;
}

int32_t ingot_rt_write_state(ingot_instance *instance, int32_t index, const int64_t *extents,
                             const char *data) {
  struct ingot_state *state = &instance->state[index];
  const ingot_tensor_info *info = declared(index)->info;
  ingot_status status = reshape(instance, info, &state->spare, extents);
  if (status != INGOT_OK)
    return status;
  state->has_replaced = true;
  return ingot_rt_copy(
      instance, ingot_rt_one_row(state->spare.memory.data, data, step_bytes(info, extents, -1)));
}

/* Lays `value` out with `room` along `axis`, or if that is -1, with at least `length`. */
static ingot_status make_room(ingot_instance *instance, const ingot_tensor_info *info,
                              struct ingot_state_value *value, int64_t axis, int64_t length,
                              int64_t room) {
  enum { LEAST_ROOM = 16 };
  ingot_status status = value->axis != axis ? make_dense(instance, info, value) : INGOT_OK;
  if (status != INGOT_OK ||
      (value->room && value->room >= length && (room < 0 || room == value->room)))
    return status;
  int64_t step = times(count(value->extents, 0, axis), step_bytes(info, value->extents, axis));
  if (room < length) {
    room = step ? value->memory.bytes / step : 0;
    if (room < length || room == 0)
      room = LEAST_ROOM + (2 * length);
    if (room > INT32_MAX)
      room = INT32_MAX;
  }
  status = ingot_rt_grow(instance, &value->memory, times(room, step), true);
  if (status == INGOT_OK)
    status = ingot_rt_copy(instance, relaid(info, value->extents, axis, value->memory.data, room,
                                            value->memory.data,
                                            value->room ? value->room : value->extents[axis]));
  if (status != INGOT_OK)
    return status;
  value->axis = axis;
  value->room = room;
  return INGOT_OK;
}

int32_t ingot_rt_append_state(ingot_instance *instance, int32_t index, const int64_t *extents,
                              const char *data, int64_t axis, int64_t start,
                              struct ingot_roomy *result) {
  struct ingot_state *state = &instance->state[index];
  const ingot_tensor_info *info = declared(index)->info;
  int64_t length = start + extents[axis];
  int64_t held = ingot_rt_state_extent(instance, index, (int32_t)axis);
  int64_t needed = length > held ? length : held;
  if (start < 0 || needed > INT32_MAX || (result->room >= 0 && result->room < needed))
    return ingot_rt_failf(instance, INGOT_INVALID_SHAPE,
                          "state '%s' cannot grow from %" PRId64 " to %" PRId64, info->name, start,
                          length);
  int64_t before[INGOT_MAX_RANK];
  memcpy(before, extents, info->rank * sizeof *before);
  before[axis] = held > start ? held : start;
  ingot_status status = build(instance, index, before);

  bool is_past_undoing = held > start || (state->appended && state->held.axis != axis);
  if (status == INGOT_OK && is_past_undoing && !state->has_replaced) {
    status = duplicate(instance, info, &state->spare, &state->held);
    state->has_replaced = status == INGOT_OK;
  }
  struct ingot_state_value *value = latest(state);
  if (status == INGOT_OK)
    status = make_room(instance, info, value, axis, needed, result->room);
  if (status != INGOT_OK)
    return status;
  char *end = value->memory.data + (start * step_bytes(info, extents, axis));
  status =
      ingot_rt_copy(instance, relaid(info, extents, axis, end, value->room, data, extents[axis]));
  value->extents[axis] = length;
  if (!state->has_replaced)
    state->appended += extents[axis];
  *result = (struct ingot_roomy){value->memory.data, value->room};
  return status;
}

int32_t ingot_rt_is_reserving(ingot_instance *instance) { return instance->is_reserving; }

int32_t ingot_rt_reserve_state(ingot_instance *instance, int32_t index, int64_t bytes,
                               int32_t is_replaced) {
  struct ingot_state *state = &instance->state[index];
  if (!instance->is_reserving)
    return INGOT_OK;
  ingot_status status = ingot_rt_grow(instance, &state->held.memory, bytes, true);
  if (status == INGOT_OK && bytes > state->reserved)
    state->reserved = bytes;
  /* The two take turns, so each must suit every entry. */
  if (status == INGOT_OK && (is_replaced || state->spare.memory.data))
    status = ingot_rt_grow(instance, &state->spare.memory, state->reserved, false);
  return status;
}

static void after_call(ingot_instance *instance, bool has_succeeded) {
  for (int64_t i = 0; i < ingot_rt_program.state->count; ++i) {
    struct ingot_state *state = &instance->state[i];
    if (!has_succeeded) {
      state->held.extents[state->held.axis] -= state->appended;
      state->held.is_built &= !state->has_built;
    } else if (state->has_replaced) {
      struct ingot_state_value old = state->held;
      state->held = state->spare;
      state->spare = old;
    }
    state->has_built = state->has_replaced = false;
    state->appended = 0;
  }
}

static ingot_status attach(ingot_instance *instance, const ingot_instance *original) {
  int64_t bytes = ingot_rt_program.state->count * (int64_t)sizeof *instance->state;
  instance->state = ingot_rt_allocate(&instance->options, bytes);
  if (!instance->state)
    return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY, "out of memory for the states");
  memset(instance->state, 0, bytes);
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; original && i < ingot_rt_program.state->count && status == INGOT_OK; ++i)
    if (original->state[i].held.is_built)
      status = duplicate(instance, declared(i)->info, &instance->state[i].held,
                         &original->state[i].held);
  return ingot_rt_settle(instance, status);
}

static void detach(ingot_instance *instance) {
  for (int64_t i = 0; instance->state && i < ingot_rt_program.state->count; ++i) {
    ingot_rt_release_tensor(instance, instance->state[i].held.memory.data);
    ingot_rt_release_tensor(instance, instance->state[i].spare.memory.data);
  }
  ingot_rt_release(&instance->options, instance->state);
}

static ingot_status reset(ingot_instance *instance, int64_t index) {
  for (int64_t i = 0; i < ingot_rt_program.state->count; ++i)
    if (index < 0 || i == index)
      instance->state[i].held.is_built = false;
  return INGOT_OK;
}

static void measure(const ingot_instance *instance, int64_t index, int64_t *shape) {
  const struct ingot_state_value *held = &instance->state[index].held;
  const int64_t *extents = held->is_built ? held->extents : declared(index)->start_shape;
  for (int64_t axis = 0; axis < declared(index)->info->rank; ++axis)
    shape[axis] = extents[axis] < 0 ? 0 : extents[axis];
}

static ingot_status get(ingot_instance *instance, int64_t index, void *data) {
  const ingot_tensor_info *info = declared(index)->info;
  int64_t shape[INGOT_MAX_RANK];
  measure(instance, index, shape);
  if (instance->state[index].held.is_built)
    return ingot_rt_exchange(instance, dense(info, &instance->state[index].held, data));
  return ingot_rt_exchange(instance,
                           start_value(instance, index, data, step_bytes(info, shape, -1)));
}

/* Whether `shape` is how `measure` describes a state whose first call will choose its extents. */
static bool is_open(int64_t index, const int64_t *shape) {
  bool has_open_axis = false;
  for (int64_t axis = 0; axis < declared(index)->info->rank; ++axis) {
    if (declared(index)->start_shape[axis] >= 0)
      continue;
    if (shape[axis] != 0)
      return false;
    has_open_axis = true;
  }
  return has_open_axis;
}

static ingot_status set(ingot_instance *instance, int64_t index, const int64_t *shape,
                        const void *data) {
  if (is_open(index, shape))
    return reset(instance, index);
  const ingot_tensor_info *info = declared(index)->info;
  struct ingot_state_value *held = &instance->state[index].held;
  ingot_status status = ingot_rt_check_reach(instance, data);
  if (status == INGOT_OK)
    status = reshape(instance, info, held, shape);
  if (status == INGOT_OK && data)
    status = ingot_rt_exchange(
        instance, ingot_rt_one_row(held->memory.data, data, step_bytes(info, shape, -1)));
  return status;
}

const struct ingot_part ingot_rt_state_part = {.attach = attach,
                                               .detach = detach,
                                               .after_call = after_call,
                                               .reset = reset,
                                               .write = set,
                                               .measure = measure,
                                               .read = get};
