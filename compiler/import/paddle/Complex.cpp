#include "compiler/import/paddle/Complex.h"

#include "compiler/import/Indexing.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

struct Parts {
  Value real;
  /// Null for a real number.
  Value imaginary;
};

Parts split(Node &n, Value pairs) {
  int64_t last = rankOf(pairs) - 1;
  auto part = [&](int64_t at) { return n.dropAxes(n.sliceAxis(pairs, last, at, 1), {last}); };
  return {part(0), part(1)};
}

bool takesComplex(Node &n, StringRef slot) {
  return n.hasInput(slot) && llvm::any_of(n.inputsOfAnyKind(slot), isComplex);
}

Parts partsOf(Node &n, StringRef slot = "X") {
  if (!takesComplex(n, slot))
    return {n.input(slot), {}};
  return split(n, pairsOf(n.inputsOfAnyKind(slot).front()));
}

Parts widened(Node &n, Parts x, Type part) {
  return {n.cast(x.real, part), x.imaginary ? n.cast(x.imaginary, part) : n.scalar(0, part)};
}

/// The parts broadcast against each other.
Value join(Node &n, Parts x) {
  auto column = [&](Value part) { return n.insertAxis(part, rankOf(part)); };
  Value isFirst = n.compare(CompareKind::Eq, n.iota(2), n.size(0));
  return complexOf(n.builder, n.select(isFirst, column(x.real), column(x.imaginary)));
}

/// Smith's method, which never squares a part and so does not overflow early.
Parts divide(Node &n, Parts x, Parts y) {
  Value isWide = n.compare(CompareKind::Ge, n.unary(UnaryKind::Abs, y.real),
                           n.unary(UnaryKind::Abs, y.imaginary));
  Value large = n.select(isWide, y.real, y.imaginary);
  Value small = n.select(isWide, y.imaginary, y.real);
  Value isZero = n.compare(CompareKind::Eq, large, n.like(large, 0));
  Value ratio = n.select(isZero, n.like(large, 0), n.div(small, large));
  Value divisor = n.add(large, n.mul(small, ratio));
  Value a = n.mul(x.real, ratio);
  Value b = n.mul(x.imaginary, ratio);
  return {n.div(n.select(isWide, n.add(x.real, b), n.add(a, x.imaginary)), divisor),
          n.div(n.select(isWide, n.sub(x.imaginary, a), n.sub(b, x.real)), divisor)};
}

Value arithmetic(Node &n, BinaryKind kind) {
  Parts x = partsOf(n);
  Parts y = partsOf(n, "Y");
  if (n.integer("axis", -1) != -1 && rankOf(x.real) != rankOf(y.real))
    throw ModelError("attribute 'axis' is supported only as -1 for complex numbers");
  bool isDouble = elementOf(x.real).isF64() || elementOf(y.real).isF64();
  Type part = isDouble ? n.builder.getF64Type() : n.builder.getF32Type();
  x = widened(n, x, part);
  y = widened(n, y, part);
  if (kind == BinaryKind::Div)
    return join(n, divide(n, x, y));
  if (kind == BinaryKind::Mul)
    return join(n, {n.sub(n.mul(x.real, y.real), n.mul(x.imaginary, y.imaginary)),
                    n.add(n.mul(x.real, y.imaginary), n.mul(x.imaginary, y.real))});
  return join(n, {n.binary(kind, x.real, y.real), n.binary(kind, x.imaginary, y.imaginary)});
}

Value scale(Node &n) {
  Parts x = partsOf(n);
  Value factor = n.number("scale", elementOf(x.real), 1, {"ScaleTensor"});
  Value bias = n.number("bias", elementOf(x.real), 0);
  Value real = n.flag("bias_after_scale", true) ? n.add(n.mul(x.real, factor), bias)
                                                : n.mul(n.add(x.real, bias), factor);
  return join(n, {real, n.mul(x.imaginary, factor)});
}

/// `large * sqrt(1 + (small / large)^2)`
Value magnitude(Node &n) {
  Parts x = partsOf(n);
  Value a = n.unary(UnaryKind::Abs, x.real);
  Value b = n.unary(UnaryKind::Abs, x.imaginary);
  Value large = n.binary(BinaryKind::Max, a, b);
  Value ratio = n.select(n.compare(CompareKind::Eq, a, b), n.like(a, 1),
                         n.div(n.binary(BinaryKind::Min, a, b), large));
  Value length = n.mul(large, n.unary(UnaryKind::Sqrt, n.add(n.like(a, 1), n.mul(ratio, ratio))));
  return n.select(n.binary(BinaryKind::Or, n.isInfinite(a), n.isInfinite(b)), n.like(a, INFINITY),
                  length);
}

Type partNamedBy(Node &n, StringRef attribute) {
  return partOfComplex(n.typeName(attribute), n.builder.getContext());
}

