// Arithmetic, logic, comparison and conversion.
#include "compiler/import/Formulas.h"
#include "compiler/import/onnx/Operators.h"

using namespace mlir;

namespace ingot::onnx {
namespace {

using enum UnaryKind;
using enum BinaryKind;

/// Before opset 7, `axis` says where its axes lie among the first operand's.
Value secondOperand(Node &n) {
  Value x = n.input(1);
  if (n.opset() >= 7)
    return x;
  n.ignore({"broadcast"});
  Shape target = shapeOf(n.input(0));
  int64_t spare = std::ssize(target) - rankOf(x);
  int64_t axis = n.integer("axis", spare);
  if (axis < 0 || axis > spare)
    throw ModelError("the second input does not fit into the first at axis {0}", axis);
  Shape shape = shapeOf(x);
  shape.append(spare - axis, 1);
  return n.fitting(n.reshape(x, shape), target);
}

Value combineAll(Node &n, BinaryKind kind) {
  SmallVector<Value> inputs = n.allInputs();
  Value result = inputs.front();
  for (Value input : llvm::drop_begin(inputs))
    result = n.binary(kind, result, input);
  return result;
}

Value modulo(Node &n) {
  bool followsDividend = n.flag("fmod");
  if (!followsDividend && elementOf(n.input(0)).isFloat())
    throw ModelError("floats need the attribute 'fmod' set to 1");
  return n.binary(followsDividend ? Rem : Mod, n.input(0), n.input(1));
}

Value isInf(Node &n) {
  Value x = n.floatInput(0);
  bool negative = n.flag("detect_negative", true);
  bool positive = n.flag("detect_positive", true);
  if (negative && positive)
    return n.isInfinite(x);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return n.compare(negative || positive ? CompareKind::Eq : CompareKind::Gt, x,
                   n.like(x, negative ? -infinity : infinity));
}

Value bitShift(Node &n) {
  n.text("direction");
  return n.binary(n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Shl : Shr, n.input(0),
                  n.input(1));
}

/// A boolean is a byte that holds 0 or 1.
Value bitCast(Node &n) {
  auto stored = [&](Type type) { return type.isInteger(1) ? n.builder.getI8Type() : type; };
  Value x = n.cast(n.input(0), stored(elementOf(n.input(0))));
  return n.cast(n.create<BitcastOp>(tensorType(shapeOf(x), stored(n.type("to"))), x), n.type("to"));
}

Value convert(Node &n, Type element) {
  // These concern only the 8-bit floats.
  n.ignore({"saturate", "round_mode"});
  return n.cast(n.input(0), element);
}

} // namespace

void addElementwise(OperatorTable &table) {
  using Unary = std::tuple<StringRef, int, UnaryKind>;
  for (auto [name, since, kind] : std::initializer_list<Unary>{
           {"Abs", 6, Abs},     {"Acos", 7, Acos},       {"Acosh", 9, Acosh},
           {"Asin", 7, Asin},   {"Asinh", 9, Asinh},     {"Atan", 7, Atan},
           {"Atanh", 9, Atanh}, {"BitwiseNot", 18, Not}, {"Ceil", 6, Ceil},
           {"Cos", 7, Cos},     {"Cosh", 9, Cosh},       {"Erf", 9, Erf},
           {"Exp", 6, Exp},     {"Floor", 6, Floor},     {"IsNaN", 9, IsNaN},
           {"Log", 6, Log},     {"Neg", 6, Neg},         {"Not", 1, Not},
           {"Relu", 6, Relu},   {"Round", 11, Round},    {"Sigmoid", 6, Sigmoid},
           {"Sign", 9, Sign},   {"Sin", 7, Sin},         {"Sinh", 9, Sinh},
           {"Sqrt", 6, Sqrt},   {"Tan", 7, Tan},         {"Tanh", 6, Tanh}})
    table.add(name, since, [kind](Node &n) { return n.unary(kind, n.input(0)); });

  using Binary = std::tuple<StringRef, int, BinaryKind>;
  for (auto [name, since, kind] : std::initializer_list<Binary>{{"Add", 6, Add},
                                                                {"And", 1, And},
                                                                {"BitwiseAnd", 18, And},
                                                                {"BitwiseOr", 18, Or},
                                                                {"BitwiseXor", 18, Xor},
                                                                {"Div", 6, Div},
                                                                {"Mul", 6, Mul},
                                                                {"Or", 1, Or},
                                                                {"Sub", 6, Sub},
                                                                {"Xor", 1, Xor}})
    table.add(name, since,
              [kind](Node &n) { return n.binary(kind, n.input(0), secondOperand(n)); });

  using Comparison = std::tuple<StringRef, int, CompareKind>;
  for (auto [name, since, kind] :
       std::initializer_list<Comparison>{{"Equal", 1, CompareKind::Eq},
                                         {"Greater", 1, CompareKind::Gt},
                                         {"GreaterOrEqual", 12, CompareKind::Ge},
                                         {"Less", 1, CompareKind::Lt},
                                         {"LessOrEqual", 12, CompareKind::Le}})
    table.add(name, since,
              [kind](Node &n) { return n.compare(kind, n.input(0), secondOperand(n)); });

  table.add("Max", 6, [](Node &n) { return combineAll(n, Max); });
  table.add("Min", 6, [](Node &n) { return combineAll(n, Min); });
  table.add("Sum", 6, [](Node &n) { return combineAll(n, Add); });
  table.add("Mean", 6, [](Node &n) {
    return n.div(combineAll(n, Add),
                 n.like(n.floatInput(0), static_cast<double>(n.allInputs().size())));
  });
  table.add("Pow", 1, [](Node &n) { return power(n, n.input(0), secondOperand(n)); });
  table.add("Mod", 10, modulo);
  table.add("IsInf", 10, isInf);
  table.add("Reciprocal", 6, [](Node &n) { return n.reciprocal(n.floatInput(0)); });
  table.add("BitCast", 26, bitCast);
  table.add("BitShift", 11, bitShift);
  table.add("Where", 9, [](Node &n) { return n.select(n.input(0), n.input(1), n.input(2)); });
  table.add("Cast", 6, [](Node &n) { return convert(n, n.type("to")); });
  table.add("CastLike", 15, [](Node &n) { return convert(n, elementOf(n.input(1))); });
}

} // namespace ingot::onnx
