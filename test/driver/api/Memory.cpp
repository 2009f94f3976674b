// Allocation, copies and questions about pointers.
#include "test/driver/api/Driver.h"

#include <cstring>

namespace standin {
namespace {

/// Copies look their range up both when submitted and when run, since it may be freed between.
uint8_t *deviceBytes(uint64_t address, size_t size) {
  const Allocation *allocation = driver().memory.find(address, size);
  if (!allocation)
    fail(Status::InvalidValue, "out-of-bounds range of ", size, " bytes at ",
         driver().memory.describe(address));
  return allocation->at(address);
}

void checkHostPointer(const void *pointer) {
  if (!pointer || driver().memory.find(reinterpret_cast<uint64_t>(pointer)))
    fail(Status::InvalidValue, hex(reinterpret_cast<uint64_t>(pointer)), " is not a host pointer");
}

void copyToDevice(Stream &stream, uint64_t to, const void *from, size_t size) {
  if (size == 0)
    return;
  deviceBytes(to, size);
  checkHostPointer(from);
  // A graph reads the host's bytes anew at each launch.
  std::shared_ptr<uint8_t[]> snapshot;
  if (!stream.capture) {
    snapshot.reset(new uint8_t[size]);
    std::memcpy(snapshot.get(), from, size);
  }
  stream.submit([=] {
    std::memcpy(deviceBytes(to, size), snapshot ? snapshot.get() : from, size);
    counters.bytesToDevice += size;
  });
}

void copyToHost(Stream &stream, void *to, uint64_t from, size_t size) {
  if (size == 0)
    return;
  deviceBytes(from, size);
  checkHostPointer(to);
  stream.submit([=] {
    std::memcpy(to, deviceBytes(from, size), size);
    counters.bytesToHost += size;
  });
}

/// Takes a null `allocation` for memory that the driver does not know.
void describePointer(void *value, int attribute, const Allocation *allocation) {
  enum Attribute { MemoryType = 2, IsManaged = 8, DeviceOrdinal = 9 };
  constexpr int deviceMemoryType = 2, invalidDevice = -2;
  int &answer = required(static_cast<int *>(value));
  if (attribute == MemoryType)
    answer = allocation ? deviceMemoryType : 0;
  else if (attribute == IsManaged)
    answer = 0;
  else if (attribute == DeviceOrdinal)
    answer = allocation ? allocation->device : invalidDevice;
  else
    fail(Status::InvalidValue, "unknown attribute ", attribute);
}

} // namespace

extern "C" {

Status cuMemAlloc_v2(uint64_t *address, size_t size) {
  return initialized(__func__, [&] {
    Context &context = currentContext();
    uint64_t &result = required(address);
    forbidDuringCapture();
    if (size == 0)
      fail(Status::InvalidValue, "the size is zero");
    uint64_t capacity = setting("INGOT_STAND_IN_MEMORY", int64_t{16} << 30);
    if (size > capacity || driver().memory.bytesInUse(context.device) > capacity - size)
      fail(Status::OutOfMemory);
    result = driver().memory.allocate(size, context.device).address;
    driver().allocations[result] = &context;
    ++counters.allocations;
  });
}

Status cuMemFree_v2(uint64_t address) {
  return initialized(__func__, [&] {
    currentContextDespiteFault();
    if (address == 0)
      return;
    forbidDuringCapture();
    auto entry = driver().allocations.extract(address);
    if (!entry)
      fail(Status::InvalidValue, "no allocation starts at ", driver().memory.describe(address));
    entry.mapped()->drain();
    driver().memory.release(address);
    entry.mapped()->reportFault();
  });
}

/// From pageable memory the call may return before the bytes arrive, so only the null stream and
/// the blocking streams are sure to see them.
Status cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
  return initialized(__func__, [&] {
    Stream &stream = currentContext().nullStream;
    stream.synchronize();
    copyToDevice(stream, to, from, size);
  });
}

Status cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
  return initialized(__func__, [&] {
    Stream &stream = currentContext().nullStream;
    copyToHost(stream, to, from, size);
    stream.synchronize();
  });
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, Handle stream) {
  return initialized(__func__, [&] { copyToDevice(findStream(stream), to, from, size); });
}

Status cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, Handle stream) {
  return initialized(__func__, [&] { copyToHost(findStream(stream), to, from, size); });
}

Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, Handle handle) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    if (size == 0)
      return;
    deviceBytes(to, size);
    deviceBytes(from, size);
    if (to != from && to < from + size && from < to + size)
      fail(Status::InvalidValue, "the ranges overlap");
    stream.submit([=] { std::memmove(deviceBytes(to, size), deviceBytes(from, size), size); });
  });
}

Status cuMemsetD8Async(uint64_t to, unsigned char value, size_t size, Handle handle) {
  return initialized(__func__, [&] {
    Stream &stream = findStream(handle);
    if (size == 0)
      return;
    deviceBytes(to, size);
    stream.submit([=] { std::memset(deviceBytes(to, size), value, size); });
  });
}

Status cuPointerGetAttributes(unsigned count, int *attributes, void **values, uint64_t address) {
  return initialized(__func__, [&] {
    required(attributes);
    required(values);
    for (unsigned index = 0; index < count; ++index)
      describePointer(values[index], attributes[index], driver().memory.find(address));
  });
}

} // extern "C"
} // namespace standin
