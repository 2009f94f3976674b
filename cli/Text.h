// What the commands print.
#pragma once

#include "llvm/Support/JSON.h"

#include <string>
#include <vector>

namespace ingot::cli {

struct Character {
  llvm::StringRef bytes;
  /// False for controls, marks that turn the writing direction, and a byte that is not UTF-8.
  bool isPrintable = false;
};

std::vector<Character> charactersOf(llvm::StringRef text);

/// Escapes what is not printable, so that a model's names cannot drive the terminal.
std::string printable(llvm::StringRef text);

/// As `97.5 MB`.
std::string formatBytes(int64_t bytes);

/// As `1 kernel` or `2 kernels`.
std::string formatCount(int64_t count, llvm::StringRef noun);

/// As `[1, 3, 224]`.
std::string formatShape(llvm::ArrayRef<int64_t> shape);

/// Prints indented columns. Each letter of `alignment` is `l` or `r`.
void printTable(llvm::StringRef alignment, llvm::ArrayRef<std::vector<std::string>> rows);

/// A titled table with a row for each item, or nothing if there are none.
template <typename Range, typename MakeRow>
void printSection(llvm::StringRef title, llvm::StringRef alignment, const Range &range,
                  MakeRow makeRow) {
  std::vector<std::vector<std::string>> rows;
  llvm::transform(range, std::back_inserter(rows), makeRow);
  if (rows.empty())
    return;
  llvm::outs() << '\n' << title << '\n';
  printTable(alignment, rows);
}

/// Replaces the bytes that are not UTF-8, which JSON cannot hold.
std::string asUtf8(llvm::StringRef text);

/// A JSON string for text that need not be UTF-8.
llvm::json::Value jsonText(llvm::StringRef text);

template <typename Range, typename Convert>
llvm::json::Array jsonArray(const Range &range, Convert convert) {
  llvm::json::Array array;
  for (const auto &item : range)
    array.push_back(convert(item));
  return array;
}

void printJson(llvm::json::Object object);

} // namespace ingot::cli
