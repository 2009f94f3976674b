#include "compiler/import/mxnet/ValueNames.h"

#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// What MXNet puts after a node's name for each of its outputs that inference computes.
SmallVector<std::string> outputSuffixes(const SymbolNode &node) {
  if (node.isVariable())
    return {""};
  auto isSet = [&](std::string_view name) {
    return llvm::is_contained({"True", "true", "1"}, node.attribute(name));
  };
  if (isSet("output_mean_var"))
    return {"_output", "_mean", StringRef(node.op).contains("BatchNorm") ? "_var" : "_std"};
  if (isSet("output_score"))
    return {"_output", "_score"};
  if (isSet("state_outputs"))
    return node.attribute("mode") == "lstm"
               ? SmallVector<std::string>{"_output", "_state_output", "_statecell_output"}
               : SmallVector<std::string>{"_output", "_state_output"};
  // MXNet numbers the values of a sort and the like, since it hides a second output.
  uint16_t count =
      node.op == "sort" || node.op == "_contrib_box_nms" || node.attribute("ret_typ") == "value"
          ? 1
          : 0;
  if (node.attribute("ret_typ") == "both")
    count = 2;
  std::ignore = node.attribute("num_outputs").getAsInteger(10, count);
  std::ignore = node.attribute("sections").getAsInteger(10, count);
  if (count == 0 && node.op == "_split_v2")
    count = parseTuple(node.attribute("indices")).value_or(Bounds()).size();
  if (count == 0 || (count == 1 && !node.subgraphs.empty()))
    return {"_output"};
  return llvm::map_to_vector(llvm::seq<int>(count),
                             [](int number) { return "_output" + std::to_string(number); });
}

/// For each node, since the file does not say how many outputs a custom operator has.
std::vector<size_t> outputsInUse(const Symbol &symbol) {
  constexpr size_t most = std::numeric_limits<uint16_t>::max();
  std::vector<size_t> counts(symbol.nodes.size());
  auto note = [&](Entry x) {
    counts[x.node] = std::max(counts[x.node], std::min(x.output, most) + 1);
  };
  llvm::for_each(symbol.heads, note);
  for (const SymbolNode &node : symbol.nodes)
    llvm::for_each(node.inputs, note);
  return counts;
}

} // namespace

ValueNames::ValueNames(const Symbol &symbol) : symbol(symbol) {
  for (auto [number, node] : llvm::enumerate(symbol.nodes))
    if (node.isVariable())
      entries.try_emplace(node.name, Entry{number});
  std::vector<size_t> outputCounts = outputsInUse(symbol);
  for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
    std::vector<std::string> &own = names.emplace_back();
    SmallVector<std::string> suffixes = outputSuffixes(node);
    if (!node.isVariable() && !OperatorTable::get().find(node.op))
      while (suffixes.size() < outputCounts[number])
        suffixes.push_back("_output" + std::to_string(suffixes.size()));
    for (const std::string &suffix : suffixes) {
      std::string name = node.name + suffix;
      if (!node.isVariable() && !entries.try_emplace(name, Entry{number, own.size()}).second)
        entries.try_emplace(name += "_" + std::to_string(number), Entry{number, own.size()});
      own.push_back(name);
    }
  }
}

std::string ValueNames::of(Entry entry) const {
  return entry.output < names[entry.node].size()
             ? names[entry.node][entry.output]
             : symbol.nodes[entry.node].name + "_output" + std::to_string(entry.output);
}

std::optional<Entry> ValueNames::find(StringRef name) const {
  auto found = entries.find(name);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

} // namespace ingot::mxnet
