/* Each worker has a mailbox. A caller offers a lane by putting its address in an empty one, and
 * the worker accepts by marking it as taken. Once the caller finds no task left, it withdraws the
 * offers that are still open, so a sleeping or descheduled worker delays nobody. */
#include "runtime/pool.h"
#include "runtime/clock.h"
#include "runtime/processors.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Long enough to bridge the gaps between the launches of a call. */
enum { SPIN_NANOSECONDS = 200000, SPINS_PER_CLOCK_READING = 32 };

/* A mailbox holds one of these, an offered lane's address, or that address plus TAKEN. */
enum { EMPTY = 0, TAKEN = 1, STOP = 2 };

/* A futex word. Bit 0 says that someone may be asleep, and the other bits count wake-ups. */
typedef _Atomic uint32_t bell;

struct worker {
  _Alignas(128) _Atomic uintptr_t mailbox;
  bell offered;
  bell finished;
  pthread_t thread;
};

static struct worker workers[INGOT_MAX_THREADS - 1];
static _Atomic int32_t worker_count;

static pthread_mutex_t membership = PTHREAD_MUTEX_INITIALIZER;
static int64_t workers_wanted;
static pid_t owning_process;

static void ring(bell *bell) {
  uint32_t seen = atomic_load(bell);
  if ((seen & 1) && atomic_compare_exchange_strong(bell, &seen, seen + 1))
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

static bool spin_while(struct worker *worker, uintptr_t contents) {
  int64_t deadline = 0;
  for (;;) {
    for (int i = 0; i < SPINS_PER_CLOCK_READING; ++i) {
      if (atomic_load_explicit(&worker->mailbox, memory_order_acquire) != contents)
        return true;
      relax();
    }
    int64_t now = ingot_rt_nanoseconds();
    if (deadline == 0)
      deadline = now + SPIN_NANOSECONDS;
    else if (now > deadline)
      return false;
  }
}

/* Spins again after each wake-up: an offer withdrawn meanwhile is soon followed by another. */
static void wait_while(struct worker *worker, uintptr_t contents, bell *bell) {
  while (!spin_while(worker, contents)) {
    uint32_t seen = atomic_fetch_or(bell, 1) | 1;
    if (atomic_load(&worker->mailbox) == contents)
      syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
  }
}

static void *serve(void *argument) {
  struct worker *worker = argument;
  for (;;) {
    wait_while(worker, EMPTY, &worker->offered);
    uintptr_t offer = atomic_load(&worker->mailbox);
    if (offer == STOP)
      return NULL;
    if (offer == EMPTY || !atomic_compare_exchange_strong(&worker->mailbox, &offer, offer + TAKEN))
      continue;
    ingot_rt_run_lane((struct ingot_lane *)offer);
    atomic_store(&worker->mailbox, EMPTY);
    ring(&worker->finished);
  }
}

void ingot_rt_pool_run(struct ingot_lane *lanes, int32_t count) {
  int32_t available = atomic_load_explicit(&worker_count, memory_order_acquire);
  int32_t offered = 1;
  for (int32_t i = 0; i < available && offered < count; ++i) {
    uintptr_t empty = EMPTY;
    lanes[offered].worker = i;
    if (atomic_compare_exchange_strong(&workers[i].mailbox, &empty, (uintptr_t)&lanes[offered])) {
      ring(&workers[i].offered);
      ++offered;
    }
  }

  ingot_rt_run_lane(&lanes[0]);

  for (int32_t i = 1; i < offered; ++i) {
    struct worker *worker = &workers[lanes[i].worker];
    uintptr_t offer = (uintptr_t)&lanes[i];
    uintptr_t found = atomic_load(&worker->mailbox);
    if (found != offer || !atomic_compare_exchange_strong(&worker->mailbox, &found, EMPTY))
      wait_while(worker, offer + TAKEN, &worker->finished);
  }
}

static void forget_workers(void) {
  memset(workers, 0, atomic_exchange(&worker_count, 0) * sizeof *workers);
}

static void lock_membership(void) {
  pthread_mutex_lock(&membership);
  /* The child of a fork inherits the table of workers, but not their threads. */
  if (owning_process != getpid()) {
    owning_process = getpid();
    forget_workers();
  }
}

void ingot_rt_pool_join(int64_t threads) {
  /* Instances that run side by side each get their own workers, while there are processors. */
  int64_t limit = ingot_rt_processors();
  if (limit < threads)
    limit = threads;
  if (limit > INGOT_MAX_THREADS)
    limit = INGOT_MAX_THREADS;

  lock_membership();
  workers_wanted += threads - 1;
  /* Workers inherit this mask, so the host's signals never land on them. */
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (int32_t i = worker_count; i < workers_wanted && i < limit - 1; worker_count = ++i)
    if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]) != 0)
      break;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  pthread_mutex_unlock(&membership);
}

void ingot_rt_pool_leave(int64_t threads) {
  lock_membership();
  workers_wanted -= threads - 1;
  if (workers_wanted == 0) {
    for (int32_t i = 0; i < worker_count; ++i) {
      atomic_store(&workers[i].mailbox, STOP);
      ring(&workers[i].offered);
    }
    for (int32_t i = 0; i < worker_count; ++i)
      pthread_join(workers[i].thread, NULL);
    forget_workers();
  }
  pthread_mutex_unlock(&membership);
}
