/* Lets each request to the system fail in turn, and prints how many there were of each kind.
 *
 *   failures LIBRARY EXTENT default|own     the last says whose allocator serves */
#include "test/e2e/hosts/host.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { ALLOCATION, MAPPING, FILE_STREAM, THREAD, KINDS };
static bool is_watching;
static int requests, failing = -1, refused[KINDS];
static long live_blocks, mapped_pages, live_threads;
static const ingot_model *model;

static bool fails(int kind) {
  if (!is_watching || requests++ != failing)
    return false;
  ++refused[kind];
  errno = ENOMEM;
  return true;
}

static long pages(size_t bytes) { return (long)((bytes + getpagesize() - 1) / getpagesize()); }

/* These take the place of libc's. Only the library's own requests count, and not a driver's. */
static void *library_base;
static bool is_library(void *code) {
  Dl_info info;
  return is_watching && dladdr(code, &info) && info.dli_fbase == library_base;
}
#define FROM_LIBRARY is_library(__builtin_return_address(0))
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void *blocks[1024];

static void **find_block(const void *memory) {
  for (size_t i = 0; i < sizeof blocks / sizeof *blocks; ++i)
    if (blocks[i] == memory)
      return &blocks[i];
  return NULL;
}

static void *allocate(void *context, size_t bytes, size_t alignment) {
  void **block = find_block(NULL);
  if (fails(ALLOCATION))
    return NULL;
  CHECK(block && posix_memalign(block, alignment, bytes) == 0);
  ++live_blocks;
  return memset(*block, 0xff, bytes);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-*) */
void __libc_free(void *memory);
void *__libc_calloc(size_t count, size_t size);

static void release(void *context, void *memory) {
  void **block = find_block(memory);
  CHECK(memory && block);
  *block = NULL;
  --live_blocks;
  __libc_free(memory);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
  return FROM_LIBRARY ? allocate(NULL, bytes, alignment) : NEXT(aligned_alloc)(alignment, bytes);
}

/* A custom operator's. It must come back too. */
void *calloc(size_t count, size_t size) {
  void *memory = __libc_calloc(count, size);
  if (FROM_LIBRARY) {
    *find_block(NULL) = memory;
    ++live_blocks;
  }
  return memory;
}

void free(void *memory) {
  if (memory && is_watching && find_block(memory))
    release(NULL, memory);
  else
    __libc_free(memory);
}

void *mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset) {
  if (FROM_LIBRARY) {
    if (fails(MAPPING))
      return MAP_FAILED;
    mapped_pages += pages(bytes);
  }
  return (void *)syscall(SYS_mmap, address, bytes, access, flags, file, offset);
}

int munmap(void *address, size_t bytes) {
  if (FROM_LIBRARY)
    mapped_pages -= pages(bytes);
  return (int)syscall(SYS_munmap, address, bytes);
}

FILE *fopen(const char *path, const char *mode) {
  return FROM_LIBRARY && fails(FILE_STREAM) ? NULL : NEXT(fopen)(path, mode);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
  if (FROM_LIBRARY) {
    if (fails(THREAD))
      return EAGAIN;
    ++live_threads;
  }
  return NEXT(pthread_create)(thread, attributes, function, argument);
}

int pthread_join(pthread_t thread, void **result) {
  live_threads -= FROM_LIBRARY;
  return NEXT(pthread_join)(thread, result);
}
/* NOLINTEND(bugprone-reserved-identifier, readability-*) */

static bool must_repeat(ingot_status status, const ingot_instance *instance, int *failures) {
  if (status == INGOT_OK)
    return false;
  CHECK(status == INGOT_OUT_OF_MEMORY && strstr(model->error(instance), "out of memory"));
  CHECK(++*failures == 1);
  return true;
}

static uint64_t live(const ingot_options *options, struct call *small, struct call *large) {
  int failures = 0;
  uint64_t hash = 0;
#define RETRY(instance, call) while (must_repeat(call, instance, &failures))
  ingot_instance *instance = NULL;
  ingot_instance *copy = NULL;
  RETRY(NULL, model->create(options, &instance)) CHECK(!instance);
  RETRY(instance, run(small, instance));
  hash += take_outputs(small);
  RETRY(instance, set_parameter(small, instance));
  RETRY(NULL, model->clone(instance, &copy)) CHECK(!copy);
  RETRY(instance, set_parameter(small, instance));
  RETRY(instance, run(large, instance));
  hash += take_outputs(large);
  model->destroy(instance);
  RETRY(copy, model->reserve(copy, 0, small->dims));
  RETRY(copy, run(large, copy));
  hash += take_outputs(large);
  RETRY(copy, model->reset_state(copy, NULL));
  RETRY(copy, run(small, copy));
  hash += take_outputs(small);
  model->destroy(copy);
  return hash;
}

static int first_free_descriptor(void) {
  int descriptor = dup(1);
  close(descriptor);
  return descriptor;
}

int main(int argc, char **argv) {
  model = load(argv[1]);
  Dl_info info;
  CHECK(dladdr(model, &info));
  library_base = info.dli_fbase;
  struct call *small = prepare(model, 2);
  struct call *large = prepare(model, strtol(argv[2], NULL, 10));
  ingot_options options = {.size = sizeof options, .threads = 3};
  if (strcmp(argv[3], "own") == 0) {
    options.allocate = allocate;
    options.release = release;
  }

  is_watching = true;
  uint64_t expected = live(&options, small, large);
  int descriptor = first_free_descriptor();
  do {
    requests = 0;
    ++failing;
    CHECK(live(&options, small, large) == expected);
    CHECK(live_blocks == 0 && mapped_pages == 0 && live_threads == 0);
    CHECK(first_free_descriptor() == descriptor);
  } while (requests > failing);
  is_watching = false;
  printf("%d %d %d %d\n", refused[ALLOCATION], refused[MAPPING], refused[FILE_STREAM],
         refused[THREAD]);
}
