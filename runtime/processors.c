#include "runtime/processors.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* A file that cannot be read counts as empty. */
static void read_text(const char *path, char *text, size_t capacity) {
  size_t length = 0;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file >= 0) {
    ssize_t count = 0;
    while ((count = read(file, text + length, capacity - 1 - length)) > 0)
      length += count;
    close(file);
  }
  text[length] = '\0';
}

/* Word `index` of a control file as a number; 0 for "max", "-1" or a missing file. */
static int64_t read_number(const char *mount, const char *group, const char *name, int index) {
  char path[PATH_MAX];
  char text[64];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path)
    return 0;
  read_text(path, text, sizeof text);
  const char *digit = text;
  for (; *digit && index > 0; ++digit)
    index -= *digit == ' ';
  int64_t number = 0;
  for (; *digit >= '0' && *digit <= '9' && number < INT64_MAX / 100; ++digit)
    number = (number * 10) + (*digit - '0');
  return number;
}

/* A container may see its group under the host's path, yet have it mounted as the root. Walking
 * up finds that as well as the limits of ancestors. */
static int64_t tightest_quota(const char *mount, char *group, bool is_v2) {
  int64_t processors = INT64_MAX;
  for (;;) {
    int64_t quota = read_number(mount, group, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota > 0) {
      int64_t period = is_v2 ? read_number(mount, group, "cpu.max", 1)
                             : read_number(mount, group, "cpu.cfs_period_us", 0);
      if (period > 0)
        processors = smaller(processors, (quota + period - 1) / period);
    }
    char *slash = strrchr(group, '/');
    if (!slash)
      return processors;
    *slash = '\0';
  }
}

static bool lists_cpu(char *controllers) {
  while (controllers)
    if (strcmp(strsep(&controllers, ","), "cpu") == 0)
      return true;
  return false;
}

int64_t ingot_rt_cgroup_quota(const char *membership, const char *root) {
  char text[8192];
  char v1_mount[PATH_MAX];
  read_text(membership, text, sizeof text);
  (void)snprintf(v1_mount, sizeof v1_mount, "%s/cpu", root);

  int64_t processors = INT64_MAX;
  for (char *lines = text; lines;) {
    /* A line reads ID:CONTROLLERS:GROUP, with no controllers in version 2. */
    char *rest = strsep(&lines, "\n");
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    if (!rest)
      continue;
    if (*controllers == '\0')
      processors = smaller(processors, tightest_quota(root, rest, true));
    else if (lists_cpu(controllers))
      processors = smaller(processors, tightest_quota(v1_mount, rest, false));
  }
  return processors;
}

/* The kernel refuses a set smaller than its own, of up to 8192. */
enum { MASKS = 8 };

bool ingot_rt_leave_processor(int32_t processor) {
  cpu_set_t masks[MASKS];
  if (sched_getaffinity(0, sizeof masks, masks) != 0 || CPU_COUNT_S(sizeof masks, masks) < 2 ||
      !CPU_ISSET_S(processor, sizeof masks, masks))
    return false;
  CPU_CLR_S(processor, sizeof masks, masks);
  if (sched_setaffinity(0, sizeof masks, masks) != 0)
    return false;
  CPU_SET_S(processor, sizeof masks, masks);
  sched_setaffinity(0, sizeof masks, masks);
  return true;
}

int64_t ingot_rt_processors(void) {
  cpu_set_t masks[MASKS];
  if (sched_getaffinity(0, sizeof masks, masks) != 0)
    return 1;
  return smaller(CPU_COUNT_S(sizeof masks, masks),
                 ingot_rt_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
