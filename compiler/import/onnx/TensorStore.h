// Turns the tensors stored in a model into constants and parameters.
#pragma once

#include "dialects/GraphBuilder.h"
#include "dialects/SideFile.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::onnx {

namespace proto {
class Tensor;
} // namespace proto

struct DataType {
  llvm::StringLiteral name;
  /// Zero for strings.
  int bits;
};

/// Describes any of ONNX's element types by its number, supported or not.
DataType dataType(int64_t number);
/// Throws `ModelError` for a type that the dialect does not have.
mlir::Type elementType(int64_t number, mlir::MLIRContext *context);

constexpr int float32Number = 1;
constexpr int int64Number = 7;

class TensorStore {
public:
  /// Parameters are declared before `function`.
  TensorStore(const llvm::MemoryBuffer &modelFile, mlir::func::FuncOp function, SideFile &sideFile);

  /// Throws `ModelError` unless all of the tensor's data is there.
  mlir::Value load(GraphBuilder &builder, const proto::Tensor &tensor, llvm::StringRef name);

private:
  mlir::Value loadChecked(GraphBuilder &builder, const proto::Tensor &tensor, llvm::StringRef name);
  BytesAttr findExternal(const proto::Tensor &tensor, int64_t length);
  [[nodiscard]] std::string resolveLocation(llvm::StringRef location) const;
  mlir::Value declare(GraphBuilder &builder, llvm::StringRef name, mlir::RankedTensorType type,
                      BytesAttr bytes);

  const llvm::MemoryBuffer &modelFile;
  /// Absolute, with links resolved.
  std::string realPath;
  mlir::func::FuncOp function;
  mlir::SymbolTable symbols;
  SideFile &sideFile;
};

} // namespace ingot::onnx
