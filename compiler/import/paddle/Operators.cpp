#include "compiler/import/paddle/Operators.h"

#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {

const OperatorTable &OperatorTable::get() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (auto addFamily :
         {addActivations, addAnchors, addArithmetic, addCreation, addDetection, addGathers,
          addLayers, addOrdering, addProducts, addQuantization, addReductions, addResizing,
          addSampling, addSequences, addShapes, addShuffles, addSlices, addSuppression, addWindows})
      addFamily(all);
    // These two extend ops of the other families.
    addComplex(all);
    addControl(all);
    return all;
  }();
  return table;
}

void OperatorTable::add(StringRef type, std::function<Value(Node &)> build, StringRef slot) {
  (*this)[type] = [build = std::move(build), slot](Node &n) { n.setOutput(slot, build(n)); };
}

const Spelling *OperatorTable::spellingOf(StringRef pirName) const {
  pirName.consume_back("_");
  auto found = spellings.find(pirName);
  return found == spellings.end() ? nullptr : &found->second;
}

} // namespace ingot::paddle
