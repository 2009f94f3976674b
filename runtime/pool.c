/* Each worker has a mailbox. A caller offers a lane by putting its address in an empty one, and
 * the worker accepts by marking it as taken. Once the caller finds no task left, it withdraws the
 * offers that are still open, so a sleeping or descheduled worker delays nobody.
 *
 * A worker that loses its processor in the middle of a task does delay the caller. If that costs
 * more than its help gains, it rests for long enough that stalls stay a small part of all time. */
#include "runtime/pool.h"
#include "runtime/clock.h"
#include "runtime/lock.h"
#include "runtime/processors.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPINS_PER_CLOCK_READING = 32 };

/* In nanoseconds. */
enum {
  /* How long a waiting caller spins between looks at whether the worker is running. */
  WATCH_INTERVAL = 30000,
  /* About two time slices. No stall counts for more, so a lone hiccup never costs a rest. */
  MOST_CREDIT = 8000000,
  /* For a worker that cannot leave the caller's processor. */
  CROWDED_REST = 2000000,
};

/* A worker rests this many times as long as it stalled each thread of a launch. */
enum { REST_PER_STALL = 10 };

/* A mailbox holds one of these, an offered lane's address, or that address plus TAKEN. */
enum { EMPTY = 0, TAKEN = 1, STOP = 2 };

/* A futex word. Bit 0 says that someone may be asleep, and the other bits count wake-ups. */
typedef _Atomic uint32_t bell;

struct worker {
  _Alignas(128) _Atomic uintptr_t mailbox;
  bell offered;
  bell finished;

  /* These seldom change, so each thread keeps their cache line. */
  _Alignas(128) _Atomic int32_t callers_processor;
  _Atomic int64_t rests_until; /* 0 if it serves */
  /* The nanoseconds that it may stall callers without resting. */
  _Atomic int64_t credit;
  _Atomic int64_t credited_until; /* on its own clock */
  pthread_t thread;
};

static struct worker workers[INGOT_MAX_THREADS - 1];
static _Atomic int32_t worker_count;

