#include "test/driver/machine/DeviceMemory.h"

#include "test/driver/Failure.h"

#include <cstring>
#include <new>
#include <sys/mman.h>

namespace standin {

/// Unused addresses on each side of an allocation. The odd 256 leaves it no better aligned than
/// the driver promises.
constexpr uint64_t gap = (1 << 20) + 256;

Allocation &DeviceMemory::allocate(uint64_t size, int device) {
  std::unique_ptr<uint8_t[]> bytes(new (std::nothrow) uint8_t[size]);
  if (!bytes)
    fail(Status::OutOfMemory);
  void *pages =
      mmap(nullptr, size + 2 * gap, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    fail(Status::OutOfMemory);
  std::memset(bytes.get(), poison, size);
  uint64_t address = reinterpret_cast<uint64_t>(pages) + gap;
  return allocations[address] = {address, size, device, std::move(bytes)};
}

void DeviceMemory::release(uint64_t address) {
  munmap(reinterpret_cast<void *>(address - gap), allocations.at(address).size + 2 * gap);
  allocations.erase(address);
}

const Allocation *DeviceMemory::find(uint64_t address, uint64_t length) const {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  const Allocation &candidate = std::prev(after)->second;
  return candidate.holds(address, length) ? &candidate : nullptr;
}

std::string DeviceMemory::describe(uint64_t address) const {
  for (const auto &[start, allocation] : allocations)
    if (address - (start - gap) < allocation.size + 2 * gap)
      return concat(hex(address), ", offset ", static_cast<int64_t>(address - start),
                    " of an allocation of ", allocation.size, " bytes on device ",
                    allocation.device);
  return concat(hex(address), ", which is in no allocation");
}

uint64_t DeviceMemory::bytesInUse(int device) const {
  uint64_t total = 0;
  for (const auto &[start, allocation] : allocations)
    total += allocation.device == device ? allocation.size : 0;
  return total;
}

} // namespace standin
