#include "compiler/import/Counts.h"

#include "compiler/LineBreak.h"
#include "compiler/import/Reader.h"

using namespace mlir;

namespace ingot {

void countNode(ModelReport &report, StringRef op, StringRef node, NodeUse use, StringRef remark) {
  auto entry = llvm::partition_point(report.operators, [&](const auto &x) { return x.name < op; });
  if (entry == report.operators.end() || entry->name != op)
    entry = report.operators.insert(entry, {op.str()});
  ++entry->count;
  entry->unused += use == NodeUse::Unused ? 1 : 0;
  if (use != NodeUse::Unsupported)
    return;
  if (std::exchange(entry->supported, false))
    entry->remark = remark;
  entry->refusedNodes.push_back(node.str());
}

void countParameter(ModelReport &report, ArrayRef<int64_t> dims, int64_t elementBits,
                    bool isNeeded) {
  // A damaged file may declare any extents, and the sums must not overflow.
  constexpr double most = 0x1p40;
  double elements = 1;
  for (int64_t extent : dims)
    elements = std::clamp(elements * static_cast<double>(extent), 0.0, most);
  int64_t bytes = ((static_cast<int64_t>(elements) * elementBits) + 7) / 8;
  ++report.parameterTensors;
  report.parameterCount += static_cast<int64_t>(elements);
  report.parameterBytes += bytes;
  if (isNeeded)
    return;
  ++report.unusedTensors;
  report.unusedBytes += bytes;
}

void refuseUnsupported(const ModelReport &report) {
  std::string list;
  for (const OperatorReport &op : report.operators) {
    if (op.refusedNodes.empty())
      continue;
    list += llvm::formatv("{0}  {1}: node '{2}'", lineBreak(), op.name, op.refusedNodes.front());
    if (op.refusedNodes.size() > 1)
      list += llvm::formatv(" and {0} more", op.refusedNodes.size() - 1);
    if (!op.remark.empty())
      list += " (" + op.remark + ")";
  }
  if (!list.empty())
    throw ModelError(
        "the model needs operators that are not supported (--custom-op can supply your own):{0}",
        list);
}

} // namespace ingot
