#include "lowering/cpu/TileSteps.h"

#include "lowering/ScalarOps.h"
#include "lowering/cpu/NarrowInstructions.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// The intrinsic that sums `group` products in each 32-bit lane, or an empty name.
std::string dotIntrinsic(const Target &target, Type left, Type right, int64_t group) {
  NarrowInstructions offered = NarrowInstructions::of(target);
  int bits = target.vectorBits;
  if (left.isBF16() && right.isBF16() && group == 2 && bits <= offered.bf16Dot)
    return offered.isArm ? "llvm.aarch64.neon.bfdot"
                         : "llvm.x86.avx512bf16.dpbf16ps." + std::to_string(bits);
  if (!right.isSignlessInteger(8) && !(right.isSignlessInteger(16) && left == right))
    return "";
  if (left.isUnsignedInteger(8) && group == 4 && bits <= offered.mixedByteDot)
    return "llvm.x86.avx512.vpdpbusd." + std::to_string(bits);
  if (left.isSignlessInteger(8) && group == 4 && bits <= offered.signedByteDot)
    return "llvm.aarch64.neon.sdot";
  if (!left.isSignlessInteger(16) || group != 2 || bits > offered.wordDot)
    return "";
  if (bits == 512)
    return "llvm.x86.avx512.pmaddw.d.512";
  return bits == 256 ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.sse2.pmadd.wd";
}

/// `pmaddwd` adds to nothing. Given a separate addition, LLVM regroups those of several steps, and
/// then spills the sums.
Value addWordProducts(Kernel &k, StringRef intrinsic, Value sum, Value factors, Value weights) {
  if (k.target.vectorBits == 128)
    return arith::AddIOp::create(k, sum,
                                 k.callIntrinsic(intrinsic, sum.getType(), {factors, weights}));
  std::string code = llvm::formatv("vpmaddwd $2, $1, {0}\n\tvpaddd {0}, $0, $0",
                                   k.target.vectorBits == 512 ? "%zmm15" : "%ymm15");
  return k.assemble(code, "=v,v,v,0,~{xmm15}", sum.getType(), {factors, weights, sum});
}

/// Both products before both additions, which keeps the multipliers busier. The second one takes
/// the register of `factors`.
void addTwoWordProducts(Kernel &k, MutableArrayRef<Value> sums, Value factors, ValueRange weights) {
  Type sum = sums.front().getType();
  auto results = LLVM::LLVMStructType::getLiteral(k.getContext(), {sum, sum, factors.getType()});
  Value all = k.assemble("vpmaddwd $3, $2, %ymm15\n\tvpmaddwd $4, $2, $2\n\t"
                         "vpaddd %ymm15, $0, $0\n\tvpaddd $2, $1, $1",
                         "=v,=v,=&v,v,v,0,1,2,~{xmm15}", results,
                         {weights[0], weights[1], sums[0], sums[1], factors});
  for (int64_t position : {0, 1})
    sums[position] = LLVM::ExtractValueOp::create(k, all, position);
}

TileStep::Emit withDots(const std::string &intrinsic, int64_t group) {
  return [=](Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns,
             MutableArrayRef<Value> sums) {
    Type left = rows.front().element;
    int64_t lanes = k.lanesOf(k.getI32Type());
    Emitter::Values weights;
    for (const Buffer &column : columns)
      weights.push_back(emitCast(k, k.read(column, 0, lanes * group), column.element, left));
    Value *sum = sums.begin();
    for (const Buffer &row : rows) {
      Value factors = LLVM::BitcastOp::create(k, Kernel::vectorOf(left, lanes * group),
                                              k.broadcast(k.load(row.base, k.getI32Type()), lanes));
      if (left.isInteger(16) && weights.size() == 2 && k.target.vectorBits == 256) {
        addTwoWordProducts(k, {sum, 2}, factors, weights);
        sum += 2;
        continue;
      }
      for (Value weight : weights) {
        *sum = left.isInteger(16)
                   ? addWordProducts(k, intrinsic, *sum, factors, weight)
                   : k.callIntrinsic(intrinsic, sum->getType(), {*sum, factors, weight});
        ++sum;
      }
    }
  };
}

