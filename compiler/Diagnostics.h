// Turns MLIR's diagnostics into messages about the user's model.
#pragma once

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace ingot {

/// Gathers the errors that are reported while it lives.
class DiagnosticLog {
public:
  DiagnosticLog(mlir::MLIRContext &context, std::string model);

  /// Does `phase`, which may also fail by throwing `ShapeError`, as an offset past the limits does.
  llvm::Error run(llvm::function_ref<mlir::LogicalResult()> phase);

  /// One line for each error so far: the file, the node and the cause.
  llvm::Error takeError();

private:
  void record(const mlir::Diagnostic &diagnostic);

  std::string model;
  std::vector<std::string> lines;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace ingot
