// Ops that make a tensor from attributes, sizes or a shape.
#include "compiler/import/Formulas.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Noise.h"
#include "compiler/import/Ordered.h"
#include "compiler/import/TensorSource.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using enum CompareKind;

Extent sizeOf(Node &n, StringRef name, Names slots = {}, Signs signs = Signs::NeverNegative) {
  return n.sizes.bind(n, n.number(name, n.builder.getI64Type(), {}, slots), 0, signs);
}

Shape askedShape(Node &n) {
  return n.runtimeSizeList("shape", {"ShapeTensor", "ShapeTensorList"}, Signs::NeverNegative);
}

/// A `str_value` is exact where `value` is rounded.
Value fillValue(Node &n) {
  Type element = n.type("dtype");
  StringRef spelled = n.text("str_value", "");
  if (spelled.empty() || n.hasInput("ValueTensor") || n.hasInput("value"))
    return n.number("value", element, 0, {"ValueTensor"});
  n.ignore({"value"});
  if (int64_t whole = 0; !spelled.getAsInteger(10, whole))
    return n.cast(n.size(whole), element);
  double value = 0;
  if (!llvm::to_float(spelled, value))
    throw ModelError("attribute 'str_value' is '{0}', which is not a number", spelled);
  return n.cast(n.scalar(value, n.builder.getF64Type()), element);
}

Value filled(Node &n, Value value, ArrayRef<Extent> shape) {
  for (const Extent &extent : shape)
    n.requireAtMost(0, extent, "a size cannot be negative");
  return n.broadcast(value, shape);
}

Value fillLikeBatch(Node &n) {
  Shape shape = n.sizeList("shape");
  Shape from = shapeOf(n.input("Input"));
  shape[resolveAxis(n.integer("output_dim_idx", 0), std::ssize(shape))] =
      from[resolveAxis(n.integer("input_dim_idx", 0), std::ssize(from))];
  return filled(n, fillValue(n), shape);
}

Value fillLike(Node &n) {
  Value x = n.input();
  return n.broadcast(n.number("value", n.type("dtype", elementOf(x)), 0), shapeOf(x));
}

APInt bitsOf(const Item &item, Type element) {
  const auto *whole = std::get_if<int64_t>(&item);
  const auto *real = std::get_if<double>(&item);
  if (!whole && !real)
    throw ModelError("the values must be real numbers");
  APFloat number(whole ? static_cast<double>(*whole) : *real);
  bool isInexact = false;
  if (auto type = dyn_cast<FloatType>(element)) {
    number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
    return number.bitcastToAPInt();
  }
  if (element.isInteger(1))
    return {8, number.isZero() ? 0U : 1U};
  llvm::APSInt bits(APInt(64, whole ? *whole : 0), /*isUnsigned=*/false);
  if (bool isExact = false; real)
    number.convertToInteger(bits, APFloat::rmTowardZero, &isExact);
  return bits.trunc(element.getIntOrFloatBitWidth());
}

/// The tensor whose elements the attributes `lists` hold.
Value listed(Node &n, Type element, Names lists) {
  Shape shape = n.sizeList("shape");
  std::string bytes;
  int64_t count = 0;
  for (StringRef name : lists)
    for (const Item &item : n.items(name)) {
      APInt bits = bitsOf(item, element);
      bytes.append(reinterpret_cast<const char *>(bits.getRawData()), bits.getBitWidth() / 8);
      ++count;
    }
  n.requireEqual(product(shape), count, "the size of 'shape' and the number of values");
  if (count == 0)
    return filled(n, n.scalar(0, element), shape);
  // The op has the name of the variable that it writes, which may be a parameter's.
  std::string name = cast<NameLoc>(n.loc).getName().str() + ".values";
  return n.reshape(n.source.stored(n.builder, name, tensorType({count}, element), bytes), shape);
}

Value assignValue(Node &n) {
  // PIR's in-place form names the tensor that it overwrites.
  n.ignore({"X"});
  return listed(
      n, n.type("dtype"),
      {"values", "bool_values", "fp32_values", "fp64_values", "int32_values", "int64_values"});
}

/// Older files hold the value once for floats and once for integers.
Value fillAny(Node &n) {
  Value x = n.input();
  n.ignore({"value_float", "value_int"});
  StringRef name = elementOf(x).isFloat() ? "value_float" : "value_int";
  return n.broadcast(n.number(n.hasAttribute(name) ? name : "value", elementOf(x), 0), shapeOf(x));
}

