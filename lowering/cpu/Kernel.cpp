#include "lowering/cpu/Kernel.h"

#include "lowering/ScalarOps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cpu {
namespace {

/// Operations on each lane in a task: a few microseconds, which dwarfs the cost of claiming it.
constexpr int64_t taskCost = 1 << 16;

/// What a load reads where its guard is false. It is as long as the widest vector.
LLVM::GlobalOp zeroPage(Kernel &k) {
  constexpr StringLiteral name = "ingot_zeros";
  ModuleOp module = k.module();
  if (auto global = module.lookupSymbol<LLVM::GlobalOp>(name))
    return global;
  OpBuilder::InsertionGuard restore(k);
  k.setInsertionPointToStart(module.getBody());
  constexpr int bytes = 1024;
  return LLVM::GlobalOp::create(k, LLVM::LLVMArrayType::get(k.getI8Type(), bytes), true,
                                LLVM::Linkage::Internal, name,
                                k.getStringAttr(std::string(bytes, '\0')), /*alignment=*/64);
}

} // namespace

Kernel::Kernel(GroupOp group, LLVM::LLVMFuncOp function, const Target &target, const Tuning &tuning)
    : KernelBuilder(group, function.getBody().front(), function.getName(), tuning, target.hasFma),
      target(target), entry(function.getBody().front()) {}

Value Kernel::argument(size_t slot, Type type) {
  Value &value = arguments[slot];
  if (!value) {
    InsertionGuard restore(*this);
    setInsertionPointToStart(&entry);
    value = load(LLVM::GEPOp::create(*this, pointerType(), getI64Type(), entry.getArgument(0),
                                     ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(slot)}),
                 type);
  }
  return value;
}

Buffer Kernel::input(Value tensor) {
  return {argument(cast<BlockArgument>(tensor).getArgNumber(), pointerType()), elementOf(tensor)};
}

Buffer Kernel::result() {
  return {argument(group.getInputs().size(), pointerType()), elementOf(group)};
}

void Kernel::raiseFlag() {
  Value flag = argument(group.getInputs().size() + 1, pointerType());
  auto store = LLVM::StoreOp::create(*this, valueOf(1), flag, /*alignment=*/8);
  store.setOrdering(LLVM::AtomicOrdering::monotonic);
}

Value Kernel::fetchDimension(StringRef name) {
  if (!llvm::is_contained(launch.dimensions, name))
    launch.dimensions.push_back(name.str());
  size_t position = llvm::find(launch.dimensions, name) - launch.dimensions.begin();
  return argument(group.getInputs().size() + 2 + position, getI64Type());
}

Shape Kernel::splitIntoTasks(ArrayRef<Extent> counts) {
  launch.tasks = product(counts);
  Shape point = delinearize(launch.tasks == 1 ? Extent(0) : indexFor(entry.getArgument(1)), counts);
  for (auto [index, count] : llvm::zip(point, counts))
    index = let(index, count);
  return point;
}

void Kernel::distribute(ArrayRef<Extent> shape, int64_t cost, int64_t alignment,
                        function_ref<void(const Run &)> body) {
  // A task takes a piece of one axis, and the whole of those after it.
  size_t last = shape.size() - 1;
  size_t axis = last;
  int64_t room = std::max<int64_t>(taskCost / std::max<int64_t>(cost, 1), 1);
  for (; axis > 0 && typical(shape[axis]) <= room; --axis)
    room /= typical(shape[axis]);
  int64_t piece = axis == last ? llvm::alignTo(room, alignment) : room;

  Shape counts(shape.take_front(axis));
  counts.push_back(ceilDiv(shape[axis], piece));
  Shape task = splitIntoTasks(counts);
  Extent begin = task.pop_back_val() * piece;
  Extent length = let(minOf(shape[axis] - begin, piece), piece + 1);
  if (axis == last)
    return body({task, begin, length});

  Shape inner(shape.slice(axis, last - axis));
  inner[0] = length;
  loops(inner, {}, [&](const Shape &indices, ValueRange) {
    Shape outer = task;
    outer.append(indices);
    outer[axis] += begin;
    body({outer, 0, shape.back()});
    return Values();
  });
}

void Kernel::distributePoints(ArrayRef<Extent> shape, int64_t cost,
                              function_ref<void(const Shape &)> body) {
  Shape padded(shape);
  padded.push_back(1);
  distribute(padded, cost, 1, [&](const Run &run) { body(run.outer); });
}

Buffer Kernel::allocateScratch(const Extent &count, Type element) {
  Buffer buffer{advance(entry.getArgument(2), launch.scratchBytes), element};
  launch.scratchBytes += roundUp(count * bytesPerElement(element), 64);
  return buffer;
}

void Kernel::unlessHeld(Value held, const Extent &mark, function_ref<void()> fill) {
  Value wanted = valueOf(mark);
  when(arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, load(held, getI64Type()), wanted),
       [&] {
         store(held, wanted);
         fill();
       });
}

void Kernel::forLanes(const Extent &count, int64_t width,
                      function_ref<void(const Extent &, const Lanes &)> body) {
  Extent whole = floorDiv(count, width);
  loop(whole, [&](const Extent &step) { body(step * width, lanes(width)); });
  Extent done = whole * width;
  std::optional<int64_t> rest = (count - done).constant();
  if (!rest)
    loop(count - done, [&](const Extent &step) { body(done + step, lanes(1)); });
  else if (*rest > 0)
    body(done, lanes(*rest));
}

