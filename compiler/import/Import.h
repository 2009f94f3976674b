// Reads a saved model, in whichever format, into the `ingot` dialect.
#pragma once

#include "dialects/SideFile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ingot {

/// The command line is at fault, and not the model.
struct UsageError : llvm::ErrorInfo<UsageError, llvm::StringError> {
  explicit UsageError(const llvm::Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static char ID;
};

/// `--shape x=1,3,H,W`
struct ShapeOption {
  std::string input;
  /// Each is a size or the name of a dimension.
  std::vector<std::variant<int64_t, std::string>> extents;
};

/// `--dim seq=1:128:512`. The dimension is fixed where `min` equals `max`.
struct DimensionOption {
  std::string name;
  int64_t min = 0;
  int64_t opt = 0;
  int64_t max = 0;
};

/// `--const axes=axes.npy`
struct ConstantOption {
  std::string input;
  /// As `float32`.
  std::string element;
  std::vector<int64_t> shape;
  /// Little-endian and row-major.
  std::string bytes;
};

struct ImportOptions {
  std::vector<ShapeOption> shapes;
  std::vector<DimensionOption> dimensions;
  std::vector<ConstantOption> constants;
  /// If there are any, these values are the outputs.
  std::vector<std::string> fetches;
};

/// Parses the values of `--shape` and `--dim`. Fails with a `UsageError`.
llvm::Expected<ImportOptions> parseImportOptions(llvm::ArrayRef<std::string> shapes,
                                                 llvm::ArrayRef<std::string> dimensions);

/// `model` is a file, a path prefix or a folder that holds one model. The module points into the
/// model's files and into `sideFile`. An error's message names the file and the cause.
///
/// MLIR text may use any dialect in the context's registry. `files`, if given, gets the path of
/// every file that the model consists of.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importModel(llvm::StringRef model, const ImportOptions &options, mlir::MLIRContext &context,
            SideFile &sideFile, std::vector<std::string> *files = nullptr);

struct ValueReport {
  std::string name;
  /// What computes it. Both are empty for an input or a stored tensor.
  std::string node;
  std::string op;
};

/// The values that can be fetched, in the order in which they are computed.
llvm::Expected<std::vector<ValueReport>> listValues(llvm::StringRef model,
                                                    mlir::MLIRContext &context);

struct TensorReport {
  std::string name;
  /// As `float32`; empty if unknown.
  std::string element;
  /// Absent if unknown.
  std::optional<Shape> shape;
};

struct OperatorReport {
  /// With its domain, unless that is the default one.
  std::string name;
  int64_t count = 0;
  /// False only if the outputs depend on it and it cannot be imported.
  bool supported = true;
};

struct OpsetReport {
  std::string domain;
  int64_t version = 0;
};

struct ModelReport {
  std::string file;
  /// `ONNX` or `MLIR`.
  std::string format;
  std::string producer;
  std::vector<OpsetReport> opsets;
  std::vector<TensorReport> inputs;
  /// As inferred; with a `problem`, as the model declares them.
  std::vector<TensorReport> outputs;
  /// Stored tensors, their elements and their bytes.
  int64_t parameterTensors = 0;
  int64_t parameterCount = 0;
  int64_t parameterBytes = 0;
  /// By name.
  std::vector<OperatorReport> operators;
  /// Why `importModel` would fail; empty if it would not.
  std::string problem;
};

/// Describes any model that can be read, whether or not it can be imported.
llvm::Expected<ModelReport> inspectModel(llvm::StringRef model, const ImportOptions &options,
                                         mlir::MLIRContext &context, SideFile &sideFile);

} // namespace ingot
