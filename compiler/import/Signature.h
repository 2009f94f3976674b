// What all readers share: the function's inputs, parameters and outputs, and the model's counts.
#pragma once

#include "compiler/import/LimitChecks.h"
#include "compiler/import/Reader.h"

namespace ingot {

/// Adds `main` without arguments, and leaves `builder` inside it.
mlir::func::FuncOp startMain(mlir::OpBuilder &builder, mlir::ModuleOp module);
/// Returns `results` under `names`, and removes what building left unused.
void finishMain(mlir::OpBuilder &builder, mlir::func::FuncOp function, mlir::ValueRange results,
                llvm::ArrayRef<std::string> names);

/// Brings tensors from outside into one function. Its methods throw `ModelError`.
class TensorSource {
public:
  /// Parameters are declared before `function`.
  TensorSource(mlir::func::FuncOp function, SideFile &sideFile, const ImportOptions &options)
      : function(function), symbols(function->getParentOp()), sideFile(sideFile), options(options) {
  }

  /// A new argument, or what `--const` gives. Its element type is `input`'s unless one is given.
  mlir::Value input(mlir::OpBuilder &builder, const TensorReport &input,
                    const ImportOptions &options, mlir::Type element = {});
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
  mlir::SymbolTable symbols;
  SideFile &sideFile;
  const ImportOptions &options;
  llvm::SmallVector<mlir::DictionaryAttr> inputNames;
  GrowthBudget growth;
  llvm::StringMap<Settable> settables;
  /// A body that is imported again shares its parameters.
  llvm::DenseMap<std::pair<BytesAttr, mlir::Type>, GlobalOp> globals;
  llvm::DenseMap<std::pair<mlir::StringAttr, BytesAttr>, GlobalOp> copies;
};

/// The inverse of `elementName`, or null.
mlir::Type elementCalled(llvm::StringRef name, mlir::MLIRContext *context);

enum class NodeUse : uint8_t { Unused, Supported, Unsupported };

/// Adds a node to `report.operators`. `remark` may say why it is unsupported.
void countNode(ModelReport &report, llvm::StringRef op, llvm::StringRef node, NodeUse use,
               llvm::StringRef remark = "");
void countParameter(ModelReport &report, llvm::ArrayRef<int64_t> dims, int64_t elementBits,
                    bool isNeeded);
/// Throws a `ModelError` that lists all of the report's unsupported operators, if it has any.
void refuseUnsupported(const ModelReport &report);

/// What `--const` gives for `input`, or null.
const ConstantOption *constantFor(llvm::StringRef input, const ImportOptions &options);

/// As ` on float32[2, 3], int64[1]`. Null operands are left out.
std::string describeOperands(llvm::ArrayRef<mlir::Value> operands);

} // namespace ingot
