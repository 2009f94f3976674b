/* What the compiler tells the runtime about a library's GPU code, and the services that only such a
 * library's host code calls. Tensors' addresses there are the GPU's. */
#ifndef INGOT_CUDA_TABLE_H
#define INGOT_CUDA_TABLE_H

#include "runtime/ingot.h"

struct ingot_cuda_kernel {
  const char *name;
  int64_t threads; /* in a block */
  int64_t argument_count;
};

struct ingot_cuda_table {
  const char *ptx;
  int64_t architecture; /* 80 for sm_80 */
  int64_t least_driver; /* as cuDriverGetVersion counts */
  int64_t kernel_count;
  const struct ingot_cuda_kernel *const *kernels;
  /* The small tensors that are part of the code. */
  const char *constants;
  int64_t constant_bytes;
  int64_t host_copy_count;
};

enum {
  /* It takes the fields of an `ingot_copy` whose sides do not overlap, and then the bytes that a
   * thread moves at once: 16, 4 or 1. Any number of blocks share the work. */
  INGOT_CUDA_COPY_KERNEL = 0,
  /* Kernels count on this of a tensor that is not a view. */
  INGOT_CUDA_ALIGNMENT = 16,
  INGOT_CUDA_MOST_ARGUMENTS = 512
};

/* These two only queue their work. A failure shows when something waits for it. */
void ingot_rt_cuda_launch(ingot_instance *instance, int32_t kernel, const int64_t *arguments,
                          int64_t blocks, int32_t step);
void ingot_rt_cuda_copy(ingot_instance *instance, void *to, const void *from, int64_t bytes);

const char *ingot_rt_cuda_constants(ingot_instance *instance);
/* Where the kernel of `step` reports a bad index. The call then waits for its end. */
void *ingot_rt_cuda_flag(ingot_instance *instance, int32_t step);

/* Host copy `number`, with the tensor `from` in it unless that is null. It waits for all queued
 * work. Returns null after a failure, which it has recorded. */
void *ingot_rt_cuda_download(ingot_instance *instance, int32_t number, const void *from,
                             int64_t bytes);
int32_t ingot_rt_cuda_upload(ingot_instance *instance, void *to, const void *from, int64_t bytes);

#endif
