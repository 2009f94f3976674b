/* Prints how many bytes of a 128 KB stack an instance's life takes, failures included.
 *
 *   stack LIBRARY EXTENT */
#include "test/e2e/hosts/host.h"

#include <sys/mman.h>

enum { STACK = 128 << 10, GUARD = 1 << 20, PAINT = 0xa5 };

static char *top;

static void *use(void *argument) {
  const struct call *call = argument;
  top = __builtin_frame_address(0);
  CHECK(live_once(call, 1) == live_once(call, 0));
  ingot_instance *instance = create(call->model, 2);
  CHECK(call->model->reset_state(instance, "unknown") == INGOT_INVALID_ARGUMENT);
  call->model->destroy(instance);
  ingot_options options = {.size = sizeof options, .weights_path = "/"};
  CHECK(call->model->create(&options, &instance) != INGOT_OK);
  return NULL;
}

int main(int argc, char **argv) {
  struct call *call = prepare(load(argv[1]), strtol(argv[2], NULL, 10));
  unsigned char *guard = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(guard != MAP_FAILED && mprotect(guard + GUARD, STACK, PROT_READ | PROT_WRITE) == 0);
  unsigned char *deepest = memset(guard + GUARD, PAINT, STACK);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstack(&attributes, deepest, STACK) == 0);
  CHECK(pthread_create(&thread, &attributes, use, call) == 0 && pthread_join(thread, NULL) == 0);
  while (*deepest == PAINT)
    ++deepest;
  printf("%td\n", top - (char *)deepest);
}
