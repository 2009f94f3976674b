/* What an instance holds to run on a GPU, and what the files of this folder share. */
#ifndef INGOT_CUDA_INSTANCE_H
#define INGOT_CUDA_INSTANCE_H

#include "runtime/cuda/driver.h"
#include "runtime/cuda/table.h"
#include "runtime/device.h"

/* The code and the weights on one GPU, which all instances there share. */
struct ingot_gpu {
  struct ingot_gpu *next;
  int64_t users;
  int64_t ordinal;
  const char *host_weights;
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUdeviceptr weights;
  CUdeviceptr constants;
  CUfunction functions[];
};

/* A list of launches that has been seen. It gets a graph when it comes again. */
struct ingot_replay {
  uint64_t hash;
  int64_t length;
  int64_t last_use;
  const int64_t *words;
  CUgraphExec graph;
};

enum { INGOT_CUDA_REPLAYS = 64, INGOT_CUDA_QUEUE_WORDS = 1 << 14, INGOT_CUDA_KEPT_WORDS = 1 << 16 };

struct ingot_cuda {
  struct ingot_gpu *gpu;
  /* The first failure since the last `settle`. */
  ingot_status status;

  /* Launches that the driver has yet to hear of: each a kernel, its blocks and its arguments. */
  int64_t *queue;
  int64_t queued;
  struct ingot_replay replays[INGOT_CUDA_REPLAYS];
  /* The lists that have a graph, one after another. */
  int64_t *kept;
  int64_t kept_words;
  int64_t flushes;
  CUstream capture_stream;

  /* A word for each step, and one for the derivations. */
  char *flags;
  int64_t *host_flags;
  bool has_unread_flags;

  /* For each of a call's tensors: where the kernels find it, and room for a copy of it. */
  void **tensors;
  struct ingot_block *tensor_copies;
  /* For copies whose sides overlap. */
  struct ingot_block detour;
  struct ingot_block *host_copies;
  /* Where the tensors in the host copies belong, while a custom operator has them. */
  void **origins;
  void *(*allocate_on_device)(const ingot_op_call *call, int64_t output, const int64_t *shape);
};

extern struct ingot_cuda_driver ingot_rt_cu;

static inline CUdeviceptr ingot_rt_cuda_address(const void *memory) { return (uintptr_t)memory; }

/* driver.c */
/* The caller holds the lock of gpu.c. */
ingot_status ingot_rt_cuda_open_driver(ingot_instance *instance);
/* Whether `result` is a success. If not, it records a failure as "cannot `action`". */
bool ingot_rt_cuda_check(ingot_instance *instance, CUresult result, const char *action);
/* Keeps the first failure, and returns it. */
__attribute__((format(printf, 3, 4))) ingot_status ingot_rt_cuda_fail(ingot_instance *instance,
                                                                      ingot_status status,
                                                                      const char *format, ...);
/* Between these two, the GPU's context is this thread's. */
ingot_status ingot_rt_cuda_enter(ingot_instance *instance);
void ingot_rt_cuda_leave(void);

/* gpu.c */
ingot_status ingot_rt_cuda_join(ingot_instance *instance);
void ingot_rt_cuda_part_from(ingot_instance *instance);

/* queue.c */
/* Hands the queued launches to the driver. */
void ingot_rt_cuda_flush(ingot_instance *instance);
/* Also waits for them. */
void ingot_rt_cuda_wait(ingot_instance *instance);
/* Also looks for bad indices. Returns the first failure, which stays recorded. */
ingot_status ingot_rt_cuda_wait_and_check(ingot_instance *instance);
/* Returns the first failure or else `status`, and starts afresh. */
ingot_status ingot_rt_cuda_take_status(ingot_instance *instance, ingot_status status);
ingot_status ingot_rt_cuda_settle(ingot_instance *instance, ingot_status status);
void ingot_rt_cuda_forget_replays(ingot_instance *instance);

/* memory.c */
void *ingot_rt_cuda_allocate(ingot_instance *instance, int64_t bytes);
void ingot_rt_cuda_release(ingot_instance *instance, void *memory);
bool ingot_rt_cuda_is_on_gpu(ingot_instance *instance, const void *memory);
/* These two do not wait, so the host's memory must stay as it is until something does. */
void ingot_rt_cuda_send(ingot_instance *instance, void *to, const void *from, int64_t bytes);
void ingot_rt_cuda_fetch(ingot_instance *instance, void *to, const void *from, int64_t bytes);
ingot_status ingot_rt_cuda_copy_rows(ingot_instance *instance, const struct ingot_copy *copy);
ingot_status ingot_rt_cuda_exchange(ingot_instance *instance, const struct ingot_copy *copy);

/* custom.c */
void ingot_rt_cuda_compute(struct ingot_computation *computation, void *state);

#endif
