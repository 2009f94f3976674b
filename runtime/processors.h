/* The processors that this process may use. */
#ifndef INGOT_PROCESSORS_H
#define INGOT_PROCESSORS_H

#include <stdbool.h>
#include <stdint.h>

/* The smaller of the calling thread's affinity mask and the cgroup's quota; at least 1. */
int64_t ingot_rt_processors(void);

/* The tightest CPU quota, rounded up, of the groups in the file `membership` and their ancestors,
 * or INT64_MAX. `root` is where the cgroup file systems are mounted. */
int64_t ingot_rt_cgroup_quota(const char *membership, const char *root);

/* Moves the calling thread to any other processor in its affinity mask, which stays as it was.
 * Returns false if there is none. */
bool ingot_rt_leave_processor(int32_t processor);

#endif
