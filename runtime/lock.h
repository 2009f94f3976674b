/* A lock that the child of a fork takes over from a thread that it did not inherit. What it guards
 * must be usable wherever that thread stopped. Fork handlers would have to be withdrawn when the
 * library is unloaded, and would make the host's fork wait. */
#ifndef INGOT_LOCK_H
#define INGOT_LOCK_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

struct ingot_lock {
  _Atomic pid_t holder; /* the process, or 0 */
};

static inline void ingot_rt_lock(struct ingot_lock *lock) {
  pid_t process = getpid();
  while (atomic_exchange(&lock->holder, process) == process)
    syscall(SYS_futex, &lock->holder, FUTEX_WAIT_PRIVATE, process, NULL, NULL, 0);
}

static inline void ingot_rt_unlock(struct ingot_lock *lock) {
  atomic_store(&lock->holder, 0);
  syscall(SYS_futex, &lock->holder, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

#endif
