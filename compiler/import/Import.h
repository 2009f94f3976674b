// What an import is asked for, and what it tells about a model.
#pragma once

#include "dialects/SideFile.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <functional>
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

struct TensorReport {
  std::string name;
  /// As `float32`; empty if unknown.
  std::string element;
  /// Absent if unknown.
  std::optional<Shape> shape;
};

/// `--state past.*=present.*`
struct StateOption {
  std::string input;
  std::string output;
};

class CustomOperators;

struct ImportOptions {
  [[nodiscard]] bool isFed(llvm::StringRef name) const {
    return llvm::any_of(feeds, [&](const TensorReport &feed) { return feed.name == name; });
  }

  std::vector<ShapeOption> shapes;
  std::vector<DimensionOption> dimensions;
  std::vector<ConstantOption> constants;
  /// If there are any, these values are the outputs.
  std::vector<std::string> fetches;
  /// These values become inputs. `Model` fills in their types before a reader sees them.
  std::vector<TensorReport> feeds;
  std::vector<StateOption> states;
  /// Patterns for the names of the parameters that can be replaced at run time.
  std::vector<std::string> settables;
  /// Makes small weights parameters like the large ones, so that other values for them change only
  /// a file of weights, and not the code.
  bool keepsWeightsOutOfCode = false;
  /// The user's operators, or null.
  const CustomOperators *customOperators = nullptr;

  /// A reader tells this of each value that can be fetched, as it builds it. It may be null.
  std::function<void(llvm::StringRef name, mlir::Value value)> onValue = [](llvm::StringRef,
                                                                            mlir::Value) {};
  /// For a module that is only looked at: if no file holds a weight, it is declared without bytes.
  bool allowsMissingWeights = false;
};

/// Parses the values of `--shape` and `--dim`. Fails with a `UsageError`.
llvm::Expected<ImportOptions> parseImportOptions(llvm::ArrayRef<std::string> shapes,
                                                 llvm::ArrayRef<std::string> dimensions);

struct ValueReport {
  std::string name;
  /// What computes it. Both are empty for an input or a stored tensor.
  std::string node;
  std::string op;
  /// As in `TensorReport`. A reader gives what the file declares.
  std::string element;
  std::optional<Shape> shape;
};

struct OperatorReport {
  /// With its domain, unless that is the default one.
  std::string name;
  int64_t count = 0;
  /// False only if the outputs depend on it and it cannot be imported.
  bool supported = true;
  /// How many of its nodes the outputs do not depend on.
  int64_t unused = 0;
  /// The nodes that make it unsupported, and a remark on why.
  std::vector<std::string> refusedNodes;
  std::string remark;
};

struct OpsetReport {
  std::string domain;
  int64_t version = 0;
};

struct ModelReport {
  std::string file;
  /// As `ONNX` or `Paddle PIR`.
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
  /// Those of them that the outputs do not depend on.
  int64_t unusedTensors = 0;
  int64_t unusedBytes = 0;
  /// By name.
  std::vector<OperatorReport> operators;
  /// With inferred types in place of declared ones, as far as the import got.
  std::vector<ValueReport> values;
  /// Why importing would fail; empty if it would not.
  std::string problem;
};

} // namespace ingot
