// One direction of a recurrent layer.
#pragma once

#include "compiler/import/RuntimeSizes.h"

#include <functional>

namespace ingot {

using Activation = std::function<mlir::Value(mlir::Value)>;

/// All tensors but `lengths` have one element type. H is the length of a state.
struct RecurrentLayer {
  /// A GRU's gates are update, reset and candidate. An LSTM's are input, output, forget and
  /// candidate.
  enum class Cell : uint8_t { Simple, Gru, Lstm };

  Cell cell = Cell::Simple;
  /// `[gates * H, features]` and `[gates * H, H]`.
  mlir::Value inputWeights;
  mlir::Value stateWeights;
  /// `[gates * H]`, both or neither.
  mlir::Value inputBias;
  mlir::Value stateBias;
  /// `[3 * H]` or null: what an LSTM's first three gates see of its memory.
  mlir::Value peepholes;
  /// `[P, H]` or null: it maps an LSTM's output, so that the state has length P and the memory H.
  mlir::Value projection;
  /// For the gates, the candidate and an LSTM's output. A simple cell has just one.
  llvm::SmallVector<Activation, 3> activations;
  /// Bounds what goes into the activations of the gates and the candidate.
  std::optional<double> clip;
  /// An LSTM's forget gate is 1 minus its input gate.
  bool couplesGates = false;
  /// A GRU's reset gate applies to the product with the state, and not to the state.
  bool resetsProduct = false;
  bool runsBackward = false;

  /// `[batch, H]`, or null for zeros. Only an LSTM has a memory.
  mlir::Value initialState;
  mlir::Value initialMemory;
  /// `[batch]` or null. Past its length a sequence's outputs are zero and its state stays.
  mlir::Value lengths;
};

int64_t gateCount(RecurrentLayer::Cell cell);

struct RecurrentResults {
  /// `[steps, batch, H]`
  mlir::Value outputs;
  mlir::Value state;
  mlir::Value memory;
};

/// `x` is `[steps, batch, features]`.
RecurrentResults runRecurrentLayer(IdiomBuilder &b, RuntimeSizes &sizes,
                                   const RecurrentLayer &layer, mlir::Value x);

} // namespace ingot
