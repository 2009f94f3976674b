// Finds the ops that a program's outputs depend on, inside its sub-blocks too.
#pragma once

#include "compiler/import/Custom.h"
#include "compiler/import/paddle/Program.h"

namespace ingot::paddle {

struct Step {
  const Op *op;
  /// What it writes that is read later. For a loop, that includes its next round.
  std::vector<std::string> needed;
  /// The steps of each of its blocks.
  std::vector<std::vector<Step>> bodies;
  /// For a loop: what a round reads before it writes it.
  NameSet readFirst;
};

/// Points into the program that it was made from.
struct Plan {
  std::vector<Step> steps;
  /// The variables whose values from before the call are read.
  NameSet readFirst;
  /// The parameters that the steps write, for the next call or another program to read. Sorted.
  std::vector<std::string> state;
};

/// `keptWrites` are part of the state even if the program never reads them. Stateful custom
/// operators are needed too, unless `options` cut the program.
Plan planFor(const Program &program, llvm::ArrayRef<std::string> outputs,
             const ImportOptions &options, const NameSet &keptWrites);

/// Null unless one of the user's operators serves `op`.
const CustomOperator *customFor(const Op &op, const CustomOperators *operators);

} // namespace ingot::paddle
