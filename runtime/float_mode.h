/* Kernels round and treat denormals as the caller does, but never trap: they compute on padding,
 * and infinities and NaNs are results like any other. */
#ifndef INGOT_FLOAT_MODE_H
#define INGOT_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

struct ingot_saved_float_mode {
  bool has_changed;
  uint32_t control;
  uint32_t x87[7];
};

#ifdef __x86_64__
enum { INGOT_FLOAT_FLAGS = 0x3f, INGOT_TRAP_BITS = 0x1f80, INGOT_NO_TRAPS = INGOT_TRAP_BITS };
static inline uint32_t ingot_rt_float_control(void) { return __builtin_ia32_stmxcsr(); }

/* Some of libm uses the x87 unit. Storing its environment also masks its traps. */
static inline void ingot_rt_swap_float_mode(uint32_t mode, struct ingot_saved_float_mode *saved) {
  __asm__ volatile("fnstenv %0" : "=m"(saved->x87));
  __builtin_ia32_ldmxcsr(mode);
}

static inline void ingot_rt_restore_float_mode(const struct ingot_saved_float_mode *saved) {
  __asm__ volatile("fldenv %0" : : "m"(saved->x87));
  __builtin_ia32_ldmxcsr(saved->control);
}
#else
enum { INGOT_FLOAT_FLAGS = 0, INGOT_TRAP_BITS = 0x9f00, INGOT_NO_TRAPS = 0 };
static inline uint32_t ingot_rt_float_control(void) { return __builtin_arm_rsr64("fpcr"); }

static inline void ingot_rt_swap_float_mode(uint32_t mode, struct ingot_saved_float_mode *saved) {
  (void)saved;
  __builtin_arm_wsr64("fpcr", mode);
}

static inline void ingot_rt_restore_float_mode(const struct ingot_saved_float_mode *saved) {
  __builtin_arm_wsr64("fpcr", saved->control);
}
#endif

static inline uint32_t ingot_rt_without_traps(uint32_t control) {
  return (control & ~(INGOT_FLOAT_FLAGS | INGOT_TRAP_BITS)) | INGOT_NO_TRAPS;
}

/* The mode for the kernels of a call from this thread. */
static inline uint32_t ingot_rt_float_mode(void) {
  return ingot_rt_without_traps(ingot_rt_float_control());
}

static inline void ingot_rt_change_float_mode(uint32_t control, uint32_t mode,
                                              struct ingot_saved_float_mode *saved) {
  saved->control = control;
  saved->has_changed = (control & ~INGOT_FLOAT_FLAGS) != mode;
  if (saved->has_changed)
    ingot_rt_swap_float_mode(mode, saved);
}

/* `ingot_rt_leave_float_mode` follows each of these two. */
static inline void ingot_rt_enter_float_mode(uint32_t mode, struct ingot_saved_float_mode *saved) {
  ingot_rt_change_float_mode(ingot_rt_float_control(), mode, saved);
}

static inline void ingot_rt_mask_traps(struct ingot_saved_float_mode *saved) {
  uint32_t control = ingot_rt_float_control();
  ingot_rt_change_float_mode(control, ingot_rt_without_traps(control), saved);
}

static inline void ingot_rt_leave_float_mode(const struct ingot_saved_float_mode *saved) {
  if (saved->has_changed)
    ingot_rt_restore_float_mode(saved);
}

#endif
