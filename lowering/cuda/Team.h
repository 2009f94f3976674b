// Threads that share the terms of one result, and combine them by shuffles.
#pragma once

#include "lowering/cuda/Kernel.h"

namespace ingot::cuda {

class Team {
public:
  /// Which threads are neighbours. Those should read neighbouring memory.
  enum class Neighbours : uint8_t { Members, Teams };

  /// Gives each point of `counts` a team, of a size that suits `terms` terms.
  Team(Kernel &k, llvm::ArrayRef<Extent> counts, const Extent &terms, Neighbours neighbours);
  /// Gives each a warp.
  Team(Kernel &k, llvm::ArrayRef<Extent> counts);

  /// Combines the vectors that `term` gives for 0 to `terms` - 1. Every member gets the result.
  mlir::Value reduce(const Extent &terms, BinaryKind kind, mlir::Type element, int64_t width,
                     llvm::function_ref<mlir::Value(const Extent &)> term);
  /// The same for terms that lie along the lanes too. The result has one lane.
  mlir::Value reduceWithLanes(const Extent &terms, BinaryKind kind, mlir::Type element,
                              int64_t width, llvm::function_ref<mlir::Value(const Extent &)> term);
  /// Shares out 0 to `count` - 1.
  void forEach(const Extent &count, llvm::function_ref<void(const Extent &)> body);
  /// A team past the last point repeats that one's work, and must store nothing.
  void unlessSpare(llvm::function_ref<void()> body);
  /// Runs `body` in one member.
  void once(llvm::function_ref<void()> body);

  Shape point;
  Extent member;

private:
  void form(llvm::ArrayRef<Extent> counts, Neighbours neighbours);
  [[nodiscard]] Extent shareOf(const Extent &count) const;
  mlir::Value accumulate(const Extent &terms, BinaryKind kind, mlir::Type element, int64_t width,
                         llvm::function_ref<mlir::Value(const Extent &)> term);
  mlir::Value combine(mlir::Value own, BinaryKind kind, mlir::Type element);

  Kernel &k;
  int64_t size = warpSize;
  /// Between the threads of two members.
  int64_t stride = 1;
  Extent number;
  Extent teams;
};

} // namespace ingot::cuda
