/* The memory that an instance owns. It only ever grows. */
#include "runtime/device.h"
#include "runtime/services.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* More than any address space holds, and little enough to multiply by the thread count. */
static const int64_t too_many_bytes = INT64_C(1) << 52;

static int64_t round_up(int64_t bytes, int64_t unit) { return (bytes + unit - 1) / unit * unit; }

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

/* Growing by half keeps a tensor that gains a row at a time from allocating each time. */
static int64_t with_headroom(int64_t needed, int64_t held) {
  return larger(needed, held + (held / 2));
}

static int64_t with_slack(int64_t bytes, int64_t unit) {
  return round_up(bytes + INGOT_SLACK, unit);
}

void *ingot_rt_allocate_plain(const ingot_options *options, int64_t bytes) {
  if (bytes < 0 || bytes >= too_many_bytes)
    return NULL;
  bytes = with_slack(bytes, INGOT_ALIGNMENT);
  return options->allocate ? options->allocate(options->allocator_context, bytes, INGOT_ALIGNMENT)
                           : aligned_alloc(INGOT_ALIGNMENT, bytes);
}

bool ingot_rt_suits_huge_pages(const ingot_options *options, int64_t bytes) {
  return !options->allocate && bytes >= HUGE_PAGE / 2 && bytes < too_many_bytes;
}

void *ingot_rt_allocate(const ingot_options *options, int64_t bytes) {
  if (!ingot_rt_suits_huge_pages(options, bytes))
    return ingot_rt_allocate_plain(options, bytes);
  bytes = with_slack(bytes, HUGE_PAGE);
  void *memory = aligned_alloc(HUGE_PAGE, bytes);
  if (memory)
    madvise(memory, bytes, MADV_HUGEPAGE); /* Small pages serve too, if this is refused. */
  return memory;
}

void *ingot_rt_map_huge(int64_t bytes) {
  int64_t length = with_slack(bytes, HUGE_PAGE);
  char *memory =
      mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return NULL;
  int64_t ahead = (int64_t)(-(uintptr_t)memory % HUGE_PAGE);
  if (ahead > 0)
    munmap(memory, ahead);
  memory += ahead;
  munmap(memory + length, HUGE_PAGE - ahead);
  /* A last page that would be mostly empty stays small. */
  madvise(memory, (bytes + (HUGE_PAGE / 2)) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  return memory;
}

void ingot_rt_unmap_huge(void *memory, int64_t bytes) {
  munmap(memory, with_slack(bytes, HUGE_PAGE));
}

/* The system then reads the file in such pages, where its file system has them. */
void ingot_rt_advise_weights(const char *weights) {
  int64_t ahead = (int64_t)(-(uintptr_t)weights % HUGE_PAGE);
  int64_t bytes = (ingot_rt_program.stored_bytes - ahead) / HUGE_PAGE * HUGE_PAGE;
  if (bytes > 0)
    madvise((char *)weights + ahead, bytes, MADV_HUGEPAGE);
}

void ingot_rt_release(const ingot_options *options, void *memory) {
  if (!options->release)
    free(memory);
  else if (memory)
    options->release(options->allocator_context, memory);
}

void *ingot_rt_carve(struct ingot_carver *carver, int64_t count, size_t size) {
  void *part = carver->memory ? carver->memory + carver->used : NULL;
  carver->used += (size_t)count * size;
  carver->used += -carver->used % INGOT_ALIGNMENT;
  return part;
}

static ingot_status out_of_memory(ingot_instance *instance, int64_t bytes) {
  return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY, "out of memory for %" PRId64 " bytes",
                        bytes);
}

ingot_status ingot_rt_allocate_tensor(ingot_instance *instance, int64_t bytes, char **memory) {
  const struct ingot_device *device = ingot_rt_program.device;
  *memory =
      device ? device->allocate(instance, bytes) : ingot_rt_allocate(&instance->options, bytes);
  if (*memory)
    return INGOT_OK;
  return device ? device->settle(instance, INGOT_OUT_OF_MEMORY) : out_of_memory(instance, bytes);
}

void ingot_rt_release_tensor(ingot_instance *instance, void *memory) {
  if (!ingot_rt_program.device)
    ingot_rt_release(&instance->options, memory);
  else if (memory)
    ingot_rt_program.device->release(instance, memory);
}

static ingot_status copy_on_host(const struct ingot_copy *copy) {
  for (int64_t i = 0; i < copy->rows && copy->bytes > 0; ++i) {
    int64_t row = copy->to_pitch > copy->from_pitch ? copy->rows - 1 - i : i;
    char *to = copy->to + (row * copy->to_pitch);
    if (!copy->from)
      memset(to, 0, copy->bytes);
    else if (to != copy->from + (row * copy->from_pitch))
      memmove(to, copy->from + (row * copy->from_pitch), copy->bytes);
  }
  return INGOT_OK;
}

ingot_status ingot_rt_copy(ingot_instance *instance, struct ingot_copy copy) {
  const struct ingot_device *device = ingot_rt_program.device;
  return device ? device->copy(instance, &copy) : copy_on_host(&copy);
}

ingot_status ingot_rt_exchange(ingot_instance *instance, struct ingot_copy copy) {
  const struct ingot_device *device = ingot_rt_program.device;
  return device ? device->exchange(instance, &copy) : copy_on_host(&copy);
}

