// Elementwise arithmetic, comparisons and logic.
#include "compiler/import/paddle/Arithmetic.h"

#include "compiler/import/Formulas.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Signature.h"
#include "compiler/import/paddle/Families.h"

#include <numbers>
#include <numeric>

using namespace mlir;

namespace ingot::paddle {
namespace {

using enum BinaryKind;
using enum CompareKind;
using enum UnaryKind;

Type promoted(Type a, Type b) {
  if (a.isFloat() != b.isFloat())
    return a.isFloat() ? a : b;
  unsigned width = a.getIntOrFloatBitWidth();
  if (a == b || width != b.getIntOrFloatBitWidth())
    return width > b.getIntOrFloatBitWidth() ? a : b;
  return a.isFloat() ? Type(Float32Type::get(a.getContext()))
                     : IntegerType::get(a.getContext(), 2 * width);
}

using Combine = std::function<Value(Node &, Value, Value)>;

/// `axis` is where the first axis of the operand of lower rank lies in the other.
Value elementwise(Node &n, const Combine &combine) {
  Value x = n.input();
  Value y = n.input("Y");
  int64_t rank = std::max(rankOf(x), rankOf(y));
  Value &lower = rankOf(x) < rank ? x : y;
  if (int64_t axis = n.integer("axis", -1); axis != -1 && rankOf(lower) < rank) {
    Shape shape = shapeOf(lower);
    // Paddle 1 lets extents of 1 hang over the end.
    while (axis + std::ssize(shape) > rank && !shape.empty() && shape.back() == 1)
      shape.pop_back();
    if (axis < 0 || axis > rank - std::ssize(shape))
      throw ModelError("attribute 'axis' is {0}, where {1} does not fit into {2} axes", axis,
                       toString(shapeOf(lower)), rank);
    shape.resize(rank - axis, 1);
    lower = n.reshape(lower, shape);
  }
  Type element = promoted(elementOf(x), elementOf(y));
  // PIR declares what its promotion gives, as the floats that dividing integers does.
  if (Type declared = declaredElement(n, element); n.isPir() && !declared.isInteger(1))
    element = declared;
  x = n.cast(x, element);
  return combine(n, x, n.cast(y, element));
}

Combine plain(BinaryKind kind) {
  return [kind](Node &n, Value x, Value y) {
    bool isLogic = elementOf(x).isInteger(1);
    if (isLogic && (kind == Add || kind == Mul))
      return n.binary(kind == Add ? Or : And, x, y);
    return n.binary(kind, x, y);
  };
}

Combine ignoringNaN(BinaryKind kind) {
  return [kind](Node &n, Value x, Value y) {
    Value chosen = n.binary(kind, x, y);
    if (!elementOf(x).isFloat())
      return chosen;
    return n.select(n.unary(IsNaN, x), y, n.select(n.unary(IsNaN, y), x, chosen));
  };
}

Value floorDivide(Node &n, Value x, Value y) {
  if (elementOf(x).isFloat()) {
    Value multiple = n.sub(x, n.binary(Rem, x, y));
    Value quotient = n.unary(Round, n.div(multiple, y));
    Value isOver = n.compare(Lt, n.mul(n.unary(Sign, n.binary(Rem, x, y)), y), n.like(x, 0));
    return n.select(n.compare(Eq, y, n.like(y, 0)), n.div(x, y),
                    n.sub(quotient, n.cast(isOver, elementOf(x))));
  }
  Value exact = n.sub(x, n.binary(Mod, x, y));
  if (!exact.getDefiningOp<BinaryOp>())
    return n.div(exact, y);
  // Unlike the form above, which suits extents, this one cannot wrap around.
  Value isOver = n.compare(Ne, n.binary(Rem, x, y), n.binary(Mod, x, y));
  return n.sub(n.div(x, y), n.cast(isOver, elementOf(x)));
}

Value heaviside(Node &n, Value x, Value y) {
  Value zero = n.like(x, 0);
  return n.select(n.compare(Eq, x, zero), y, n.cast(n.compare(Gt, x, zero), elementOf(x)));
}

Value shiftRight(Node &n, Value x, Value y) {
  if (n.flag("is_arithmetic", true))
    return n.binary(Shr, x, y);
  Type bits = n.builder.getIntegerType(elementOf(x).getIntOrFloatBitWidth(), /*isSigned=*/false);
  Value shifted = n.binary(Shr, n.cast(x, bits), n.cast(y, bits));
  return n.cast(shifted, elementOf(x));
}

/// Paddle 2 takes floats within 1e-8 of each other for equal.
Value comparison(Node &n, CompareKind kind, Value x, Value y) {
  if (n.isPir() || !elementOf(x).isFloat() || (kind != Eq && kind != Ne))
    return n.compare(kind, x, y);
  Value gap = n.unary(Abs, n.widen(n.sub(x, y)));
  Value same = n.binary(Or, n.compare(Eq, x, y), n.compare(Lt, gap, n.like(gap, 1e-8)));
  return kind == Eq ? same : n.unary(Not, same);
}

Value allOf(Node &n, Value truths) {
  Value bytes = n.cast(n.unary(Not, truths), n.builder.getI8Type());
  Value worst = n.onlyElement(n.reduceOver(ReduceKind::Max, bytes, axisRange(0, rankOf(bytes))));
  return n.withDeclaredRank(n.compare(Le, worst, n.like(worst, 0)));
}

Value equalAll(Node &n) {
  Value x = n.input();
  Value y = n.input("Y");
  Value same = n.scalar(rankOf(x) == rankOf(y) ? 1 : 0, n.builder.getI1Type());
  if (rankOf(x) != rankOf(y))
    return n.withDeclaredRank(same);
  for (int64_t axis = 0; axis < rankOf(x); ++axis) {
    Extent first = shapeOf(x)[axis];
    Extent second = shapeOf(y)[axis];
    same = n.binary(And, same, n.compare(Eq, n.size(first), n.size(second)));
    x = n.sliceAxis(x, axis, 0, minOf(first, second));
    y = n.sliceAxis(y, axis, 0, minOf(first, second));
  }
  return n.binary(And, same, allOf(n, comparison(n, Eq, x, y)));
}

Value isClose(Node &n) {
  Type wide = n.builder.getF64Type();
  auto tolerance = [&](StringRef name, StringRef slot, double value) {
    if (n.hasInput(slot)) {
      n.ignore(name);
      return n.cast(n.onlyElement(n.input(slot)), wide);
    }
    if (StringRef spelled = n.text(name, ""); !spelled.empty() && spelled.getAsDouble(value))
      throw ModelError("attribute '{0}' is '{1}', which is not a number", name, spelled);
    return n.scalar(value, wide);
  };
  Value x = n.cast(n.input("Input"), wide);
  Value y = n.cast(n.input("Other"), wide);
  Value allowed = n.mul(tolerance("rtol", "Rtol", 1e-5), n.unary(Abs, y));
  allowed = n.add(allowed, tolerance("atol", "Atol", 1e-8));
  Value close =
      n.binary(Or, n.compare(Eq, x, y), n.compare(Le, n.unary(Abs, n.sub(x, y)), allowed));
  if (!n.flag("equal_nan"))
    return close;
  return n.binary(Or, close, n.binary(And, n.unary(IsNaN, x), n.unary(IsNaN, y)));
}

/// The factor and the bias take the type of the input first, so integers drop their fractions.
Value scale(Node &n) {
  Value x = n.input();
  Value factor = n.number("scale", elementOf(x), 1, {"ScaleTensor"});
  Value bias = n.number("bias", elementOf(x), 0);
  auto scaled = [&](Value y) { return frozenNumber(n, factor) == 1 ? y : n.mul(y, factor); };
  auto shifted = [&](Value y) { return frozenNumber(n, bias) == 0 ? y : n.add(y, bias); };
  return n.flag("bias_after_scale", true) ? shifted(scaled(x)) : scaled(shifted(x));
}

/// Paddle 3, whose op has `decimals`, takes halves to the even neighbour.
Value roundOff(Node &n, Value x) {
  if (!n.isPir() && !n.hasAttribute("decimals"))
    return roundedAway(n, x);
  int64_t decimals = n.integer("decimals", 0);
  if (decimals == 0)
    return n.unary(Round, x);
  Value unit = n.like(x, std::pow(10.0, std::abs(decimals)));
  return decimals > 0 ? n.div(n.unary(Round, n.mul(x, unit)), unit)
                      : n.mul(n.unary(Round, n.div(x, unit)), unit);
}

Value clip(Node &n) {
  Value x = n.input();
  Value low = n.number("min", elementOf(x), {}, {"Min"});
  return n.clamp(x, low, n.number("max", elementOf(x), {}, {"Max"}));
}

using Function = std::function<Value(Node &, Value)>;

Function plain(UnaryKind kind) {
  return [kind](Node &n, Value x) { return n.unary(kind, x); };
}

Function logarithm(double baseLog) {
  return [baseLog](Node &n, Value x) { return n.div(n.unary(Log, x), n.like(x, baseLog)); };
}

Value isFinite(Node &n, Value x) {
  return n.compare(Lt, n.unary(Abs, x), n.like(x, std::numeric_limits<double>::infinity()));
}

void addFunctions(OperatorTable &table) {
  using Named = std::initializer_list<std::pair<StringRef, Function>>;
  for (const auto &[type, apply] :
       Named{{"acos", plain(Acos)},
             {"acosh", plain(Acosh)},
             {"asin", plain(Asin)},
             {"asinh", plain(Asinh)},
             {"atan", plain(Atan)},
             {"atanh", plain(Atanh)},
             {"cos", plain(Cos)},
             {"cosh", plain(Cosh)},
             {"erf", plain(Erf)},
             {"exp", plain(Exp)},
             {"expm1", expMinusOne},
             {"log", plain(Log)},
             {"log10", logarithm(std::numbers::ln10)},
             {"log1p", logOfOnePlus},
             {"log2", logarithm(std::numbers::ln2)},
             {"reciprocal", &Node::reciprocal},
             {"rsqrt", [](Node &n, Value x) { return n.reciprocal(n.unary(Sqrt, x)); }},
             {"sin", plain(Sin)},
             {"sinh", plain(Sinh)},
             {"sqrt", plain(Sqrt)},
             {"tan", plain(Tan)}}) {
    table.add(type, [apply](Node &n) {
      Value x = asReal(n, n.input());
      return n.cast(apply(n, n.widen(x)), elementOf(x));
    });
    table.spell(type, {type});
  }
  for (const auto &[type, apply] : Named{{"ceil", plain(Ceil)},
                                         {"floor", plain(Floor)},
                                         {"rint", plain(Round)},
                                         {"round", roundOff},
                                         {"trunc", truncated}}) {
    table.add(type, [apply](Node &n) {
      n.ignore({"decimals"});
      return elementOf(n.input()).isFloat() ? apply(n, n.input()) : n.input();
    });
    table.spell(type, {type});
  }
  for (const auto &[type, apply] :
       Named{{"abs", plain(Abs)},
             {"bitwise_not", plain(Not)},
             {"logical_not",
              [](Node &n, Value x) { return n.unary(Not, n.cast(x, n.builder.getI1Type())); }},
             {"sign", plain(Sign)},
             {"square", [](Node &n, Value x) { return n.mul(x, x); }}}) {
    table.add(type, [apply](Node &n) { return apply(n, n.input()); });
    table.spell(type, {type});
  }
  for (const auto &[type, apply] : Named{{"isfinite_v2", isFinite},
                                         {"isinf_v2", &Node::isInfinite},
                                         {"isnan_v2", plain(IsNaN)}}) {
    table.add(type, [apply](Node &n) { return apply(n, asReal(n, n.input())); });
    table.spell(type.drop_back(3), {type});
  }
}

void addPairs(OperatorTable &table) {
  auto add = [&](StringRef type, StringRef pirName, const Combine &combine) {
    table.add(type, [combine](Node &n) { return elementwise(n, combine); });
    table.spell(pirName, {type, "X Y"});
  };
  add("bitwise_and", "bitwise_and", plain(And));
  add("bitwise_left_shift", "bitwise_left_shift", [](Node &n, Value x, Value y) {
    n.ignore({"is_arithmetic"});
    return n.binary(Shl, x, y);
  });
  add("bitwise_or", "bitwise_or", plain(Or));
  add("bitwise_right_shift", "bitwise_right_shift", shiftRight);
  add("bitwise_xor", "bitwise_xor", plain(Xor));
  add("copysign", "copysign", [](Node &n, Value x, Value y) {
    return n.select(n.binary(Xor, hasSignBit(n, x), hasSignBit(n, y)), n.unary(Neg, x), x);
  });
  add("elementwise_add", "add", plain(Add));
  add("elementwise_div", "divide", plain(Div));
  add("elementwise_floordiv", "floor_divide", floorDivide);
  add("elementwise_fmax", "fmax", ignoringNaN(Max));
  add("elementwise_fmin", "fmin", ignoringNaN(Min));
  add("elementwise_heaviside", "heaviside", heaviside);
  add("elementwise_max", "maximum", plain(Max));
  add("elementwise_min", "minimum", plain(Min));
  add("elementwise_mod", "remainder", plain(Mod));
  add("elementwise_mul", "multiply", plain(Mul));
  add("elementwise_pow", "elementwise_pow", power);
  add("elementwise_sub", "subtract", plain(Sub));
  add("trunc_divide", "trunc_divide", [](Node &n, Value x, Value y) {
    return elementOf(x).isFloat() ? truncated(n, n.div(x, y)) : n.div(x, y);
  });
  for (auto [type, kind] : {std::pair{"equal", Eq},
                            {"greater_equal", Ge},
                            {"greater_than", Gt},
                            {"less_equal", Le},
                            {"less_than", Lt},
                            {"not_equal", Ne}})
    add(type, type, [kind](Node &n, Value x, Value y) { return comparison(n, kind, x, y); });
  for (auto [type, kind] :
       {std::pair{"logical_and", And}, {"logical_or", Or}, {"logical_xor", Xor}})
    add(type, type, [kind](Node &n, Value x, Value y) {
      x = n.cast(x, n.builder.getI1Type());
      return n.binary(kind, x, n.cast(y, elementOf(x)));
    });
}

} // namespace

Type declaredElement(Node &n, Type fallback) {
  const Variable *declared = n.declaredOutput("Out");
  Type element = declared ? elementCalled(declared->element, fallback.getContext()) : Type();
  return element ? element : fallback;
}

Value asReal(Node &n, Value x) {
  return elementOf(x).isFloat() ? x : n.cast(x, n.builder.getF32Type());
}

void addArithmetic(OperatorTable &table) {
  addFunctions(table);
  addPairs(table);
  table.add("allclose", [](Node &n) { return allOf(n, isClose(n)); });
  table.add("atan2", [](Node &n) {
    Type element = promoted(elementOf(n.input("X1")), elementOf(n.input("X2")));
    element = element.isFloat() ? element : n.builder.getF64Type();
    Value y = n.cast(n.input("X1"), element);
    return arcTangent(n, y, n.cast(n.input("X2"), element));
  });
  table.add("cast", [](Node &n) {
    n.ignore({"in_dtype"});
    return n.cast(n.input(), n.type("out_dtype"));
  });
  table.add("clip", clip);
  table.add("equal_all", equalAll);
  table.add("isclose", isClose);
  table.add("lerp", [](Node &n) {
    return n.add(n.floatInput(), n.mul(n.input("Weight"), n.sub(n.input("Y"), n.input())));
  });
  table.add("pow", [](Node &n) {
    return power(n, n.input(), n.number("factor", elementOf(n.input()), 1, {"FactorTensor"}));
  });
  table.add("scale", scale);
  table.add("sum", [](Node &n) {
    Values terms = n.inputs("X");
    return std::accumulate(terms.begin() + 1, terms.end(), terms.front(),
                           [&](Value x, Value y) { return n.add(x, y); });
  });
  table.add("where",
            [](Node &n) { return n.select(n.input("Condition"), n.input(), n.input("Y")); });

  table.spell("add_n", {"sum"});
  table.spell("allclose", {"allclose", "Input Other Rtol Atol"});
  table.spell("atan2", {"atan2", "X1 X2"});
  table.spell("cast", {"cast", "X", "Out", "dtype out_dtype"});
  table.spell("clip", {"clip", "X Min Max"});
  table.spell("equal_all", {"equal_all", "X Y"});
  table.spell("isclose", {"isclose", "Input Other Rtol Atol"});
  table.spell("lerp", {"lerp", "X Y Weight"});
  table.spell("pow", {"pow", "X", "Out", "y factor"});
  table.spell("scale", {"scale", "X ScaleTensor"});
  table.spell("where", {"where", "Condition X Y"});
}

} // namespace ingot::paddle
