#include "compiler/import/onnx/Operators.h"

namespace ingot::onnx {

const OperatorTable &OperatorTable::get() {
  static const OperatorTable table = [] {
    OperatorTable filled;
    for (auto addFamily :
         {addActivations, addAttention,    addControlFlow, addElementwise,   addGenerators,
          addIndexing,    addLosses,       addMicrosoft,   addNormalization, addOrdering,
          addProducts,    addQuantization, addRandom,      addRecurrent,     addReductions,
          addResize,      addSampling,     addScatters,    addSequences,     addShapes,
          addSignal,      addWindows})
      addFamily(filled);
    return filled;
  }();
  return table;
}

void OperatorTable::add(llvm::StringRef name, int64_t since, Spelling spelling) {
  entries[name][since] = std::move(spelling);
}

const Spelling *OperatorTable::find(llvm::StringRef name, int64_t opset) const {
  std::optional<int64_t> first = firstOpset(name);
  if (!first || opset < *first)
    return nullptr;
  return &std::prev(entries.at(name).upper_bound(opset))->second;
}

std::optional<int64_t> OperatorTable::firstOpset(llvm::StringRef name) const {
  auto entry = entries.find(name);
  return entry == entries.end() ? std::nullopt : std::optional(entry->second.begin()->first);
}

std::map<std::string, std::vector<int64_t>> OperatorTable::list() const {
  std::map<std::string, std::vector<int64_t>> opsets;
  for (const auto &[name, spellings] : entries)
    llvm::append_range(opsets[name.str()], llvm::make_first_range(spellings));
  return opsets;
}

} // namespace ingot::onnx
