/* An engine, as a C program calls it. Each with_*.c is one, and is linked with main.c. */
#ifndef CALLER_H
#define CALLER_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_TENSORS = 16, MAX_RANK = 8 };

struct tensor {
  const char *name;
  int element; /* as ONNX numbers them */
  size_t rank;
  int64_t shape[MAX_RANK];
  const char *file;
  void *data;
  size_t bytes;
};

struct tensors {
  int count;
  struct tensor items[MAX_TENSORS];
};

/* Loads the model and binds it to the tensors, which are in its order and outlive every call.
 * Returns the engine's version. */
const char *engine_open(const char *path, int threads, const struct tensors *inputs,
                        const struct tensors *outputs);

void engine_run(void);

_Noreturn void fail(const char *message);

#endif
