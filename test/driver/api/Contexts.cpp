// Initialization, devices and their primary contexts.
#include "test/driver/api/Driver.h"
#include "test/driver/machine/Launch.h"

#include <algorithm>

namespace standin {

static void checkDevice(int device) {
  if (device < 0 || device >= driver().deviceCount)
    fail(Status::InvalidDevice);
}

static void checkContext(const Context *context) {
  if (std::ranges::none_of(driver().contexts, [&](auto &pair) { return &pair.second == context; }))
    fail(Status::InvalidContext, "the handle is not a context");
}

/// The numbers are those of CUdevice_attribute.
static int deviceAttribute(int attribute) {
  const std::map<int, int> values{{1, maximumThreadsPerBlock},
                                  {2, maximumBlock[0]},
                                  {3, maximumBlock[1]},
                                  {4, maximumBlock[2]},
                                  {5, maximumGrid[0]},
                                  {6, maximumGrid[1]},
                                  {7, maximumGrid[2]},
                                  {8, maximumSharedBytes},
                                  {9, maximumConstantBytes},
                                  {10, warpSize},
                                  {12, 65536}, // registers of a block
                                  {16, 108},   // multiprocessors
                                  {39, 2048},  // threads of a multiprocessor
                                  {41, 1},     // unified addressing
                                  {75, driver().architecture / 10},
                                  {76, driver().architecture % 10}};
  if (!values.contains(attribute))
    fail(Status::InvalidValue, "unknown attribute ", attribute);
  return values.at(attribute);
}

extern "C" {

Status cuInit(unsigned flags) {
  return locked(__func__, [&] {
    if (flags)
      fail(Status::InvalidValue, "the flags must be zero");
    int count = setting("INGOT_STAND_IN_DEVICES", 1);
    if (count <= 0)
      fail(Status::NoDevice);
    driver().deviceCount = count;
    driver().architecture = setting("INGOT_STAND_IN_ARCH", 90);
  });
}

Status cuDriverGetVersion(int *version) {
  return locked(__func__, [&] { required(version) = driverVersion(); });
}

Status cuDeviceGetCount(int *count) {
  return initialized(__func__, [&] { required(count) = driver().deviceCount; });
}

Status cuDeviceGet(int *device, int ordinal) {
  return initialized(__func__, [&] {
    checkDevice(ordinal);
    required(device) = ordinal;
  });
}

Status cuDeviceGetName(char *name, int capacity, int device) {
  return initialized(__func__, [&] {
    checkDevice(device);
    std::snprintf(&required(name), std::max(capacity, 0), "Ingot stand-in");
  });
}

Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  return initialized(__func__, [&] {
    checkDevice(device);
    required(value) = deviceAttribute(attribute);
  });
}

Status cuDevicePrimaryCtxRetain(Context **handle, int device) {
  return initialized(__func__, [&] {
    checkDevice(device);
    Context &context = driver().contexts[device];
    required(handle) = &context;
    context.device = device;
    ++context.retains;
  });
}

/// The last release frees nothing, so that the gauges still show what the caller leaked.
Status cuDevicePrimaryCtxRelease_v2(int device) {
  return initialized(__func__, [&] {
    checkDevice(device);
    Context &context = driver().contexts[device];
    if (context.retains == 0)
      fail(Status::InvalidContext, "the context is not retained");
    if (--context.retains == 0) {
      context.drain();
      context.fault = Status::Success;
    }
  });
}

Status cuCtxPushCurrent_v2(Context *context) {
  return initialized(__func__, [&] {
    checkContext(context);
    contextStack().push_back(context);
  });
}

Status cuCtxPopCurrent_v2(Context **context) {
  return initialized(__func__, [&] {
    if (contextStack().empty())
      fail(Status::InvalidContext, "the thread has no current context");
    if (context)
      *context = contextStack().back();
    contextStack().pop_back();
  });
}

Status cuCtxSetCurrent(Context *context) {
  return initialized(__func__, [&] {
    if (context)
      checkContext(context);
    if (!contextStack().empty())
      contextStack().pop_back();
    if (context)
      contextStack().push_back(context);
  });
}

Status cuCtxSynchronize() {
  return initialized(__func__, [&] {
    Context &context = currentContext();
    for (Stream &stream : context.streams)
      if (stream.capture) {
        stream.capture->invalidated = true;
        fail(Status::CaptureUnsupported, "a stream of the context is capturing");
      }
    ++counters.synchronizations;
    context.drain();
    context.reportFault();
  });
}

} // extern "C"
} // namespace standin
