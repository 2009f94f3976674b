// What an entry's host code does about states before it computes anything.
#pragma once

#include "lowering/RunFunction.h"

namespace ingot {

/// Numbers the public states, which come before all other mutable parameters.
void declareStates(mlir::ModuleOp module, ProgramBuilder &builder);

/// Gives the dimensions that come from states their values, in `run`.
void bindStateDimensions(HostEmitter &e, const Entry &entry, ProgramBuilder &builder);

/// The same in `plan`, which also checks them. Returns whether `reserve` is what called it: the
/// dimensions are then as large as they can get. That is null if the entry has no such dimensions.
mlir::Value planStateDimensions(HostEmitter &e, const Entry &entry, ProgramBuilder &builder);

/// Makes `reserve` allocate what the entry's states will need.
void reserveStates(HostEmitter &e, const Entry &entry);

} // namespace ingot
