// The functions that a model defines for itself, and the opsets that nodes are read under.
#pragma once

#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace ingot::onnx {

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

/// With its domain, unless that is the default one.
std::string operatorOf(const proto::Node &node);
/// 0 if the domain is not among `opsets`.
int64_t opsetOf(llvm::StringRef domain, const Opsets &opsets);

/// Finds a model's functions by the nodes that call them.
class Callees {
public:
  explicit Callees(const proto::Model &model);

  /// Null if `node` calls none.
  [[nodiscard]] const proto::Function *of(const proto::Node &node) const;

private:
  /// By domain, name and overload.
  llvm::DenseMap<std::tuple<llvm::StringRef, llvm::StringRef, llvm::StringRef>,
                 const proto::Function *>
      functions;
};

/// The function's body with the call's attributes filled in, and the outputs that `isNeeded`.
proto::Graph instantiate(const proto::Function &function, const proto::Node &call,
                         llvm::function_ref<bool(llvm::StringRef)> isNeeded);

} // namespace ingot::onnx
