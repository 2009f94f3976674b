// Turns the tensors stored in a model into constants and parameters.
#pragma once

#include "compiler/import/Idioms.h"
#include "compiler/import/TensorSource.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot::onnx {

namespace proto {
class SparseTensor;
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

/// A stored `int4` or `uint4` tensor has a type that no op takes, until it is widened to 8 bits.
bool hasFourBits(mlir::Value value);
mlir::Value widenFourBits(mlir::Value value);

class TensorStore {
public:
  TensorStore(const llvm::MemoryBuffer &modelFile, TensorSource &source,
              mlir::MLIRContext *context);

  /// Throws `ModelError` unless all of the tensor's data is there.
  mlir::Value load(IdiomBuilder &builder, const proto::Tensor &tensor, llvm::StringRef name);
  mlir::Value load(IdiomBuilder &builder, const proto::SparseTensor &tensor, llvm::StringRef name);
  /// A tensor that is an operator's setting, and never a weight.
  mlir::Value loadSetting(IdiomBuilder &builder, const proto::Tensor &tensor, llvm::StringRef name);
  /// What an Identity node gives.
  mlir::Value alias(mlir::OpBuilder &builder, llvm::StringRef name, mlir::Value value) {
    return source.alias(builder, name, value);
  }
  [[nodiscard]] mlir::SymbolTable &symbols() const { return source.symbols; }
  /// The elements themselves, however many.
  mlir::DenseElementsAttr decode(const proto::Tensor &tensor);
  /// Those that the tensors so far lie in.
  [[nodiscard]] llvm::ArrayRef<llvm::StringRef> externalFiles() const {
    return external.getArrayRef();
  }

private:
  mlir::Value loadFourBits(IdiomBuilder &builder, const proto::Tensor &tensor,
                           llvm::StringRef name);
  mlir::Value loadAs(GraphBuilder &builder, const proto::Tensor &tensor,
                     mlir::RankedTensorType type, llvm::StringRef name);
  std::string read(const proto::Tensor &tensor, mlir::RankedTensorType type);
  std::string spread(const proto::SparseTensor &tensor, mlir::RankedTensorType dense);
  BytesAttr findInFiles(const proto::Tensor &tensor, mlir::RankedTensorType type);
  BytesAttr findExternal(const proto::Tensor &tensor, int64_t length);
  [[nodiscard]] std::string resolveLocation(llvm::StringRef location) const;

  const llvm::MemoryBuffer &modelFile;
  /// Absolute, with links resolved.
  std::string realPath;
  llvm::SetVector<llvm::StringRef> external;
  TensorSource &source;
  mlir::MLIRContext *context;
};

} // namespace ingot::onnx
