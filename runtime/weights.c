/* Finding, checking and mapping a file of external weights. */
#include "runtime/instance.h"
#include "runtime/weights_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define REFUSE(...) ingot_rt_fail_globally(INGOT_INVALID_WEIGHTS, __VA_ARGS__)

static ingot_status cannot_read(const char *path) {
  if (errno == ENOMEM)
    return ingot_rt_fail_globally(INGOT_OUT_OF_MEMORY, "out of memory for the weights in %s", path);
  return REFUSE("cannot read the weights file %s: %m", path);
}

/* `line` of /proc/self/maps names a file; the result points into it. */
static char *file_of_mapping(char *line) {
  char *file = strchr(line, '/');
  if (!file)
    return NULL;
  static const char replaced[] = " (deleted)";
  size_t length = strlen(file) - 1;
  file[length] = '\0';
  if (length >= sizeof replaced && strcmp(file + length - strlen(replaced), replaced) == 0)
    file[length - strlen(replaced)] = '\0';
  return file;
}

static ingot_status cannot_find(void) {
  return REFUSE("/proc/self/maps does not say where the library is; set options.weights_path");
}

/* The kernel knows the file of this code by its whole path. The dynamic loader knows only what it
 * was told, which may be relative to an earlier working directory. */
static ingot_status find_default_path(char path[PATH_MAX]) {
  FILE *maps = fopen("/proc/self/maps", "re");
  if (!maps && errno == ENOMEM)
    return ingot_rt_fail_globally(INGOT_OUT_OF_MEMORY, "out of memory for finding the weights");
  if (!maps)
    return cannot_find();
  uintptr_t here = (uintptr_t)&ingot_rt_model;
  char line[PATH_MAX + 128];
  char *file = NULL;
  while (!file && fgets(line, sizeof line, maps)) {
    char *rest = line;
    uintptr_t begin = strtoul(rest, &rest, 16);
    if (*rest == '-' && begin <= here && here < strtoul(rest + 1, NULL, 16))
      file = file_of_mapping(line);
  }
  (void)fclose(maps);
  if (!file)
    return cannot_find();
  const char *name = ingot_rt_program.weights_name;
  if (*name)
    strrchr(file, '/')[1] = '\0';
  int length = snprintf(path, PATH_MAX, "%s%s", file, *name ? name : INGOT_WEIGHTS_SUFFIX);
  return length < PATH_MAX ? INGOT_OK : cannot_find();
}

static int64_t file_bytes(void) {
  return INGOT_WEIGHTS_START + ingot_rt_program.stored_bytes + (int64_t)sizeof(uint64_t);
}

static ingot_status check_header(int file, const char *path) {
  struct ingot_weights_header header = {0};
  if (pread(file, &header, sizeof header, 0) < 0)
    return cannot_read(path);
  int64_t size = lseek(file, 0, SEEK_END);
  if (memcmp(header.magic, INGOT_WEIGHTS_MAGIC, sizeof header.magic) != 0)
    return REFUSE("%s is not a weights file from `ingot compile`", path);
  if (size >= (int64_t)sizeof header) {
    if (header.version != INGOT_WEIGHTS_VERSION)
      return REFUSE("%s is in format %" PRId64 ", but this library reads format %d", path,
                    header.version, INGOT_WEIGHTS_VERSION);
    if (header.fingerprint != ingot_rt_model.weights_fingerprint ||
        header.bytes != ingot_rt_program.stored_bytes)
      return REFUSE("%s is for another model, or for this one compiled with other options: its "
                    "fingerprint is %016" PRIx64 " and the library's is %016" PRIx64,
                    path, header.fingerprint, ingot_rt_model.weights_fingerprint);
  }
  if (size != file_bytes())
    return REFUSE("%s is %s: it has %" PRId64 " bytes, not %" PRId64, path,
                  size < file_bytes() ? "truncated" : "too long", size, file_bytes());
  return INGOT_OK;
}

static ingot_status verify(const char *weights, const char *path) {
  struct ingot_checksum sum = {0};
  ingot_checksum_add(&sum, weights, ingot_rt_program.stored_bytes);
  uint64_t recorded;
  memcpy(&recorded, weights + ingot_rt_program.stored_bytes, sizeof recorded);
  if (ingot_checksum_finish(&sum) == recorded)
    return INGOT_OK;
  return REFUSE("%s is damaged: its checksum is %016" PRIx64 ", but %016" PRIx64 " was recorded",
                path, ingot_checksum_finish(&sum), recorded);
}

static ingot_status map_file(const char *path, const char **weights) {
  /* Opening a pipe would otherwise wait for its writer. */
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return cannot_read(path);
  ingot_status status = check_header(file, path);
  if (status == INGOT_OK) {
    char *memory = mmap(NULL, file_bytes(), PROT_READ, MAP_PRIVATE, file, 0);
    if (memory == MAP_FAILED)
      status = cannot_read(path);
    else
      *weights = memory + INGOT_WEIGHTS_START;
  }
  close(file);
  return status;
}

ingot_status ingot_rt_map_weights(const ingot_options *options, const char **weights) {
  char default_path[PATH_MAX];
  const char *path = options->weights_path;
  ingot_status status = path ? INGOT_OK : find_default_path(default_path);
  path = path ? path : default_path;
  if (status == INGOT_OK)
    status = map_file(path, weights);
  if (status != INGOT_OK || !options->verify_weights)
    return status;
  status = verify(*weights, path);
  if (status != INGOT_OK)
    ingot_rt_unmap_weights(*weights);
  return status;
}

void ingot_rt_unmap_weights(const char *weights) {
  munmap((char *)weights - INGOT_WEIGHTS_START, file_bytes());
}
