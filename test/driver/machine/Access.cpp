#include "test/driver/machine/Access.h"

#include "test/driver/Failure.h"
#include "test/driver/machine/Counters.h"

#include <algorithm>
#include <cstring>

namespace standin {
namespace {

using Addresses = PerLane<uint64_t>;
using Pointers = PerLane<uint8_t *>;

[[noreturn]] void refuse(const Request &request, int lane, Status status, const char *problem,
                         const std::string &place) {
  constexpr const char *spaces[] = {"generic", "global", "constant", "shared", "local", "param"};
  constexpr const char *intents[] = {"load", "store", "atomic"};
  failLane(lane, status, problem, " ", spaces[static_cast<int>(request.space)], " ",
           intents[static_cast<int>(request.intent)], " of ", request.size, " bytes at ", place);
}

[[noreturn]] void refuseBounds(const Request &request, int lane, const std::string &place) {
  refuse(request, lane, Status::IllegalAddress, "out-of-bounds", place);
}

int countSectors(Lanes lanes, const Addresses &addresses) {
  Addresses sectors;
  int count = 0;
  uint64_t highest = 0;
  forEachLane(lanes, [&](int lane) {
    uint64_t sector = addresses[lane] / 32;
    auto *end = sectors.data() + count;
    if (sector > highest || (sector != highest && std::find(sectors.data(), end, sector) == end))
      sectors[count++] = sector;
    highest = std::max(highest, sector);
  });
  return count;
}

void resolveGlobal(Block &block, const Request &request, const Addresses &addresses, Pointers &to) {
  const Allocation *allocation = nullptr;
  int64_t bytes = 0;
  forEachLane(request.lanes, [&](int lane) {
    uint64_t address = addresses[lane];
    uint32_t length = request.lengths ? (*request.lengths)[lane] : request.size;
    if (!allocation || !allocation->holds(address, length)) {
      allocation = block.global.find(address, length);
      if (!allocation || allocation->device != block.device)
        refuseBounds(request, lane, block.global.describe(address));
    }
    to[lane] = allocation->at(address);
    bytes += length;
  });
  if (request.space == Space::Constant)
    return;
  int sectors = countSectors(request.lanes, addresses);
  if (request.intent == Intent::Load) {
    counters.globalLoadBytes += bytes;
    counters.globalLoadSectors += sectors;
    counters.widestGlobalLoad = std::max<int64_t>(counters.widestGlobalLoad, request.size);
  } else {
    counters.globalStoreBytes += bytes;
    counters.globalStoreSectors += sectors;
  }
}

/// Looks byte by byte at an access that touches something suspect.
[[gnu::cold]] void checkShared(const Block &block, const Request &request, int lane,
                               uint64_t address) {
  for (uint32_t byte = 0; byte < request.size; ++byte) {
    uint8_t use = block.sharedUse[address + byte];
    if (use & OutsideVariables)
      refuseBounds(request, lane, hex(address));
    bool races = false;
    if (request.intent == Intent::Load) {
      races = (use & WrittenEarlier) && !(use & WrittenNow);
    } else if (request.intent == Intent::Store) {
      bool repeats = (use & WrittenEarlier) && request.stored &&
                     request.stored[lane * request.size + byte] == block.shared[address + byte];
      races = (use & (ReadEarlier | WrittenEarlier)) && !repeats;
    }
    if (races)
      refuse(request, lane, Status::LaunchFailed, "racing",
             concat(hex(address), ", which another warp ", use & WrittenEarlier ? "wrote" : "read",
                    " with no barrier between"));
  }
}

/// Handles the flags of `count` times `sizeof(Word)` bytes a word at a time.
template <class Word, int count = 1>
void resolveShared(Block &block, const Request &request, const Addresses &addresses, Pointers &to) {
  constexpr Word eachByte = static_cast<Word>(~Word{0}) / 255;
  bool load = request.intent == Intent::Load, store = request.intent == Intent::Store;
  Word suspect = eachByte * (OutsideVariables | WrittenEarlier | (store ? ReadEarlier : 0));
  Word mark = eachByte * (load ? ReadNow : store ? WrittenNow : 0);
  uint8_t *bytes = block.shared.data(), *uses = block.sharedUse.data();
  uint64_t size = block.shared.size();
  forEachLane(request.lanes, [&](int lane) {
    uint64_t address = addresses[lane];
    if (address >= size)
      refuseBounds(request, lane, hex(address));
    Word use[count];
    std::memcpy(use, uses + address, sizeof use);
    if ((use[0] | use[count - 1]) & suspect)
      checkShared(block, request, lane, address);
    use[0] |= mark;
    use[count - 1] |= mark;
    std::memcpy(uses + address, use, sizeof use);
    to[lane] = bytes + address;
  });
}

void resolvePrivate(const uint8_t *bytes, uint64_t size, uint64_t laneStride,
                    const Request &request, const Addresses &addresses, Pointers &to) {
  forEachLane(request.lanes, [&](int lane) {
    if (addresses[lane] >= size || request.size > size - addresses[lane])
      refuseBounds(request, lane, concat("offset ", addresses[lane], " of ", size));
    to[lane] = const_cast<uint8_t *>(bytes) + lane * laneStride + addresses[lane];
  });
}

void resolveInto(Warp &warp, const Request &request, const Addresses &addresses, Pointers &to) {
  Block &block = *warp.block;
  switch (request.space) {
  case Space::Global:
  case Space::Constant:
    return resolveGlobal(block, request, addresses, to);
  case Space::Shared: {
    constexpr std::array bySize{resolveShared<uint8_t>, resolveShared<uint16_t>,
                                resolveShared<uint32_t>, resolveShared<uint64_t>,
                                resolveShared<uint64_t, 2>};
    return bySize.at(std::countr_zero(request.size))(block, request, addresses, to);
  }
  case Space::Local:
    return resolvePrivate(warp.local.data(), warp.localBytes, warp.localBytes, request, addresses,
                          to);
  case Space::Parameter:
    return resolvePrivate(block.parameters.data(), block.parameters.size(), 0, request, addresses,
                          to);
  case Space::Generic:
    break;
  }
  Lanes remaining = request.lanes;
  for (Space space : {Space::Shared, Space::Local, Space::Global}) {
    Request part = request;
    part.space = space;
    part.lanes = 0;
    Addresses within;
    forEachLane(remaining, [&](int lane) {
      within[lane] = addresses[lane] - windowOf(space);
      part.lanes |= Lanes{space == Space::Global || within[lane] >> 32 == 0} << lane;
    });
    remaining &= ~part.lanes;
    if (part.lanes)
      resolveInto(warp, part, within, to);
  }
}

} // namespace

PerLane<uint64_t> Address::evaluate(const Warp &warp) const {
  Addresses addresses;
  if (base.bits == 64)
    for (int lane = 0; lane < warpSize; ++lane)
      addresses[lane] = warp.read<uint64_t>(base, lane) + offset;
  else
    for (int lane = 0; lane < warpSize; ++lane)
      addresses[lane] = warp.read<uint32_t>(base, lane) + static_cast<uint32_t>(offset);
  return addresses;
}

Pointers resolve(Warp &warp, const Request &request, const Addresses &addresses) {
  uint64_t anyBits = 0;
  for (uint64_t address : addresses)
    anyBits |= address;
  if (anyBits & (request.size - 1))
    forEachLane(request.lanes, [&](int lane) {
      if (addresses[lane] & (request.size - 1))
        refuse(request, lane, Status::MisalignedAddress, "misaligned", hex(addresses[lane]));
    });
  Pointers pointers;
  if (request.lanes)
    resolveInto(warp, request, addresses, pointers);
  return pointers;
}

} // namespace standin
