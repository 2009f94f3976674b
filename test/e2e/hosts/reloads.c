/* Loads, uses and unloads a library 1,000 times, and sees that the process does not grow.
 *
 *   reloads LIBRARY EXTENT */
#include "test/e2e/hosts/host.h"

#include <dirent.h>
#include <malloc.h>

enum { ROUNDS = 1000, WARM_ROUNDS = 50 };

static long count_mappings(void) {
  long count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  CHECK(maps != NULL);
  for (int letter = 0; (letter = fgetc(maps)) != EOF;)
    count += letter == '\n';
  fclose(maps);
  return count;
}

static long count_descriptors(void) {
  long count = 0;
  DIR *folder = opendir("/proc/self/fd");
  CHECK(folder != NULL);
  while (readdir(folder))
    ++count;
  closedir(folder);
  return count;
}

struct footprint {
  long heap_bytes, mapped_kilobytes, mappings, descriptors;
};

static struct footprint measure(void) {
  /* A thread takes a moment to vanish once joined. */
  for (int i = 0; i < 5000 && status_of("Threads:") > 1; ++i)
    usleep(1000);
  CHECK(status_of("Threads:") == 1);
  struct mallinfo2 heap = mallinfo2();
  return (struct footprint){(long)(heap.uordblks + heap.hblkhd),
                            status_of("VmSize:") - (long)(heap.arena / 1024), count_mappings(),
                            count_descriptors()};
}

int main(int argc, char **argv) {
  struct call *call = NULL;
  struct footprint warm = {0};
  uint64_t expected = 0;
  for (int round = 0; round < ROUNDS; ++round) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!call) {
      call = prepare(model_of(library), strtol(argv[2], NULL, 10));
      expected = live_once(call, 1);
    }
    call->model = model_of(library);
    CHECK(live_once(call, 3) == expected);
    CHECK(call->model->create(NULL, NULL) == INGOT_INVALID_ARGUMENT);
    CHECK(dlclose(library) == 0 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
    if (round == WARM_ROUNDS)
      warm = measure();
  }
  struct footprint last = measure();
  /* Less than the smallest block, or a page, for each round. */
  CHECK(last.heap_bytes - warm.heap_bytes < 16L * ROUNDS);
  CHECK(last.mapped_kilobytes - warm.mapped_kilobytes < ROUNDS);
  CHECK(last.mappings <= warm.mappings && last.descriptors == warm.descriptors);
}
