/* Forks while another thread is inside the library.
 *
 *   forks LIBRARY pool|clone|gpu|driver   that thread is stopped while it holds the lock for this
 *   forks LIBRARY busy                    it goes through instances' lives, and is caught anywhere
 */
#include "test/e2e/hosts/host.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

static const char *place;
static const ingot_model *model;
static struct call *call;
static ingot_instance *idle;
static _Thread_local int stops_after = -1;
static sem_t stopped, may_go_on;
static atomic_bool is_over;

static bool is(const char *name) { return strcmp(place, name) == 0; }

static void pass(const char *name) {
  if (!is(name) || stops_after-- != 0)
    return;
  sem_post(&stopped);
  sem_wait(&may_go_on);
}

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
  pass("pool");
  return NEXT(pthread_create)(thread, attributes, function, argument);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
  pass("clone");
  pass("gpu");
  return NEXT(aligned_alloc)(alignment, bytes);
}

void *dlopen(const char *path, int mode) {
  pass("driver");
  return NEXT(dlopen)(path, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void *be_inside(void *unused) {
  ingot_instance *instance = NULL;
  if (is("busy")) {
    struct call *own = prepare(model, 64);
    sem_post(&stopped);
    while (!is_over)
      live_once(own, 3);
  } else if (is("pool")) {
    instance = create(model, 4);
    stops_after = 0;
    CHECK(model->reserve(instance, 0, call->dims) == INGOT_OK);
  } else if (is("clone")) {
    stops_after = 2; /* the instance and its table of parameters */
    CHECK(model->clone(idle, &instance) == INGOT_OK);
  } else {
    stops_after = is("gpu") ? 2 : 0; /* the instance and its queue */
    ingot_options options = {.size = sizeof options, .device = is("gpu")};
    CHECK(model->create(&options, &instance) == INGOT_OK);
  }
  model->destroy(instance);
  return NULL;
}

static void be_the_child(uint64_t expected) {
  alarm(20);
  ingot_instance *copy = NULL;
  if (*model->gpu) {
    CHECK(model->create(NULL, &copy) == INGOT_DEVICE_FAILED && strstr(model->error(NULL), "fork"));
    CHECK(!idle || run(call, idle) == INGOT_DEVICE_FAILED);
  } else {
    CHECK(model->clone(idle, &copy) == INGOT_OK);
    CHECK(answer(call, idle) == expected && answer(call, copy) == expected);
    CHECK(live_once(call, 3) == expected);
  }
  model->destroy(idle);
  model->destroy(copy);
  _exit(0);
}

int main(int argc, char **argv) {
  place = argv[2];
  model = load(argv[1]);
  uint64_t expected = 0;
  if (!is("driver")) {
    call = prepare(model, 64);
    expected = live_once(call, 1);
    idle = create(model, 2);
    answer(call, idle);
    CHECK(set_parameter(call, idle) == INGOT_OK);
  }
  sem_init(&stopped, 0, 0);
  sem_init(&may_go_on, 0, 0);
  pthread_t other = start(be_inside, NULL);
  sem_wait(&stopped);
  for (int round = 0; round < (is("busy") ? 100 : 1); ++round) {
    int outcome = 0;
    if (fork() == 0)
      be_the_child(expected);
    CHECK(wait(&outcome) > 0 && outcome == 0);
  }
  is_over = true;
  sem_post(&may_go_on);
  pthread_join(other, NULL);
  CHECK(!idle || answer(call, idle) == expected);
  model->destroy(idle);
}
