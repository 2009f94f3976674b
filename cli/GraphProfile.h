// Gives the times that `ingot bench --profile --json` printed to the launches of a model.
#pragma once

#include "compiler/Dataflow.h"

#include <map>

namespace ingot::cli {

struct LaunchTime {
  /// Both are means for one call.
  double milliseconds = 0;
  double launches = 0;
  /// What each of its steps does, as the library says.
  std::vector<std::string> descriptions;
};

struct Profile {
  /// By position in `Dataflow::vertices`.
  std::map<unsigned, LaunchTime> times;
  /// Of all steps.
  double milliseconds = 0;
  /// As `1 thread, batch=8`.
  std::string conditions;
  /// Otherwise the library has other groups, and each step went to the one that is most like it.
  bool isExact = true;
};

/// By the entry's name.
using Profiles = std::map<std::string, Profile>;

/// Refuses a profile of another model, and warns of one that is not exact.
llvm::Expected<Profiles> readProfiles(llvm::ArrayRef<std::string> paths,
                                      llvm::ArrayRef<Dataflow> flows);

} // namespace ingot::cli
