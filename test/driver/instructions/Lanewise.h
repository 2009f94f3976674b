// Builds operations from functions of a warp or of one lane.
#pragma once

#include "test/driver/ptx/Decoder.h"

#include <utility>

namespace standin {

template <class Body>
OperationPtr operation(Body body) {
  struct Plain final : Operation {
    explicit Plain(Body body) : body(std::move(body)) {}
    void run(Warp &warp) const override { body(warp); }
    Body body;
  };
  return OperationPtr(new Plain(std::move(body)));
}

/// The same, compiled a second time for x86 processors with wide vectors and a fused multiply-add.
template <class Body>
OperationPtr vectorized(Body body) {
#ifdef __x86_64__
  struct Wide final : Operation {
    explicit Wide(Body body) : body(std::move(body)) {}
    [[gnu::target("avx2,fma"), gnu::flatten]] void run(Warp &warp) const override { body(warp); }
    Body body;
  };
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return OperationPtr(new Wide(std::move(body)));
#endif
  return operation(std::move(body));
}

/// `to = function(from...)` with the sources read as `Sources`. It is computed for inactive lanes
/// too, so `function` must accept any value.
template <class... Sources, class Function>
OperationPtr mapLanes(Function function, Register to,
                      std::conditional_t<true, Register, Sources>... from) {
  return vectorized([=](Warp &warp) {
    using Result = std::invoke_result_t<Function, Sources...>;
    Row low, high;
    for (int lane = 0; lane < warpSize; ++lane) {
      Result result = function(warp.read<Sources>(from, lane)...);
      if constexpr (sizeof result == 8) {
        low[lane] = std::bit_cast<uint64_t>(result);
        high[lane] = std::bit_cast<uint64_t>(result) >> 32;
      } else if constexpr (sizeof result == 4) {
        low[lane] = std::bit_cast<uint32_t>(result);
      } else {
        low[lane] = static_cast<int32_t>(result);
      }
    }
    warp.writeActive(to.row, low);
    if (sizeof(Result) == 8 && to.bits == 64)
      warp.writeActive(to.row + 1, high);
  });
}

/// The sources of one lane, each extended as its type demands.
using Values = std::array<uint64_t, 4>;

/// Operand 0 becomes `function` of the operands after it, a lane at a time. This is the slow and
/// general counterpart of `mapLanes`.
template <class Function>
OperationPtr eachLane(Decoder &decoder, Type result, const std::vector<Type> &sourceTypes,
                      Function function, Width width = Width::Exact) {
  Register to = decoder.destination(0, result, width);
  std::array<Register, 4> from{};
  std::array<Type, 4> types{};
  size_t count = sourceTypes.size();
  for (size_t index = 0; index < count; ++index) {
    types[index] = sourceTypes[index];
    from[index] = decoder.source(index + 1, types[index], width);
  }
  return operation([=](Warp &warp) {
    forEachLane(warp.active, [&](int lane) {
      Values values{};
      for (size_t index = 0; index < count; ++index)
        values[index] = types[index].extend(warp.readBits(from[index], lane));
      warp.writeBits(to, lane, result.extend(function(values)));
    });
  });
}

/// Calls `build` with a zero of the unsigned type that fills the rows of `type`. That serves
/// operations whose low result bits depend only on low source bits.
template <class Build>
OperationPtr withWord(Type type, Build build) {
  return type.bits == 64 ? build(uint64_t{}) : build(uint32_t{});
}

/// Calls `build` with a zero of the integer type of 16 bits or more that `type` names.
template <class Build>
OperationPtr withInteger(Type type, Build build) {
  if (type.bits == 64)
    return type.isSigned() ? build(int64_t{}) : build(uint64_t{});
  if (type.bits == 32)
    return type.isSigned() ? build(int32_t{}) : build(uint32_t{});
  return type.isSigned() ? build(int16_t{}) : build(uint16_t{});
}

} // namespace standin
