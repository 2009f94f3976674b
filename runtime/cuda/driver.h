/* The part of NVIDIA's Driver API that libraries call. It is declared here, so that building Ingot
 * needs no CUDA toolkit. A test holds every line against cuda.h. */
#ifndef INGOT_CUDA_DRIVER_H
#define INGOT_CUDA_DRIVER_H

#include <stddef.h>

#ifndef CUDA_VERSION
typedef unsigned CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef unsigned CUdevice_attribute, CUjit_option, CUpointer_attribute, CUstreamCaptureMode;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;

enum {
  CUDA_SUCCESS = 0,
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_STUB_LIBRARY = 34,
  CUDA_ERROR_NO_DEVICE = 100,
  CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
  CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  CU_MEMORYTYPE_DEVICE = 2,
  CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
  CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
  CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
  CU_STREAM_NON_BLOCKING = 1,
};
#endif

/* A function's name without `cu`, the suffix of the symbol that has this form, and its parameters.
 * The first is in every driver, and tells whether the others are. */
/* clang-format off */
#define INGOT_CUDA_FUNCTIONS(X) \
  X(DriverGetVersion, "", int *) \
  X(Init, "", unsigned) \
  X(GetErrorName, "", CUresult, const char **) \
  X(GetErrorString, "", CUresult, const char **) \
  X(DeviceGetCount, "", int *) \
  X(DeviceGet, "", CUdevice *, int) \
  X(DeviceGetAttribute, "", int *, CUdevice_attribute, CUdevice) \
  X(DevicePrimaryCtxRetain, "", CUcontext *, CUdevice) \
  X(DevicePrimaryCtxRelease, "_v2", CUdevice) \
  X(CtxPushCurrent, "_v2", CUcontext) \
  X(CtxPopCurrent, "_v2", CUcontext *) \
  X(ModuleLoadDataEx, "", CUmodule *, const void *, unsigned, CUjit_option *, void **) \
  X(ModuleGetFunction, "", CUfunction *, CUmodule, const char *) \
  X(ModuleUnload, "", CUmodule) \
  X(MemAlloc, "_v2", CUdeviceptr *, size_t) \
  X(MemFree, "_v2", CUdeviceptr) \
  X(MemcpyHtoDAsync, "_v2", CUdeviceptr, const void *, size_t, CUstream) \
  X(MemcpyDtoHAsync, "_v2", void *, CUdeviceptr, size_t, CUstream) \
  X(PointerGetAttributes, "", unsigned, CUpointer_attribute *, void **, CUdeviceptr) \
  X(LaunchKernel, "", CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, CUstream, void **, void **) \
  X(StreamCreate, "", CUstream *, unsigned) \
  X(StreamDestroy, "_v2", CUstream) \
  X(StreamSynchronize, "", CUstream) \
  X(StreamBeginCapture, "_v2", CUstream, CUstreamCaptureMode) \
  X(StreamEndCapture, "", CUstream, CUgraph *) \
  X(GraphInstantiateWithFlags, "", CUgraphExec *, CUgraph, unsigned long long) \
  X(GraphLaunch, "", CUgraphExec, CUstream) \
  X(GraphDestroy, "", CUgraph) \
  X(GraphExecDestroy, "", CUgraphExec)
/* clang-format on */

struct ingot_cuda_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator */
#define INGOT_CUDA_FIELD(name, suffix, ...) CUresult (*name)(__VA_ARGS__);
  INGOT_CUDA_FUNCTIONS(INGOT_CUDA_FIELD)
#undef INGOT_CUDA_FIELD
};

#endif
