/* Many threads fail to create an instance at once, each for a reason of its own. */
#include "test/e2e/hosts/host.h"

enum { THREADS = 24, ROUNDS = 20 };

static const ingot_model *model;
static const char *folder;
static pthread_barrier_t all_have_failed;

static void fail_for(const char *path) {
  ingot_instance *instance = NULL;
  ingot_options options = {.size = sizeof options, .weights_path = path};
  CHECK(model->create(&options, &instance) == INGOT_INVALID_WEIGHTS);
}

static void *fail(void *number) {
  for (int round = 0; round < ROUNDS; ++round) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%%s-%d-%d.missing", folder, *(int *)number, round);
    fail_for(path);
    pthread_barrier_wait(&all_have_failed);
    CHECK(strstr(model->error(NULL), path));
  }
  return NULL;
}

static void *fail_once(void *path) {
  fail_for(path);
  return NULL;
}

int main(int argc, char **argv) {
  model = load(argv[1]);
  folder = argv[2];
  CHECK(strcmp(model->error(NULL), "") == 0);
  pthread_t threads[THREADS];
  int numbers[THREADS];
  pthread_barrier_init(&all_have_failed, NULL, THREADS);
  for (int i = 0; i < THREADS; ++i) {
    numbers[i] = i;
    threads[i] = start(fail, &numbers[i]);
  }
  for (int i = 0; i < THREADS; ++i)
    pthread_join(threads[i], NULL);

  /* A task may move to another thread between the failure and the question. */
  pthread_join(start(fail_once, argv[2]), NULL);
  CHECK(strstr(model->error(NULL), folder) && !strstr(model->error(NULL), ".missing"));
}
