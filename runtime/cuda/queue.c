/* Launches wait in a list until something needs their results. A list that was seen before, word
 * for word, is replayed as one CUDA graph. So the host code always runs, and branches, states and
 * new addresses need no care of their own. */
#include "runtime/clock.h"
#include "runtime/cuda/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { HEAD_WORDS = 2 };

static const struct ingot_cuda_kernel *kernel_at(const int64_t *launch) {
  return ingot_rt_program.cuda->kernels[launch[0]];
}

static int64_t length_of(const int64_t *launch) {
  return HEAD_WORDS + kernel_at(launch)->argument_count;
}

static CUresult issue(const struct ingot_cuda *cuda, CUstream stream) {
  CUresult result = CUDA_SUCCESS;
  for (int64_t *launch = cuda->queue; launch < cuda->queue + cuda->queued && result == CUDA_SUCCESS;
       launch += length_of(launch)) {
    void *arguments[INGOT_CUDA_MOST_ARGUMENTS];
    for (int64_t i = 0; i < kernel_at(launch)->argument_count; ++i)
      arguments[i] = &launch[HEAD_WORDS + i];
    result = ingot_rt_cu.LaunchKernel(cuda->gpu->functions[launch[0]], (unsigned)launch[1], 1, 1,
                                      (unsigned)kernel_at(launch)->threads, 1, 1, 0, stream,
                                      arguments, NULL);
  }
  return result;
}

/* Null after any failure: the launches can still be made one by one. The caller's stream may be the
 * null stream, which cannot be captured. */
