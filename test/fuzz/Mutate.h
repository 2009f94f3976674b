// Changes one thing in a model and leaves it well-formed, so that it gets past the parser.
#pragma once

#include "test/fuzz/Chance.h"

#include <optional>

namespace ingot::fuzz {

enum class Schema : uint8_t { Onnx, Paddle };

// What is put in may come from the like place in `donor`. Nothing results if `model` is malformed.
std::optional<std::string> mutateProtobuf(Schema schema, llvm::StringRef model,
                                          llvm::StringRef donor, Chance &chance);
std::optional<std::string> mutateJson(llvm::StringRef model, llvm::StringRef donor, Chance &chance);

} // namespace ingot::fuzz
