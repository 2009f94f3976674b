/* Sees that the floating-point mode and the signals stay as they were, and that no trap fires. */
#include "test/e2e/hosts/host.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <signal.h>

#ifdef __x86_64__
static uint64_t control(void) {
  uint16_t x87 = 0;
  __asm__ volatile("fnstcw %0" : "=m"(x87));
  return ((uint64_t)x87 << 32) | (__builtin_ia32_stmxcsr() & ~0x3f);
}
static void flush_to_zero(void) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); }
#else
static uint64_t control(void) { return __builtin_arm_rsr64("fpcr"); }
static void flush_to_zero(void) { __builtin_arm_wsr64("fpcr", control() | (1 << 24)); }
#endif

static void handle(int signal) { _exit(signal); }

struct environment {
  uint64_t control;
  struct {
    void (*handler)(int);
    int flags;
    int is_blocked;
  } signals[NSIG];
};

static void observe(struct environment *seen) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  *seen = (struct environment){.control = control()};
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {0};
    sigaction(signal, NULL, &action);
    seen->signals[signal].handler = action.sa_handler;
    seen->signals[signal].flags = action.sa_flags;
    seen->signals[signal].is_blocked = sigismember(&mask, signal);
  }
}

static uint64_t live_unnoticed(const struct call *call, int64_t threads) {
  struct environment before;
  struct environment after;
  observe(&before);
  uint64_t hash = live_once(call, threads);
  observe(&after);
  CHECK(memcmp(&before, &after, sizeof before) == 0);
  return hash;
}

/* On x86 this asks the x87 unit, which no kernel of these models uses but libm may. */
static void on_step(void *steps, int64_t step, int64_t start, int64_t end) {
  CHECK(fegetexcept() == 0);
  ++*(int *)steps;
}

static void look_inside(const struct call *call) {
  ingot_instance *instance = create(call->model, 1);
  int64_t *totals = calloc(call->model->step_count, sizeof *totals);
  int steps = 0;
  call->model->profile(instance, totals, totals);
  call->model->trace(instance, on_step, &steps);
  answer(call, instance);
  CHECK(steps > 0);
  call->model->destroy(instance);
  free(totals);
}

int main(int argc, char **argv) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  signal(SIGFPE, handle);
  signal(SIGUSR1, handle);
  struct environment before;
  struct environment after;
  observe(&before);
  struct call *call = prepare(load(argv[1]), 64);
  observe(&after);
  CHECK(memcmp(&before, &after, sizeof before) == 0);

  float *x = (float *)call->inputs[0];
  x[0] = INFINITY;
  x[1] = -INFINITY;
  x[2] = FLT_MAX;
  uint64_t nearest = live_unnoticed(call, 1);
  fesetround(FE_TOWARDZERO);
  flush_to_zero();
  uint64_t expected = live_unnoticed(call, 1);
  CHECK(expected != nearest);

  /* Most Arm processors have no traps, and refuse this. */
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_ALL_EXCEPT);
  for (int round = 0; round < 10; ++round)
    CHECK(live_unnoticed(call, 1 + (round % 3)) == expected);
  look_inside(call);
}
