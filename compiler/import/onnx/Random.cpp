// Operators that draw random numbers.
#include "compiler/import/Noise.h"
#include "compiler/import/onnx/Operators.h"

#include <bit>

using namespace mlir;

namespace ingot::onnx {
namespace {

Value normal(Node &n, ArrayRef<Extent> shape, Type fallback) {
  std::optional<uint64_t> seed;
  if (n.has("seed"))
    seed = std::bit_cast<uint64_t>(n.real("seed"));
  return Noise::fresh(n, seed).normal(shape, n.has("dtype") ? n.type("dtype") : fallback,
                                      n.real("mean", 0), n.real("scale", 1));
}

} // namespace

void addRandom(OperatorTable &table) {
  table.add("RandomNormal", 1, [](Node &n) {
    Integers shape = n.integers("shape");
    if (llvm::any_of(shape, [](int64_t x) { return x < 0 || x > maxDimension; }))
      throw ModelError("attribute 'shape' has an extent that is negative or too large");
    return normal(n, llvm::to_vector_of<Extent>(shape), n.builder.getF32Type());
  });
  table.add("RandomNormalLike", 1,
            [](Node &n) { return normal(n, shapeOf(n.input(0)), elementOf(n.input(0))); });
}

} // namespace ingot::onnx
