// Tells what a file holds, and finds files under the names that people really give them.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace ingot {

/// What a failed download left in a file's place, and what to do, to follow "this is".
std::optional<llvm::StringRef> describeFailedDownload(llvm::StringRef content);

/// The same for any kind of file that is taken for a model, weights or an array. Raw numbers may
/// look like one of these, so ask only about a file that is known to be wrong.
std::optional<llvm::StringRef> describeNearMiss(llvm::StringRef content);

llvm::StringRef withoutByteOrderMark(llvm::StringRef text);

/// Whether `content` looks like JSON in which `key` holds a list ('[') or an object ('{'). A
/// tokenizer's vocabulary has nearly every word as a key, but of a number.
bool hasJsonMember(llvm::StringRef content, llvm::StringRef key, char bracket);

/// If there is no such `file`, the one beside it whose name differs only in case, if any.
std::string findInAnyCase(llvm::StringRef file);

} // namespace ingot
