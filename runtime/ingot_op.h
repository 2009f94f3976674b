/* What a custom operator implements. C99 and C++, with nothing to link against.
 *
 * Constants keep their values and structs only grow at their ends, so an operator works with every
 * later Ingot. Lists hold pointers, so that their items can grow.
 *
 * Ownership. An operator owns its state, and Ingot owns everything else. A node and its attributes
 * last until `destroy`. All other pointers last until the function that got them returns.
 *
 * Threads. A state is used by one thread at a time, though not always the same one. Different
 * states are created, used and destroyed at the same time, so what they share must be locked.
 *
 * Failure. A function returns NULL, or a message that Ingot copies at once: a literal, or the
 * `message` buffer after writing into it. No exception or longjmp may leave it. */
#ifndef INGOT_OP_H
#define INGOT_OP_H

#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_OP_VERSION 1
#define INGOT_OP_MAX_RANK 16
#define INGOT_OP_MESSAGE_BYTES 256

/* Element types. They equal INGOT_F32 and so on in a model's header. */
enum {
  INGOT_OP_BOOL = 0, /* one byte, 0 or 1 */
  INGOT_OP_I8 = 1,
  INGOT_OP_I16 = 2,
  INGOT_OP_I32 = 3,
  INGOT_OP_I64 = 4,
  INGOT_OP_U8 = 5,
  INGOT_OP_U16 = 6,
  INGOT_OP_U32 = 7,
  INGOT_OP_U64 = 8,
  INGOT_OP_F16 = 9,
  INGOT_OP_BF16 = 10,
  INGOT_OP_F32 = 11,
  INGOT_OP_F64 = 12
};

/* Dense and row-major, with only its element's alignment. Only an output may be written. */
typedef struct ingot_op_tensor {
  int64_t element;
  int64_t rank;
  const int64_t *shape;
  void *data;
} ingot_op_tensor;

/* A value in each form that fits it; the other pointers are NULL. One value is a list of one.
 * Integers and flags are floats too, and a string such as "0.5", "True" or "(3, 3)", which is how
 * MXNet saves everything, is numbers too. */
typedef struct ingot_op_attribute {
  const char *name;
  int64_t count; /* of the numbers */
  const int64_t *integers;
  const double *floats;
  int64_t string_count;
  const char *const *strings;
  const int64_t *string_bytes; /* without the zero that ends each */
  const ingot_op_tensor *tensor;
} ingot_op_attribute;

/* One use of the operator in a model. */
typedef struct ingot_op_node {
  const char *name;
  int64_t input_count; /* with those that are left out */
  int64_t output_count;
  int64_t attribute_count;
  const ingot_op_attribute *const *attributes;
} ingot_op_node;

/* NULL if the node has no such attribute. */
static inline const ingot_op_attribute *ingot_op_find(const ingot_op_node *node, const char *name) {
  for (int64_t i = 0; i < node->attribute_count; ++i)
    if (strcmp(node->attributes[i]->name, name) == 0)
      return node->attributes[i];
  return NULL; /* NOLINT(modernize-use-nullptr): this is C too */
}

/* The size of an axis, as a formula of the model's dimensions. */
typedef const struct ingot_op_formula *ingot_op_extent;

typedef struct ingot_op_type {
  int64_t element;
  int64_t rank;
  ingot_op_extent extents[INGOT_OP_MAX_RANK];
} ingot_op_type;

enum {
  INGOT_OP_ADD = 0,
  INGOT_OP_SUBTRACT = 1,
  INGOT_OP_MULTIPLY = 2,
  INGOT_OP_DIVIDE = 3, /* rounds down; the call fails unless the divisor is positive */
  INGOT_OP_MIN = 4,
  INGOT_OP_MAX = 5
};

typedef struct ingot_op_shapes ingot_op_shapes;
struct ingot_op_shapes {
  const ingot_op_node *node;
  char *message;
  const ingot_op_type *const *inputs; /* NULL for one that is left out */
  ingot_op_type *const *outputs;      /* for `describe` to fill in */

