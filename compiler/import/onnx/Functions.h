// The functions that a model defines for itself, and the opsets that nodes are read under.
#pragma once

#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

namespace ingot::onnx {

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

/// With its domain, unless that is the default one.
std::string operatorOf(const proto::Node &node);
/// 0 if the domain is not among `opsets`.
int64_t opsetOf(llvm::StringRef domain, const Opsets &opsets);

/// The function that `node` calls, or null.
const proto::Function *calleeOf(const proto::Node &node, const proto::Model &model);

/// The function's body with the call's attributes filled in, and the outputs that `isNeeded`.
proto::Graph instantiate(const proto::Function &function, const proto::Node &call,
                         llvm::function_ref<bool(llvm::StringRef)> isNeeded);

} // namespace ingot::onnx
