/* The GPU's memory, and copies within it, to it and from it. */
#include "runtime/cuda/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void *ingot_rt_cuda_allocate(ingot_instance *instance, int64_t bytes) {
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return NULL;
  CUdeviceptr memory = 0;
  CUresult result = ingot_rt_cu.MemAlloc(&memory, bytes > 0 ? bytes : 1);
  ingot_rt_cuda_leave();
  char action[64];
  (void)snprintf(action, sizeof action, "allocate %" PRId64 " bytes on the GPU", bytes);
  return ingot_rt_cuda_check(instance, result, action) ? (void *)(uintptr_t)memory : NULL;
}

void ingot_rt_cuda_release(ingot_instance *instance, void *memory) {
  if (!memory)
    return;
  ingot_rt_cuda_wait(instance);
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return;
  ingot_rt_cu.MemFree(ingot_rt_cuda_address(memory));
  ingot_rt_cuda_leave();
}

bool ingot_rt_cuda_is_on_gpu(ingot_instance *instance, const void *memory) {
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return false;
  /* For memory that the driver does not know, it answers with zeros. */
  unsigned type = 0;
  unsigned is_managed = 0;
  int ordinal = 0;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *answers[] = {&type, &is_managed, &ordinal};
  CUresult result =
      ingot_rt_cu.PointerGetAttributes(3, asked, answers, ingot_rt_cuda_address(memory));
  ingot_rt_cuda_leave();
  if (!ingot_rt_cuda_check(instance, result, "tell where a tensor is") ||
      (type != CU_MEMORYTYPE_DEVICE && !is_managed))
    return false;
  if (!is_managed && ordinal != instance->options.device)
    ingot_rt_cuda_fail(instance, INGOT_INVALID_ARGUMENT,
                       "a tensor is on GPU %d, but the instance is on GPU %" PRId64, ordinal,
                       instance->options.device);
  return true;
}

static bool begin_transfer(ingot_instance *instance, int64_t bytes) {
  if (bytes == 0)
    return false;
  ingot_rt_cuda_flush(instance);
  return ingot_rt_cuda_enter(instance) == INGOT_OK;
}

void ingot_rt_cuda_send(ingot_instance *instance, void *to, const void *from, int64_t bytes) {
  if (!begin_transfer(instance, bytes))
    return;
  ingot_rt_cuda_check(
      instance,
      ingot_rt_cu.MemcpyHtoDAsync(ingot_rt_cuda_address(to), from, bytes, instance->options.stream),
      "copy to the GPU");
  ingot_rt_cuda_leave();
}

void ingot_rt_cuda_fetch(ingot_instance *instance, void *to, const void *from, int64_t bytes) {
  if (!begin_transfer(instance, bytes))
    return;
  ingot_rt_cuda_check(
      instance,
      ingot_rt_cu.MemcpyDtoHAsync(to, ingot_rt_cuda_address(from), bytes, instance->options.stream),
      "copy from the GPU");
  ingot_rt_cuda_leave();
}

/* It is a kernel, since the driver's own copy of rows may refuse a pitch that it did not choose. */
static void queue_copy(ingot_instance *instance, struct ingot_copy copy) {
  enum { MOST_BLOCKS = 4096 };
  int64_t arguments[] = {(intptr_t)copy.to, (intptr_t)copy.from, copy.bytes, copy.rows,
                         copy.to_pitch,     copy.from_pitch,     0};
  int64_t bits = arguments[0] | arguments[1] | copy.bytes | copy.to_pitch | copy.from_pitch;
  int64_t unit = bits % 4 == 0 ? 4 : 1;
  arguments[6] = unit = bits % 16 == 0 ? 16 : unit;
  int64_t threads = ingot_rt_program.cuda->kernels[INGOT_CUDA_COPY_KERNEL]->threads;
  int64_t blocks = ((copy.bytes / unit * copy.rows) + threads - 1) / threads;
  ingot_rt_cuda_launch(instance, INGOT_CUDA_COPY_KERNEL, arguments,
                       blocks < MOST_BLOCKS ? blocks : MOST_BLOCKS, -1);
}

