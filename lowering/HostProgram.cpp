// The code that runs on the calling thread: it checks extents, finds each tensor its memory,
// follows branches and loops, and launches the kernels.
#include "lowering/HostEmitter.h"
#include "lowering/MemoryPlan.h"
#include "lowering/ProgramBuilder.h"
#include "lowering/Signature.h"
#include "runtime/ingot.h"

#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;

namespace ingot {
namespace {

using IntegerTest = arith::CmpIPredicate;
using Values = Emitter::Values;

/// What the `plan` and `run` functions of an entry both work from.
struct Entry {
  func::FuncOp function;
  EntryInfo info;
  unsigned number = 0;
  llvm::StringSet<> dimensions;
  Tuning tuning;
  /// What `run` leaves for `plan` to do, since the caller's dimensions settle it.
  SmallVector<RequireOp> earlyChecks;
  Shape scratchSizes;
};

class RunFunction {
public:
  RunFunction(Entry &entry, const MemoryPlan &memory, ProgramBuilder &builder)
      : entry(entry), memory(memory), builder(builder),
        e(builder.lowered, "ingot_run_" + Twine(entry.number), 6, entry.info.dimensions),
        slotOffsets(e.layOutArena(memory.slots())), badIndex(e.slots(e.valueOf(0))),
        launchArguments(e.allocateSlots(0)) {}

  LogicalResult emit() {
    Block &body = entry.function.front();
    for (BlockArgument input : body.getArguments())
      addresses[input] = pointerIn(e.argument(2), input.getArgNumber());
    if (failed(emitBlock(body)))
      return failure();
    for (OpOperand &output : body.getTerminator()->getOpOperands())
      emitOutput(output.get(), output.getOperandNumber());
    e.returnSuccess();
    // All launches share one block of arguments, so that the stack stays small.
    launchArguments.replaceAllUsesWith(e.allocateSlots(mostArguments));
    return success();
  }

private:
  Value pointerIn(Value array, int64_t position) {
    return e.load(e.advance(array, position * 8), e.pointerType());
  }

  Value growable(Value number, const Extent &bytes) {
    Value pointer = e.callService("ingot_rt_buffer", e.pointerType(), {number, e.valueOf(bytes)});
    Value null = LLVM::ZeroOp::create(e, e.pointerType());
    e.returnIf(LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::eq, pointer, null),
               [&] { return e.int32(INGOT_OUT_OF_MEMORY); });
    return pointer;
  }

  Value copyToGrowable(Value number, Value tensor) {
    Value pointer = growable(number, bytesOf(tensor.getType()));
    e.copy(pointer, addresses.at(tensor), bytesOf(tensor.getType()));
    return pointer;
  }

  Value allocate(Value tensor, const Extent &bytes) {
    Storage storage = memory.storageOf(tensor);
    if (storage.kind == Storage::Slot)
      return e.advance(e.argument(4), slotOffsets[storage.number]);
    if (storage.kind == Storage::Output)
      return pointerIn(e.argument(3), storage.number);
    return growable(e.int32(storage.number), bytes);
  }

  Value mutableParameter(StringRef symbol) {
    return e.callService("ingot_rt_parameter", e.pointerType(),
                         e.int32(builder.mutableNumber(symbol)));
  }

  Value isTrue(Value tensor) {
    Value byte = e.load(addresses.at(tensor), e.getI8Type());
    return arith::CmpIOp::create(e, IntegerTest::ne, byte,
                                 arith::ConstantOp::create(e, e.getI8IntegerAttr(0)));
  }

