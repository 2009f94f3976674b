// The GPU architectures that PTX is written for. A later GPU runs any earlier one's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::cuda {

struct Target {
  /// 80 for sm_80.
  int architecture = 0;
  /// 78 for version 7.8 of the PTX ISA.
  int ptxVersion = 0;
  /// The first CUDA release whose driver reads that version, as `cuDriverGetVersion` counts.
  int leastDriver = 0;

  static std::optional<Target> named(std::string_view name);
  /// As "sm_80, sm_86 or sm_90".
  static std::string knownNames();
  [[nodiscard]] std::string name() const { return "sm_" + std::to_string(architecture); }
};

} // namespace ingot::cuda
