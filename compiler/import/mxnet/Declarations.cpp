#include "compiler/import/mxnet/Declarations.h"

using namespace mlir;

namespace ingot::mxnet {

Declarations::Declarations(const Checkpoint &checkpoint, MLIRContext &context)
    : checkpoint(checkpoint), context(context) {
  ArrayRef<SymbolNode> nodes = checkpoint.symbol.nodes;
  firstLayers.assign(nodes.size(), nodes.size());
  for (size_t number : llvm::reverse(llvm::seq(nodes.size()))) {
    const SymbolNode &node = nodes[number];
    if (node.inputs.empty())
      continue;
    StringRef op = node.op;
    size_t &first = firstLayers[node.inputs[0].node];
    if (weightOf(node))
      first = number;
    else if (op.ends_with_insensitive("scalar") || op == "_copy" || op == "BatchNorm")
      first = std::min(first, firstLayers[number]);
  }
}

RankedTensorType Declarations::weightOf(const SymbolNode &node) const {
  if (node.inputs.size() < 2 || (node.op != "Convolution" && node.op != "FullyConnected"))
    return {};
  RankedTensorType weight = checkpoint.typeOf(checkpoint.symbol.nodes[node.inputs[1].node].name);
  return weight && weight.getRank() >= 2 ? weight : RankedTensorType();
}

Declaration Declarations::of(size_t variable) const {
  ArrayRef<SymbolNode> nodes = checkpoint.symbol.nodes;
  Declaration found{.element = Float32Type::get(&context)};
  if (firstLayers[variable] < nodes.size()) {
    const SymbolNode &layer = nodes[firstLayers[variable]];
    RankedTensorType weight = weightOf(layer);
    found.element = weight.getElementType();
    if (!llvm::is_contained({"False", "false", "0"}, layer.attribute("flatten"))) {
      int32_t groups = 1;
      std::ignore = layer.attribute("num_group").getAsInteger(10, groups);
      int64_t channels = layer.attribute("layout").ends_with("C") ? weight.getRank() - 1 : 1;
      found.dims.assign(weight.getRank(), -1);
      found.dims[channels] = weight.getDimSize(channels) * groups;
    }
  }
  const SymbolNode &node = nodes[variable];
  if (Bounds noted = parseTuple(node.attribute("__shape__")).value_or(Bounds()); !noted.empty())
    found.dims = llvm::map_to_vector(noted, [](auto x) { return x > 0 ? x.value_or(0) : -1; });
  if (int flag = 0; !node.attribute("__dtype__").getAsInteger(10, flag) && flag >= 0)
    found.element = typeOfFlag(flag, context);
  return found;
}

bool isWeight(const SymbolNode &user, size_t number) {
  StringRef op = user.op;
  if (op == "RNN" || op == "LeakyReLU" || op == "UpSampling")
    return number == 1 && user.attribute("sample_type") != "nearest";
  if (op.ends_with("DeformableConvolution"))
    return number > (op.contains("Modulated") ? 2 : 1);
  return number > 0 && (op.contains("onvolution") || op.contains("Norm") ||
                        op == "FullyConnected" || op == "Embedding");
}

} // namespace ingot::mxnet