Value convert(Node &n) {
  n.ignore({"in_dtype"});
  Parts x = partsOf(n);
  if (Type part = partNamedBy(n, "out_dtype"))
    return join(n, widened(n, x, part));
  Type element = n.type("out_dtype");
  if (element.isInteger(1))
    throw ModelError("a cast of complex numbers to bool is not supported");
  return n.cast(x.real, element);
}

Value fill(Node &n) {
  Type part = partNamedBy(n, "dtype");
  Parts value =
      n.hasInput("ValueTensor") ? partsOf(n, "ValueTensor") : Parts{n.number("value", part, 0), {}};
  n.ignore({"value"});
  if (StringRef spelled = n.text("str_value", ""); !spelled.empty() && !n.hasInput("ValueTensor")) {
    double real = 0;
    if (!llvm::to_float(spelled, real))
      throw ModelError("attribute 'str_value' is '{0}', which is not a real number", spelled);
    value.real = n.scalar(real, part);
  }
  value = widened(n, value, part);
  Shape shape =
      n.runtimeSizeList("shape", {"ShapeTensor", "ShapeTensorList"}, Signs::NeverNegative);
  return join(n, {n.broadcast(n.onlyElement(value.real), shape), n.onlyElement(value.imaginary)});
}

Value floatOfComplex(Node &n, StringRef slot = "X") {
  Value x = n.input(slot);
  if (!elementOf(x).isF32() && !elementOf(x).isF64())
    throw ModelError("input '{0}' is {1}, but must be float32 or float64", slot,
                     elementName(elementOf(x)));
  return x;
}

Value fromPairs(Node &n) {
  Value pairs = floatOfComplex(n);
  Shape shape = shapeOf(pairs);
  int64_t last = resolveAxis(-1, rankOf(pairs));
  n.requireEqual(shape[last], 2, "the last extent of pairs");
  return complexOf(n.builder, n.reshape(pairs, replaceAxis(shape, last, {2})));
}

Parts complexInput(Node &n) {
  if (!takesComplex(n, "X"))
    throw ModelError("input 'X' must be complex");
  return partsOf(n);
}

} // namespace

Type partOfComplex(StringRef element, MLIRContext *context) {
  if (element == "complex64")
    return Float32Type::get(context);
  return element == "complex128" ? Float64Type::get(context) : Type();
}

Value complexOf(OpBuilder &builder, Value pairs) {
  return UnrealizedConversionCastOp::create(builder, pairs.getLoc(),
                                            ComplexType::get(elementOf(pairs)), pairs)
      .getResult(0);
}

void addComplex(OperatorTable &table) {
  auto extend = [&](StringRef type, const std::function<Value(Node &)> &build,
                    const std::vector<StringRef> &slots = {"X"}, StringRef typeAttribute = "") {
    table[type] = [=, forReals = table.lookup(type)](Node &n) {
      if (llvm::any_of(slots, [&](StringRef slot) { return takesComplex(n, slot); }) ||
          (!typeAttribute.empty() && partNamedBy(n, typeAttribute)))
        return n.setOutput("Out", build(n));
      forReals(n);
    };
  };
  for (auto [type, kind] : {std::pair{"elementwise_add", BinaryKind::Add},
                            {"elementwise_sub", BinaryKind::Sub},
                            {"elementwise_mul", BinaryKind::Mul},
                            {"elementwise_div", BinaryKind::Div}})
    extend(type, [kind](Node &n) { return arithmetic(n, kind); }, {"X", "Y"});
  extend("abs", magnitude);
  extend("cast", convert, {"X"}, "out_dtype");
  extend("fill_constant", fill, {}, "dtype");
  extend("scale", scale);
  extend("reshape2", [](Node &n) {
    Parts x = partsOf(n);
    auto shape = n.givenList("shape", {"ShapeTensor", "Shape"});
    Value real = reshapeAsAsked(n, n.sizes, x.real, shape, /*zeroCopies=*/true);
    return join(n, {real, n.reshape(x.imaginary, shapeOf(real))});
  });

  table.add("as_complex", fromPairs);
  table.add("as_real", [](Node &n) { return pairsOf(join(n, complexInput(n))); });
  table.add("complex",
            [](Node &n) { return join(n, {floatOfComplex(n), floatOfComplex(n, "Y")}); });
  table.add("conj", [](Node &n) {
    Parts x = partsOf(n);
    return x.imaginary ? join(n, {x.real, n.unary(UnaryKind::Neg, x.imaginary)}) : x.real;
  });
  table.add("imag", [](Node &n) { return complexInput(n).imaginary; });
  table.add("real", [](Node &n) { return partsOf(n).real; });
  for (const char *type : {"as_complex", "as_real", "conj", "imag", "real"})
    table.spell(type, {type});
  table.spell("complex", {"complex", "X Y"});
}

} // namespace ingot::paddle
