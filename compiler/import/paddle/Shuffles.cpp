// Ops that move the elements of images between their axes.
#include "compiler/import/Attributes.h"
#include "compiler/import/Layers.h"
#include "compiler/import/paddle/Families.h"
#include "compiler/import/paddle/Node.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// `rearrange` sees `[N, C, H, W]`, whichever layout the op has.
void addImageOp(OperatorTable &table, StringRef type,
                Value (*rearrange)(Node &, Value x, const Shape &)) {
  table.add(type, [rearrange](Node &n) {
    Value x = n.inputOfRank("X", 4);
    if (n.choice("data_format", {"NCHW", "NHWC"}) == "NCHW")
      return rearrange(n, x, shapeOf(x));
    x = channelsFirst(n, x);
    return channelsLast(n, rearrange(n, x, shapeOf(x)));
  });
  table.spell(type, {type});
}

Value pixelShuffle(Node &n, Value x, const Shape &) {
  return depthToSpace(n, x, n.positive("upscale_factor", 1), BlockOrder::ChannelFirst);
}

Value pixelUnshuffle(Node &n, Value x, const Shape &) {
  return spaceToDepth(n, x, n.positive("downscale_factor", 1), BlockOrder::ChannelFirst);
}

/// Darknet's `reorg`, which moves elements the other way and then takes the promised shape.
Value reorganise(Node &n, Value x, const Shape &s) {
  int64_t block = n.positive("blocksize", 1);
  return n.reshape(depthToSpace(n, x, block, BlockOrder::ChannelLast),
                   {s[0], s[1] * block * block, floorDiv(s[2], block), floorDiv(s[3], block)});
}

Value shuffleChannels(Node &n, Value x, const Shape &s) {
  int64_t groups = n.positive(n.hasAttribute("group") ? "group" : "groups", 1);
  x = n.reshape(x, {s[0], groups, floorDiv(s[1], groups), s[2], s[3]});
  return n.reshape(n.moveAxis(x, 1, 2), s);
}

/// The first channels come from the frame before, and as many from the one after.
Value temporalShift(Node &n, Value x, const Shape &s) {
  int64_t frames = n.positive("seg_num", 1);
  auto ratio = static_cast<float>(n.real("shift_ratio", 0.25));
  std::optional<int64_t> channels = s[1].constant();
  if (!channels || !(ratio >= 0 && ratio <= 0.5))
    throw ModelError("it needs a fixed number of channels, and a 'shift_ratio' from 0 to 0.5");
  auto share = [&](int64_t times) {
    return static_cast<int64_t>(static_cast<float>(*channels * times) * ratio);
  };
  x = n.reshape(x, {floorDiv(s[0], frames), frames, s[1], s[2], s[3]});
  auto part = [&](int64_t first, int64_t end, int64_t delay) {
    return n.pad(n.sliceAxis(x, 2, first, end - first), {0, delay, 0, 0, 0}, {0, -delay, 0, 0, 0});
  };
  return n.reshape(
      n.concat({part(0, share(1), 1), part(share(1), share(2), -1), part(share(2), *channels, 0)},
               2),
      s);
}

Value unfold(Node &n) {
  auto list = [&](StringRef name, size_t length, int64_t least) {
    return eachAtLeast(least, name, n.integers(name), length);
  };
  Integers pads = list("paddings", 4, 0);
  Value x = n.pad(channelsLast(n, n.inputOfRank("X", 4)), {0, pads[0], pads[1], 0},
                  {0, pads[2], pads[3], 0});
  x = n.create<WindowsOp>(x.getType(), x, list("kernel_sizes", 2, 1), list("strides", 2, 1),
                          list("dilations", 2, 1));
  Shape s = shapeOf(x);
  return n.reshape(n.transpose(x, {0, 5, 3, 4, 1, 2}), {s[0], s[5] * s[3] * s[4], s[1] * s[2]});
}

} // namespace

void addShuffles(OperatorTable &table) {
  addImageOp(table, "channel_shuffle", shuffleChannels);
  addImageOp(table, "pixel_shuffle", pixelShuffle);
  addImageOp(table, "pixel_unshuffle", pixelUnshuffle);
  addImageOp(table, "shuffle_channel", shuffleChannels);
  addImageOp(table, "temporal_shift", temporalShift);
  table.add("space_to_depth",
            [](Node &n) { return reorganise(n, n.inputOfRank("X", 4), shapeOf(n.input())); });
  table.add("unfold", unfold, "Y");
  table.spell("unfold", {"unfold", "X", "Y"});
}

} // namespace ingot::paddle
