// Hands a fuzzer's input to Ingot as the files that a user would have.
#pragma once

#include "llvm/ADT/Twine.h"

namespace ingot::fuzz {

/// In an input, what follows this is the file of weights.
constexpr llvm::StringLiteral weightsMark = "\n--weights--\n";

// Each may be refused with any message. Only a crash, a leak or a hang is a fault.
void readOnnx(llvm::StringRef input);
void readPaddle(llvm::StringRef input);
void readMxnet(llvm::StringRef input);
void readNumpy(llvm::StringRef input);

void writeFile(const llvm::Twine &path, llvm::StringRef content);

} // namespace ingot::fuzz
