// Fourier transforms and their windows. All is computed in float64, where large terms can cancel.
#include "compiler/import/onnx/Operators.h"

#include <numbers>

using namespace mlir;

namespace ingot::onnx {
namespace {

using enum UnaryKind;
using std::numbers::pi;

/// A longer transform is split in two, if its length is fixed and has a factor.
constexpr int64_t longestDirect = 32;

Value real(Node &n, Value x) { return n.cast(x, n.builder.getF64Type()); }
Value real(Node &n, const Extent &x) { return real(n, n.size(x)); }

Extent scalarExtent(Node &n, size_t number, StringRef what, int64_t least) {
  Shape values = n.knownExtents(number, what);
  if (values.size() != 1)
    throw ModelError("input '{0}' has {1} values, but needs 1", what, values.size());
  n.requireAtMost(least, values[0], Twine(least) + " and '" + what + "'");
  return values[0];
}

/// `[rows, parts, columns, 2]`: for each row `j` and column `k`, the real matrix that multiplies a
/// number of so many parts by `exp(sign * 2 pi i * j * k / length)`.
Value rotations(Node &n, const Extent &rows, const Extent &parts, const Extent &columns,
                const Extent &length, int sign) {
  Shape shape{rows, parts, columns, 2};
  Value steps = n.binary(BinaryKind::Mod, n.mul(n.positions(shape, 0), n.positions(shape, 2)),
                         n.size(length));
  Value angle = n.div(n.times(real(n, steps), sign * 2 * pi), real(n, length));
  Value quarters = real(n, n.sub(n.positions(shape, 1), n.positions(shape, 3)));
  return n.unary(Cos, n.add(angle, n.times(quarters, pi / 2)));
}

int64_t factorToSplitBy(const Extent &length) {
  int64_t fixed = length.constant().value_or(0);
  if (fixed <= longestDirect)
    return 1;
  auto factor = static_cast<int64_t>(std::sqrt(fixed));
  while (fixed % factor != 0)
    --factor;
  return factor;
}

/// Takes `[rows, length, parts]` to `[rows, length, 2]`, unscaled.
Value fourier(Node &n, Value x, int sign) {
  Extent rows = shapeOf(x)[0];
  Extent length = shapeOf(x)[1];
  Extent parts = shapeOf(x)[2];
  int64_t p = factorToSplitBy(length);
  if (p == 1) {
    Value matrix =
        n.reshape(rotations(n, length, parts, length, length, sign), {length * parts, 2 * length});
    return n.reshape(n.matmul(n.mergeAxes(x, 1), matrix), {rows, length, 2});
  }
  // Cooley and Tukey's step: transform the columns of a p by q table, rotate, transform its rows.
  Extent q = floorDiv(length, p);
  auto swapped = [&](Value table) { return n.transpose(table, {0, 2, 1, 3}); };
  x = fourier(n, n.reshape(swapped(n.reshape(x, {rows, p, q, parts})), {rows * q, p, parts}), sign);
  Value twiddles = swapped(rotations(n, q, 2, p, length, sign));
  auto term = [&](int64_t part) {
    return n.mul(n.sliceAxis(n.reshape(x, {rows, q, p, 2}), 3, part, 1),
                 n.dropAxes(n.sliceAxis(twiddles, 2, part, 1), 2));
  };
  x = fourier(n, n.reshape(swapped(n.add(term(0), term(1))), {rows * p, q, 2}), sign);
  return n.reshape(swapped(n.reshape(x, {rows, p, q, 2})), {rows, length, 2});
}

/// Crops axis 1, or extends it with zeros.
Value toLength(Node &n, Value x, const Extent &length) {
  return n.pad(x, {0, 0, 0}, {0, length - shapeOf(x)[1], 0});
}

/// The first half of a real signal's spectrum, with the bins doubled that stand for two.
Value foldedSpectrum(Node &n, Value x, const Extent &length) {
  x = toLength(n, x, floorDiv(length, 2) + 1);
  Value mirrored =
      n.binary(BinaryKind::Mod, n.times(n.positions(shapeOf(x), 1), 2), n.size(length));
  return n.select(n.compare(CompareKind::Eq, mirrored, n.size(0)), x, n.times(x, 2));
}

/// Transforms `[..., elements, parts]`, and gives the result the first input's type.
Value transform(Node &n, Value x, const Extent &length, bool inverse, bool oneSided) {
  Shape shape = shapeOf(x);
  Extent parts = shape.pop_back_val();
  Extent elements = shape.pop_back_val();
  n.requireAtMost(1, parts, "1 and the last extent");
  n.requireAtMost(parts, 2, "the last extent and 2");
  x = n.reshape(real(n, x), {product(shape), elements, parts});
  if (inverse && oneSided)
    x = foldedSpectrum(n, x, length);
  x = fourier(n, toLength(n, x, length), inverse ? 1 : -1);
  if (inverse)
    x = n.div(x, real(n, length));
  if (oneSided)
    x = inverse ? n.sliceAxis(x, 2, 0, 1) : n.sliceAxis(x, 1, 0, floorDiv(length, 2) + 1);
  shape.append({shapeOf(x)[1], shapeOf(x)[2]});
  return n.cast(n.reshape(x, shape), elementOf(n.floatInput(0)));
}

Value dft(Node &n) {
  int64_t rank = rankOf(n.inputOfRank(0, 2));
  Integers axes{n.opset() < 20 ? n.integer("axis", 1) : -2};
  if (n.opset() >= 20 && n.optionalInput(2))
    axes = n.knownIntegers(2, "axis");
  if (axes.size() != 1 || resolveAxis(axes[0], rank) == rank - 1)
    throw ModelError("'axis' must name one axis, and not the last");
  int64_t axis = resolveAxis(axes[0], rank);
  bool inverse = n.flag("inverse");
  bool oneSided = n.flag("onesided");
  Extent length = shapeOf(n.input(0))[axis];
  if (n.optionalInput(1))
    length = scalarExtent(n, 1, "dft_length", 1);
  else if (inverse && oneSided)
    length = 2 * (length - 1);
  n.requireAtMost(1, length, "1 and the transform's length");
  Value y = transform(n, n.moveAxis(n.input(0), axis, rank - 2), length, inverse, oneSided);
  return n.moveAxis(y, rank - 2, axis);
}

Value stft(Node &n) {
  Value signal = n.inputOfRank(0, 2, 3);
  if (rankOf(signal) == 2)
    signal = n.insertAxis(signal, 2);
  Extent samples = shapeOf(signal)[1];
  Extent step = scalarExtent(n, 1, "frame_step", 1);
  Value window = n.optionalInput(2) ? n.along(n.input(2), 0, 2) : Value();
  Extent length = window ? shapeOf(window)[0] : samples;
  if (n.optionalInput(3)) {
    Extent given = scalarExtent(n, 3, "frame_length", 1);
    if (window)
      n.requireEqual(length, given, "the window's length and 'frame_length'");
    else
      length = given;
  }
  n.requireAtMost(length, samples, "the lengths of a frame and of the signal");
  Shape table{floorDiv(samples - length, step) + 1, length};
  Value places = n.add(n.mul(n.positions(table, 0), n.size(step)), n.positions(table, 1));
  Value frames = real(n, n.take(signal, 1, places));
  return transform(n, window ? n.mul(frames, real(n, window)) : frames, length, /*inverse=*/false,
                   n.flag("onesided", true));
}

Value inOutputType(Node &n, Value x) {
  return n.cast(x, n.has("output_datatype") ? n.type("output_datatype") : n.builder.getF32Type());
}

/// The sum over `k` of `coefficients[k] * cos(2 pi k i / period)`.
Value cosineWindow(Node &n, ArrayRef<double> coefficients) {
  Extent size = scalarExtent(n, 0, "size", 0);
  Value turns = n.div(real(n, n.iota(size)), real(n, n.flag("periodic", true) ? size : size - 1));
  Value sum = n.like(turns, coefficients[0]);
  for (int k : llvm::seq(1, static_cast<int>(coefficients.size())))
    sum = n.add(sum, n.times(n.unary(Cos, n.times(turns, 2 * pi * k)), coefficients[k]));
  return inOutputType(n, sum);
}

/// Triangles whose corners are evenly spaced in `log(1 + hertz / 700)`, and lie on whole bins.
Value melWeightMatrix(Node &n) {
  Extent bands = scalarExtent(n, 0, "num_mel_bins", 0);
  Extent length = scalarExtent(n, 1, "dft_length", 0);
  auto number = [&](size_t i) { return real(n, n.onlyElement(n.input(i))); };
  Value one = real(n, 1);
  Value knee = real(n, 700);
  Value low = n.add(number(3), knee);
  Value ratio = n.div(n.add(number(4), knee), low);
  Shape shape{floorDiv(length, 2) + 1, bands};
  auto corner = [&](int offset) {
    Value share = n.div(real(n, n.add(n.positions(shape, 1), n.size(offset))), real(n, bands + 2));
    Value hertz = n.sub(n.mul(low, n.binary(BinaryKind::Pow, ratio, share)), knee);
    return n.unary(Floor, n.div(n.mul(hertz, real(n, length + 1)), number(2)));
  };
  Value bin = real(n, n.positions(shape, 0));
  Value peak = corner(1);
  Value foot = n.select(n.compare(CompareKind::Lt, bin, peak), corner(0), corner(2));
  Value width = n.clamp(n.unary(Abs, n.sub(foot, peak)), one, {});
  return inOutputType(n, n.unary(Relu, n.sub(one, n.div(n.unary(Abs, n.sub(bin, peak)), width))));
}

} // namespace

void addSignal(OperatorTable &table) {
  table.add("BlackmanWindow", 17, [](Node &n) { return cosineWindow(n, {0.42, -0.5, 0.08}); });
  table.add("DFT", 17, dft);
  table.add("HammingWindow", 17, [](Node &n) { return cosineWindow(n, {25.0 / 46, -21.0 / 46}); });
  table.add("HannWindow", 17, [](Node &n) { return cosineWindow(n, {0.5, -0.5}); });
  table.add("MelWeightMatrix", 17, melWeightMatrix);
  table.add("STFT", 17, stft);
}

} // namespace ingot::onnx
