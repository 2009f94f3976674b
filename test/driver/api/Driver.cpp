#include "test/driver/api/Driver.h"

#include <cstdlib>
#include <mutex>

namespace standin {

Driver &driver() {
  // Never destroyed, since callers may free their resources while the process exits.
  static auto *const state = new Driver;
  return *state;
}

void Driver::report(const Failure &failure) {
  if (failure.text.empty())
    return;
  lastFault = failure.text;
  std::fprintf(stderr, "stand-in driver: %s\n", lastFault.c_str());
}

std::vector<Context *> &contextStack() {
  static auto *const stacks = new std::map<uint64_t, std::vector<Context *>>;
  // The system reuses the identifiers of threads, and destroys their objects before exit handlers.
  thread_local uint64_t thread = driver().nextHandle++;
  return (*stacks)[thread];
}

Context &currentContextDespiteFault() {
  if (contextStack().empty())
    fail(Status::InvalidContext, "the thread has no current context");
  Context &context = *contextStack().back();
  if (context.retains == 0)
    fail(Status::ContextIsDestroyed, "the current context has been released");
  return context;
}

Context &currentContext() {
  Context &context = currentContextDespiteFault();
  context.reportFault();
  return context;
}

int64_t setting(const char *variable, int64_t otherwise) {
  const char *text = std::getenv(variable);
  return text && *text ? std::strtoll(text, nullptr, 10) : otherwise;
}

int driverVersion() { return setting("INGOT_STAND_IN_VERSION", 13000); }

Status locked(const char *name, const std::function<void()> &body) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  try {
    body();
    return Status::Success;
  } catch (const Failure &failure) {
    if (!failure.text.empty())
      driver().report({failure.status, concat(name, ": ", failure.text)});
    return failure.status;
  } catch (const std::bad_alloc &) {
    return Status::OutOfMemory;
  }
}

Status initialized(const char *name, const std::function<void()> &body) {
  return locked(name, [&] {
    if (driver().deviceCount == 0)
      fail(Status::NotInitialized, "cuInit has not succeeded");
    body();
  });
}

} // namespace standin