static struct ingot_lock membership;
static int64_t workers_wanted;
static pid_t owning_process;

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static void ring(bell *bell) {
  uint32_t seen = atomic_load(bell);
  if ((seen & 1) && atomic_compare_exchange_strong(bell, &seen, seen + 1))
    syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* May return early. */
static void sleep_while(struct worker *worker, uintptr_t contents, bell *bell) {
  uint32_t seen = atomic_fetch_or(bell, 1) | 1;
  if (atomic_load(&worker->mailbox) == contents)
    syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

/* Returns whether the mailbox changed in time. */
static bool spin_while(struct worker *worker, uintptr_t contents, int64_t nanoseconds) {
  int64_t deadline = 0;
  for (;;) {
    for (int i = 0; i < SPINS_PER_CLOCK_READING; ++i) {
      if (atomic_load_explicit(&worker->mailbox, memory_order_acquire) != contents)
        return true;
      relax();
    }
    int64_t now = ingot_rt_nanoseconds();
    if (deadline == 0)
      deadline = now + nanoseconds;
    else if (now > deadline)
      return false;
  }
}

/* Without a clock of its own, a worker seems always to run. */
static int64_t time_running(const struct worker *worker) {
  clockid_t clock;
  struct timespec used;
  if (pthread_getcpuclockid(worker->thread, &clock) != 0 || clock_gettime(clock, &used) != 0)
    return ingot_rt_nanoseconds();
  return ingot_rt_in_nanoseconds(used);
}

static int64_t time_not_running(const struct worker *worker) {
  int64_t running = time_running(worker);
  return ingot_rt_nanoseconds() - running;
}

/* Sets a stall against what the worker has gained callers since the last one, and lets it rest if
 * that is too little. Two threads that charge at once may lose a charge, which does no harm. */
static void charge(struct worker *worker, int64_t stall, int64_t threads) {
  int64_t running = time_running(worker);
  /* Each thread is spared a part of the worker's time, of which half may have gone on waiting. */
  int64_t gained = (running - atomic_exchange(&worker->credited_until, running)) / threads / 2;
  int64_t credit = smaller(worker->credit + gained, MOST_CREDIT) - smaller(stall, MOST_CREDIT);
  worker->credit = credit > 0 ? credit : 0;
  if (credit < 0)
    worker->rests_until = ingot_rt_nanoseconds() - (credit * REST_PER_STALL * threads);
}

static bool is_resting(struct worker *worker) {
  int64_t until = worker->rests_until;
  if (until != 0 && ingot_rt_nanoseconds() >= until)
    worker->rests_until = until = 0;
  return until != 0;
}

/* The system may wake a worker on the caller's processor, where it could only take the caller's
 * time. Returns whether it is elsewhere now. */
static bool keep_apart(struct worker *worker) {
  int32_t taken = worker->callers_processor;
  if (taken < 0 || sched_getcpu() != taken)
    return true;
  if (ingot_rt_leave_processor(taken))
    return true;
  worker->rests_until = ingot_rt_nanoseconds() + CROWDED_REST;
  return false;
}

static void *serve(void *argument) {
  struct worker *worker = argument;
  for (;;) {
    /* It spins after each wake-up: an offer withdrawn meanwhile is soon followed by another. */
    bool is_apart = keep_apart(worker);
    if (is_apart && worker->rests_until == 0)
      spin_while(worker, EMPTY, INGOT_POOL_PATIENCE);
    uintptr_t offer = atomic_load(&worker->mailbox);
    if (offer == STOP)
      return NULL;
    if (offer == EMPTY || !is_apart) {
      sleep_while(worker, offer, &worker->offered);
    } else if (atomic_compare_exchange_strong(&worker->mailbox, &offer, offer + TAKEN)) {
      ingot_rt_run_lane((struct ingot_lane *)offer);
      atomic_store(&worker->mailbox, EMPTY);
      ring(&worker->finished);
    }
  }
}

/* Sleeps as soon as the worker is seen not to run, which frees a processor for it. */
static void await(struct worker *worker, uintptr_t taken, int32_t threads) {
  if (spin_while(worker, taken, WATCH_INTERVAL))
    return;
  int64_t start = time_not_running(worker);
  for (int64_t spun = 0; spun < INGOT_POOL_PATIENCE; spun += WATCH_INTERVAL) {
    if (spin_while(worker, taken, WATCH_INTERVAL))
      return;
    if (time_not_running(worker) - start > WATCH_INTERVAL / 2)
      break;
  }
  while (atomic_load(&worker->mailbox) == taken)
    sleep_while(worker, taken, &worker->finished);
  int64_t stall = time_not_running(worker) - start;
  if (stall > WATCH_INTERVAL)
    charge(worker, stall, threads);
}

int32_t ingot_rt_pool_threads(int32_t wanted) {
  int32_t available = atomic_load_explicit(&worker_count, memory_order_acquire);
  int32_t threads = 1;
  for (int32_t i = 0; i < available && threads < wanted; ++i)
    threads += !is_resting(&workers[i]);
  return threads;
}

void ingot_rt_pool_run(struct ingot_lane *lanes, int32_t count) {
  int32_t available = atomic_load_explicit(&worker_count, memory_order_acquire);
  int32_t processor = sched_getcpu();
  int32_t offered = 1;
  for (int32_t i = 0; i < available && offered < count; ++i) {
    struct worker *worker = &workers[i];
    uintptr_t empty = EMPTY;
    lanes[offered].worker = i;
    if (worker->rests_until != 0 ||
        !atomic_compare_exchange_strong(&worker->mailbox, &empty, (uintptr_t)&lanes[offered]))
      continue;
    if (worker->callers_processor != processor)
      worker->callers_processor = processor;
    ring(&worker->offered);
    ++offered;
  }

  ingot_rt_run_lane(&lanes[0]);

  for (int32_t i = 1; i < offered; ++i) {
    struct worker *worker = &workers[lanes[i].worker];
    uintptr_t offer = (uintptr_t)&lanes[i];
    uintptr_t found = atomic_load(&worker->mailbox);
    if (found != offer || !atomic_compare_exchange_strong(&worker->mailbox, &found, EMPTY))
      await(worker, offer + TAKEN, offered);
  }
}

static void forget_workers(void) {
  /* The count goes last, so that the child of a fork in between clears them again. */
  memset(workers, 0, worker_count * sizeof *workers);
  worker_count = 0;
}

static void lock_membership(void) {
  ingot_rt_lock(&membership);
  /* The child of a fork inherits the table of workers, but not their threads. */
  if (owning_process != getpid()) {
    forget_workers();
    owning_process = getpid();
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
  for (int32_t i = worker_count; i < workers_wanted && i < limit - 1; worker_count = ++i) {
    workers[i].callers_processor = -1;
    workers[i].credit = MOST_CREDIT / 2;
    if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]) != 0)
      break;
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  ingot_rt_unlock(&membership);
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
  ingot_rt_unlock(&membership);
}
