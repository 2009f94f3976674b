/* The types that all Ingot libraries share. Constants keep their values, and structs only grow at
 * their ends. */
#ifndef INGOT_TYPES_1
#define INGOT_TYPES_1

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t ingot_status;
enum {
  INGOT_OK = 0,
  INGOT_INVALID_ARGUMENT = 1, /* a null, misaligned or overlapping pointer, or a bad option */
  INGOT_INVALID_SHAPE = 2,    /* a dimension out of range, or extents that disagree */
  INGOT_OUT_OF_MEMORY = 3,
  INGOT_INVALID_DATA = 4,    /* an input's values are at fault, such as an index out of range */
  INGOT_UNSUPPORTED_CPU = 5, /* this processor lacks instructions that the library uses */
  INGOT_INVALID_WEIGHTS = 6, /* the weights file is missing, damaged or another model's */
  INGOT_OPERATOR_FAILED = 7, /* a custom operator failed; the error holds its message */
  /* The rest come only from a library for a GPU. */
  INGOT_NO_DRIVER = 8,
  INGOT_UNSUPPORTED_DRIVER = 9, /* it is too old */
  INGOT_NO_DEVICE = 10,
  INGOT_UNSUPPORTED_DEVICE = 11, /* it is older than the architecture that was compiled for */
  INGOT_DEVICE_FAILED = 12       /* any other failure that the driver reports */
};

#define INGOT_MAX_RANK 16

typedef struct ingot_shape {
  int64_t rank;
  int64_t extents[INGOT_MAX_RANK]; /* -1 where data decides */
} ingot_shape;

/* An output whose shape depends on data. The instance owns `data` until its next call. */
typedef struct ingot_tensor {
  const void *data;
  int64_t rank;
  int64_t shape[INGOT_MAX_RANK];
} ingot_tensor;

typedef void (*ingot_work)(void *work_context, int32_t index);

/* Start from `ingot_options options = {sizeof options};`. Zero means default in every field. */
typedef struct ingot_options {
  size_t size;

  /* How many threads work on a call, the caller's included. By default, as many as the affinity
   * mask and the cgroup's quota allow. */
  int64_t threads;

  /* Takes the place of the library's threads. It calls `work(work_context, index)` once for each
   * index below `count`, in any order and on any threads, and returns when all have returned. */
  void (*parallel_for)(void *context, int32_t count, ingot_work work, void *work_context);
  void *parallel_context;

  /* Both or neither. They are called only on the thread that is calling the library. */
  void *(*allocate)(void *context, size_t bytes, size_t alignment);
  void (*release)(void *context, void *memory);
  void *allocator_context;

  /* These two are only for a model compiled with external weights. The path is not kept. */
  const char *weights_path;
  int64_t verify_weights; /* if not 0, `create` reads the whole file and checks its checksum */

  /* These two are only for a model compiled with --target cuda. */
  int64_t device; /* the GPU's ordinal; the instance uses its primary context */
  void *stream;   /* a CUstream or cudaStream_t for all work; it must outlive the instance */
} ingot_options;

/* The descriptor, for programs that learn about a model only at run time. All of it is constant
 * and lives as long as the library. Lists hold pointers, so that their items can grow. */

#define INGOT_MODEL_VERSION 3

enum {
  INGOT_BOOL = 0, /* one byte, 0 or 1 */
  INGOT_I8 = 1,
  INGOT_I16 = 2,
  INGOT_I32 = 3,
  INGOT_I64 = 4,
  INGOT_U8 = 5,
  INGOT_U16 = 6,
  INGOT_U32 = 7,
  INGOT_U64 = 8,
  INGOT_F16 = 9,
  INGOT_BF16 = 10,
  INGOT_F32 = 11,
  INGOT_F64 = 12,
  INGOT_C64 = 13, /* two floats: the real part, then the imaginary one */
  INGOT_C128 = 14 /* two doubles */
};

typedef struct ingot_dimension_info {
  const char *name;
  int64_t min;
  int64_t opt; /* the extent that the code was tuned for */
  int64_t max;
} ingot_dimension_info;

typedef struct ingot_axis_info {
  const char *text;  /* the extent as people read it */
  int64_t extent;    /* -1 unless fixed */
  int64_t dimension; /* which of the entry's, or the states', dimensions it equals, or -1 */
} ingot_axis_info;

typedef struct ingot_tensor_info {
  const char *name;
  int64_t element; /* INGOT_F32 and so on */
  int64_t element_bytes;
  int64_t owned_by_instance; /* if not 0, `run` takes an ingot_tensor to fill in */
  int64_t rank;
  const ingot_axis_info *const *axes;
} ingot_tensor_info;

