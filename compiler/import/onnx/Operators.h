// The table that spells each of ONNX's operators in the dialect.
#pragma once

#include "compiler/import/onnx/Node.h"

#include <functional>
#include <map>

namespace ingot::onnx {

/// A later opset may change what an operator means.
constexpr int64_t newestOpset = 27;

/// Builds a node and returns its first output.
using Spelling = std::function<mlir::Value(Node &)>;

class OperatorTable {
public:
  static const OperatorTable &get();

  /// `spelling` holds from opset `since` until the operator's next entry. Outside the default
  /// domain, the name is as `com.microsoft.Gelu` and the opset is that domain's.
  void add(llvm::StringRef name, int64_t since, Spelling spelling);

  /// Null if there is none.
  [[nodiscard]] const Spelling *find(llvm::StringRef name, int64_t opset) const;
  [[nodiscard]] std::optional<int64_t> firstOpset(llvm::StringRef name) const;
  /// Each operator, with the opsets at which its entries start, in rising order.
  [[nodiscard]] std::map<std::string, std::vector<int64_t>> list() const;

private:
  llvm::StringMap<std::map<int64_t, Spelling>> entries;
};

void addActivations(OperatorTable &table);
void addAttention(OperatorTable &table);
void addControlFlow(OperatorTable &table);
void addElementwise(OperatorTable &table);
void addGenerators(OperatorTable &table);
void addIndexing(OperatorTable &table);
void addLosses(OperatorTable &table);
void addMicrosoft(OperatorTable &table);
void addNormalization(OperatorTable &table);
void addOrdering(OperatorTable &table);
void addProducts(OperatorTable &table);
void addQuantization(OperatorTable &table);
void addRandom(OperatorTable &table);
void addRecurrent(OperatorTable &table);
void addReductions(OperatorTable &table);
void addResize(OperatorTable &table);
void addSampling(OperatorTable &table);
void addScatters(OperatorTable &table);
void addSequences(OperatorTable &table);
void addShapes(OperatorTable &table);
void addSignal(OperatorTable &table);
void addWindows(OperatorTable &table);

} // namespace ingot::onnx
