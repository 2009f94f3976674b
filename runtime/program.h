/* The tables that the compiler writes for the runtime. Every field is eight bytes wide. */
#ifndef INGOT_PROGRAM_H
#define INGOT_PROGRAM_H

#include "runtime/parts.h"

/* The two functions of an entry; lowering/Program.h describes them. */
struct ingot_entry_code {
  ingot_status (*plan)(ingot_instance *instance, const int64_t *dims, int64_t *plan);
  ingot_status (*run)(ingot_instance *instance, const int64_t *dims, const void *const *inputs,
                      void *const *outputs, char *arena, const char *weights);
};

/* An instruction set that the kernels may use, and where a processor reports it. */
struct ingot_feature {
  const char *name;
  int64_t leaf; /* of cpuid; on aarch64, the key for getauxval */
  int64_t subleaf;
  int64_t word; /* 0 to 3 for eax to edx */
  int64_t bit;
  int64_t state; /* the bits of XCR0 by which the system says that it saves the registers */
};

/* The code for one processor. */
struct ingot_version {
  const char *cpu;
  int64_t feature_count;
  const struct ingot_feature *const *features;
  /* The descriptor's entries, and then the derivations, which have no `plan`. */
  const struct ingot_entry_code *const *entries;
};

struct ingot_program {
  /* The first that a machine can run is the best for it. */
  int64_t version_count;
  const struct ingot_version *const *versions;
  /* Either the weights are embedded, or there are these two functions. */
  const char *weights;
  ingot_status (*map_weights)(const ingot_options *options, const char **weights);
  void (*unmap_weights)(const char *weights);
  /* The file's name in the folder of this code. If empty, it is this code's with a suffix. */
  const char *weights_name;
  int64_t stored_bytes; /* of the weights with their slack */
  int64_t buffer_count;

  /* Each is null in a library that has no use for it. */
  const struct ingot_part *parts[INGOT_PART_COUNT];
  const struct ingot_setters_table *setters;
  const struct ingot_state_table *state;
  const struct ingot_custom_table *custom;
  const struct ingot_named_checks *named_checks;
  const struct ingot_device *device;
  const struct ingot_cuda_table *cuda;
};

/* Kernels may read this far past the end of any memory that the library owns. */
enum { INGOT_SLACK = 64, INGOT_ALIGNMENT = 64 };

extern const ingot_model ingot_rt_model;
extern const struct ingot_program ingot_rt_program;

#endif
