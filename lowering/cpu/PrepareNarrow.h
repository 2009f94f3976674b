// Keeps quantised and 16-bit operands narrow all the way into the register tile.
#pragma once

#include "dialects/ParameterAnalysis.h"
#include "lowering/Lowering.h"
#include "lowering/Tuning.h"
#include "lowering/cpu/NarrowInstructions.h"
#include "lowering/cpu/NarrowValues.h"

#include "mlir/IR/PatternMatch.h"

namespace ingot {

/// Serves the anchors of one function, in program order.
class NarrowPreparation {
public:
  /// `parameters` listens to the rewriter.
  NarrowPreparation(const PreparationOptions &options, const Tuning &tuning,
                    const mlir::SymbolTable &globals, ParameterAnalysis &parameters);

  /// What replaces `anchor`, or null if it has nothing narrow.
  mlir::Value prepare(GraphBuilder &g, mlir::Operation *anchor);
  /// Tidies the arithmetic between the integer products.
  void finish(mlir::RewriterBase &rewriter, mlir::func::FuncOp function);

private:
  mlir::Value multiplyIntegers(GraphBuilder &g, mlir::Operation *anchor, const NarrowValues &lhs,
                               const NarrowValues &rhs);
  /// The sums of `(a - za) * w`, or null where Winograd's method does not pay. `za` may be null.
  mlir::Value convolveWords(GraphBuilder &g, mlir::Operation *anchor, mlir::Value a, mlir::Value za,
                            mlir::Value w) const;
  mlir::Value multiplyInBF16(GraphBuilder &g, mlir::Operation *anchor) const;
  /// The type that the target multiplies a left side of bytes in.
  [[nodiscard]] mlir::Type leftIntegerType(mlir::MLIRContext *context) const;
  mlir::Value convertOnce(GraphBuilder &g, mlir::Value bytes);

  cpu::NarrowInstructions offered;
  Precision precision;
  bool allowsWinograd;
  const Tuning &tuning;
  const mlir::SymbolTable &globals;
  ParameterAnalysis &parameters;
  bool hasIntegerProducts = false;
  /// Activations, and the same in the type that they are multiplied in.
  llvm::MapVector<mlir::Value, mlir::Value> converted;
};

/// Folds the scale of the next quantisation into that of each integer product's sums, and keeps in
/// floats what is quantised only to be dequantised. The function must have no dead ops.
void simplifyRequantization(mlir::RewriterBase &rewriter, mlir::func::FuncOp function,
                            ParameterAnalysis &parameters);

} // namespace ingot
