#include "cli/Compare.h"

#include "cli/Text.h"
#include "compiler/output/Elements.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace ingot::cli {
namespace {

uint64_t bitsAt(const Array &array, int64_t index) {
  int64_t size = elementFacts[array.element].bytes;
  uint64_t bits = 0;
  std::memcpy(&bits, array.bytes().data() + (index * size), size);
  return bits;
}

double asDouble(uint64_t bits, int64_t element) {
  if (element == INGOT_F32)
    return bit_cast<float>(static_cast<uint32_t>(bits));
  const fltSemantics &semantics = *floatSemantics(element);
  return APFloat(semantics, APInt(APFloat::getSizeInBits(semantics), bits)).convertToDouble();
}

APSInt asInteger(uint64_t bits, int64_t element) {
  bool isSigned = element >= INGOT_I8 && element <= INGOT_I64;
  APSInt value(APInt(elementFacts[element].bytes * 8, bits), !isSigned);
  return APSInt(value.extend(66), /*isUnsigned=*/false);
}

std::string formatFloat(double value) {
  std::string text;
  raw_string_ostream(text) << format("%.9g", value);
  return text;
}

std::string describeElement(const Array &array, int64_t index, StringRef got, StringRef wanted) {
  SmallVector<int64_t> place(array.shape.size());
  for (size_t axis = place.size(); axis-- > 0; index /= array.shape[axis])
    place[axis] = index % array.shape[axis];
  return formatv("element {0} is {1}, expected {2}", formatShape(place), got, wanted);
}

Comparison compareIntegers(const Array &actual, const Array &expected) {
  auto at = [&](const Array &array, int64_t index) {
    return asInteger(bitsAt(array, index), actual.element);
  };
  int64_t wrong = 0;
  int64_t worst = 0;
  uint64_t worstError = 0;
  for (int64_t index : seq(actual.size())) {
    if (bitsAt(actual, index) == bitsAt(expected, index))
      continue;
    ++wrong;
    uint64_t error = (at(actual, index) - at(expected, index)).abs().getZExtValue();
    if (error > worstError)
      std::tie(worst, worstError) = std::pair(index, error);
  }
  if (wrong == 0)
    return {};
  return {formatv("{0}: off by {1}\n{2} of {3} differ",
                  describeElement(actual, worst, toString(at(actual, worst), 10),
                                  toString(at(expected, worst), 10)),
                  worstError, wrong, formatCount(actual.size(), "element"))};
}

Comparison compareFloats(const Array &actual, const Array &expected, double tolerance) {
  auto at = [&](const Array &array, int64_t index) {
    return asDouble(bitsAt(array, index), actual.element);
  };
  double largest = 0;
  for (int64_t index : seq(actual.size()))
    if (double wanted = at(expected, index); std::isfinite(wanted))
      largest = std::max(largest, std::abs(wanted));
  double allowed = (tolerance * largest) + 1e-6;

  int64_t wrong = 0;
  int64_t worst = 0;
  double worstError = 0;
  for (int64_t index : seq(actual.size())) {
    double got = at(actual, index);
    double wanted = at(expected, index);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted)))
      continue;
    double error = std::isnan(got - wanted) ? INFINITY : std::abs(got - wanted);
    wrong += !(error <= allowed);
    if (error > worstError)
      std::tie(worst, worstError) = std::pair(index, error);
  }
  if (wrong == 0)
    return {"", worstError / allowed};
  std::string text = describeElement(actual, worst, formatFloat(at(actual, worst)),
                                     formatFloat(at(expected, worst)));
  if (std::isfinite(worstError))
    raw_string_ostream(text) << format(": off by %.3g, where %.3g is allowed", worstError, allowed);
  return {formatv("{0}\n{1} of {2} differ", text, wrong, formatCount(actual.size(), "element"))};
}

/// The parts of complex numbers lie along a last axis of 2.
Array partsOf(const Array &array) {
  Array parts{partOf(array.element), array.shape,
              WritableMemoryBuffer::getNewUninitMemBuffer(array.bytes().size())};
  parts.shape.push_back(2);
  llvm::copy(array.bytes(), parts.bytes().begin());
  return parts;
}

} // namespace

Comparison compare(const Array &actual, const Array &expected, std::optional<double> tolerance) {
  if (!expected.canHold(actual.element) || actual.shape != expected.shape)
    return {"it is " + actual.type() + ", expected " + expected.type()};
  if (partOf(actual.element) != actual.element)
    return compare(partsOf(actual), partsOf(expected), tolerance);
  const fltSemantics *semantics = floatSemantics(actual.element);
  if (!semantics)
    return compareIntegers(actual, expected);
  // One rounding to a 16-bit type already passes 1e-4.
  double twoSteps = std::ldexp(1.0, 2 - static_cast<int>(APFloat::semanticsPrecision(*semantics)));
  return compareFloats(actual, expected, tolerance.value_or(std::max(1e-4, twoSteps)));
}

} // namespace ingot::cli
