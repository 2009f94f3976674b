#include "lowering/ChainGroups.h"

#include "lowering/cpu/Tile.h"

using namespace mlir;

namespace ingot {
namespace {

/// Every row of the image passes all the weights, which must stay in the second cache beside the
/// rows that the window spans. These suit the smallest such cache that is common.
constexpr int64_t mostWeightBytes = 256 << 10;
constexpr int64_t mostRowBytes = 384 << 10;
/// In narrower rows too few tiles share each weight, and a lower image makes too few bands.
constexpr int64_t fewestColumns = 14;
constexpr int64_t fewestRows = 8;
/// A block of channels of an image this large fits in that cache too.
constexpr int64_t mostPixels = 1600;

/// The one load that makes up `map`, if it does nothing else.
LoadOp plainLoadOf(Value map) {
  Block *body = map.getDefiningOp<MapOp>().getBody();
  auto load = dyn_cast<LoadOp>(body->front());
  return load && load->getNextNode() == body->getTerminator() ? load : LoadOp();
}

bool isRowMajor(const Extent &offset, ArrayRef<Extent> shape) {
  Shape indices = indicesOf(shape);
  for (auto [index, extent] : llvm::zip(indices, shape))
    if (extent == 1)
      index = 0;
  return offset.at(indices) == linearize(indices, shape);
}

/// The group's anchor, if that is a lone float32 product that gives an image, and has plain or
/// paired panels.
PackedMatMulOp imageProductOf(GroupOp group) {
  auto product = dyn_cast_if_present<PackedMatMulOp>(group ? group.anchor() : nullptr);
  if (!product || Chain::of(group) ||
      llvm::range_size(product->getDiscardableAttrs()) > (cpu::isPaired(product) ? 1 : 0) ||
      product.getType().getRank() != 4 || rankOf(product.getPanels()) != 3 ||
      !shapeOf(product.getType()).back().isConstant())
    return {};
  bool isPlain = llvm::all_of(product->getOperands(), [](Value operand) {
    return elementOf(operand).isF32() && plainLoadOf(operand) &&
           !provablyAtMost(ingot::product(shapeOf(operand)), 0);
  });
  return isPlain && product.getPanels().getType().hasStaticShape() ? product : PackedMatMulOp();
}

/// The group that writes the first operand of `consumer`'s anchor, if nothing else reads that and
/// its elements lie in the same order for both.
GroupOp soleProducerFor(GroupOp consumer) {
  Value operand = consumer.anchor()->getOperand(0);
  LoadOp load = plainLoadOf(operand);
  if (!load || !load.getTensor().hasOneUse() || !isRowMajor(load.getOffset(), shapeOf(operand)))
    return {};
  Value tensor = consumer.getInputs()[cast<BlockArgument>(load.getTensor()).getArgNumber()];
  auto producer = tensor.getDefiningOp<GroupOp>();
  if (!producer || !tensor.hasOneUse() || producer->getBlock() != consumer->getBlock() ||
      producer.getInto() || !elementOf(tensor).isF32())
    return {};
  Shape shape = shapeOf(producer.epilogue().getType());
  bool matches = shape.size() == 4 && isRowMajor(producer.getStore(), shape) &&
                 product(shape) == product(shapeOf(operand)) &&
                 ArrayRef(shape).take_front(3) == ArrayRef(shapeOf(operand)).take_front(3);
  return matches ? producer : GroupOp();
}

/// Moves all of `producer` into `consumer`, whose anchor then takes its last map.
void absorb(GroupOp producer, GroupOp consumer) {
  Operation *anchor = consumer.anchor();
  Block *body = consumer.getBody();
  Operation *replaced = anchor->getOperand(0).getDefiningOp();
  anchor->setOperand(0, producer.epilogue());
  replaced->erase();
  if (auto product = dyn_cast<PackedMatMulOp>(anchor))
    product.setDepthRank(1);
  producer.getBody()->getTerminator()->erase();
  body->getOperations().splice(body->begin(), producer.getBody()->getOperations());

  SmallVector<Value> inputs = consumer.getInputs();
  auto stored = llvm::find(inputs, producer.getResult());
  body->eraseArgument(stored - inputs.begin());
  inputs.erase(stored);
  for (auto [input, argument] :
       llvm::zip_equal(producer.getInputs(), producer.getBody()->getArguments())) {
    if (!llvm::is_contained(inputs, input)) {
      inputs.push_back(input);
      body->addArgument(input.getType(), argument.getLoc());
    }
    argument.replaceAllUsesWith(body->getArgument(llvm::find(inputs, input) - inputs.begin()));
  }
  consumer.getInputsMutable().assign(inputs);
  consumer->setLoc(FusedLoc::get(consumer.getContext(), {producer.getLoc(), consumer.getLoc()}));
  producer.erase();
}

/// Whether the left side's rows follow each other evenly along `axes` of the image, taken as one.
bool stepsEvenly(PackedMatMulOp product, size_t axes) {
  Shape shape = shapeOf(product.getLhs());
  Shape indices = indicesOf(shape);
  ArrayRef<Extent> run = ArrayRef(shape).slice(3 - axes, axes);
  Extent pixel = Extent::index(shape.size(), ingot::product(run));
  llvm::copy(delinearize(pixel, run), indices.begin() + 3 - axes);
  return plainLoadOf(product.getLhs()).getOffset().at(indices).strideOf(pixel).has_value();
}

void chainAround(GroupOp group, const Window &window, const Tuning &tuning) {
  Shape input = shapeOf(group.anchor()->getOperand(0));
  Shape output = shapeOf(group.anchor()->getResult(0));
  auto bytesOfWeights = [&](PackedMatMulOp product) {
    return tuning.typical(bytesOf(product.getPanels().getType()));
  };
  auto fitsRows = [&](PackedMatMulOp product, int64_t taken) {
    return product && !cpu::isPaired(product) &&
           taken + bytesOfWeights(product) <= mostWeightBytes &&
           tuning.typical(shapeOf(product.getType())[2]) >= fewestColumns;
  };

  auto consumer = dyn_cast_if_present<GroupOp>(group->hasOneUse() ? *group->user_begin() : nullptr);
  PackedMatMulOp after = imageProductOf(consumer);
  if (after && (soleProducerFor(consumer) != group || tuning.typical(output[0] * output[1]) < 4))
    after = {};
  GroupOp producer = soleProducerFor(group);
  int64_t taken = 0;
  if (PackedMatMulOp before = imageProductOf(producer)) {
    // Each thread computes the rows that its band shares with the one above it again. More of that
    // pays where the window's result then need not pass from one thread to another.
    int64_t rowsPerSharedRow = fitsRows(after, bytesOfWeights(before)) ? 7 : 12;
    int64_t shared = window.span(0) - window.strides[0];
    if (fitsRows(before, 0) && stepsEvenly(before, 1) &&
        tuning.typical(input[1]) >= rowsPerSharedRow * shared &&
        tuning.typical(output[1]) >= fewestRows &&
        tuning.typical(input[2] * input[3]) * window.span(0) * 4 <= mostRowBytes) {
      taken = bytesOfWeights(before);
      absorb(producer, group);
    } else if (stepsEvenly(before, 2) && tuning.typical(input[1] * input[2]) <= mostPixels &&
               provablyAtMost(4 * panelWidth, input[3]) &&
               (!cpu::isPaired(before) || (input[1] * input[2]).isConstant())) {
      absorb(producer, group);
      group->setDiscardableAttr(byChannelsAttribute, UnitAttr::get(group.getContext()));
      return;
    }
  }
  if (fitsRows(after, taken))
    absorb(group, consumer);
}

} // namespace

std::optional<Chain> Chain::of(GroupOp group) {
  Chain chain;
  for (Operation &op : *group.getBody()) {
    if (auto product = dyn_cast<PackedMatMulOp>(op))
      (chain.window ? chain.after : chain.before) = product;
    else if (isa<ConvOp, PoolOp>(op))
      chain.window = &op;
  }
  return chain.window && (chain.before || chain.after) ? std::optional(chain) : std::nullopt;
}

std::optional<Window> channelwiseWindowOf(Operation *op) {
  if (auto pool = dyn_cast_if_present<PoolOp>(op))
    return pool.window();
  auto conv = dyn_cast_if_present<ConvOp>(op);
  if (!conv)
    return std::nullopt;
  Extent groups = static_cast<int64_t>(conv.getGroups());
  if (shapeOf(conv.getType()).back() != groups || shapeOf(conv.getInput()).back() != groups)
    return std::nullopt;
  return conv.window();
}

void chainGroups(Block &block, const Tuning &tuning) {
  // Chaining erases only the group in hand and products, none of which come later in this list.
  std::vector<std::pair<GroupOp, Window>> windows;
  for (GroupOp group : block.getOps<GroupOp>()) {
    std::optional<Window> window = channelwiseWindowOf(group.anchor());
    if (window && window->taps.size() == 2 && !Chain::of(group) &&
        elementOf(group.anchor()->getResult(0)).isF32() &&
        shapeOf(group.anchor()->getResult(0)).back().isConstant())
      windows.emplace_back(group, *window);
  }
  for (auto &[group, window] : windows)
    chainAround(group, window, tuning);
}

} // namespace ingot
