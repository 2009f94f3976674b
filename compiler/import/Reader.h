// What each model format provides.
#pragma once

#include "compiler/import/Import.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot {

/// Why a model cannot be read or imported. Whoever catches it adds the node and the file.
struct ModelError : ShapeError {
  using ShapeError::ShapeError;
};

/// What Ingot cannot compile, and so must not be taken for a path that the model never runs.
struct Refusal : ModelError {
  using ModelError::ModelError;
};

/// One saved model, which no import changes. Making one, and importing, throw `ShapeError` where
/// the model is at fault.
class Reader {
public:
  virtual ~Reader() = default;

  /// Returns an error only for options that do not suit the model.
  virtual llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>> import(const ImportOptions &options,
                                                                   SideFile &sideFile) const = 0;
  /// What can be told without importing, with the inputs and outputs as they are declared.
  [[nodiscard]] virtual ModelReport describe(const ImportOptions &options) const = 0;
  /// What can be fetched or fed, in the order of computation.
  [[nodiscard]] virtual std::vector<ValueReport> values() const = 0;
};

bool startsLikeMlir(llvm::StringRef content);
std::unique_ptr<Reader> readMlir(const llvm::MemoryBuffer &file, mlir::MLIRContext &context);

} // namespace ingot
