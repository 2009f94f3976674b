/* Calls a model from C, for bench.contenders:
 *
 *   caller MODEL THREADS [input|output NAME ELEMENT SHAPE FILE]...
 *
 * Each FILE holds a tensor's bytes. The program prints the engine's version as soon as it has the
 * first result, and an empty line once that is in the outputs' files. Then it reads a number of
 * seconds from each line of its input, calls for that long, and prints the calls' times. */
#include "caller.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { WORDS_PER_TENSOR = 5, MAX_CALLS = 1 << 14 };

void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static void read_tensor(char **words, struct tensors *list) {
  if (list->count == MAX_TENSORS)
    fail("too many tensors");
  struct tensor *tensor = &list->items[list->count++];
  tensor->name = words[0];
  tensor->element = (int)strtol(words[1], NULL, 10);
  for (char *extent = strtok(words[2], "x"); extent; extent = strtok(NULL, "x")) {
    if (tensor->rank == MAX_RANK)
      fail("too many axes");
    tensor->shape[tensor->rank++] = strtoll(extent, NULL, 10);
  }
  tensor->file = words[3];

  struct stat facts;
  FILE *file = fopen(tensor->file, "rb");
  if (!file || fstat(fileno(file), &facts) != 0)
    fail("cannot open a tensor's file");
  tensor->bytes = (size_t)facts.st_size;
  if (posix_memalign(&tensor->data, 64, tensor->bytes) != 0 ||
      fread(tensor->data, 1, tensor->bytes, file) != tensor->bytes)
    fail("cannot read a tensor");
  fclose(file);
}

static void write_tensor(const struct tensor *tensor) {
  FILE *file = fopen(tensor->file, "wb");
  if (!file || fwrite(tensor->data, 1, tensor->bytes, file) != tensor->bytes || fclose(file) != 0)
    fail("cannot write a tensor");
}

static void time_calls(double seconds) {
  static double times[MAX_CALLS];
  int count = 0;
  double start = now();
  for (double deadline = start + seconds; count == 0 || (start < deadline && count < MAX_CALLS);) {
    engine_run();
    double end = now();
    times[count++] = end - start;
    start = end;
  }
  for (int i = 0; i < count; ++i)
    printf("%.9f ", times[i]);
  puts("");
}

int main(int argc, char **argv) {
  static struct tensors inputs;
  static struct tensors outputs;
  if (argc < 3 || (argc - 3) % WORDS_PER_TENSOR != 0)
    fail("usage: caller MODEL THREADS [input|output NAME ELEMENT SHAPE FILE]...");
  for (int i = 3; i < argc; i += WORDS_PER_TENSOR)
    read_tensor(argv + i + 1, strcmp(argv[i], "input") == 0 ? &inputs : &outputs);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);

  const char *version = engine_open(argv[1], (int)strtol(argv[2], NULL, 10), &inputs, &outputs);
  engine_run();
  puts(version);
  for (int i = 0; i < outputs.count; ++i)
    write_tensor(&outputs.items[i]);
  puts("");

  char line[64];
  while (fgets(line, sizeof line, stdin))
    time_calls(strtod(line, NULL));
  return 0;
}
