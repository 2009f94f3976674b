// The names of errors, and the exports through which tests look inside.
#include "test/driver/api/Driver.h"

namespace standin {
namespace {

struct Description {
  Status status;
  const char *name;
  const char *meaning;
};

constexpr Description descriptions[] = {
    {Status::Success, "CUDA_SUCCESS", "no error"},
    {Status::InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialized"},
    {Status::NoDevice, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {Status::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {Status::InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid module image"},
    {Status::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {Status::InvalidPtx, "CUDA_ERROR_INVALID_PTX", "the PTX does not compile"},
    {Status::UnsupportedPtxVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"},
    {Status::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {Status::IllegalState, "CUDA_ERROR_ILLEGAL_STATE", "not possible in this state"},
    {Status::NotFound, "CUDA_ERROR_NOT_FOUND", "no such name"},
    {Status::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {Status::ContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context is destroyed"},
    {Status::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "illegal instruction"},
    {Status::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {Status::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {Status::NotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
    {Status::CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "not allowed in a capture"},
    {Status::CaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "the capture has failed"},
    {Status::CaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "would wait for a capture"},
    {Status::CaptureWrongThread, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD",
     "another thread's capture"},
};

Status describe(Status status, const char *Description::*field, const char **text) {
  if (!text)
    return Status::InvalidValue;
  *text = nullptr;
  for (const Description &description : descriptions)
    if (description.status == status)
      *text = description.*field;
  return *text ? Status::Success : Status::InvalidValue;
}

int64_t readCounter(std::string_view name) {
  const Driver &state = driver();
  int64_t retains = 0;
  for (const auto &[device, context] : state.contexts)
    retains += context.retains;
  const std::pair<std::string_view, int64_t> values[] = {
      {"launches", counters.launches},
      {"direct_launches", counters.directLaunches},
      {"graph_launches", counters.graphLaunches},
      {"graphs_instantiated", counters.graphsInstantiated},
      {"synchronizations", counters.synchronizations},
      {"bytes_to_device", counters.bytesToDevice},
      {"bytes_to_host", counters.bytesToHost},
      {"allocations", counters.allocations},
      {"multiply_adds", counters.multiplyAdds},
      {"tensor_multiply_adds", counters.tensorMultiplyAdds},
      {"shuffles", counters.shuffles},
      {"global_load_bytes", counters.globalLoadBytes},
      {"global_load_sectors", counters.globalLoadSectors},
      {"global_store_bytes", counters.globalStoreBytes},
      {"global_store_sectors", counters.globalStoreSectors},
      {"widest_global_load", counters.widestGlobalLoad},
      {"live_allocations", state.allocations.size()},
      {"live_modules", state.modules.size()},
      {"live_streams", state.streams.size()},
      {"live_graphs", state.graphs.size() + state.executables.size()},
      {"context_retains", retains},
  };
  for (auto [known, value] : values)
    if (known == name)
      return value;
  return -1;
}

} // namespace

extern "C" {

Status cuGetErrorName(Status status, const char **name) {
  return describe(status, &Description::name, name);
}

Status cuGetErrorString(Status status, const char **meaning) {
  return describe(status, &Description::meaning, meaning);
}

/// -1 for an unknown name.
int64_t standInCounter(const char *name) {
  int64_t value = -1;
  locked(__func__, [&] { value = readCounter(&required(name)); });
  return value;
}

/// Leaves the gauges of live objects alone.
void standInResetCounters() {
  locked(__func__, [] { counters = {}; });
}

/// Empty if there has been none. The text lasts until the thread asks again.
const char *standInLastFault() {
  thread_local std::string text;
  locked(__func__, [] { text = driver().lastFault; });
  return text.c_str();
}

/// Also makes the contexts usable again, which a real driver cannot.
void standInClearFault() {
  locked(__func__, [] {
    driver().lastFault.clear();
    for (auto &[device, context] : driver().contexts) {
      if (context.fault != Status::Success)
        context.drain();
      context.fault = Status::Success;
    }
  });
}

} // extern "C"
} // namespace standin