void ingot_rt_cuda_copy(ingot_instance *instance, void *to, const void *from, int64_t bytes) {
  queue_copy(instance, ingot_rt_one_row(to, from, bytes));
}

ingot_status ingot_rt_cuda_copy_rows(ingot_instance *instance, const struct ingot_copy *copy) {
  if (copy->to != copy->from) {
    queue_copy(instance, *copy);
    return INGOT_OK;
  }
  if (copy->rows <= 1 || copy->to_pitch == copy->from_pitch)
    return INGOT_OK;
  struct ingot_block *detour = &instance->cuda->detour;
  ingot_status status = ingot_rt_grow(instance, detour, copy->bytes * copy->rows, false);
  if (status != INGOT_OK)
    return status;
  struct ingot_copy out = *copy;
  struct ingot_copy back = *copy;
  back.from = out.to = detour->data;
  back.from_pitch = out.to_pitch = copy->bytes;
  queue_copy(instance, out);
  queue_copy(instance, back);
  return INGOT_OK;
}

ingot_status ingot_rt_cuda_exchange(ingot_instance *instance, const struct ingot_copy *copy) {
  if (copy->bytes == 0 || copy->rows == 0)
    return INGOT_OK;
  bool to_gpu = ingot_rt_cuda_is_on_gpu(instance, copy->to);
  bool from_gpu = copy->from && ingot_rt_cuda_is_on_gpu(instance, copy->from);
  if (instance->cuda->status != INGOT_OK)
    return ingot_rt_cuda_take_status(instance, INGOT_OK);
  if (to_gpu && (from_gpu || !copy->from)) {
    queue_copy(instance, *copy);
    return ingot_rt_cuda_settle(instance, INGOT_OK);
  }
  for (int64_t row = 0; row < copy->rows; ++row) {
    char *to = copy->to + (row * copy->to_pitch);
    if (!copy->from)
      memset(to, 0, copy->bytes);
    else if (to_gpu)
      ingot_rt_cuda_send(instance, to, copy->from + (row * copy->from_pitch), copy->bytes);
    else
      ingot_rt_cuda_fetch(instance, to, copy->from + (row * copy->from_pitch), copy->bytes);
  }
  return ingot_rt_cuda_settle(instance, INGOT_OK);
}

const char *ingot_rt_cuda_constants(ingot_instance *instance) {
  return (const char *)(uintptr_t)instance->cuda->gpu->constants;
}

void *ingot_rt_cuda_download(ingot_instance *instance, int32_t number, const void *from,
                             int64_t bytes) {
  struct ingot_block *copy = &instance->cuda->host_copies[number];
  if (!copy->data || bytes > copy->bytes) {
    /* The caller may have given the last call's output as an input, which is still on its way. */
    ingot_rt_cuda_wait(instance);
    ingot_rt_release(&instance->options, copy->data);
    int64_t room = copy->data && bytes < 2 * copy->bytes ? 2 * copy->bytes : bytes;
    *copy = (struct ingot_block){ingot_rt_allocate_plain(&instance->options, room), room};
  }
  if (!copy->data)
    ingot_rt_cuda_fail(instance, INGOT_OUT_OF_MEMORY, "out of memory for %" PRId64 " bytes", bytes);
  else if (from)
    ingot_rt_cuda_fetch(instance, copy->data, from, bytes);
  return ingot_rt_cuda_wait_and_check(instance) == INGOT_OK ? copy->data : NULL;
}

int32_t ingot_rt_cuda_upload(ingot_instance *instance, void *to, const void *from, int64_t bytes) {
  ingot_rt_cuda_send(instance, to, from, bytes);
  ingot_rt_cuda_wait(instance);
  return instance->cuda->status;
}
