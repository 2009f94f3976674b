// The inputs, constants and parameters of the function that a reader builds.
#pragma once

#include "compiler/import/LimitChecks.h"
#include "compiler/import/Reader.h"
#include "compiler/import/Settables.h"

namespace ingot {

/// Brings tensors from outside into one function. Its methods throw `ModelError`.
class TensorSource {
public:
  /// Parameters are declared before `function`.
  TensorSource(mlir::func::FuncOp function, SideFile &sideFile, const ImportOptions &options)
      : symbols(function->getParentOp()), function(function), sideFile(sideFile), options(options),
        askedSettable(options.settables) {}

  mlir::SymbolTable symbols;

  /// A new argument, or what `--const` gives. Its element type is `input`'s unless one is given.
  mlir::Value input(mlir::OpBuilder &builder, const TensorReport &input, mlir::Type element = {});
  /// Puts all the arguments in the function's type. One at a time would take quadratic memory.
  void finishInputs();
  /// A constant if it is small and its value may shape the code, and otherwise a parameter. `place`
  /// is where `bytes` lie in one of the model's files; without it they are copied to the side file.
  mlir::Value stored(mlir::OpBuilder &builder, llvm::StringRef name, mlir::RankedTensorType type,
                     llvm::StringRef bytes, BytesAttr place = {});
  /// A parameter of any size. `place` is null for a missing weight.
  mlir::Value parameter(mlir::OpBuilder &builder, llvm::StringRef name, mlir::RankedTensorType type,
                        BytesAttr place);
  /// `value` under another name. Exporters store equal weights once and name them twice, so with
  /// external weights a parameter gets a copy, and lies where one of other values would.
  mlir::Value alias(mlir::OpBuilder &builder, llvm::StringRef name, mlir::Value value);
  /// To be called before a sparse tensor of `storedBytes` is made dense.
  void allowDense(mlir::RankedTensorType type, int64_t storedBytes);

private:
  struct Settable {
    GlobalOp global;
    /// Tells it from another tensor of the same name, as two branches may have.
    llvm::hash_code content;
  };

  BytesAttr placeFor(llvm::StringRef bytes, BytesAttr place);
  GlobalOp declare(llvm::StringRef name, mlir::RankedTensorType type, BytesAttr place);
  /// Null unless `--settable` asks for `name`, and it is the name of this tensor alone.
  mlir::Value settable(mlir::OpBuilder &builder, llvm::StringRef name, mlir::RankedTensorType type,
                       llvm::StringRef bytes, BytesAttr place);
  mlir::Value frozen(mlir::OpBuilder &builder, llvm::StringRef name, mlir::RankedTensorType type,
                     BytesAttr place);

  mlir::func::FuncOp function;
  SideFile &sideFile;
  const ImportOptions &options;
  PatternSet askedSettable;
  llvm::SmallVector<mlir::DictionaryAttr> inputNames;
  GrowthBudget growth;
  llvm::StringMap<Settable> settables;
  /// A body that is imported again shares its parameters.
  llvm::DenseMap<std::pair<BytesAttr, mlir::Type>, GlobalOp> globals;
  llvm::DenseMap<std::pair<mlir::StringAttr, BytesAttr>, GlobalOp> copies;
};

} // namespace ingot
