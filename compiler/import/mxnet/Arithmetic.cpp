// Elementwise operators and activations.
#include "compiler/import/Activations.h"
#include "compiler/import/Formulas.h"
#include "compiler/import/mxnet/Node.h"

#include <numbers>

using namespace mlir;

namespace ingot::mxnet {
namespace {

using Combine = std::function<Value(Node &, Value, Value)>;

Value isTrue(Node &n, Value x) { return n.cast(x, n.builder.getI1Type()); }

Value roundHalfDown(Node &n) {
  Value x = n.input(0);
  Value below = n.unary(UnaryKind::Floor, x);
  Value above = n.unary(UnaryKind::Ceil, x);
  return n.select(n.compare(CompareKind::Le, n.sub(x, below), n.sub(above, x)), below, above);
}

Value smoothL1(Node &n) {
  n.ignore({"is_int"});
  Value x = n.input(0);
  double knee = 1 / std::pow(n.real("scalar", 1), 2);
  Value size = n.unary(UnaryKind::Abs, x);
  return n.select(n.compare(CompareKind::Gt, size, n.like(x, knee)),
                  n.sub(size, n.like(x, knee / 2)), n.times(n.mul(x, x), 0.5 / knee));
}

/// Gives all inputs the widest of their types, or the narrowest.
Value castAlike(Node &n) {
  n.ignore({"num_outputs"});
  bool narrows = n.flag("cast_narrow");
  Type common = elementOf(n.input(0));
  for (Value x : n.inputs()) {
    if (!elementOf(x).isF16() && !elementOf(x).isF32())
      throw ModelError("an input is {0}, but needs float16 or float32", elementName(elementOf(x)));
    if (elementOf(x).isF16() == narrows)
      common = elementOf(x);
  }
  for (Value x : llvm::drop_begin(n.inputs()))
    n.addOutput(n.cast(x, common));
  return n.cast(n.input(0), common);
}

void addUnary(OperatorTable &table) {
  using enum UnaryKind;
  for (auto [name, kind] : std::initializer_list<std::pair<StringRef, UnaryKind>>{
           {"abs", Abs},       {"negative", Neg},    {"sign", Sign},    {"relu", Relu},
           {"floor", Floor},   {"ceil", Ceil},       {"sqrt", Sqrt},    {"exp", Exp},
           {"log", Log},       {"erf", Erf},         {"tanh", Tanh},    {"sin", Sin},
           {"cos", Cos},       {"sigmoid", Sigmoid}, {"tan", Tan},      {"arcsin", Asin},
           {"arccos", Acos},   {"arctan", Atan},     {"sinh", Sinh},    {"cosh", Cosh},
           {"arcsinh", Asinh}, {"arccosh", Acosh},   {"arctanh", Atanh}})
    table.add(name, [kind](Node &n) { return n.unary(kind, n.input(0)); });
  table.add("square", [](Node &n) { return n.mul(n.input(0), n.input(0)); });
  table.add("reciprocal", [](Node &n) { return n.reciprocal(n.input(0)); });
  table.add("rsqrt", [](Node &n) { return n.reciprocal(n.unary(Sqrt, n.input(0))); });
  table.add("softsign", [](Node &n) { return softsign(n, n.input(0)); });
  table.add("fix trunc", [](Node &n) { return truncated(n, n.input(0)); });
  table.add("round", [](Node &n) { return roundedAway(n, n.input(0)); });
  table.add("rint", roundHalfDown);
  table.add("logical_not", [](Node &n) {
    return n.cast(n.unary(Not, isTrue(n, n.input(0))), elementOf(n.input(0)));
  });
  table.add("hard_sigmoid", [](Node &n) {
    return hardSigmoid(n, n.input(0), n.real("alpha", 0.2), n.real("beta", 0.5));
  });
  table.add("clip", [](Node &n) {
    Value x = n.input(0);
    return n.clamp(x, n.like(x, n.real("a_min")), n.like(x, n.real("a_max")));
  });
  table.add("log1p", [](Node &n) { return logOfOnePlus(n, n.input(0)); });
  table.add("expm1", [](Node &n) { return expMinusOne(n, n.input(0)); });
  for (auto [name, factor] : {std::pair{"log2", std::numbers::ln2}, {"log10", std::numbers::ln10}})
    table.add(name, [factor](Node &n) {
      // In double precision, so that a whole logarithm is exact.
      Value x = n.cast(n.input(0), n.builder.getF64Type());
      return n.cast(n.div(n.unary(Log, x), n.like(x, factor)), elementOf(n.input(0)));
    });
  table.add("smooth_l1", smoothL1);
  table.add("amp_multicast", castAlike);
  table.add("Cast cast amp_cast",
            [](Node &n) { return n.cast(n.input(0), n.type("dtype", elementOf(n.input(0)))); });
}

Value scalarOperand(Node &n) {
  n.ignore({"is_int"});
  double value = n.real("scalar");
  if (elementOf(n.input(0)).isInteger() && value != std::trunc(value))
    throw ModelError("attribute 'scalar' is {0}, but the tensor holds integers", value);
  return n.like(n.input(0), value);
}

/// The forms of one operation. `old` is its name in early files, as in `_Greater_Equal`.
void addForms(OperatorTable &table, StringRef name, StringRef old, const Combine &combine) {
  std::string broadcast = ("broadcast_" + name).str();
  std::string elementwise = ("_" + name + " _" + old).str();
  std::string scalar = name.str();
  if (llvm::is_contained({"add", "sub", "mul", "div"}, name))
    elementwise = ("elemwise_" + name + " " + elementwise).str();
  if (name == "add" || name == "sub") {
    scalar = old.lower();
    broadcast += " broadcast_" + scalar;
    elementwise += " _" + scalar;
  }
  std::string oldScalar = (old + "Scalar").str();
  std::erase(oldScalar, '_');

  table.add(broadcast, [=](Node &n) { return combine(n, n.input(0), n.input(1)); });
  table.add(elementwise, [=](Node &n) {
    Shape shape = shapeOf(n.input(0));
    for (auto [left, right] : llvm::zip(shape, shapeOf(n.input(1))))
      left = n.scope.open.match(left, right);
    Value x = n.inputOfShape(0, shape);
    return combine(n, x, n.inputOfShape(1, shape));
  });
  table.add("_" + scalar + "_scalar _" + oldScalar,
            [=](Node &n) { return combine(n, n.input(0), scalarOperand(n)); });
  if (llvm::is_contained({"sub", "div", "mod", "power"}, name))
    table.add("_r" + scalar + "_scalar _R" + oldScalar,
              [=](Node &n) { return combine(n, scalarOperand(n), n.input(0)); });
}

void addBinary(OperatorTable &table) {
  using enum BinaryKind;
  using enum CompareKind;
  for (auto [name, old, kind] : std::initializer_list<std::tuple<StringRef, StringRef, BinaryKind>>{
           {"add", "Plus", Add},
           {"sub", "Minus", Sub},
           {"mul", "Mul", Mul},
           {"div", "Div", Div},
           {"power", "Power", Pow},
           {"maximum", "Maximum", Max},
           {"minimum", "Minimum", Min}})
    addForms(table, name, old, [kind](Node &n, Value x, Value y) { return n.binary(kind, x, y); });
  addForms(table, "mod", "Mod", [](Node &n, Value x, Value y) {
    return n.select(isTrue(n, y), n.binary(Mod, x, y), n.like(x, 0));
  });
  for (auto [name, old, kind] :
       std::initializer_list<std::tuple<StringRef, StringRef, CompareKind>>{
           {"equal", "Equal", Eq},
           {"not_equal", "Not_Equal", Ne},
           {"greater", "Greater", Gt},
           {"greater_equal", "Greater_Equal", Ge},
           {"lesser", "Lesser", Lt},
           {"lesser_equal", "Lesser_Equal", Le}})
    addForms(table, name, old, [kind](Node &n, Value x, Value y) {
      return n.cast(n.compare(kind, x, y), elementOf(x));
    });
  for (auto [name, old, kind] : std::initializer_list<std::tuple<StringRef, StringRef, BinaryKind>>{
           {"logical_and", "Logical_And", And},
           {"logical_or", "Logical_Or", Or},
           {"logical_xor", "Logical_Xor", Xor}})
    addForms(table, name, old, [kind](Node &n, Value x, Value y) {
      return n.cast(n.binary(kind, isTrue(n, x), isTrue(n, y)), elementOf(x));
    });
  table.add("add_n ElementWiseSum", [](Node &n) {
    n.ignore({"num_args"});
    Value sum = n.input(0);
    for (Value term : llvm::drop_begin(n.inputs()))
      sum = n.add(sum, term);
    return sum;
  });
  table.add("where", [](Node &n) {
    Value condition = isTrue(n, n.input(0));
    if (rankOf(condition) == 1)
      condition = n.along(condition, 0, rankOf(n.inputOfRank(1, 1)));
    return n.select(condition, n.input(1), n.input(2));
  });
}

Value activation(Node &n) {
  Value x = n.input(0);
  StringRef kind = n.choice("act_type", {"relu", "sigmoid", "tanh", "softrelu", "softsign"});
  if (kind == "softrelu")
    return softplus(n, x);
  if (kind == "softsign")
    return softsign(n, x);
  if (kind == "relu")
    return n.unary(UnaryKind::Relu, x);
  return n.unary(kind == "tanh" ? UnaryKind::Tanh : UnaryKind::Sigmoid, x);
}

Value leakyActivation(Node &n) {
  Value x = n.input(0);
  StringRef kind = n.choice("act_type", {"leaky", "prelu", "elu", "selu", "gelu"});
  n.ignore({"lower_bound", "upper_bound"});
  double slope = n.real("slope", 0.25);
  if (kind == "leaky")
    return leakyRelu(n, x, slope);
  if (kind == "elu")
    return exponentialLinear(n, x, slope);
  if (kind == "selu")
    return n.times(exponentialLinear(n, x, 1.6732632423543772), 1.0507009873554805);
  if (kind == "gelu")
    return n.unary(UnaryKind::Gelu, x);
  Value slopes = rankOf(n.input(1)) == 1 && rankOf(x) > 1 ? n.along(n.input(1), 1, rankOf(x))
                                                          : n.inputOfRank(1, rankOf(x), rankOf(x));
  return whereNegative(n, x, n.mul(x, n.fitting(slopes, shapeOf(x))));
}

} // namespace

void addArithmetic(OperatorTable &table) {
  addUnary(table);
  addBinary(table);
  table.add("Activation", activation);
  table.add("LeakyReLU", leakyActivation);
}

} // namespace ingot::mxnet