/// Adds element `position` of each row times `weights`, which have the type of the sums.
void addProducts(Kernel &k, ArrayRef<Buffer> rows, const Extent &position, ValueRange weights,
                 MutableArrayRef<Value> sums) {
  auto type = cast<VectorType>(sums.front().getType());
  Value *sum = sums.begin();
  for (const Buffer &row : rows) {
    Value factor = k.load(k.advanced(row, position).base, scalarTypeOf(row.element));
    factor =
        k.broadcast(emitCast(k, factor, row.element, type.getElementType()), type.getNumElements());
    for (Value weight : weights) {
      *sum = k.multiplyAdd(factor, weight, *sum);
      ++sum;
    }
  }
}

/// Works on any CPU, by widening both sides to the type of the sums.
TileStep::Emit byWidening(Type wide, int64_t group) {
  return
      [=](Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns, MutableArrayRef<Value> sums) {
        int64_t lanes = k.lanesOf(wide);
        for (int64_t position : llvm::seq(group)) {
          Emitter::Values weights;
          for (const Buffer &column : columns) {
            Value narrow = k.read(column, 0, lanes * group);
            if (group > 1)
              narrow = k.pickLanes(narrow, position, lanes, group);
            weights.push_back(emitCast(k, narrow, column.element, wide));
          }
          addProducts(k, rows, position, weights, sums);
        }
      };
}

/// A step over a block of quantised weights for each column. The panel has `words` rows of 16 words
/// that hold them, lowest bits first, and then a row of scales and one of offsets.
class BlockStep {
public:
  BlockStep(Kernel &k, int64_t depth, int64_t words, ArrayRef<Buffer> columns)
      : k(k), columns(columns), words(words), perWord(depth / words), bits(32 / perWord),
        i32(k.getI32Type()), f32(k.getF32Type()), lanes(k.lanesOf(f32)) {}

  /// Dequantises each weight once for all rows.
  Emitter::Values forRows(ArrayRef<Buffer> rows, ValueRange sums) {
    return k.loop(words, sums, [&](const Extent &word, Emitter::Values totals) {
      for (int64_t field : llvm::seq(perWord)) {
        auto weights = llvm::map_to_vector(columns, [&](const Buffer &column) {
          Value steps = fieldOf(column, word, field * bits, 0);
          return k.multiplyAdd(steps, scaleOf(column), offsetOf(column));
        });
        addProducts(k, rows, word * perWord + field, weights, totals);
      }
      return totals;
    });
  }

  /// sum(x * (q * scale + offset)) = sum(x * q) * scale + sum(x) * offset. A field stays where it
  /// is in its word, and x is scaled down to match.
  Emitter::Values forOneRow(const Buffer &row, ValueRange sums) {
    readAhead(words);
    readAhead(words + 1);
    Emitter::Values zeros(columns.size() + 1, k.splat(0, f32, lanes));
    Emitter::Values block = k.loop(words, zeros, [&](const Extent &word, Emitter::Values totals) {
      readAhead(word);
      for (int64_t field : llvm::seq(perWord)) {
        // The highest field would count as negative.
        int64_t kept = field + 1 < perWord ? field * bits : 0;
        Value x = k.broadcast(k.read(row, word * perWord + field, 1), lanes);
        totals.back() = arith::AddFOp::create(k, totals.back(), x);
        x = arith::MulFOp::create(k, x, k.splat(std::exp2(-kept), f32, lanes));
        for (auto [column, total] : llvm::zip(columns, totals))
          total = k.multiplyAdd(x, fieldOf(column, word, (field * bits) - kept, kept), total);
      }
      return totals;
    });
    Emitter::Values results;
    for (auto [column, total, sum] : llvm::zip(columns, block, sums))
      results.push_back(k.multiplyAdd(total, scaleOf(column),
                                      k.multiplyAdd(block.back(), offsetOf(column), sum)));
    return results;
  }

private:
  /// The field that starts at bit `kept` once its word is shifted down by `dropped`.
  Value fieldOf(const Buffer &column, const Extent &word, int64_t dropped, int64_t kept) {
    auto number = [&](int64_t value) { return k.splat(static_cast<double>(value), i32, lanes); };
    Value steps = k.read(column, word * panelWidth, lanes);
    steps = arith::ShRUIOp::create(k, steps, number(dropped));
    steps = arith::AndIOp::create(k, steps, number(((int64_t{1} << bits) - 1) << kept));
    return emitCast(k, steps, i32, f32);
  }

