#include "lowering/cuda/Kernel.h"

#include "lowering/ScalarOps.h"
#include "runtime/cuda/table.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace ingot::cuda {
namespace {

constexpr unsigned globalSpace = 1;
constexpr unsigned sharedSpace = 3;

Block &addFunction(Operation *gpuModule, StringRef name) {
  auto b = OpBuilder::atBlockEnd(&gpuModule->getRegion(0).front());
  auto function = gpu::GPUFuncOp::create(b, b.getUnknownLoc(), name, b.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  return function.getBody().front();
}

} // namespace

int64_t alignmentOf(Value tensor) {
  int64_t alignment = INGOT_CUDA_ALIGNMENT;
  for (; auto view = tensor.getDefiningOp<ViewOp>(); tensor = view.getInput())
    alignment = largestFactor(view.getOffset() * bytesPerElement(elementOf(view)), alignment);
  // A loop's value takes turns between two places, one right after the other.
  auto argument = dyn_cast<BlockArgument>(tensor);
  if (isa<WhileOp>(argument ? argument.getOwner()->getParentOp() : tensor.getDefiningOp()))
    return largestFactor(bytesOf(tensor.getType()), alignment);
  return alignment;
}

Kernel::Kernel(Operation *gpuModule, GroupOp group, StringRef name, const Tuning &tuning)
    : Kernel(addFunction(gpuModule, name), group, name, tuning) {}

Kernel::Kernel(Block &entry, GroupOp group, StringRef name, const Tuning &tuning)
    : KernelBuilder(group, entry, name, tuning, /*hasFma=*/true), entry(entry) {
  for (size_t i = 0; group && i < group.getInputs().size() + 2; ++i)
    addPointerArgument();
}

GpuKernelInfo Kernel::close() {
  gpu::ReturnOp::create(*this);
  auto function = cast<gpu::GPUFuncOp>(entry.getParentOp());
  function.setFunctionType(getFunctionType(entry.getArgumentTypes(), {}));
  function.setKnownBlockSizeAttr(getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  // Otherwise ptxas spills a few registers wherever one more block then fits on a processor.
  function->setAttr("nvvm.minctasm", getI32IntegerAttr(1));
  for (size_t i = 0; group && i <= group.getInputs().size(); ++i) {
    function.setArgAttr(i, LLVM::LLVMDialect::getNoAliasAttrName(), getUnitAttr());
    if (i < group.getInputs().size())
      function.setArgAttr(i, LLVM::LLVMDialect::getReadonlyAttrName(), getUnitAttr());
  }
  if (shared)
    shared.setGlobalType(LLVM::LLVMArrayType::get(getI8Type(), sharedBytes));
  return {launch.kernel, threads, entry.getNumArguments()};
}

Value Kernel::addPointerArgument() {
  return entry.addArgument(LLVM::LLVMPointerType::get(getContext(), globalSpace), getLoc());
}

Value Kernel::addIntegerArgument() { return entry.addArgument(getI64Type(), getLoc()); }

Buffer Kernel::input(Value tensor) {
  unsigned number = cast<BlockArgument>(tensor).getArgNumber();
  return {entry.getArgument(number), elementOf(tensor), alignmentOf(group.getInputs()[number])};
}

Buffer Kernel::result() {
  return {entry.getArgument(group.getInputs().size()), elementOf(group), INGOT_CUDA_ALIGNMENT};
}

void Kernel::raiseFlag() { store(entry.getArgument(group.getInputs().size() + 1), valueOf(1), 8); }

Value Kernel::fetchDimension(StringRef name) {
  size_t position = llvm::find(launch.dimensions, name) - launch.dimensions.begin();
  if (position == launch.dimensions.size()) {
    launch.dimensions.push_back(name.str());
    addIntegerArgument();
  }
  // Knowing its range, LLVM keeps much of the arithmetic in 32 bits.
  Value value = entry.getArgument(group.getInputs().size() + 2 + position);
  return arith::AndIOp::create(*this, value, valueOf(maxDimension));
}

/// A GPU has no instruction that divides, and its routine for 64 bits is several times as long.
Value Kernel::divide(Value a, Value b, bool isSmall) {
  if (!isSmall)
    return Emitter::divide(a, b, isSmall);
  Value dividend = arith::TruncIOp::create(*this, getI32Type(), a);
  Value divisor = arith::TruncIOp::create(*this, getI32Type(), b);
  return arith::ExtUIOp::create(*this, getI64Type(), Emitter::divide(dividend, divisor, isSmall));
}

Value Kernel::readIf(Value guard, const Buffer &buffer, int64_t count) {
  return choose(
      guard, vectorOf(buffer.element, count), [&] { return read(buffer, 0, count); },
      [&] { return splat(0, buffer.element, count); });
}

Extent Kernel::setThreads(int64_t threadCount, std::optional<int64_t> blocks) {
  auto indexOf = [&](Value id, int64_t limit) {
    return indexFor(arith::IndexCastUIOp::create(*this, getI64Type(), id), limit);
  };
  threads = threadCount;
  int64_t most = std::min(blocks.value_or(maxDimension), maxDimension);
  Extent block =
      most == 1
          ? Extent(0)
          : indexOf(gpu::BlockIdOp::create(*this, gpu::Dimension::x, getIndexAttr(most)), most);
  thread = indexOf(gpu::ThreadIdOp::create(*this, gpu::Dimension::x), threads);
  return block;
}

std::pair<Extent, Extent> Kernel::anyBlocks(int64_t threadCount) {
  Extent block = setThreads(threadCount, std::nullopt);
  Value count = gpu::GridDimOp::create(*this, gpu::Dimension::x);
  return {block, indexFor(arith::IndexCastUIOp::create(*this, getI64Type(), count))};
}

Shape Kernel::pointAt(const Extent &position, ArrayRef<Extent> counts) {
  Shape point = delinearize(position, counts);
  for (auto [index, count] : llvm::zip(point, counts))
    index = count == 1 ? Extent(0) : let(index, count);
  return point;
}

Shape Kernel::splitIntoBlocks(ArrayRef<Extent> counts, int64_t threadCount) {
  launch.tasks = product(counts);
  return pointAt(setThreads(threadCount, launch.tasks.constant()), counts);
}

void Kernel::splitIntoThreads(ArrayRef<Extent> counts, function_ref<void(const Shape &)> body) {
  Extent total = product(counts);
  int64_t count = std::min<int64_t>(
      llvm::alignTo(total.constant().value_or(usualThreads), warpSize), usualThreads);
  Extent block = splitIntoBlocks(ceilDiv(total, count), count)[0];
  Extent position = block * count + thread;
  whenLess(position, total, [&] { body(pointAt(let(position, total), counts)); });
}

Extent Kernel::clamp(const Extent &index, const Extent &count) {
  if (count == 1)
    return 0;
  return provablyLess(index, count) ? index : indexFor(valueOf(minOf(index, count - 1)), count);
}

void Kernel::whenLess(const Extent &index, const Extent &count, function_ref<void()> body) {
  if (provablyLess(index, count))
    body();
  else if (!provablyAtMost(count, index))
    when(isLess(index, count), body);
}

Value Kernel::fillUnlessLess(const Extent &index, const Extent &count, Value vector,
                             TypedAttr filler) {
  if (provablyLess(index, count))
    return vector;
  Value other = splat(filler, widthOf(vector));
  return arith::SelectOp::create(*this, isLess(index, count), vector, other);
}

int64_t Kernel::vectorWidth(Value map, size_t axis, int64_t most) {
  Shape shape = shapeOf(map);
  for (int64_t width = largestFactor(shape[axis], most); width > 1; width /= 2) {
    Shape indices = indicesOf(shape);
    Extent lane = Extent::index(shape.size(), width);
    indices[axis] = Extent::index(axis, floorDiv(shape[axis], width)) * width + lane;
    if (llvm::all_of(map.getDefiningOp<MapOp>().getOps<LoadOp>(), [&](LoadOp load) {
          std::optional<Extent> stride = load.getOffset().at(indices).strideOf(lane);
          return stride && provablyAtMost(0, *stride) && provablyAtMost(*stride, 1);
        }))
      return width;
  }
  return 1;
}

LoadOp Kernel::mainLoadOf(Value map) {
  auto loads = map.getDefiningOp<MapOp>().getOps<LoadOp>();
  auto sizeOf = [&](LoadOp load) { return typical(bytesOf(load.getTensor().getType())); };
  auto largest =
      llvm::max_element(loads, [&](LoadOp a, LoadOp b) { return sizeOf(a) < sizeOf(b); });
  return largest == loads.end() ? LoadOp() : *largest;
}

int64_t Kernel::distanceAlong(Value map, size_t axis) {
  LoadOp largest = mainLoadOf(map);
  if (!largest || shapeOf(map)[axis] == 1)
    return std::numeric_limits<int64_t>::max();
  Shape first(rankOf(map), 0);
  Shape second = first;
  second[axis] = 1;
  Extent distance = largest.getOffset().at(second) - largest.getOffset().at(first);
  return typical(maxOf(distance, -distance));
}

Buffer Kernel::allocateShared(int64_t count, Type element) {
  if (!shared) {
    InsertionGuard restore(*this);
    setInsertionPoint(entry.getParentOp());
    shared =
        LLVM::GlobalOp::create(*this, getI8Type(), /*isConstant=*/false, LLVM::Linkage::Internal,
                               launch.kernel + "_shared", Attribute(), widestAccess, sharedSpace);
  }
  Value base = advance(LLVM::AddressOfOp::create(*this, shared), sharedInUse);
  sharedInUse +=
      static_cast<int64_t>(llvm::alignTo(count * bytesPerElement(element), widestAccess));
  sharedBytes = std::max(sharedBytes, sharedInUse);
  return {base, element, widestAccess};
}

void Kernel::barrier() { gpu::BarrierOp::create(*this); }

Value Kernel::lane(Value vector, int64_t number) {
  return widthOf(vector) == 1 ? vector : pickLanes(vector, number, 1);
}

/// The instruction moves 32 bits.
Value Kernel::shuffle(Value vector, function_ref<Value(Value)> shuffleWord) {
  auto type = cast<VectorType>(vector.getType());
  Type element = type.getElementType();
  Type bits = getIntegerType(element.getIntOrFloatBitWidth());
  Type i32 = getI32Type();
  auto shuffleLow = [&](Value whole) {
    Type word = getIntegerType(32, /*isSigned=*/false);
    return emitCast(*this, shuffleWord(emitCast(*this, whole, bits, i32)), word, bits);
  };
  Values elements;
  for (int64_t i : llvm::seq(type.getNumElements())) {
    Value whole = createOrFold<arith::BitcastOp>(bits, vector::ExtractOp::create(*this, vector, i));
    Value moved = shuffleLow(whole);
    if (bits.isInteger(64)) {
      Value high = shuffleLow(arith::ShRUIOp::create(*this, whole, valueOf(32)));
      moved = arith::OrIOp::create(*this, moved, arith::ShLIOp::create(*this, high, valueOf(32)));
    }
    elements.push_back(createOrFold<arith::BitcastOp>(element, moved));
  }
  return vector::FromElementsOp::create(*this, type, elements);
}

Value Kernel::shuffleAcross(Value vector, int64_t mask) {
  return shuffle(vector, [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, mask, warpSize, gpu::ShuffleMode::XOR).getResult(0);
  });
}

Value Kernel::shuffleUp(Value vector, int64_t distance) {
  return shuffle(vector, [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, distance, warpSize, gpu::ShuffleMode::UP)
        .getResult(0);
  });
}

Value Kernel::shuffleFromLast(Value vector) {
  return shuffle(vector, [&](Value word) {
    return gpu::ShuffleOp::create(*this, word, warpSize - 1, warpSize, gpu::ShuffleMode::IDX)
        .getResult(0);
  });
}

} // namespace ingot::cuda
