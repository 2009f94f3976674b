/* Eight threads use instances of two models, and compare each result with that of one alone.
 * It prints the kilobytes allocated and resident, early and at the end, and then the calls.
 *
 *   crowd LIBRARY LIBRARY SECONDS */
#include "test/e2e/hosts/host.h"

#include <malloc.h>
#include <stdatomic.h>

enum { USERS = 8, SIZES = 3, ROUNDS_PER_CLONE = 50 };

struct user {
  struct call *calls[SIZES];
  uint64_t expected[SIZES];
  int64_t threads;
  atomic_long count;
};

static atomic_bool is_over;
/* Whoever holds it for writing sees every instance warm and idle. */
static pthread_rwlock_t activity = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void use_each_size(struct user *user, ingot_instance *instance) {
  for (int i = 0; i < SIZES; ++i, ++user->count)
    CHECK(answer(user->calls[i], instance) == user->expected[i]);
}

/* One instance lasts, and others come and go beside it. */
static void *use(void *argument) {
  struct user *user = argument;
  const ingot_model *model = user->calls[0]->model;
  ingot_instance *instance = create(model, user->threads);
  for (int round = 0; !is_over; ++round) {
    pthread_rwlock_rdlock(&activity);
    use_each_size(user, instance);
    if (round % ROUNDS_PER_CLONE == 0) {
      ingot_instance *copy = NULL;
      CHECK(model->clone(instance, &copy) == INGOT_OK);
      use_each_size(user, copy);
      model->destroy(copy);
    }
    pthread_rwlock_unlock(&activity);
  }
  model->destroy(instance);
  return NULL;
}

static void print_memory(void) {
  pthread_rwlock_wrlock(&activity);
  malloc_trim(0);
  struct mallinfo2 heap = mallinfo2();
  printf("%zu %ld ", (heap.uordblks + heap.hblkhd) / 1024, status_of("VmRSS:"));
  pthread_rwlock_unlock(&activity);
}

int main(int argc, char **argv) {
  static struct user users[USERS];
  const int64_t extents[SIZES] = {1, 13, 64};
  for (int i = 0; i < USERS; ++i) {
    const ingot_model *model = load(argv[1 + (i % 2)]);
    users[i].threads = 1 + (i / 2);
    for (int size = 0; size < SIZES; ++size) {
      ingot_instance *alone = create(model, 1);
      users[i].calls[size] = prepare(model, extents[size] + i);
      users[i].expected[size] = answer(users[i].calls[size], alone);
      model->destroy(alone);
    }
  }
  pthread_t threads[USERS];
  for (int i = 0; i < USERS; ++i)
    threads[i] = start(use, &users[i]);
  long seconds = strtol(argv[3], NULL, 10);
  usleep(seconds * 200000);
  for (int i = 0; i < USERS; ++i)
    while (users[i].count < 2L * SIZES)
      usleep(1000);
  print_memory();
  usleep(seconds * 800000);
  print_memory();
  is_over = true;
  long count = 0;
  for (int i = 0; i < USERS; ++i) {
    pthread_join(threads[i], NULL);
    count += users[i].count;
  }
  printf("%ld\n", count);
}