  Value scaleOf(const Buffer &column) {
    return k.read({column.base, f32}, words * panelWidth, lanes);
  }

  Value offsetOf(const Buffer &column) {
    return k.read({column.base, f32}, (words + 1) * panelWidth, lanes);
  }

  /// The tile asks for one cache line in a step, and this step takes several.
  void readAhead(const Extent &word) {
    constexpr int64_t linesAhead = 16;
    for (size_t vector = 0; vector < columns.size(); vector += panelWidth / lanes)
      k.prefetch(k.advanced(columns[vector], (word + linesAhead) * panelWidth).base, Cache::First);
  }

  Kernel &k;
  ArrayRef<Buffer> columns;
  int64_t words;
  int64_t perWord;
  int64_t bits;
  Type i32;
  Type f32;
  int64_t lanes;
};

TileStep blockStep(const Kernel &kernel, Type f32, int64_t depth, int64_t words) {
  auto emit = [=](Kernel &k, ArrayRef<Buffer> rows, ArrayRef<Buffer> columns,
                  MutableArrayRef<Value> sums) {
    BlockStep step(k, depth, words, columns);
    Emitter::Values before(sums.begin(), sums.end());
    llvm::copy(rows.size() == 1 ? step.forOneRow(rows.front(), before) : step.forRows(rows, before),
               sums.begin());
  };
  return {.emit = emit,
          .sum = f32,
          .depth = depth,
          .weights = words + 2,
          .spareRegisters = kernel.target.vectorRegisters / 4,
          .unroll = 1};
}

int64_t groupOf(PackedMatMulOp op) {
  return op.getPanels().getType().getShape().back() / panelWidth;
}

} // namespace

TileStep narrowStep(const Kernel &k, Type left, Type right, int64_t group) {
  Type sum = left.isFloat() ? Type(Float32Type::get(k.getContext()))
                            : IntegerType::get(k.getContext(), 32);
  std::string intrinsic = dotIntrinsic(k.target, left, right, group);
  return {.emit = intrinsic.empty() ? byWidening(sum, group) : withDots(intrinsic, group),
          .sum = sum,
          .depth = group,
          .weights = group,
          .columnStride = group};
}

TileStep tileStepFor(const Kernel &k, PackedMatMulOp op) {
  Type left = elementOf(op.getLhs());
  Type right = elementOf(op.getPanels());
  if (left == right && groupOf(op) == 1)
    return {};
  if (!right.isInteger(32))
    return narrowStep(k, left, right, groupOf(op));
  Extent depth = product(ArrayRef(shapeOf(op.getLhs())).take_back(op.getDepthRank()));
  Extent blocks = shapeOf(op.getPanels())[rankOf(op.getPanels()) - 2];
  return blockStep(k, left, k.typical(floorDiv(depth, blocks)), groupOf(op) - 2);
}

StringRef dotInstructionKind(const Kernel &k, PackedMatMulOp op) {
  Type left = elementOf(op.getLhs());
  if (dotIntrinsic(k.target, left, elementOf(op.getPanels()), groupOf(op)).empty())
    return "";
  return left.isBF16() ? "bf16" : "int8";
}

} // namespace ingot::cpu
