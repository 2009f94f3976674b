// How tensors flow between the kernel launches of each entry, for drawing.
#pragma once

#include "compiler/import/Entries.h"
#include "lowering/Lowering.h"

namespace ingot {

struct Dataflow {
  struct Node {
    std::string name;
    /// As the model's format calls it; empty if unknown.
    std::string op;
  };

  enum class Role : uint8_t { Input, Output, State, Launch, Control };

  struct Vertex {
    Role role = Role::Launch;
    /// A tensor's name; or what a launch or a control does, as `packed_matmul`, `map` or `loop`.
    std::string name;
    /// The model's nodes that it stands for, in the model's order.
    std::vector<Node> nodes;
    /// Of its tensor, as `float32[batch, 3]`; empty unless there is exactly one.
    std::string type;
    int64_t weightBytes = 0;
    unsigned scope = 0;
    /// The earlier vertices whose tensors it reads.
    std::vector<unsigned> sources;
  };

  /// The entry's body, which comes first; or a branch or a loop's body.
  struct Scope {
    std::string name;
    unsigned parent = 0;
  };

  std::string entry;
  /// In the order in which a call meets them.
  std::vector<Vertex> vertices;
  std::vector<Scope> scopes;
  /// From a condition into its branches, and from a loop's end to its start.
  std::vector<std::pair<unsigned, unsigned>> jumps;
};

/// One for each entry, with the groups that `compile` would form. It computes no weights.
llvm::Expected<std::vector<Dataflow>> traceDataflow(const Entries &entries, ImportOptions options,
                                                    const PreparationOptions &preparation);

} // namespace ingot
