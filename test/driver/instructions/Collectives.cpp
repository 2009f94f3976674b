// Instructions through which the lanes of a warp act together.
#include "test/driver/instructions/Lanewise.h"
#include "test/driver/machine/Counters.h"

namespace standin {
namespace {

using types::b32;

OperationPtr decodeShuffle(Decoder &decoder) {
  enum Mode { Up, Down, Butterfly, Index };
  decoder.require(decoder.take("sync") && decoder.take("b32"));
  int mode = decoder.requireOneOf({"up", "down", "bfly", "idx"});
  auto [to, inRange] = decoder.destinationPair(0, b32);
  Register value = decoder.source(1, b32), selector = decoder.source(2, b32);
  Register bounds = decoder.source(3, b32), members = decoder.source(4, b32);
  decoder.synchronize(members);
  return operation([=](Warp &warp) {
    Row values = warp.rows[value.row];
    forEachLane(warp.active, [&](int lane) {
      int step = warp.read<int>(selector, lane) & 31, packed = warp.read<int>(bounds, lane);
      int segment = packed >> 8 & 31, first = lane & segment;
      int limit = first | (packed & 31 & ~segment);
      int source =
          std::array{lane - step, lane + step, lane ^ step, first | (step & ~segment)}[mode];
      bool valid = mode == Up ? source >= limit : source <= limit;
      source = valid ? source : lane;
      if (!(warp.read<Lanes>(members, lane) >> source & 1))
        failLane(lane, Status::IllegalInstruction, "the shuffle reads the missing lane ", source);
      warp.writeBits(to, lane, values[source]);
      warp.writeBits(inRange, lane, valid);
    });
    ++counters.shuffles;
  });
}

OperationPtr decodeVote(Decoder &decoder) {
  enum Mode { All, Any, Uniform, Ballot };
  int mode = decoder.requireOneOf({"all", "any", "uni", "ballot"});
  Type type = mode == Ballot ? b32 : types::pred;
  decoder.require(decoder.take("sync") && decoder.takeType() == type);
  Register to = decoder.destination(0, type), members = decoder.source(2, b32);
  auto [predicate, negated] = decoder.condition(1);
  decoder.synchronize(members, Flow::CollectiveOfLive);
  return operation([=](Warp &warp) {
    Lanes votes = warp.lanesWhere(predicate) ^ (negated ? allLanes : 0);
    forEachLane(warp.active, [&](int lane) {
      Lanes voters = warp.read<Lanes>(members, lane) & warp.active, ayes = votes & voters;
      bool all = ayes == voters, any = ayes != 0;
      warp.writeBits(to, lane, std::array<Lanes, 4>{all, any, all || !any, ayes}[mode]);
    });
  });
}

} // namespace

OperationPtr decodeCollective(Decoder &decoder) {
  std::string_view name = decoder.opcode;
  if (name == "shfl")
    return decodeShuffle(decoder);
  if (name == "vote")
    return decodeVote(decoder);
  if (name == "bar" && decoder.take("warp") && decoder.take("sync")) {
    decoder.synchronize(decoder.source(0, b32), Flow::CollectiveOfLive);
    return operation([](Warp &) {});
  }
  if (name == "activemask" && decoder.take("b32"))
    return operation([to = decoder.destination(0, b32)](Warp &warp) {
      forEachLane(warp.active, [&](int lane) { warp.writeBits(to, lane, warp.active); });
    });
  if (name == "trap")
    return operation([](Warp &warp) {
      failLane(std::countr_zero(warp.active), Status::LaunchFailed, "the kernel trapped");
    });
  return nullptr;
}

} // namespace standin
