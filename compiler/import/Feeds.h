// Works out the types of the values that `--feed` names.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

/// `options`, with their feeds typed. Fails with a `UsageError` if a fetch or a feed names no
/// value, and throws `ShapeError` where the model is at fault.
llvm::Expected<ImportOptions> withTypedFeeds(const Reader &reader, const ImportOptions &options,
                                             mlir::MLIRContext &context, SideFile &sideFile);

} // namespace ingot