  LogicalResult emitBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      LogicalResult status =
          llvm::TypeSwitch<Operation *, LogicalResult>(&op)
              .Case<GroupOp, ViewOp, ConstantOp, ParameterOp, SetParameterOp, RequireOp,
                    BindDimensionOp, IfOp, WhileOp>([&](auto known) { return emit(known); })
              .Default([](Operation *other) { return other->emitOpError("cannot be compiled"); });
      if (failed(status))
        return failure();
    }
    return success();
  }

  LogicalResult emit(ViewOp view) {
    Value address = e.advance(addresses.at(view.getInput()),
                              view.getOffset() * bytesPerElement(elementOf(view)));
    addresses[view] = address;
    return success();
  }

  LogicalResult emit(ConstantOp constant) {
    auto value = dyn_cast<DenseIntOrFPElementsAttr>(constant.getValue());
    if (!value)
      return constant.emitOpError("must hold dense numbers");
    std::string bytes;
    int64_t size = bytesPerElement(elementOf(constant));
    for (Attribute element : value.getValues<Attribute>()) {
      auto number = dyn_cast<FloatAttr>(element);
      APInt bits =
          number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(element).getValue();
      for (int64_t byte : llvm::seq(size))
        bytes.push_back(static_cast<char>(bits.getZExtValue() >> (8 * byte)));
    }
    addresses[constant] = e.constantBytes(bytes);
    return success();
  }

  LogicalResult emit(ParameterOp read) {
    if (read.getIsMutable()) {
      Extent bytes = bytesOf(read.getType());
      Value snapshot = allocate(read, bytes);
      e.copy(snapshot, mutableParameter(read.getSymbol()), bytes);
      addresses[read] = snapshot;
      return success();
    }
    FailureOr<int64_t> position = builder.weightPosition(read.getSymbol());
    if (succeeded(position))
      addresses[read] = e.advance(e.argument(5), *position);
    return position;
  }

  LogicalResult emit(SetParameterOp write) {
    e.copy(mutableParameter(write.getSymbol()), addresses.at(write.getValue()),
           bytesOf(write.getValue().getType()));
    return success();
  }

  LogicalResult emit(RequireOp check) {
    if (check->getParentOp() == entry.function && usesOnly(check.getZero(), entry.dimensions))
      entry.earlyChecks.push_back(check);
    else
      e.require(check.getZero(), check.getLoc(), check.getMessage());
    return success();
  }

  LogicalResult emit(BindDimensionOp op) {
    Value size = e.load(addresses.at(op.getValue()), e.getI64Type());
    e.bind(op.getDimension(), size);
    e.failIf(arith::CmpIOp::create(e, IntegerTest::ugt, size, e.valueOf(maxDimension)),
             INGOT_INVALID_DATA, op.getLoc(), "a size is negative or too large",
             Extent::dimension(op.getDimension()));
    return success();
  }

  void reserveScratch(const Extent &bytes) {
    if (usesOnly(bytes, entry.dimensions)) {
      if (!llvm::is_contained(entry.scratchSizes, bytes))
        entry.scratchSizes.push_back(bytes);
      return;
    }
    Value status = e.callService("ingot_rt_scratch", e.getI32Type(), e.valueOf(bytes));
    e.returnIf(arith::CmpIOp::create(e, IntegerTest::ne, status, e.int32(INGOT_OK)),
               [&] { return status; });
  }

  Value recordStep(GroupOp group, const cpu::Launch &launch) {
    Extent bytes = bytesOf(group.epilogue().getType());
    for (Value input : group.getInputs())
      bytes += bytesOf(input.getType());
    builder.program.steps.push_back(
        {entry.number, launch.kernel, launch.description, sourceNodes(group.getLoc()),
         entry.tuning.typical(launch.flops), entry.tuning.typical(bytes)});
    return e.int32(static_cast<int64_t>(builder.program.steps.size()) - 1);
  }

  LogicalResult emit(GroupOp group) {
    Value result =
        group.getInto() ? addresses.at(group.getInto()) : allocate(group, bytesOf(group.getType()));
    addresses[group] = result;
    Extent elements = product(shapeOf(group.epilogue().getType()));
    if (elements == 0)
      return success();
    FailureOr<cpu::Launch> launch = builder.kernelFor(group, entry.tuning);
    if (failed(launch))
      return failure();
    reserveScratch(launch->scratchBytes);

    Values arguments;
    for (Value input : group.getInputs())
      arguments.push_back(addresses.at(input));
    arguments.append({result, badIndex});
    for (const std::string &name : launch->dimensions)
      arguments.push_back(e.valueOf(Extent::dimension(name)));
    for (auto [position, value] : llvm::enumerate(arguments))
      e.store(e.advance(launchArguments, position * 8), value);
    mostArguments = std::max(mostArguments, arguments.size());

    // A kernel may count on having at least one element to compute.
    Value tasks = e.valueOf(launch->tasks);
    if (!elements.isConstant())
      tasks = arith::SelectOp::create(e, e.isLess(0, elements), tasks, e.valueOf(0));
    e.callService("ingot_rt_launch", {},
                  {LLVM::AddressOfOp::create(e, e.pointerType(), launch->kernel), launchArguments,
                   tasks, recordStep(group, *launch)});
    if (launch->checksIndices)
      e.failIf(
          arith::CmpIOp::create(e, IntegerTest::ne, e.load(badIndex, e.getI64Type()), e.valueOf(0)),
          INGOT_INVALID_DATA, group.getLoc(), "an index is out of range");
    return success();
  }

  // Tensors cross the edge of a branch or loop as block arguments: each one's address, and then its
  // extents. The receiving side binds the dimensions that are new, and checks the other extents.

  SmallVector<Type> crossingTypes(ValueRange tensors) {
    SmallVector<Type> types;
    for (Value tensor : tensors) {
      types.push_back(e.pointerType());
      types.append(rankOf(tensor), e.getI64Type());
    }
    return types;
  }

  void send(Values &crossing, Value address, Value tensor) {
    crossing.push_back(address);
    for (const Extent &extent : shapeOf(tensor))
      crossing.push_back(e.valueOf(extent));
  }

  void checkExtent(Value actual, const Extent &declared, Location loc) {
    e.failIf(arith::CmpIOp::create(e, IntegerTest::ne, actual, e.valueOf(declared)),
             INGOT_INVALID_SHAPE, loc,
             "a value that a branch or loop hands on must have the extent " + declared.str(),
             declared);
  }

  void receive(ValueRange tensors, ValueRange crossing, Location loc) {
    SmallVector<std::pair<Value, Extent>> expected;
    for (Value tensor : tensors) {
      addresses[tensor] = crossing.front();
      for (auto [extent, actual] : llvm::zip(shapeOf(tensor), crossing.drop_front())) {
        if (std::optional<StringRef> name = extent.asDimension(); name && !e.isBound(*name))
          e.bind(*name, actual);
        else
          expected.emplace_back(actual, extent);
      }
      crossing = crossing.drop_front(rankOf(tensor) + 1);
    }
    for (const auto &[actual, extent] : expected)
      checkExtent(actual, extent, loc);
  }

  LogicalResult emit(IfOp op) {
    std::array branches{e.addBlock(), e.addBlock()};
    Block *after = e.addBlock(crossingTypes(op.getResults()));
    LLVM::CondBrOp::create(e, isTrue(op.getCondition()), branches[0], branches[1]);
    for (auto [block, region] : llvm::zip(branches, op->getRegions())) {
      Emitter::Scope scope(e);
      e.setInsertionPointToEnd(block);
      if (failed(emitBlock(region.front())))
        return failure();
      Values crossing;
      for (auto [value, result] :
           llvm::zip(region.front().getTerminator()->getOperands(), op.getResults())) {
        Extent bytes = bytesOf(value.getType());
        if (memory.storageOf(result).kind != Storage::Growable)
          for (auto [actual, declared] : llvm::zip(shapeOf(value), shapeOf(result)))
            if (actual != declared)
              checkExtent(e.valueOf(actual), declared, op.getLoc());
        Value address = allocate(result, bytes);
        e.copy(address, addresses.at(value), bytes);
        send(crossing, address, value);
      }
      LLVM::BrOp::create(e, crossing, after);
    }
    e.setInsertionPointToEnd(after);
    receive(op.getResults(), after->getArguments(), op.getLoc());
    return success();
  }

  /// Each carried value has two buffers that take turns, so a round never writes what it reads.
  LogicalResult emit(WhileOp op) {
    int64_t firstBuffer = builder.program.growableBuffers;
    builder.program.growableBuffers += 2 * op.getNumResults();
    SmallVector<Type> types{e.getI1Type(), e.getI32Type()};
    types.append(crossingTypes(op.getResults()));
    Block *test = e.addBlock(types);
    auto goToTest = [&](Value condition, Value turn, ValueRange carried) {
      Values crossing{isTrue(condition), turn};
      for (auto [position, value] : llvm::enumerate(carried)) {
        Value number = arith::AddIOp::create(e, e.int32(firstBuffer + (2 * position)), turn);
        send(crossing, copyToGrowable(number, value), value);
      }
      LLVM::BrOp::create(e, crossing, test);
    };
    goToTest(op.getCondition(), e.int32(0), op.getInitial());

    Block *body = e.addBlock();
    Block *after = e.addBlock();
    ValueRange crossing = test->getArguments().drop_front(2);
    e.setInsertionPointToEnd(test);
    LLVM::CondBrOp::create(e, test->getArgument(0), body, after);
    {
      Emitter::Scope scope(e);
      e.setInsertionPointToEnd(body);
      receive(op.getBody()->getArguments(), crossing, op.getLoc());
      if (failed(emitBlock(*op.getBody())))
        return failure();
      ValueRange yielded = op.getBody()->getTerminator()->getOperands();
      goToTest(yielded.front(), arith::XOrIOp::create(e, test->getArgument(1), e.int32(1)),
               yielded.drop_front());
    }
    e.setInsertionPointToEnd(after);
    receive(op.getResults(), crossing, op.getLoc());
    return success();
  }

  void emitOutput(Value tensor, unsigned number) {
    if (memory.writesOutput(number))
      return;
    Value slot = pointerIn(e.argument(3), number);
    if (!entry.info.outputs[number].ownedByInstance)
      return e.copy(slot, addresses.at(tensor), bytesOf(tensor.getType()));
    Value data = copyToGrowable(e.int32(builder.program.growableBuffers++), tensor);
    e.store(e.advance(slot, offsetof(ingot_tensor, data)), data);
    e.store(e.advance(slot, offsetof(ingot_tensor, rank)), e.valueOf(rankOf(tensor)));
    for (auto [axis, extent] : llvm::enumerate(shapeOf(tensor)))
      e.store(e.advance(slot, offsetof(ingot_tensor, shape) + (axis * 8)), e.valueOf(extent));
  }

  Entry &entry;
  const MemoryPlan &memory;
  ProgramBuilder &builder;
  HostEmitter e;
  Values slotOffsets;
  Value badIndex;
  Value launchArguments;
  size_t mostArguments = 0;
  llvm::DenseMap<Value, Value> addresses;
};

