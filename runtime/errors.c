/* Failures in words. */
#include "runtime/instance.h"
#include "runtime/services.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

/* A failure with no instance is kept for the thread that met it. Thread-local storage would not do:
 * the loader allocates it at first use, and ends the process if it cannot. */
enum { KEPT = 64, NONE = -1 };
static _Atomic pthread_t owners[KEPT];
static char messages[KEPT][PATH_MAX + 256];
static atomic_uint claimed;
static atomic_int latest = NONE;

static int own_message(void) {
  pthread_t self = pthread_self();
  for (int i = 0; i < KEPT; ++i)
    if (owners[i] == self)
      return i;
  return NONE;
}

const char *ingot_rt_error(const ingot_instance *instance) {
  if (instance)
    return instance->error;
  int index = own_message();
  if (index == NONE)
    index = latest;
  return index == NONE ? "" : messages[index];
}

ingot_status ingot_rt_fail_globally(ingot_status status, const char *format, ...) {
  int index = own_message();
  if (index == NONE) {
    index = (int)(atomic_fetch_add(&claimed, 1) % KEPT);
    owners[index] = pthread_self();
  }
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(messages[index], sizeof *messages, format, arguments);
  va_end(arguments);
  latest = index;
  return status;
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
