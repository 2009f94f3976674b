// Products, and convolutions as products whose left side is a view of windows. A block sums a tile
// of the result from tiles of the operands in shared memory.
#include "lowering/IndexMaps.h"
#include "lowering/ScalarOps.h"
#include "lowering/cuda/Schedules.h"
#include "lowering/cuda/Team.h"
#include "lowering/cuda/TensorCores.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

struct TileChoice {
  BlockTile tile;
  int64_t threadsAcross = 0;
  /// With fewer, too much of a GPU would stand idle.
  int64_t fewestBlocks = 0;
};

/// Larger tiles load less for each multiplication.
constexpr std::array<TileChoice, 5> choices{{{{128, 128, 256}, 16, 96},
                                             {{128, 64, 256}, 16, 32},
                                             {{64, 64, 256}, 16, 16},
                                             {{128, 32, 256}, 8, 32},
                                             {{32, 32, 64}, 8, 0}}};

class Product {
public:
  Product(Kernel &k, MatMulOp op)
      : k(k), op(op), element(elementOf(op)), shape(shapeOf(op.getType())),
        batch(ArrayRef(shape).drop_back(2)), rows(shape[batch.size()]), columns(shape.back()),
        depth(shapeOf(op.getLhs()).back()) {}

  void emit() {
    k.launch.flops = product(shape) * depth * 2;
    k.launch.description = "matmul " + sizeText(shape) + " over " + sizeText(depth);
    if (k.typical(rows) <= 2)
      return emitForFewRows();

    TileChoice choice = chooseTile();
    BlockTile tile = choice.tile;
    k.launch.description += llvm::formatv(" in tiles of {0}x{1}", tile.rows, tile.columns);
    Shape counts = batch;
    counts.append({ceilDiv(rows, tile.rows), ceilDiv(columns, tile.columns)});
    origin = k.splitIntoBlocks(counts, tile.threads);
    origin[batch.size()] *= tile.rows;
    origin.back() *= tile.columns;
    if (auto operands = op->getAttrOfType<TypeAttr>(operandsAttribute))
      emitOnTensorCores(tile, operands.getValue());
    else
      emitPlainly(choice);
  }

private:
  [[nodiscard]] TileChoice chooseTile() const {
    auto blocksOf = [&](BlockTile tile) {
      return static_cast<double>(k.typical(product(batch) * ceilDiv(rows, tile.rows))) *
             static_cast<double>(k.typical(ceilDiv(columns, tile.columns)));
    };
    auto workOf = [&](BlockTile tile) {
      return blocksOf(tile) * static_cast<double>(tile.rows * tile.columns);
    };
    return *llvm::find_if(choices, [&](const TileChoice &choice) {
      // Elements of 64 bits take twice the registers and shared memory.
      bool fits = bytesPerElement(element) <= 4 || choice.tile.rows <= 64;
      return fits && blocksOf(choice.tile) >= static_cast<double>(choice.fewestBlocks) &&
             workOf(choice.tile) <= 1.35 * workOf(choices.back().tile);
    });
  }

  [[nodiscard]] Shape batchOf(Value operand, ArrayRef<Extent> indices) const {
    return broadcastIndices(indices.take_front(batch.size()),
                            ArrayRef(shapeOf(operand)).drop_back(2), batch);
  }

  std::pair<StagedOperand, StagedOperand> stage(BlockTile tile, TileFormat format) {
    format.side = tile.rows;
    StagedOperand left(k, {op.getLhs(), batchOf(op.getLhs(), origin), /*isDepthLast=*/true},
                       origin[batch.size()], format);
    format.side = tile.columns;
    return {left,
            StagedOperand(k, {op.getRhs(), batchOf(op.getRhs(), origin)}, origin.back(), format)};
  }

  void emitPlainly(const TileChoice &choice) {
    constexpr int64_t staged = 16;
    auto [left, right] =
        stage(choice.tile, {.depth = staged, .element = element, .needsDepthMajor = true});
    ThreadTile own(k, choice.tile, choice.threadsAcross);
    Emitter::Values sums = pipeline(
        k, {&left, &right}, 0, ceilDiv(depth, staged), own.places.zeros(k, element),
        [&](const Extent &slot, const Extent &, ValueRange before) {
          Buffer leftTile = left.tile(slot);
          return own.multiply(leftTile, left.pitch, right.tile(slot), right.pitch, staged, before);
        });
    own.places.finish(k, origin, sums);
  }

  void emitOnTensorCores(BlockTile tile, Type operands) {
    llvm::raw_string_ostream(k.launch.description) << " on " << operands << " tensor cores";
    WarpTile own(k, tile, operands);
    auto [left, right] = stage(tile, {.depth = own.stagedDepth(), .element = operands});
    Emitter::Values sums = pipeline(k, {&left, &right}, 0, ceilDiv(depth, own.stagedDepth()),
                                    own.places.zeros(k, element),
                                    [&](const Extent &slot, const Extent &, ValueRange before) {
                                      return own.multiply(left, right, slot, before);
                                    });
    own.places.finish(k, origin, sums);
  }

  /// Reading the right side is all that takes time, so teams share out its depth.
  void emitForFewRows() {
    size_t last = shape.size() - 1;
    bool isAlongDepth = k.distanceAlong(op.getRhs(), last - 1) < k.distanceAlong(op.getRhs(), last);
    int64_t width = k.vectorWidth(op.getRhs(), isAlongDepth ? last - 1 : last, 4);
    Shape counts = shape;
    Extent terms = depth;
    Extent &vectors = isAlongDepth ? terms : counts.back();
    vectors = floorDiv(vectors, width);
    Team team(k, counts, terms, isAlongDepth ? Team::Neighbours::Members : Team::Neighbours::Teams);
    Lanes lanes = k.lanes(width);
    Shape indices = team.point;
    if (!isAlongDepth)
      indices.back() = indices.back() * width + lanes.index;
    auto term = [&](const Extent &position) {
      Extent along = isAlongDepth ? position * width + lanes.index : position;
      Shape left = batchOf(op.getLhs(), indices);
      left.append({indices[last - 1], along});
      Shape right = batchOf(op.getRhs(), indices);
      right.append({along, indices.back()});
      Value factor = k.evaluate(op.getLhs(), left, lanes);
      return emitBinary(k, BinaryKind::Mul, element, factor, k.evaluate(op.getRhs(), right, lanes));
    };
    Value sum = isAlongDepth ? team.reduceWithLanes(terms, BinaryKind::Add, element, width, term)
                             : team.reduce(terms, BinaryKind::Add, element, width, term);
    team.once([&] { k.finish(indices, isAlongDepth ? k.lanes(1) : lanes, sum); });
  }

  Kernel &k;
  MatMulOp op;
  Type element;
  Shape shape;
  Shape batch;
  Extent rows;
  Extent columns;
  Extent depth;
  /// The first element of the running block's tile.
  Shape origin;
};

} // namespace

void scheduleProduct(Kernel &k, MatMulOp op) { Product(k, op).emit(); }

} // namespace ingot::cuda
