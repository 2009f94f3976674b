// The state behind the Driver API. Work waits in its stream until something waits for it, so a
// caller that forgets to synchronize sees stale data.
#pragma once

#include "test/driver/Failure.h"
#include "test/driver/machine/Counters.h"
#include "test/driver/machine/Program.h"

#include <functional>
#include <list>
#include <thread>

namespace standin {

using Work = std::function<void()>;
/// Streams, modules, functions and graphs are numbered, so a stale handle is never valid again.
using Handle = uintptr_t;

struct Capture {
  enum Mode { Global, ThreadLocal, Relaxed };

  Mode mode;
  std::thread::id thread;
  bool invalidated = false;
  std::vector<Work> work;
};

struct Context;

struct Stream {
  Context *context;
  /// Whether it is ordered with the null stream.
  bool blocking = true;
  bool destroyed = false;
  /// Keyed by the order of submission to any stream.
  std::map<uint64_t, Work> queue;
  std::optional<Capture> capture;

  bool isNull() const;
  /// Queues the work, or records it during a capture.
  void submit(Work work);
  /// Runs the work submitted before `end`, and all that it is ordered after.
  void drain(uint64_t end = UINT64_MAX);
  /// Drains on behalf of the caller, and reports a fault.
  void synchronize();
};

/// The primary context of a device.
struct Context {
  int device = 0;
  int retains = 0;
  /// The first fault of a kernel, which every later call repeats.
  Status fault = Status::Success;
  Stream nullStream{this};
  /// A destroyed stream stays until its work is done.
  std::list<Stream> streams;

  void drain();
  void reportFault() const;
};

struct Function {
  std::weak_ptr<Module> module;
  const Kernel *kernel;
};

struct Graph {
  Context *context;
  std::vector<Work> work;
};

struct Driver {
  int deviceCount = 0;
  int architecture = 0;
  DeviceMemory memory;
  std::map<int, Context> contexts;
  /// The context of each address that cuMemAlloc returned.
  std::map<uint64_t, Context *> allocations;
  std::map<Handle, Stream *> streams;
  std::map<Handle, std::shared_ptr<Module>> modules;
  std::map<Handle, Function> functions;
  std::map<Handle, Graph> graphs, executables;
  /// Low values name the default streams.
  Handle nextHandle = 0x1000;
  uint64_t submissions = 0;
  std::string lastFault;

  /// Prints the failure's text, if it has any, and keeps it as the last fault.
  void report(const Failure &failure);
};

/// Use only under `locked`.
Driver &driver();
/// The calling thread's contexts, the current one last.
std::vector<Context *> &contextStack();
/// The current context, even if a kernel has faulted in it.
Context &currentContextDespiteFault();
Context &currentContext();
/// A stream of the current context.
Stream &findStream(Handle handle);
/// Refuses a call that is not allowed while the thread, or another in global mode, captures.
void forbidDuringCapture();
int64_t setting(const char *variable, int64_t otherwise);
int driverVersion();

/// Runs the body of the API function `name` under the driver's lock.
Status locked(const char *name, const std::function<void()> &body);
/// The same for the functions that need cuInit first.
Status initialized(const char *name, const std::function<void()> &body);

template <class T>
T &required(T *pointer) {
  if (!pointer)
    fail(Status::InvalidValue, "a required pointer is null");
  return *pointer;
}

template <class Object>
Object &lookUp(std::map<Handle, Object> &objects, Handle handle, const char *kind) {
  auto found = objects.find(handle);
  if (found == objects.end())
    fail(Status::InvalidHandle, hex(handle), " is not a live ", kind);
  return found->second;
}

template <class Object>
Handle enroll(std::map<Handle, Object> &objects, std::type_identity_t<Object> object) {
  objects.emplace(driver().nextHandle, std::move(object));
  return driver().nextHandle++;
}

} // namespace standin