Value range(Node &n) {
  Type given = elementOf(n.input("Start"));
  Type element = n.type("dtype", given);
  Type working = given.isFloat() && element.isFloat() ? given : element;
  auto bound = [&](StringRef slot) { return n.cast(n.input(slot), working); };
  Value start = bound("Start");
  Value end = bound("End");
  Value step = bound("Step");
  std::optional<double> known = knownNumber(n, step);
  if (n.isPir() || !working.isF32() || (known && *known == std::trunc(*known)))
    return n.cast(rangeOf(n, n.sizes, start, end, step), element);
  // Paddle 2 counts the steps in float32, which makes 0.3 / 0.1 three and not four.
  Value count = n.unary(UnaryKind::Ceil, n.div(n.sub(end, start), step));
  return n.add(start, n.mul(rangeOf(n, n.sizes, n.like(step, 0), count, n.like(step, 1)), step));
}

/// The second half counts back from the end, which so comes out exactly.
Value linspace(Node &n) {
  Type element = n.type("dtype", elementOf(n.input("Start")));
  Type wide = n.builder.getF64Type();
  auto bound = [&](StringRef slot) {
    return n.cast(n.cast(n.onlyElement(n.input(slot)), element), wide);
  };
  Value start = bound("Start");
  Value stop = bound("Stop");
  Extent count = sizeOf(n, "Num");
  Value steps = n.cast(n.size(maxOf(count - 1, 1)), wide);
  Value step = n.div(n.sub(stop, start), steps);
  Value place = n.cast(n.iota(count), wide);
  Value isEarly = n.compare(Lt, n.iota(count), n.size(maxOf(floorDiv(count, 2), 1)));
  Value early = n.add(start, n.mul(step, place));
  return n.cast(n.select(isEarly, early, n.sub(stop, n.mul(step, n.sub(steps, place)))), element);
}

Value eye(Node &n) {
  Extent rows = sizeOf(n, "num_rows");
  Extent columns = sizeOf(n, "num_columns", {}, Signs::Any);
  Value zeros = filled(n, n.size(0), {rows, columns == -1 ? rows : columns});
  return n.cast(n.compare(Eq, diagonalNumbers(n, zeros), zeros), n.type("dtype"));
}

Value triangle(Node &n) {
  Value x = n.input();
  resolveAxis(-2, rankOf(x));
  bool isLower = n.flag("lower", n.savedType().starts_with("tril") && n.isPir());
  Value isKept =
      n.compare(isLower ? Le : Ge, diagonalNumbers(n, x), n.size(n.integer("diagonal", 0)));
  return n.select(isKept, x, n.like(x, 0));
}

/// Compares each of `x` with 0, 1, ... along a new last axis.
Value againstPositions(Node &n, CompareKind kind, Value x, const Extent &count) {
  x = n.insertAxis(elementOf(x).isFloat() ? x : n.cast(x, n.builder.getI64Type()), rankOf(x));
  return n.compare(kind, x, n.cast(n.iota(count), elementOf(x)));
}

Value oneHot(Node &n, Value x) {
  Extent depth = sizeOf(n, "depth", {"depth_tensor"});
  if (!n.flag("allow_out_of_range"))
    requireWithin(n, n.sizes, x, depth - 1, "classes");
  return n.cast(againstPositions(n, Eq, x, depth), n.type("dtype", n.builder.getF32Type()));
}

/// A negative `maxlen` asks for the greatest length.
Value sequenceMask(Node &n) {
  Value x = n.input();
  Extent count = sizeOf(n, "maxlen", {"MaxLenTensor"}, Signs::Any);
  if (provablyLess(count, 0)) {
    Value longest = n.reduce(ReduceKind::Max, n.mergeAxes(x, 0), 0);
    count = n.sizes.bind(n, n.clamp(longest, n.like(x, 0), {}), 0, Signs::NeverNegative);
  }
  n.requireAtMost(0, count, "a 'maxlen' that is computed cannot be negative");
  return n.cast(againstPositions(n, Gt, x, count), n.type("out_dtype"));
}

/// Paddle starts a generator afresh for each run of an op that has a seed.
Noise noiseOf(Node &n) {
  int64_t seed = n.integer("seed", 0);
  return seed == 0 ? Noise::fresh(n, std::nullopt) : Noise::repeating(n, seed);
}

