#include "lowering/cuda/Target.h"

#include <array>

namespace ingot::cuda {

/// sm_80 is the first with tensor cores for tf32 and bf16.
static constexpr std::array<Target, 7> known{{{80, 78, 11080},
                                              {86, 78, 11080},
                                              {87, 78, 11080},
                                              {89, 78, 11080},
                                              {90, 78, 11080},
                                              {100, 87, 12080},
                                              {120, 87, 12080}}};

std::optional<Target> Target::named(std::string_view name) {
  for (const Target &target : known)
    if (target.name() == name)
      return target;
  return std::nullopt;
}

std::string Target::knownNames() {
  std::string names = known.front().name();
  for (size_t i = 1; i < known.size(); ++i)
    names += (i + 1 < known.size() ? ", " : " or ") + known[i].name();
  return names;
}

} // namespace ingot::cuda