Value Kernel::reduceLanes(const Extent &count, int64_t width, TypedAttr identity,
                          function_ref<Value(Value, Value)> combine,
                          function_ref<Value(const Extent &, const Lanes &)> body) {
  // Wide steps keep several sums in flight; the rest goes by registers, then by what is left.
  Value sum = splat(identity, width);
  Extent done = 0;
  for (int64_t step : {width, std::min(width, lanesOf(identity.getType())), int64_t{1}}) {
    std::optional<int64_t> rest = (count - done).constant();
    if (step == 1 && rest > 1) {
      Value tail = body(done, lanes(*rest));
      tail = shuffle(tail, splat(identity, *rest), widthOf(sum),
                     [&](int64_t lane) { return std::min(lane, *rest); });
      return foldHalves(combine(sum, tail), 1, combine);
    }
    if (step == width && done != 0)
      continue;
    Extent steps = floorDiv(count, step) - floorDiv(done, step);
    sum = loop(steps, foldHalves(sum, step, combine), [&](const Extent &index, ValueRange carried) {
      return Values{combine(carried[0], body(done + index * step, lanes(step)))};
    })[0];
    done += steps * step;
  }
  return sum;
}

Value Kernel::foldHalves(Value vector, int64_t count, function_ref<Value(Value, Value)> combine) {
  for (int64_t half = widthOf(vector) / 2; half >= count; half /= 2) {
    Value upper = pickLanes(vector, half, half);
    vector = combine(firstLanes(vector, half), upper);
  }
  return vector;
}

Value Kernel::shuffle(Value a, Value b, int64_t count, function_ref<int64_t(int64_t)> pick) {
  return vector::ShuffleOp::create(*this, a, b, llvm::map_to_vector(llvm::seq(count), pick));
}

Emitter::Values Kernel::transposeSquare(Values rows) {
  auto size = static_cast<int64_t>(rows.size());
  // Each round swaps one bit of the row's number with that bit of the lane's.
  for (int64_t bit = 1; bit < size; bit *= 2) {
    auto lower = llvm::map_to_vector(
        llvm::seq(size), [&](int64_t lane) { return lane & bit ? size + lane - bit : lane; });
    auto upper = llvm::map_to_vector(lower, [&](int64_t lane) { return lane + bit; });
    for (int64_t row : llvm::seq(size)) {
      if (row & bit)
        continue;
      Value first = rows[row];
      rows[row] = vector::ShuffleOp::create(*this, first, rows[row + bit], lower);
      rows[row + bit] = vector::ShuffleOp::create(*this, first, rows[row + bit], upper);
    }
  }
  return rows;
}

Value Kernel::toCarry(Value vector) {
  int64_t count = widthOf(vector);
  if (carriedLanes(count) == count)
    return vector;
  return shuffle(vector, splat(0, getElementTypeOrSelf(vector), count), carriedLanes(count),
                 [&](int64_t lane) { return std::min(lane, count); });
}

Value Kernel::zeroUnless(Value condition, Value vector) {
  // A select on a scalar would become a branch.
  auto type = cast<VectorType>(vector.getType());
  Type bits = getIntegerType(type.getElementTypeBitWidth());
  Value mask = broadcast(arith::ExtSIOp::create(*this, bits, condition), widthOf(vector));
  Value kept =
      arith::AndIOp::create(*this, arith::BitcastOp::create(*this, mask.getType(), vector), mask);
  return arith::BitcastOp::create(*this, type, kept);
}

void Kernel::prefetch(Value address, Cache cache, bool forWriting) {
  LLVM::Prefetch::create(*this, address, forWriting, /*hint=*/static_cast<uint32_t>(cache),
                         /*cache=*/1);
}

Value Kernel::callIntrinsic(StringRef name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name), operands).getResult(0);
}

Value Kernel::assemble(StringRef code, StringRef constraints, Type result, ValueRange operands) {
  return LLVM::InlineAsmOp::create(*this, result, operands, code, constraints,
                                   /*has_side_effects=*/false, /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Value Kernel::readIf(Value guard, const Buffer &buffer, int64_t count) {
  Value zeros = LLVM::AddressOfOp::create(*this, zeroPage(*this));
  return read({LLVM::SelectOp::create(*this, guard, buffer.base, zeros), buffer.element}, 0, count);
}

Value Kernel::readMasked(Value guards, const Buffer &tensor, const Extent &offset, Value shift) {
  if (tensor.element.isInteger(1))
    return {};
  Value zeros = splat(0, tensor.element, widthOf(guards));
  return LLVM::MaskedLoadOp::create(*this, zeros.getType(),
                                    shifted(advanced(tensor, offset), shift).base, guards, zeros,
                                    /*alignment=*/1);
}

std::pair<Buffer, Extent> Kernel::locate(Value map, ArrayRef<Extent> indices) {
  auto load = cast<LoadOp>(map.getDefiningOp<MapOp>().getBody()->front());
  return {input(load.getTensor()), load.getOffset().at(indices)};
}

int64_t Kernel::costOf(Value map) {
  constexpr int64_t polynomial = 16;
  MapOp op = map.getDefiningOp<MapOp>();
  size_t rank = op.getType().getRank();
  int64_t cost = 1;
  for (Operation &step : op.getBody()->without_terminator()) {
    auto load = dyn_cast<LoadOp>(step);
    std::optional<Extent> stride = load ? load.getOffset().strideOf(Extent::index(rank - 1)) : 0;
    bool scatters = stride && provablyLess(1, *stride);
    bool isFunction = isa<math::MathDialect>(step.getDialect()) &&
                      !isa<math::RoundEvenOp, math::FloorOp, math::CeilOp, math::AbsFOp>(step);
    if (scatters || isFunction || isa<arith::RemFOp>(step))
      cost += polynomial;
    else if (!isa<arith::ConstantOp, arith::CmpFOp>(step))
      ++cost;
  }
  return cost;
}

} // namespace ingot::cpu
