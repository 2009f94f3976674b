/* Failures in words. */
#include "runtime/instance.h"
#include "runtime/services.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static const char *_Atomic global_error = "";

const char *ingot_rt_error(const ingot_instance *instance) {
  return instance ? instance->error : atomic_load(&global_error);
}

ingot_status ingot_rt_fail_globally(ingot_status status, const char *message) {
  atomic_store(&global_error, message);
  return status;
}

void ingot_rt_keep_error(const ingot_instance *instance) {
  /* Threads that fail at the same time get different buffers. */
  enum { MESSAGES = 16 };
  static char messages[MESSAGES][sizeof instance->error];
  static atomic_uint used;
  char *message = messages[atomic_fetch_add(&used, 1) % MESSAGES];
  memcpy(message, instance->error, sizeof *messages);
  atomic_store(&global_error, message);
}

ingot_status ingot_rt_failf(ingot_instance *instance, ingot_status status, const char *format,
                            ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(instance->error, sizeof instance->error, format, arguments);
  va_end(arguments);
  return status;
}

int32_t ingot_rt_fail(ingot_instance *instance, int32_t status, const char *message,
                      const int64_t *values) {
  enum { LONGEST_NUMBER = sizeof "-9223372036854775808" };
  char *out = instance->error;
  const char *limit = out + sizeof instance->error - LONGEST_NUMBER;
  for (; *message && out < limit; ++message) {
    if (*message == 1)
      out += snprintf(out, LONGEST_NUMBER, "%" PRId64, *values++);
    else
      *out++ = *message;
  }
  *out = '\0';
  return status;
}