static CUgraphExec capture(struct ingot_cuda *cuda) {
  if (!cuda->capture_stream &&
      ingot_rt_cu.StreamCreate(&cuda->capture_stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
    cuda->capture_stream = NULL;
  if (!cuda->capture_stream ||
      ingot_rt_cu.StreamBeginCapture(cuda->capture_stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) !=
          CUDA_SUCCESS)
    return NULL;
  CUresult issued = issue(cuda, cuda->capture_stream);
  CUgraph graph = NULL;
  if (ingot_rt_cu.StreamEndCapture(cuda->capture_stream, &graph) != CUDA_SUCCESS)
    return NULL;
  CUgraphExec executable = NULL;
  if (issued != CUDA_SUCCESS ||
      ingot_rt_cu.GraphInstantiateWithFlags(&executable, graph, 0) != CUDA_SUCCESS)
    executable = NULL;
  ingot_rt_cu.GraphDestroy(graph);
  return executable;
}

/* The driver keeps a graph that is running until it has ended. */
static void forget(struct ingot_replay *replay) {
  if (replay->graph)
    ingot_rt_cu.GraphExecDestroy(replay->graph);
  *replay = (struct ingot_replay){0};
}

static void keep(struct ingot_cuda *cuda, struct ingot_replay *replay) {
  if (cuda->kept_words + cuda->queued > INGOT_CUDA_KEPT_WORDS) {
    for (int i = 0; i < INGOT_CUDA_REPLAYS; ++i)
      if (cuda->replays[i].words)
        forget(&cuda->replays[i]);
    cuda->kept_words = 0;
  }
  replay->words =
      memcpy(cuda->kept + cuda->kept_words, cuda->queue, cuda->queued * sizeof *cuda->queue);
  cuda->kept_words += cuda->queued;
  replay->graph = capture(cuda);
}

static uint64_t hash_of(const int64_t *words, int64_t count) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < count; ++i) {
    hash = (hash ^ (uint64_t)words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
  }
  return hash;
}

/* The graph of the queued launches, or null. */
static CUgraphExec find_graph(struct ingot_cuda *cuda) {
  if (length_of(cuda->queue) == cuda->queued)
    return NULL;
  uint64_t hash = hash_of(cuda->queue, cuda->queued);
  int64_t bytes = cuda->queued * (int64_t)sizeof *cuda->queue;
  struct ingot_replay *oldest = cuda->replays;
  ++cuda->flushes;
  for (struct ingot_replay *seen = cuda->replays; seen < cuda->replays + INGOT_CUDA_REPLAYS;
       ++seen) {
    if (seen->last_use < oldest->last_use)
      oldest = seen;
    if (seen->hash != hash || seen->length != cuda->queued)
      continue;
    seen->last_use = cuda->flushes;
    if (!seen->words)
      keep(cuda, seen);
    return seen->graph && memcmp(seen->words, cuda->queue, bytes) == 0 ? seen->graph : NULL;
  }
  forget(oldest);
  *oldest = (struct ingot_replay){hash, cuda->queued, cuda->flushes};
  return NULL;
}

void ingot_rt_cuda_flush(ingot_instance *instance) {
  struct ingot_cuda *cuda = instance->cuda;
  if (cuda->queued > 0 && ingot_rt_cuda_enter(instance) == INGOT_OK) {
    CUstream stream = instance->options.stream;
    CUgraphExec graph = find_graph(cuda);
    ingot_rt_cuda_check(instance,
                        graph ? ingot_rt_cu.GraphLaunch(graph, stream) : issue(cuda, stream),
                        "launch the kernels");
    ingot_rt_cuda_leave();
  }
  cuda->queued = 0;
}

void ingot_rt_cuda_wait(ingot_instance *instance) {
  ingot_rt_cuda_flush(instance);
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return;
  ingot_rt_cuda_check(instance, ingot_rt_cu.StreamSynchronize(instance->options.stream),
                      "finish the work on the GPU");
  ingot_rt_cuda_leave();
}

static void report_bad_index(ingot_instance *instance, int64_t step) {
  char nodes[400] = "";
  size_t used = 0;
  const ingot_step_info *info =
      step < ingot_rt_model.step_count ? ingot_rt_model.steps[step] : NULL;
  for (int64_t i = 0; info && i < info->node_count && used < sizeof nodes; ++i) {
    const char *first = info->node_count > 1 ? "nodes " : "node ";
    used += snprintf(nodes + used, sizeof nodes - used, "%s'%s'", i == 0 ? first : ", ",
                     info->nodes[i]);
  }
  ingot_rt_cuda_fail(instance, INGOT_INVALID_DATA, "%s%san index is out of range", nodes,
                     used > 0 ? ": " : "");
}

ingot_status ingot_rt_cuda_wait_and_check(ingot_instance *instance) {
  struct ingot_cuda *cuda = instance->cuda;
  int64_t count = cuda->has_unread_flags ? ingot_rt_model.step_count + 1 : 0;
  int64_t bytes = count * (int64_t)sizeof *cuda->host_flags;
  cuda->has_unread_flags = false;
  ingot_rt_cuda_fetch(instance, cuda->host_flags, cuda->flags, bytes);
  ingot_rt_cuda_wait(instance);
  for (int64_t step = 0; step < count; ++step)
    if (cuda->host_flags[step] != 0) {
      report_bad_index(instance, step);
      ingot_rt_cuda_copy(instance, cuda->flags, NULL, bytes);
      ingot_rt_cuda_flush(instance);
      break;
    }
  return cuda->status;
}

ingot_status ingot_rt_cuda_take_status(ingot_instance *instance, ingot_status status) {
  ingot_status first = instance->cuda->status;
  instance->cuda->status = INGOT_OK;
  return first != INGOT_OK ? first : status;
}

ingot_status ingot_rt_cuda_settle(ingot_instance *instance, ingot_status status) {
  ingot_rt_cuda_wait_and_check(instance);
  return ingot_rt_cuda_take_status(instance, status);
}

void ingot_rt_cuda_forget_replays(ingot_instance *instance) {
  struct ingot_cuda *cuda = instance->cuda;
  if (ingot_rt_cuda_enter(instance) != INGOT_OK)
    return;
  for (int i = 0; i < INGOT_CUDA_REPLAYS; ++i)
    forget(&cuda->replays[i]);
  if (cuda->capture_stream)
    ingot_rt_cu.StreamDestroy(cuda->capture_stream);
  ingot_rt_cuda_leave();
}

void *ingot_rt_cuda_flag(ingot_instance *instance, int32_t step) {
  int64_t word = step < ingot_rt_model.step_count ? step : ingot_rt_model.step_count;
  instance->cuda->has_unread_flags = true;
  return instance->cuda->flags + (word * sizeof(int64_t));
}

/* A `step` of -1 is in no profile. */
void ingot_rt_cuda_launch(ingot_instance *instance, int32_t kernel, const int64_t *arguments,
                          int64_t blocks, int32_t step) {
  struct ingot_cuda *cuda = instance->cuda;
  if (blocks > INT32_MAX) {
    ingot_rt_cuda_fail(instance, INGOT_INVALID_SHAPE,
                       "the extents need %" PRId64 " blocks, which is more than a GPU launches",
                       blocks);
    return;
  }
  bool is_timed = instance->step_nanoseconds && step >= 0;
  if (is_timed)
    ingot_rt_cuda_wait(instance);
  int64_t start = is_timed ? ingot_rt_nanoseconds() : 0;

  int64_t count = ingot_rt_program.cuda->kernels[kernel]->argument_count;
  if (cuda->queued + HEAD_WORDS + count > INGOT_CUDA_QUEUE_WORDS)
    ingot_rt_cuda_flush(instance);
  if (blocks > 0) {
    int64_t *launch = cuda->queue + cuda->queued;
    launch[0] = kernel;
    launch[1] = blocks;
    memcpy(launch + HEAD_WORDS, arguments, count * sizeof *arguments);
    cuda->queued += HEAD_WORDS + count;
  }
  if (is_timed) {
    ingot_rt_cuda_wait(instance);
    ingot_rt_charge_step(instance, step, start);
  }
}
