// Random tensors. Each element is a hash of its position and a key, so the result does not depend
// on how the work is shared among threads.
#pragma once

#include "compiler/import/Idioms.h"

namespace ingot {

class Noise {
public:
  /// Gives other values each time it runs. Without a `seed`, each one built has its own.
  static Noise fresh(IdiomBuilder &b, std::optional<uint64_t> seed);
  /// Gives the same values each time.
  static Noise repeating(IdiomBuilder &b, uint64_t seed);

  // These throw `ShapeError` unless `element` is a float.
  mlir::Value uniform(llvm::ArrayRef<Extent> shape, mlir::Type element, mlir::Value low,
                      mlir::Value high);
  mlir::Value normal(llvm::ArrayRef<Extent> shape, mlir::Type element, double mean,
                     double deviation);
  /// The normal distribution, given that the value lies from `low` to `high`.
  mlir::Value truncatedNormal(llvm::ArrayRef<Extent> shape, mlir::Type element, double mean,
                              double deviation, double low, double high);

private:
  Noise(IdiomBuilder &b, mlir::Value key) : b(b), key(key) {}

  /// One of two independent vectors of numbers above 0 and up to 1, in float32 or float64.
  mlir::Value fractions(llvm::ArrayRef<Extent> shape, mlir::Type element, int half);

  IdiomBuilder &b;
  mlir::Value key;
};

} // namespace ingot