ingot_status ingot_rt_check_reach(ingot_instance *instance, const void *memory) {
  const struct ingot_device *device = ingot_rt_program.device;
  return device && memory ? device->check_reach(instance, memory) : INGOT_OK;
}

ingot_status ingot_rt_settle(ingot_instance *instance, ingot_status status) {
  return ingot_rt_program.device ? ingot_rt_program.device->settle(instance, status) : status;
}

/* Loses the block's contents. On failure the block stays as it was. */
static ingot_status replace(ingot_instance *instance, struct ingot_block *block, int64_t bytes) {
  char *data = ingot_rt_allocate(&instance->options, bytes);
  if (!data)
    return out_of_memory(instance, bytes);
  ingot_rt_release(&instance->options, block->data);
  *block = (struct ingot_block){data, bytes};
  return INGOT_OK;
}

static ingot_status check_size(ingot_instance *instance, int64_t bytes) {
  if (bytes >= 0 && bytes < too_many_bytes)
    return INGOT_OK;
  return ingot_rt_failf(instance, INGOT_OUT_OF_MEMORY, "the extents are too large for memory");
}

static int64_t stride_for(int64_t scratch_bytes) {
  return with_slack(scratch_bytes, INGOT_ALIGNMENT);
}

/* A device may have no room for the old arena beside the new one. */
static ingot_status grow_arena_apart(ingot_instance *instance, int64_t bytes) {
  if (instance->arena && bytes <= instance->arena_bytes)
    return INGOT_OK;
  ingot_rt_release_tensor(instance, instance->arena);
  ingot_status status = ingot_rt_allocate_tensor(instance, bytes, &instance->arena);
  instance->arena_bytes = status == INGOT_OK ? bytes : -1;
  return status;
}

ingot_status ingot_rt_grow_workspace(ingot_instance *instance, int64_t arena_bytes,
                                     int64_t scratch_bytes) {
  if (check_size(instance, arena_bytes) != INGOT_OK ||
      check_size(instance, scratch_bytes) != INGOT_OK)
    return INGOT_OUT_OF_MEMORY;
  int64_t stride = larger(stride_for(scratch_bytes), instance->scratch_stride);
  arena_bytes = larger(arena_bytes, instance->arena_bytes);
  if (stride == instance->scratch_stride && arena_bytes == instance->arena_bytes)
    return INGOT_OK;

  /* A state that grows would otherwise make every call allocate. */
  if (ingot_rt_model.state_dimension_count > 0) {
    if (stride > instance->scratch_stride)
      stride = round_up(with_headroom(stride, instance->scratch_stride), INGOT_ALIGNMENT);
    if (arena_bytes > instance->arena_bytes)
      arena_bytes = with_headroom(arena_bytes, instance->arena_bytes);
  }
  bool is_apart = ingot_rt_program.device != NULL;
  ingot_status status = is_apart ? grow_arena_apart(instance, arena_bytes) : INGOT_OK;
  if (status != INGOT_OK || (is_apart && stride == instance->scratch_stride))
    return status;
  int64_t arena_start = stride * instance->options.threads;
  status = replace(instance, &instance->workspace, arena_start + (is_apart ? 0 : arena_bytes));
  if (status != INGOT_OK)
    return status;
  ingot_rt_release(&instance->options, instance->larger_scratch.data);
  instance->larger_scratch = (struct ingot_block){0};
  instance->scratch = instance->workspace.data;
  instance->scratch_stride = stride;
  if (!is_apart) {
    instance->arena = instance->workspace.data + arena_start;
    instance->arena_bytes = arena_bytes;
  }
  return INGOT_OK;
}

int32_t ingot_rt_scratch(ingot_instance *instance, int64_t bytes) {
  ingot_status status = check_size(instance, bytes);
  if (status != INGOT_OK || stride_for(bytes) <= instance->scratch_stride)
    return status;
  int64_t stride = stride_for(with_headroom(bytes, instance->scratch_stride));
  status = replace(instance, &instance->larger_scratch, stride * instance->options.threads);
  if (status == INGOT_OK) {
    instance->scratch = instance->larger_scratch.data;
    instance->scratch_stride = stride;
  }
  return status;
}

ingot_status ingot_rt_grow(ingot_instance *instance, struct ingot_block *block, int64_t bytes,
                           bool keeps_contents) {
  ingot_status status = check_size(instance, bytes);
  if (status != INGOT_OK || (block->data && bytes <= block->bytes))
    return status;
  struct ingot_block grown = {NULL, with_headroom(bytes, block->bytes)};
  status = ingot_rt_allocate_tensor(instance, grown.bytes, &grown.data);
  if (status != INGOT_OK)
    return status;
  if (block->data && keeps_contents)
    ingot_rt_copy(instance, ingot_rt_one_row(grown.data, block->data, block->bytes));
  ingot_rt_release_tensor(instance, block->data);
  *block = grown;
  return INGOT_OK;
}

char *ingot_rt_buffer(ingot_instance *instance, int32_t index, int64_t bytes) {
  struct ingot_block *buffer = &instance->buffers[index];
  return ingot_rt_grow(instance, buffer, bytes, false) == INGOT_OK ? buffer->data : NULL;
}

char *ingot_rt_extend(ingot_instance *instance, int32_t index, int64_t bytes) {
  struct ingot_block *buffer = &instance->buffers[index];
  return ingot_rt_grow(instance, buffer, bytes, true) == INGOT_OK ? buffer->data : NULL;
}
