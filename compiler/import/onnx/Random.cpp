// Normal noise. Each element is a hash of its position, the node's seed and the draws so far, so
// the result does not depend on how the work is shared among threads.
#include "compiler/import/onnx/Random.h"

#include "llvm/Support/xxhash.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace ingot::onnx {
namespace {

Type wordType(Node &n) { return n.builder.getIntegerType(64, /*isSigned=*/false); }

Value word(Node &n, uint64_t value) {
  return n.constant(DenseElementsAttr::get(tensorType({}, wordType(n)), value));
}

/// The output function of SplitMix64, on the state after `count` steps from `start`.
Value splitMix(Node &n, Value start, Value count) {
  auto fold = [&](Value x, int shift) {
    return n.binary(BinaryKind::Xor, x, n.binary(BinaryKind::Shr, x, word(n, shift)));
  };
  Value x = n.add(start, n.mul(count, word(n, 0x9e3779b97f4a7c15)));
  x = n.mul(fold(x, 30), word(n, 0xbf58476d1ce4e5b9));
  return fold(n.mul(fold(x, 27), word(n, 0x94d049bb133111eb)), 31);
}

/// A word that is new each time the node runs.
Value nextKey(Node &n) {
  auto module = n.builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto atStart = OpBuilder::atBlockBegin(module.getBody());
  auto counter = GlobalOp::create(atStart, n.loc, "random draws", ParameterKind::Mutable,
                                  tensorType({}, wordType(n)), BytesAttr());
  // Made unique, the name also keeps nodes without a seed apart.
  counter->remove();
  StringRef name = SymbolTable(module).insert(counter, module.getBody()->begin()).getValue();
  Value draws = n.add(n.parameter(counter), word(n, 1));
  SetParameterOp::create(n.builder, n.loc, name, draws);
  uint64_t seed = n.has("seed") ? std::bit_cast<uint64_t>(n.real("seed")) : llvm::xxh3_64bits(name);
  return splitMix(n, word(n, seed), draws);
}

/// Box and Muller's transform of two uniform numbers, one from each half of a word.
Value normal(Node &n, ArrayRef<Extent> shape, Type fallback) {
  Type element = n.has("dtype") ? n.type("dtype") : fallback;
  if (!element.isFloat())
    throw ModelError("the result would be {0}, but must hold floats", elementName(element));
  Value bits = splitMix(n, nextKey(n), n.cast(n.iota(product(shape)), wordType(n)));
  // Never 0, whose logarithm is infinite.
  auto uniform = [&](int shift) {
    Value part = n.binary(BinaryKind::And, n.binary(BinaryKind::Shr, bits, word(n, shift)),
                          word(n, 0x7fffffff));
    Value x = n.cast(n.cast(part, n.builder.getI32Type()),
                     element.isF64() ? element : n.builder.getF32Type());
    return n.times(n.add(x, n.like(x, 0.5)), 0x1p-31);
  };
  Value radius = n.unary(UnaryKind::Sqrt, n.times(n.unary(UnaryKind::Log, uniform(32)), -2));
  Value x = n.mul(radius, n.unary(UnaryKind::Cos, n.times(uniform(0), 2 * std::numbers::pi)));
  x = n.add(n.times(x, n.real("scale", 1)), n.like(x, n.real("mean", 0)));
  return n.reshape(n.cast(x, element), shape);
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
