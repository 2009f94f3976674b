// Global memory. Its addresses lie in pages that the host cannot touch; the bytes are elsewhere.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace standin {

/// Fills memory that nothing has written: a NaN in every floating-point format.
constexpr uint8_t poison = 0xff;

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;
  int device = 0;
  std::unique_ptr<uint8_t[]> bytes;

  bool holds(uint64_t start, uint64_t length) const {
    return start - address < size && length <= size - (start - address);
  }
  uint8_t *at(uint64_t start) const { return bytes.get() + (start - address); }
};

class DeviceMemory {
public:
  Allocation &allocate(uint64_t size, int device);
  void release(uint64_t address);
  /// The allocation that holds the whole range, or null.
  const Allocation *find(uint64_t address, uint64_t length = 1) const;
  /// Says where an address lies with respect to the allocation beside it.
  std::string describe(uint64_t address) const;
  uint64_t bytesInUse(int device) const;

private:
  std::map<uint64_t, Allocation> allocations;
};

} // namespace standin
