#include "lowering/cuda/Team.h"

#include "lowering/ScalarOps.h"

using namespace mlir;

namespace ingot::cuda {

Team::Team(Kernel &k, ArrayRef<Extent> counts, const Extent &terms, Neighbours neighbours) : k(k) {
  // About what a large GPU runs at once. Past that, more members would only add shuffles.
  constexpr int64_t enoughThreads = 1 << 17;
  // A run of 8 threads still fills the 32 bytes that memory is fetched by.
  constexpr int64_t shortestRun = 8;
  int64_t wanted = std::max<int64_t>(enoughThreads / k.typical(product(counts)), 1);
  if (neighbours == Neighbours::Members)
    wanted = std::clamp(wanted, warpSize, usualThreads);
  else
    wanted = std::min(wanted, usualThreads / shortestRun);
  size = static_cast<int64_t>(
      llvm::bit_floor(static_cast<uint64_t>(std::min(wanted, k.typical(terms)))));
  form(counts, neighbours);
}

Team::Team(Kernel &k, ArrayRef<Extent> counts) : k(k) { form(counts, Neighbours::Members); }

void Team::form(ArrayRef<Extent> counts, Neighbours neighbours) {
  int64_t inBlock = usualThreads / size;
  teams = product(counts);
  Extent block = k.splitIntoBlocks(ceilDiv(teams, inBlock), usualThreads)[0];
  bool isSpread = neighbours == Neighbours::Teams;
  stride = isSpread ? inBlock : 1;
  member = k.let(floorMod(floorDiv(k.thread, stride), size), size);
  number = block * inBlock + (isSpread ? floorMod(k.thread, inBlock) : floorDiv(k.thread, size));
  point = k.pointAt(k.clamp(number, teams), counts);
}

Extent Team::shareOf(const Extent &count) const {
  return largestFactor(count, size) == size ? floorDiv(count, size) : ceilDiv(count - member, size);
}

void Team::forEach(const Extent &count, function_ref<void(const Extent &)> body) {
  k.loop(shareOf(count), [&](const Extent &step) { body(k.let(step * size + member, count)); });
}

void Team::unlessSpare(function_ref<void()> body) { k.whenLess(number, teams, body); }

void Team::once(function_ref<void()> body) {
  unlessSpare([&] { k.whenLess(member, 1, body); });
}

Value Team::accumulate(const Extent &terms, BinaryKind kind, Type element, int64_t width,
                       function_ref<Value(const Extent &)> term) {
  auto fold = [&](const Extent &count, function_ref<Value(const Extent &)> next) {
    return k.loop(count, k.splat(identityOf(kind, element), width),
                  [&](const Extent &step, ValueRange sum) {
                    return Emitter::Values{emitBinary(k, kind, element, sum[0], next(step))};
                  })[0];
  };
  auto stretch = [&](const Extent &first, const Extent &length) {
    return fold(length, [&](const Extent &step) {
      return term(k.let((first + step) * size + member, terms));
    });
  };
  // Each stretch has a sum of its own, which loses less to rounding than one long sum.
  constexpr int64_t longest = 1024;
  Extent share = shareOf(terms);
  if (!element.isFloat() || kind != BinaryKind::Add || provablyAtMost(share, longest))
    return stretch(0, share);
  return fold(ceilDiv(share, longest), [&](const Extent &part) {
    return stretch(part * longest, k.let(minOf(share - part * longest, longest)));
  });
}

Value Team::combine(Value own, BinaryKind kind, Type element) {
  int64_t span = size * stride;
  for (int64_t mask = stride; mask < std::min(span, warpSize); mask *= 2)
    own = emitBinary(k, kind, element, own, k.shuffleAcross(own, mask));
  int64_t apart = std::max(stride, warpSize);
  if (span <= apart)
    return own;

  int64_t width = Kernel::widthOf(own);
  Buffer parts = k.allocateShared(k.threads * width, element);
  k.write(parts, k.thread * width, own);
  k.barrier();
  Extent first = floorDiv(k.thread, span) * span + floorMod(k.thread, apart);
  Value total = k.read(parts, first * width, width);
  for (int64_t next = apart; next < span; next += apart)
    total = emitBinary(k, kind, element, total, k.read(parts, (first + next) * width, width));
  return total;
}

Value Team::reduce(const Extent &terms, BinaryKind kind, Type element, int64_t width,
                   function_ref<Value(const Extent &)> term) {
  return combine(accumulate(terms, kind, element, width, term), kind, element);
}

Value Team::reduceWithLanes(const Extent &terms, BinaryKind kind, Type element, int64_t width,
                            function_ref<Value(const Extent &)> term) {
  Value own = accumulate(terms, kind, element, width, term);
  Value total = k.lane(own, 0);
  for (int64_t lane = 1; lane < width; ++lane)
    total = emitBinary(k, kind, element, total, k.lane(own, lane));
  return combine(total, kind, element);
}

} // namespace ingot::cuda
