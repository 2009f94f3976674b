/* Putting the code and the weights on a GPU, once for all instances there. */
#include "runtime/cuda/instance.h"
#include "runtime/lock.h"

#include <inttypes.h>
#include <stdio.h>

static struct ingot_lock lock;
static struct ingot_gpu *gpus;

/* It outlives the instance that made it, so it is not from that one's allocator. */
static const ingot_options system_allocator;

static bool choose_device(ingot_instance *instance, struct ingot_gpu *gpu) {
  int count = 0;
  if (!ingot_rt_cuda_check(instance, ingot_rt_cu.DeviceGetCount(&count), "count the GPUs"))
    return false;
  if (gpu->ordinal >= count) {
    ingot_rt_cuda_fail(instance, INGOT_NO_DEVICE,
                       "there is no GPU %" PRId64 ": the driver sees %d, numbered from 0",
                       gpu->ordinal, count);
    return false;
  }
  int major = 0;
  int minor = 0;
  CUresult result = ingot_rt_cu.DeviceGet(&gpu->device, (int)gpu->ordinal);
  if (result == CUDA_SUCCESS)
    result = ingot_rt_cu.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                            gpu->device);
  if (result == CUDA_SUCCESS)
    result = ingot_rt_cu.DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                            gpu->device);
  if (!ingot_rt_cuda_check(instance, result, "ask about the GPU"))
    return false;
  if ((major * 10) + minor >= ingot_rt_program.cuda->architecture)
    return true;
  ingot_rt_cuda_fail(instance, INGOT_UNSUPPORTED_DEVICE,
                     "GPU %" PRId64 " is sm_%d%d, and this library needs sm_%" PRId64 " or later",
                     gpu->ordinal, major, minor, ingot_rt_program.cuda->architecture);
  return false;
}

static bool load_code(ingot_instance *instance, struct ingot_gpu *gpu) {
  const struct ingot_cuda_table *table = ingot_rt_program.cuda;
  char log[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  CUresult result = ingot_rt_cu.ModuleLoadDataEx(&gpu->module, table->ptx, 2, options, values);
  if (result != CUDA_SUCCESS)
    gpu->module = NULL;
  for (int64_t i = 0; i < table->kernel_count && result == CUDA_SUCCESS; ++i)
    result =
        ingot_rt_cu.ModuleGetFunction(&gpu->functions[i], gpu->module, table->kernels[i]->name);
  char action[sizeof log + 32];
  (void)snprintf(action, sizeof action, "load the kernels%s%s", *log ? ": " : "", log);
  return ingot_rt_cuda_check(instance, result, action);
}

static CUdeviceptr upload(ingot_instance *instance, const char *data, int64_t bytes) {
  void *memory = ingot_rt_cuda_allocate(instance, bytes);
  if (memory)
    ingot_rt_cuda_upload(instance, memory, data, bytes);
  return ingot_rt_cuda_address(memory);
}

static void load(ingot_instance *instance, struct ingot_gpu *gpu) {
  CUcontext context = NULL;
  if (!choose_device(instance, gpu) ||
      !ingot_rt_cuda_check(instance, ingot_rt_cu.DevicePrimaryCtxRetain(&context, gpu->device),
                           "open the GPU"))
    return;
  gpu->context = context;
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return;
  const struct ingot_cuda_table *table = ingot_rt_program.cuda;
  if (load_code(instance, gpu))
    gpu->weights = upload(instance, gpu->host_weights, ingot_rt_model.weight_bytes);
  if (gpu->weights)
    gpu->constants = upload(instance, table->constants, table->constant_bytes);
  ingot_rt_cuda_leave();
}

static void unload(ingot_instance *instance, struct ingot_gpu *gpu) {
  if (gpu->context && ingot_rt_cuda_enter(instance) == INGOT_OK) {
    if (gpu->constants)
      ingot_rt_cu.MemFree(gpu->constants);
    if (gpu->weights)
      ingot_rt_cu.MemFree(gpu->weights);
    if (gpu->module)
      ingot_rt_cu.ModuleUnload(gpu->module);
    ingot_rt_cuda_leave();
    ingot_rt_cu.DevicePrimaryCtxRelease(gpu->device);
  }
  ingot_rt_release(&system_allocator, gpu);
  instance->cuda->gpu = NULL;
}

static void join(ingot_instance *instance) {
  struct ingot_cuda *cuda = instance->cuda;
  for (cuda->gpu = gpus; cuda->gpu; cuda->gpu = cuda->gpu->next)
    if (cuda->gpu->ordinal == instance->options.device &&
        cuda->gpu->host_weights == instance->host_weights) {
      ++cuda->gpu->users;
      return;
    }

  size_t bytes = sizeof *gpus + (ingot_rt_program.cuda->kernel_count * sizeof(CUfunction));
  struct ingot_gpu *gpu = cuda->gpu = ingot_rt_allocate_plain(&system_allocator, (int64_t)bytes);
  if (!gpu) {
    ingot_rt_cuda_fail(instance, INGOT_OUT_OF_MEMORY, "out of memory for the table of kernels");
    return;
  }
  *gpu = (struct ingot_gpu){gpus, 1, instance->options.device, instance->host_weights};
  load(instance, gpu);
  if (cuda->status == INGOT_OK)
    gpus = gpu;
  else
    unload(instance, gpu);
}

ingot_status ingot_rt_cuda_join(ingot_instance *instance) {
  ingot_rt_lock(&lock);
  if (ingot_rt_cuda_open_driver(instance) == INGOT_OK)
    join(instance);
  ingot_rt_unlock(&lock);
  return instance->cuda->status;
}

void ingot_rt_cuda_part_from(ingot_instance *instance) {
  struct ingot_gpu *gpu = instance->cuda->gpu;
  ingot_rt_lock(&lock);
  if (--gpu->users == 0) {
    struct ingot_gpu **link = &gpus;
    while (*link != gpu)
      link = &(*link)->next;
    *link = gpu->next;
    unload(instance, gpu);
  }
  ingot_rt_unlock(&lock);
}