typedef struct ingot_entry_info {
  const char *name;
  int64_t dimension_count;
  const ingot_dimension_info *const *dimensions;
  int64_t input_count;
  const ingot_tensor_info *const *inputs;
  int64_t output_count;
  const ingot_tensor_info *const *outputs;
  int64_t arena_bytes;   /* at the tuned extents */
  int64_t scratch_bytes; /* for each thread, at the tuned extents */

  /* No call needs more; -1 if a dimension with no maximum decides. */
  int64_t max_arena_bytes;
  int64_t max_scratch_bytes;
} ingot_entry_info;

/* One kernel launch. Its work is counted at the tuned extents. */
typedef struct ingot_step_info {
  int64_t entry;
  const char *kernel;
  const char *description;
  int64_t node_count;
  const char *const *nodes;
  int64_t flops;
  int64_t bytes;
  /* Since version 3. For a step of a GPU library that runs on the host, the bytes copied each way
   * together; otherwise -1. */
  int64_t host_copy_bytes;
} ingot_step_info;

typedef struct ingot_instance ingot_instance;

/* The times are in nanoseconds of CLOCK_MONOTONIC. */
typedef void (*ingot_on_step)(void *context, int64_t step, int64_t start, int64_t end);

typedef struct ingot_model {
  int64_t version; /* the library's INGOT_MODEL_VERSION; a later one only adds fields */
  const char *name;
  const char *compiler;
  const char *triple;
  const char *cpu; /* with commas between them, if it holds code for several */
  int64_t weight_bytes;
  int64_t kernel_count;
  int64_t entry_count;
  const ingot_entry_info *const *entries;
  int64_t step_count;
  const ingot_step_info *const *steps;

  /* As the typed functions, with the entry by position and `dims` in the entry's order. */
  ingot_status (*create)(const ingot_options *options, ingot_instance **created);
  ingot_status (*clone)(const ingot_instance *instance, ingot_instance **created);
  void (*destroy)(ingot_instance *instance);
  const char *(*error)(const ingot_instance *instance);
  ingot_status (*shapes)(ingot_instance *instance, int64_t entry, const int64_t *dims,
                         ingot_shape *outputs, int64_t *arena_bytes);
  ingot_status (*reserve)(ingot_instance *instance, int64_t entry, const int64_t *dims);
  ingot_status (*run)(ingot_instance *instance, int64_t entry, const int64_t *dims,
                      const void *const *inputs, void *const *outputs);

  /* How many threads work on the instance's calls. */
  int64_t (*threads)(const ingot_instance *instance);
  /* Makes later calls add each step's time and number of launches to the caller's two arrays of
   * `step_count` items. Null arrays end it. */
  void (*profile)(ingot_instance *instance, int64_t *nanoseconds, int64_t *launches);

  int64_t external_weights;     /* not 0 if the weights are in a file of their own */
  uint64_t weights_fingerprint; /* of that file's layout */

  /* What can be reached by name. A state's axes refer to `state_dimensions`. */
  int64_t parameter_count;
  const ingot_tensor_info *const *parameters;
  int64_t state_count;
  const ingot_tensor_info *const *states;
  int64_t state_dimension_count;
  const ingot_dimension_info *const *state_dimensions;
  ingot_status (*set_parameter)(ingot_instance *instance, const char *name, int64_t element,
                                int64_t rank, const int64_t *shape, const void *data);
  ingot_status (*reset_state)(ingot_instance *instance, const char *name);
  ingot_status (*get_state)(ingot_instance *instance, const char *name, ingot_shape *shape,
                            void *data, size_t capacity_bytes);
  ingot_status (*set_state)(ingot_instance *instance, const char *name, int64_t element,
                            int64_t rank, const int64_t *shape, const void *data);

  /* Since version 2. While there is a profile, calls also tell `on_step` of each step once it has
   * ended, on the calling thread. Null ends that. */
  void (*trace)(ingot_instance *instance, ingot_on_step on_step, void *context);

  /* Since version 3. As "sm_80", or empty for a library that runs on the CPU. */
  const char *gpu;
  /* Which of `cpu` this machine runs the code for, or null if it can run none. */
  const char *(*chosen_cpu)(void); /* NOLINT(modernize-redundant-void-arg): this is C too */
  /* 1 if calls may change more than `states`, as custom and random operators do. */
  int64_t has_hidden_state;
} ingot_model;

#ifdef __cplusplus
}
#endif

#endif
