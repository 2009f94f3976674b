// Whether a computed array matches an expected one.
#pragma once

#include "cli/Npy.h"

namespace ingot::cli {

struct Comparison {
  /// In words; empty if they match.
  std::string difference;
  /// The greatest error as a share of what is allowed.
  double allowanceUsed = 0;
};

/// Floats match where max|a - b| <= tolerance * max|b| + 1e-6; by default their type sets the
/// tolerance. Types, shapes, integers, NaNs and infinities must be the same.
Comparison compare(const Array &actual, const Array &expected, std::optional<double> tolerance);

} // namespace ingot::cli
