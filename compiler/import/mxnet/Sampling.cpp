// The layers that read images at regions or grids.
#include "compiler/import/Boxes.h"
#include "compiler/import/PointSampling.h"
#include "compiler/import/mxnet/Node.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

/// Each region is an image's number and corners. One with a negative number gives zeros.
Value poolRegions(Node &n, function_ref<Value(Value, Value, Value, RegionPooling)> pool) {
  Value x = n.inputOfRank(0, 4, 4);
  Value regions = n.inputOfShape(1, {shapeOf(n.inputOfRank(1, 2))[0], 5});
  Value owners = n.toIndex(n.mergeAxes(fields(n, regions, 0, 1), 0));
  Integers bins = n.perAxis("pooled_size", 2, 1);
  Value y = pool(x, fields(n, regions, 1, 4), n.clamp(owners, n.size(0), {}),
                 {.bins = {bins[0], bins[1]}, .scale = n.real("spatial_scale")});
  return n.select(n.along(n.compare(CompareKind::Lt, owners, n.size(0)), 0, 4), n.like(y, 0), y);
}

Value alignRegions(Node &n) {
  return poolRegions(n, [&](Value x, Value regions, Value owners, RegionPooling method) {
    if (n.flag("position_sensitive"))
      throw ModelError("attribute 'position_sensitive' is not supported");
    method.samples = std::max<int64_t>(n.integer("sample_ratio", -1), 0);
    method.halfPixel = n.flag("aligned");
    return roiAlign(n, n.sizes, x, regions, owners, method);
  });
}

Value maximaOfRegions(Node &n) {
  return poolRegions(n, [&](Value x, Value regions, Value owners, RegionPooling method) {
    return roiPool(n, n.sizes, x, regions, owners, method.bins, method.scale);
  });
}

/// `[N, H, W, 2]`, from the matrices that are input `number`.
Value affinePoints(Node &n, size_t number) {
  Extent batch = shapeOf(n.inputOfRank(number, 2))[0];
  Integers sizes = n.perAxis("target_shape", 2, 2);
  return affineGrid(n, n.reshape(n.input(number), {batch, 2, 3}), {batch, sizes[0], sizes[1]},
                    /*alignsCorners=*/true);
}

Value gridGenerator(Node &n) {
  if (n.choice("transform_type", {"affine", "warp"}) == "affine")
    return n.transpose(affinePoints(n, 0), {0, 3, 1, 2});
  n.ignore({"target_shape"});
  Value flow = n.inputOfRank(0, 4, 4);
  Shape s = shapeOf(flow);
  n.requireEqual(s[1], 2, "the channels of a flow and 2");
  auto coordinate = [&](int64_t axis) {
    Value place =
        n.add(n.sliceAxis(flow, 1, 3 - axis, 1), n.cast(n.positions(s, axis), elementOf(flow)));
    return n.sub(n.div(n.times(place, 2), n.sizeLike(flow, s[axis] - 1)), n.like(flow, 1));
  };
  return n.concat({coordinate(3), coordinate(2)}, 1);
}

Value sampleAt(Node &n, Value points) {
  return gridSample(n, n.inputOfRank(0, 4, 4), points, {.alignsCorners = true});
}

} // namespace

void addSampling(OperatorTable &table) {
  table.add("_contrib_ROIAlign", alignRegions);
  table.add("ROIPooling", maximaOfRegions);
  table.add("GridGenerator", gridGenerator);
  table.add("BilinearSampler",
            [](Node &n) { return sampleAt(n, n.transpose(n.inputOfRank(1, 4, 4), {0, 2, 3, 1})); });
  table.add("SpatialTransformer", [](Node &n) {
    n.choice("transform_type", {"affine"});
    n.choice("sampler_type", {"bilinear"});
    return sampleAt(n, affinePoints(n, 1));
  });
}

} // namespace ingot::mxnet