void emitPlanFunction(Entry &entry, const MemoryPlan &memory, ModuleOp module) {
  HostEmitter e(module, "ingot_plan_" + Twine(entry.number), 3, entry.info.dimensions);
  e.watchForOverflow();
  Values plan{e.layOutArena(memory.slots()).back(), e.largestOf(entry.scratchSizes)};
  for (Type type : entry.function.getArgumentTypes())
    e.valueOf(bytesOf(type));
  for (Type type : entry.function.getResultTypes()) {
    Shape shape = shapeOf(type);
    for (const Extent &extent : shape)
      plan.push_back(e.valueOf(usesOnly(extent, entry.dimensions) ? extent : -1));
    if (usesOnly(shape, entry.dimensions))
      e.valueOf(bytesOf(type));
  }
  Shape all;
  for (const DimensionInfo &dimension : entry.info.dimensions)
    all.push_back(Extent::dimension(dimension.name));
  if (!all.empty())
    e.failIf(e.overflowed(), INGOT_INVALID_SHAPE, e.getLoc(), "a tensor's size overflows", all);

  std::set<Extent, Extent::Order> checked;
  for (RequireOp check : entry.earlyChecks)
    if (checked.insert(check.getZero()).second)
      e.require(check.getZero(), check.getLoc(), check.getMessage());
  for (auto [position, value] : llvm::enumerate(plan))
    e.store(e.advance(e.argument(2), position * 8), value);
  e.returnSuccess();
}

int64_t largestTypical(ArrayRef<Extent> sizes, const Tuning &tuning) {
  int64_t largest = 0;
  for (const Extent &size : sizes)
    largest = std::max(largest, tuning.typical(roundUp(size, 64)));
  return largest;
}

} // namespace

LogicalResult lowerEntry(func::FuncOp function, ProgramBuilder &builder) {
  FailureOr<EntryInfo> info = describeEntry(function);
  if (failed(info))
    return failure();
  Entry entry{function, *info, static_cast<unsigned>(builder.program.entries.size())};
  for (const DimensionInfo &dimension : info->dimensions) {
    entry.dimensions.insert(dimension.name);
    entry.tuning.set(dimension.name, dimension.opt);
  }
  MemoryPlan memory(function, entry.dimensions, entry.tuning, builder.program.growableBuffers);
  if (failed(RunFunction(entry, memory, builder).emit()))
    return failure();
  emitPlanFunction(entry, memory, builder.lowered);

  for (const Shape &sizes : memory.slots())
    entry.info.arenaBytes += largestTypical(sizes, entry.tuning);
  entry.info.scratchBytes = largestTypical(entry.scratchSizes, entry.tuning);
  builder.program.entries.push_back(entry.info);
  return success();
}

} // namespace ingot