Value uniform(Node &n) {
  if (n.integer("diag_num", 0) != 0)
    throw ModelError("attribute 'diag_num' is supported only as 0");
  n.ignore({"diag_step", "diag_val"});
  Type wide = n.builder.getF64Type();
  Value low = n.number("min", wide, -1);
  Value high = n.number("max", wide, 1);
  Shape shape = askedShape(n);
  return noiseOf(n).uniform(shape, n.type("dtype", n.builder.getF32Type()), low, high);
}

Value gaussian(Node &n) {
  Shape shape = askedShape(n);
  return noiseOf(n).normal(shape, n.type("dtype", n.builder.getF32Type()), n.real("mean", 0),
                           n.real("std", 1));
}

/// Paddle 2 has no bounds, and cuts at two deviations.
Value truncatedGaussian(Node &n) {
  double mean = n.real("mean", 0);
  double deviation = n.real("std", 1);
  return noiseOf(n).truncatedNormal(n.sizeList("shape"), n.type("dtype", n.builder.getF32Type()),
                                    mean, deviation, n.real("a", mean - (2 * std::abs(deviation))),
                                    n.real("b", mean + (2 * std::abs(deviation))));
}

void addRandom(OperatorTable &table) {
  table.add("gaussian_random", gaussian);
  table.add("truncated_gaussian_random", truncatedGaussian);
  table.add("uniform_random", uniform);
  table.spell("gaussian", {"gaussian_random", "shape"});
  table.spell("truncated_gaussian_random", {"truncated_gaussian_random", ""});
  table.spell("uniform", {"uniform_random", "shape min max"});
}

} // namespace

void addCreation(OperatorTable &table) {
  addRandom(table);
  table.add("assign_value", assignValue);
  table.add("empty", [](Node &n) { return filled(n, fillValue(n), askedShape(n)); });
  table.add("eye", eye);
  table.add("fill",
            [](Node &n) { return listed(n, n.type("dtype", n.builder.getF32Type()), {"value"}); });
  table.add("fill_any", fillAny);
  table.add("fill_any_like", fillLike);
  table.add("fill_constant", [](Node &n) { return filled(n, fillValue(n), askedShape(n)); });
  table.add("fill_constant_batch_size_like", fillLikeBatch);
  table.add("fill_zeros_like", fillLike);
  table.add("full_int_array", [](Node &n) {
    Shape values = n.sizeList("value");
    return n.cast(n.extents(values, {std::ssize(values)}, n.builder.getI64Type()), n.type("dtype"));
  });
  table.add("is_empty", [](Node &n) {
    return n.withDeclaredRank(n.compare(Eq, n.size(product(shapeOf(n.input()))), n.size(0)));
  });
  table.add("linspace", linspace);
  table.add("one_hot", [](Node &n) {
    return oneHot(n, n.dropAxes(n.input(), resolveAxis(-1, rankOf(n.input()))));
  });
  table.add("one_hot_v2", [](Node &n) { return oneHot(n, n.input()); });
  table.add("range", range);
  table.add("sequence_mask", sequenceMask, "Y");
  table.add("size",
            [](Node &n) { return n.withDeclaredRank(n.size(product(shapeOf(n.input("Input"))))); });
  table.add("tril_triu", triangle);

  table.spell("arange", {"range", "Start End Step"});
  table.spell("assign_value", {"assign_value"});
  table.spell("empty", {"empty", "shape"});
  table.spell("empty_like", {"fill_any_like"});
  table.spell("eye", {"eye", "num_rows num_columns"});
  table.spell("fill", {"fill_any", "X value"});
  table.spell("full", {"fill_constant", ""});
  table.spell("full_batch_size_like", {"fill_constant_batch_size_like", "Input"});
  table.spell("full_int_array", {"full_int_array", ""});
  table.spell("full_like", {"fill_any_like", "X value"});
  table.spell("full_with_tensor", {"fill_constant", "ValueTensor shape"});
  table.spell("is_empty", {"is_empty"});
  table.spell("linspace", {"linspace", "Start Stop Num"});
  table.spell("numel", {"size", "Input"});
  table.spell("one_hot", {"one_hot_v2", "X depth_tensor"});
  table.spell("sequence_mask", {"sequence_mask", "X MaxLenTensor", "Y"});
  table.spell("tril", {"tril_triu"});
  table.spell("triu", {"tril_triu"});
}

} // namespace ingot::paddle
