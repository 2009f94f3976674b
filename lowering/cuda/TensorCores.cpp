// The instructions are m16n8k16 for 16-bit floats and m16n8k8 for tf32. In each of their fragments,
// thread `4 * g + t` of a warp has row `g` of an 8-row matrix, and its part `t` of four.
#include "lowering/cuda/TensorCores.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cuda {

Value roundForTensorCores(Kernel &k, Value vector, Type operands) {
  int64_t width = Kernel::widthOf(vector);
  if (!operands.isTF32())
    return arith::TruncFOp::create(k, Kernel::vectorOf(operands, width), vector);
  auto rounded = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) -> Value {
    return NVVM::ConvertFloatToTF32Op::create(
        k, k.getI32Type(), vector::ExtractOp::create(k, vector, lane), NVVM::FPRoundingMode::RNA);
  });
  return vector::FromElementsOp::create(k, Kernel::vectorOf(k.getI32Type(), width), rounded);
}

WarpTile::WarpTile(Kernel &k, BlockTile tile, Type operands)
    : k(k), operands(operands), depth(operands.isTF32() ? 8 : 16) {
  // The squarer a warp's part, the fewer fragments it loads for each instruction.
  int64_t rows = tile.rows;
  int64_t columns = tile.columns;
  for (int64_t warps = tile.threads / warpSize; warps > 1; warps /= 2)
    (rows > columns ? rows : columns) /= 2;
  int64_t across = tile.columns / columns;
  Extent warp = floorDiv(k.thread, warpSize);
  lane = k.let(floorMod(k.thread, warpSize), warpSize);
  firstRow = k.let(floorDiv(warp, across), tile.rows / rows) * rows;
  firstColumn = k.let(floorMod(warp, across), across) * columns;

  places.width = 2;
  Extent group = k.let(floorDiv(lane, 4), 8);
  Extent part = k.let(floorMod(lane, 4), 4);
  for (int64_t row = 0; row < rows; row += 8)
    places.rows.push_back(firstRow + group + row);
  for (int64_t column = 0; column < columns; column += 8)
    places.columns.push_back(firstColumn + part * 2 + column);
}

WarpTile::Quarters WarpTile::load(StagedOperand &operand, const Buffer &tile, const Extent &side,
                                  int64_t start) {
  Quarters quarters;
  if (operands.isTF32()) {
    for (int64_t number : llvm::seq<int64_t>(4)) {
      Extent offset = operand.offsetOf(side + floorDiv(lane, 4) + (number / 2 * 8),
                                       floorMod(lane, 4) + start + (number % 2 * 4));
      quarters[number / 2][number % 2] = k.scalarOf(k.read(tile, offset, 1));
    }
    return quarters;
  }

  // Each eight threads name the rows of one quarter, as shared memory has them.
  Extent row = floorMod(lane, 8);
  Extent quarterSide = side + floorDiv(lane, 16) * 8;
  Extent quarterDepth = floorMod(floorDiv(lane, 8), 2) * 8 + start;
  Extent offset = operand.isDepthMajor ? operand.offsetOf(quarterSide, quarterDepth + row)
                                       : operand.offsetOf(quarterSide + row, quarterDepth);
  MLIRContext *context = k.getContext();
  Value loaded = NVVM::LdMatrixOp::create(
      k, LLVM::LLVMStructType::getLiteral(context, SmallVector<Type>(4, k.getI32Type())),
      k.advanced(tile, offset).base, 4U,
      operand.isDepthMajor ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(context, 8, 8), NVVM::LdStMatrixEltType::B16);
  for (int64_t number : llvm::seq<int64_t>(4)) {
    Value &pair = quarters[number / 2][number % 2];
    pair = LLVM::ExtractValueOp::create(k, loaded, number);
    if (operands.isF16())
      pair = LLVM::BitcastOp::create(k, Kernel::vectorOf(operands, 2), pair);
  }
  return quarters;
}

void WarpTile::accumulate(const Quarters &left, ValueRange right, Value &upper, Value &lower) {
  Emitter::Values sums;
  for (Value pair : {upper, lower})
    for (int64_t number : {0, 1})
      sums.push_back(vector::ExtractOp::create(k, pair, number));
  NVVM::MMATypes type = operands.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
  if (operands.isTF32())
    type = NVVM::MMATypes::tf32;
  Value result = NVVM::MmaOp::create(
      k, LLVM::LLVMStructType::getLiteral(k.getContext(), SmallVector<Type>(4, k.getF32Type())),
      ValueRange{left[0][0], left[1][0], left[0][1], left[1][1]}, right, sums,
      ArrayRef<int64_t>{16, 8, depth}, std::nullopt, std::nullopt, std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  for (auto [number, sum] : llvm::enumerate(sums))
    sum = LLVM::ExtractValueOp::create(k, result, static_cast<int64_t>(number));
  upper = vector::FromElementsOp::create(k, upper.getType(), ArrayRef(sums).take_front(2));
  lower = vector::FromElementsOp::create(k, lower.getType(), ArrayRef(sums).take_back(2));
}

Emitter::Values WarpTile::multiply(StagedOperand &left, StagedOperand &right, const Extent &slot,
                                   ValueRange before) {
  Emitter::Values sums(before);
  Buffer leftTile = left.tile(slot);
  Buffer rightTile = right.tile(slot);
  int64_t across = std::ssize(places.columns);
  for (int64_t start = 0; start < stagedDepth(); start += depth) {
    SmallVector<std::array<Value, 2>> columns;
    for (int64_t column = 0; column < across; column += 2)
      llvm::append_range(columns, load(right, rightTile, firstColumn + (column * 8), start));
    for (int64_t row = 0; row < std::ssize(places.rows); row += 2) {
      Quarters rows = load(left, leftTile, firstRow + (row * 8), start);
      for (int64_t column : llvm::seq(across))
        accumulate(rows, ArrayRef(columns[column]), sums[(row * across) + column],
                   sums[((row + 1) * across) + column]);
    }
  }
  return sums;
}

} // namespace ingot::cuda