  ingot_op_extent (*constant)(const ingot_op_shapes *shapes, int64_t value);
  ingot_op_extent (*combine)(const ingot_op_shapes *shapes, ingot_op_extent a, int64_t operation,
                             ingot_op_extent b);
  /* A new extent that data decides. It must be the whole extent of an axis of some output. */
  ingot_op_extent (*unknown)(const ingot_op_shapes *shapes);
  /* The extent's value if it is the same in every call, and otherwise -1. */
  int64_t (*fixed)(const ingot_op_shapes *shapes, ingot_op_extent extent);
  /* Refuses the model if the two always differ, and otherwise any call in which they do. */
  void (*require_equal)(const ingot_op_shapes *shapes, ingot_op_extent a, ingot_op_extent b,
                        const char *what);
};

typedef struct ingot_op_setup {
  const ingot_op_node *node;
  char *message;
} ingot_op_setup;

typedef struct ingot_op_call ingot_op_call;
struct ingot_op_call {
  const ingot_op_node *node;
  char *message;
  const ingot_op_tensor *const *inputs;  /* NULL for one that is left out; they may overlap */
  const ingot_op_tensor *const *outputs; /* they overlap nothing, and must be written in full */

  /* An output with an `unknown` extent has -1 there, and no data. This gives it both, and must be
   * called once for it, outside `parallel_for`. After NULL, return: the call has failed. */
  void *(*allocate)(const ingot_op_call *call, int64_t output, const int64_t *shape);

  /* Calls `work` once for each index below `count`, in any order, on up to `threads` of the
   * instance's threads, and returns when all are done. Called from `work`, it is a plain loop. */
  void (*parallel_for)(const ingot_op_call *call, int64_t count,
                       void (*work)(void *context, int64_t index), void *context);
  int64_t threads;
};

enum {
  /* The outputs depend on the inputs and attributes alone, and nothing else can tell that a node
   * ran. Nodes may then be merged, moved or dropped. Without it, none ever is. */
  INGOT_OP_PURE = 1
};

typedef struct ingot_op {
  int64_t version; /* INGOT_OP_VERSION */
  /* ONNX's "DOMAIN.TYPE", Paddle's type or MXNet's op_type; several, with spaces between them. */
  const char *names;
  /* Names in order, as "X Scale? Rest*". An input with `?` may be left out. The last input or
   * output may have `*`, and then stands for all that follow. */
  const char *inputs;
  const char *outputs;
  int64_t flags;

  /* Runs in the compiler, maybe several times for a node, and gives each output its type. */
  const char *(*describe)(const ingot_op_shapes *shapes);
  /* Makes the state of one node in one instance. If it fails, it frees what it took, and
   * `destroy` is not called. Without it, the state is NULL. */
  const char *(*create)(const ingot_op_setup *setup, void **state);
  /* Called once for each state that was made. It may be NULL. */
  void (*destroy)(void *state);

  /* One for each device, or NULL. They may change the state, and a failure undoes nothing. */
  const char *(*compute_cpu)(void *state, const ingot_op_call *call);
  /* `data` is the GPU's memory, and its primary context is current. Work goes on `stream`, a
   * CUstream, and need not have ended when this returns. */
  const char *(*compute_cuda)(void *state, const ingot_op_call *call, void *stream);
} ingot_op;

#ifdef __cplusplus
}
#define INGOT_OP_LINKAGE extern "C"
#else
#define INGOT_OP_LINKAGE extern
#endif

/* Defines an operator: `INGOT_OP(gap) = {INGOT_OP_VERSION, "gap", ...};`. The identifier only has
 * to differ from that of the model's other operators. */
#define INGOT_OP(identifier)                                                                       \
  INGOT_OP_LINKAGE __attribute__((visibility("default")))                                          \
  const ingot_op ingot_operator_##identifier;                                                      \
  const ingot_op ingot_operator_##identifier

#endif
