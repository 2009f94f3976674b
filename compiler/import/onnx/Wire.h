// Parses an ONNX file without touching its weights.
#pragma once

#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/ADT/StringRef.h"

namespace ingot::onnx {

/// True of a model that was cut short, too.
bool startsLikeModel(llvm::StringRef content);
/// Whether the outermost fields are complete, and are those of a model.
bool isWholeModel(llvm::StringRef content);

/// Each tensor's `raw_data` stays where it is in `content`, and only its place is recorded.
/// Throws `ModelError`.
proto::Model parseModel(llvm::StringRef content);

} // namespace ingot::onnx
