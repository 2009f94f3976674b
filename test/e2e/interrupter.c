// Preloaded into the compiler. Each file that it opens for writing and each rename is a step.
// After step number STEP it gets the signal SIGNAL. Rename number FAILED_RENAME fails, and with
// NO_EXCHANGE the file system cannot exchange two names.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int setting(const char *name) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : 0;
}

static int afterStep(long result) {
  static _Atomic int steps;
  int error = errno;
  if (++steps == setting("STEP"))
    kill(getpid(), setting("SIGNAL"));
  errno = error;
  return (int)result;
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  long result = syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  return (flags & O_ACCMODE) == O_RDONLY ? (int)result : afterStep(result);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int renameat2(int fromFolder, const char *from, int toFolder, const char *to, unsigned flags) {
  static int renames;
  if (flags && setting("NO_EXCHANGE")) {
    errno = EINVAL;
    return -1;
  }
  if (setting("FAILED_RENAME") && ++renames == setting("FAILED_RENAME")) {
    errno = EIO;
    return -1;
  }
  return afterStep(syscall(SYS_renameat2, fromFolder, from, toFolder, to, flags));
}

int rename(const char *from, const char *to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }
