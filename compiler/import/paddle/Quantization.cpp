// The ops of quantised programs. They round to levels but keep floats, and a scale is the
// magnitude of the highest level.
#include "compiler/import/Formulas.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

double highestLevel(int64_t bits) {
  if (bits < 1 || bits > 32)
    throw ModelError("the bit length is {0}, but must be from 1 to 32", bits);
  return std::ldexp(1, static_cast<int>(bits) - 1) - 1;
}

double highestLevel(Node &n) {
  n.ignore({"qmin"});
  double highest = n.real("qmax", highestLevel(n.integer("bit_length", 8)));
  if (highest == 448 || highest == 57344)
    throw ModelError("'qmax' is {0}, which stands for float8; only integers are supported",
                     highest);
  return highest;
}

/// `scale` laid along `axis` of `x`, or as a scalar if there is no axis.
Value scaleFor(Node &n, Value x, Value scale, std::optional<int64_t> axis = {}) {
  if (!axis)
    return n.onlyElement(scale);
  return n.fitting(n.along(n.mergeAxes(scale, 0), resolveAxis(*axis, rankOf(x)), rankOf(x)),
                   shapeOf(x));
}

/// Type 0 takes halves to the even level, and has one more below zero. Type 1 takes them outward.
Value quantize(Node &n, Value x, Value scale, int64_t defaultRounding) {
  double highest = highestLevel(n);
  Value isTiny = n.compare(CompareKind::Le, scale, n.like(scale, 1e-30));
  Value divisor = n.select(isTiny, n.add(scale, n.like(scale, 1e-6)), scale);
  Value factor = n.times(n.reciprocal(divisor), highest);
  if (n.integer("round_type", defaultRounding) != 0)
    return roundedAway(n, n.mul(n.clamp(x, n.unary(UnaryKind::Neg, scale), scale), factor));
  return n.clamp(n.unary(UnaryKind::Round, n.mul(x, factor)), n.like(x, -highest - 1),
                 n.like(x, highest));
}

Value dequantize(Node &n, Value levels, Value scale, double highest) {
  return n.div(n.mul(n.cast(levels, elementOf(scale)), scale), n.like(scale, highest));
}

void ignoreTrainingState(Node &n) {
  n.ignore({"InAccum", "InState", "Iter", "moving_rate", "window_size"});
}

/// Where a fake quantisation has its scale from.
enum class Range : uint8_t { Stored, OfTensor, OfChannels };

Value rangeFor(Node &n, Value x, Range range) {
  if (range == Range::Stored) {
    ignoreTrainingState(n);
    n.setOutput("OutScale", n.input("InScale"));
    return scaleFor(n, x, n.floatInput("InScale"));
  }
  Axes axes = axisRange(0, rankOf(x));
  if (range == Range::OfChannels)
    axes.erase(axes.begin() + resolveAxis(n.integer("quant_axis", 0), rankOf(x)));
  Value scale = n.reduceOver(ReduceKind::Max, n.unary(UnaryKind::Abs, x), axes);
  n.setOutput("OutScale", n.mergeAxes(scale, 0));
  return scale;
}

Value fakeQuantize(Node &n, Range range, bool dequantizes) {
  Value x = n.floatInput();
  Value scale = rangeFor(n, x, range);
  Value levels = quantize(n, x, scale, 1);
  return dequantizes ? dequantize(n, levels, scale, highestLevel(n)) : levels;
}

Value dequantizeTensor(Node &n) {
  Value x = n.input();
  return dequantize(n, x, scaleFor(n, x, n.floatInput("Scale")), n.real("max_range", 127));
}

/// With two scales, `X` is a product of quantised weights and inputs, and the second is the
/// input's.
Value dequantizeChannels(Node &n) {
  Value x = n.input();
  Values scales = n.inputs("Scales");
  Integers bits = n.integers("quant_bits", {}, Shape{8});
  int64_t weightAxis = n.integer("quant_axis", 0);
  int64_t productAxis = n.integer("x_num_col_dims", 1);
  if (scales.size() > 2 || bits.size() < scales.size())
    throw ModelError("it needs one or two 'Scales', and 'quant_bits' for each");
  if (scales.size() == 1)
    return dequantize(n, x, scaleFor(n, x, scales[0], weightAxis), highestLevel(bits[0]));
  Value scale = n.mul(scaleFor(n, x, scales[0], productAxis), scaleFor(n, x, scales[1]));
  return dequantize(n, x, scale, highestLevel(bits[0]) * highestLevel(bits[1]));
}

/// Paddle's kernels never read the zero point.
Value linear(Node &n, bool quantizes) {
  ignoreTrainingState(n);
  n.ignore({"ZeroPoint", "round_type"});
  Value x = n.input();
  int64_t axis = n.integer("quant_axis", 0);
  double highest = highestLevel(n);
  Value scale = n.floatInput("Scale");
  n.setOutput("OutScale", scale);
  if (n.flag("only_observer"))
    return x;
  scale = scaleFor(n, x, scale, axis < 0 ? std::nullopt : std::optional(axis));
  return quantizes ? quantize(n, x, scale, 0) : dequantize(n, x, scale, highest);
}

} // namespace

void addQuantization(OperatorTable &table) {
  auto addFake = [&](StringRef type, Range range, StringRef inputs = "X",
                     StringRef outputs = "Out OutScale") {
    table.add(type, [=](Node &n) { return fakeQuantize(n, range, type.contains("dequantize")); });
    table.spell(type, {type, inputs, outputs});
  };
  addFake("fake_channel_wise_quantize_dequantize_abs_max", Range::OfChannels);
  addFake("fake_quantize_abs_max", Range::OfTensor);
  addFake("fake_quantize_dequantize_abs_max", Range::OfTensor);
  addFake("fake_quantize_range_abs_max", Range::Stored, "X InScale Iter", "Out OutScale OutScales");
  for (StringRef type :
       {"fake_quantize_moving_average_abs_max", "fake_quantize_dequantize_moving_average_abs_max"})
    addFake(type, Range::Stored, "X InScale InAccum InState", "Out OutScale OutState OutAccum");

  for (StringRef type : {"quantize_linear", "dequantize_linear"}) {
    table.add(type, [=](Node &n) { return linear(n, type == "quantize_linear"); }, "Y");
    table.spell(type, {type, "X Scale ZeroPoint InAccum InState", "Y OutState OutAccum OutScale"});
  }
  table.add("fake_channel_wise_dequantize_max_abs", dequantizeChannels);
  table.add("fake_dequantize_max_abs", dequantizeTensor);
  table.add("moving_average_abs_max_scale", [](Node &n) {
    ignoreTrainingState(n);
    return n.input();
  });
  table.spell("fake_channel_wise_dequantize_max_abs",
              {"fake_channel_wise_dequantize_max_abs", "X Scales"});
  table.spell("fake_dequantize_max_abs", {"fake_dequantize_max_abs", "X Scale"});
}

} // namespace ingot::paddle
