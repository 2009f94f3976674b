/* Finding NVIDIA's driver, and putting its failures into words. */
#include "runtime/cuda/instance.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct ingot_cuda_driver ingot_rt_cu;

/* The process that started the driver. A child of it cannot use what it inherits. */
static pid_t driver_process;

ingot_status ingot_rt_cuda_fail(ingot_instance *instance, ingot_status status, const char *format,
                                ...) {
  if (instance->cuda->status != INGOT_OK)
    return instance->cuda->status;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(instance->error, sizeof instance->error, format, arguments);
  va_end(arguments);
  return instance->cuda->status = status;
}

static ingot_status status_of(CUresult result) {
  switch (result) {
  case CUDA_ERROR_OUT_OF_MEMORY:
    return INGOT_OUT_OF_MEMORY;
  case CUDA_ERROR_STUB_LIBRARY:
    return INGOT_NO_DRIVER;
  case CUDA_ERROR_NO_DEVICE:
    return INGOT_NO_DEVICE;
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    return INGOT_UNSUPPORTED_DRIVER;
  default:
    return INGOT_DEVICE_FAILED;
  }
}

bool ingot_rt_cuda_check(ingot_instance *instance, CUresult result, const char *action) {
  if (result == CUDA_SUCCESS)
    return true;
  const char *name = NULL;
  const char *text = NULL;
  ingot_rt_cu.GetErrorName(result, &name);
  ingot_rt_cu.GetErrorString(result, &text);
  ingot_rt_cuda_fail(instance, status_of(result), "cannot %s: %s (%s, %u)", action,
                     text ? text : "the driver gives no reason", name ? name : "CUDA error",
                     result);
  return false;
}

static ingot_status refuse_if_forked(ingot_instance *instance) {
  if (driver_process == 0 || driver_process == getpid())
    return INGOT_OK;
  return ingot_rt_cuda_fail(instance, INGOT_DEVICE_FAILED,
                            "CUDA was started before fork, and a child cannot use it");
}

static ingot_status check_version(ingot_instance *instance, CUresult (*get_version)(int *)) {
  int version = 0;
  int least = (int)ingot_rt_program.cuda->least_driver;
  if (!get_version || get_version(&version) != CUDA_SUCCESS || version == 0)
    return ingot_rt_cuda_fail(instance, INGOT_NO_DRIVER,
                              "the libcuda.so.1 that was found is not NVIDIA's driver, or is only "
                              "the toolkit's stub");
  if (version < least)
    return ingot_rt_cuda_fail(instance, INGOT_UNSUPPORTED_DRIVER,
                              "the NVIDIA driver is for CUDA %d.%d, and this library needs %d.%d "
                              "or later; update the driver",
                              version / 1000, version % 1000 / 10, least / 1000, least % 1000 / 10);
  return INGOT_OK;
}

/* The driver is never closed, since it keeps threads of its own. */
static ingot_status find_functions(ingot_instance *instance) {
#define SYMBOL(name, suffix, ...) "cu" #name suffix,
  static const char *const symbols[] = {INGOT_CUDA_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  enum { COUNT = sizeof symbols / sizeof *symbols };
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return ingot_rt_cuda_fail(instance, INGOT_NO_DRIVER,
                              "this library runs on an NVIDIA GPU, and no driver is installed: %s",
                              dlerror());
  void *found[COUNT];
  for (int i = 0; i < COUNT; ++i)
    found[i] = dlsym(library, symbols[i]);
  ingot_status status = check_version(instance, (CUresult (*)(int *))found[0]);
  for (int i = 0; i < COUNT && status == INGOT_OK; ++i)
    if (!found[i])
      status = ingot_rt_cuda_fail(instance, INGOT_UNSUPPORTED_DRIVER,
                                  "the NVIDIA driver lacks %s; update it", symbols[i]);
  _Static_assert(sizeof found == sizeof ingot_rt_cu, "each field is a function's address");
  if (status == INGOT_OK)
    memcpy(&ingot_rt_cu, (void *)found, sizeof found);
  return status;
}

ingot_status ingot_rt_cuda_open_driver(ingot_instance *instance) {
  if (driver_process != 0)
    return refuse_if_forked(instance);
  /* Set first, since a driver that was half started at a fork is of no use to the child either. */
  driver_process = getpid();
  if (find_functions(instance) != INGOT_OK ||
      !ingot_rt_cuda_check(instance, ingot_rt_cu.Init(0), "start CUDA"))
    driver_process = 0;
  return instance->cuda->status;
}

ingot_status ingot_rt_cuda_enter(ingot_instance *instance) {
  if (refuse_if_forked(instance) == INGOT_OK &&
      ingot_rt_cuda_check(instance, ingot_rt_cu.CtxPushCurrent(instance->cuda->gpu->context),
                          "use the GPU's context"))
    return INGOT_OK;
  return instance->cuda->status;
}

void ingot_rt_cuda_leave(void) {
  CUcontext context = NULL;
  ingot_rt_cu.CtxPopCurrent(&context);
}
