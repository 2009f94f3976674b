// A model's picture in Graphviz's language.
#pragma once

#include "cli/GraphProfile.h"

namespace ingot::cli {

std::string formatDot(llvm::StringRef title, llvm::ArrayRef<Dataflow> flows,
                      const Profiles &profiles);

} // namespace ingot::cli
