/* The worker threads that all instances of one library share. */
#ifndef INGOT_POOL_H
#define INGOT_POOL_H

#include "runtime/lane.h"

enum { INGOT_MAX_THREADS = 256 };

/* The nanoseconds for which a thread spins before it sleeps. They bridge the gaps between the
 * launches of a call, and between calls in a loop. */
enum { INGOT_POOL_PATIENCE = 500000 };

/* Counts an instance of `threads` threads as a user, and starts the workers that it needs. If the
 * system refuses a thread, the others do its share. */
void ingot_rt_pool_join(int64_t threads);

/* When the last user leaves, the workers end. */
void ingot_rt_pool_leave(int64_t threads);

/* How many threads, the caller included and at most `wanted`, a launch should be cut up for. */
int32_t ingot_rt_pool_threads(int32_t wanted);

/* Runs the first lane on this thread and the others on whichever workers are free, and returns
 * when every task is done. Only a user may call it. */
void ingot_rt_pool_run(struct ingot_lane *lanes, int32_t count);

#endif
