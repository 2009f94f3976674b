#pragma once

#include <cstdint>

namespace standin {

/// What has happened since the last reset. The driver's lock guards it.
struct Counters {
  int64_t launches, directLaunches, graphLaunches, graphsInstantiated, synchronizations;
  int64_t bytesToDevice, bytesToHost, allocations;
  int64_t multiplyAdds, tensorMultiplyAdds, shuffles;
  int64_t globalLoadBytes, globalLoadSectors, globalStoreBytes, globalStoreSectors;
  int64_t widestGlobalLoad;
};

inline Counters counters;

} // namespace standin
