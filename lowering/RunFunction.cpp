#include "lowering/RunFunction.h"

#include "lowering/Signature.h"
#include "lowering/States.h"
#include "runtime/ingot.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot {

RunFunction::RunFunction(Entry &entry, const MemoryPlan &memory, ProgramBuilder &builder)
    : entry(entry), memory(memory), builder(builder),
      e(builder.lowered, "ingot_run_" + Twine(entry.number), 6, entry.info.dimensions),
      badIndex(e.allocateSlots(1)), launchArguments(e.allocateSlots(0)) {
  e.store(badIndex, e.valueOf(0));
  bindStateDimensions(e, entry, builder);
  slotOffsets = e.layOutArena(memory.slots());
}

LogicalResult RunFunction::emit() {
  Block &body = entry.function.front();
  for (BlockArgument input : body.getArguments()) {
    Value address = addresses[input] = pointerIn(e.argument(2), input.getArgNumber());
    address.getDefiningOp<LLVM::LoadOp>().setInvariant(true);
  }
  if (failed(emitBlock(body)))
    return failure();
  for (OpOperand &output : body.getTerminator()->getOpOperands())
    emitOutput(output.get(), output.getOperandNumber());
  e.returnSuccess();
  // All launches share one block of arguments, so that the stack stays small.
  launchArguments.replaceAllUsesWith(e.allocateSlots(mostArguments));
  return success();
}

Value RunFunction::pointerIn(Value array, int64_t position) {
  return e.load(e.advance(array, position * 8), e.pointerType());
}

/// The plan never sees sizes that come from data, and their products could wrap around. The same
/// sum in floats shows that.
static void failIfWrapped(HostEmitter &e, const Extent &extent, Location loc) {
  Shape sums{extent};
  extent.walk([&](const Atom &atom) {
    if (!atom.isSymbol())
      llvm::append_range(sums, atom.operands);
  });
  auto real = [&](const Extent &x) -> Value {
    return arith::SIToFPOp::create(e, e.getF64Type(), e.valueOf(x));
  };
  for (const Extent &sum : sums) {
    if (sum.isConstant() || sum.terms().front().factors.size() < 2)
      continue;
    Value lost = real(-sum);
    for (const Extent::Term &term : sum.terms()) {
      Value part = real(term.coefficient);
      for (const auto &factor : term.factors)
        part = arith::MulFOp::create(e, part, real(Extent(*factor)));
      lost = arith::AddFOp::create(e, lost, part);
    }
    Value tooFar = arith::CmpFOp::create(e, arith::CmpFPredicate::OGT,
                                         math::AbsFOp::create(e, lost), real(int64_t{1} << 62));
    e.failIf(tooFar, INGOT_OUT_OF_MEMORY, loc, "the extents are too large for memory", sum);
  }
}

Value RunFunction::growable(Value number, const Extent &bytes, bool keepContents) {
  failIfWrapped(e, bytes, e.getUnknownLoc());
  return unlessNull(e.callService(keepContents ? "ingot_rt_extend" : "ingot_rt_buffer",
                                  e.pointerType(), {number, e.valueOf(bytes)}));
}

Value RunFunction::unlessNull(Value pointer) {
  Value null = LLVM::ZeroOp::create(e, e.pointerType());
  e.returnIf(LLVM::ICmpOp::create(e, LLVM::ICmpPredicate::eq, pointer, null),
             [&] { return e.int32(INGOT_OUT_OF_MEMORY); });
  return pointer;
}

Value RunFunction::copyToGrowable(Value number, Value tensor) {
  Value pointer = growable(number, bytesOf(tensor.getType()));
  copy(pointer, addresses.at(tensor), bytesOf(tensor.getType()));
  return pointer;
}

Value RunFunction::allocate(Value tensor, const Extent &bytes) {
  Storage storage = memory.storageOf(tensor);
  if (storage.kind == Storage::Slot)
    return e.advance(e.argument(4), slotOffsets[storage.number]);
  if (storage.kind == Storage::Output)
    return pointerIn(e.argument(3), storage.number);
  if (storage.kind == Storage::State) {
    failIfWrapped(e, bytes, e.getUnknownLoc());
    Value number = e.int32(builder.mutableNumber(storage.state));
    return unlessNull(
        e.callService("ingot_rt_spare_state", e.pointerType(), {number, e.valueOf(bytes)}));
  }
  return growable(e.int32(storage.number), bytes);
}

LogicalResult RunFunction::emitBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    LogicalResult status =
        llvm::TypeSwitch<Operation *, LogicalResult>(&op)
            .Case<GroupOp, ViewOp, ConstantOp, ParameterOp, SetParameterOp, AppendOp, RequireOp,
                  BindDimensionOp, CustomOp, IfOp, WhileOp>([&](auto known) { return emit(known); })
            .Default([](Operation *other) { return other->emitOpError("cannot be compiled"); });
    if (failed(status))
      return failure();
    e.releaseSlots();
  }
  return success();
}

LogicalResult RunFunction::emit(ViewOp view) {
  Value address =
      e.advance(addresses.at(view.getInput()), view.getOffset() * bytesPerElement(elementOf(view)));
  addresses[view] = address;
  return success();
}

std::string bytesIn(DenseIntOrFPElementsAttr value) {
  std::string bytes;
  int64_t size = bytesPerElement(value.getElementType());
  for (Attribute element : value.getValues<Attribute>()) {
    auto number = dyn_cast<FloatAttr>(element);
    APInt bits =
        number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(element).getValue();
    for (int64_t byte : llvm::seq(size))
      bytes.push_back(static_cast<char>(bits.getZExtValue() >> (8 * byte)));
  }
  return bytes;
}

LogicalResult RunFunction::emit(ConstantOp constant) {
  auto value = dyn_cast<DenseIntOrFPElementsAttr>(constant.getValue());
  if (!value)
    return constant.emitOpError("must hold dense numbers");
  std::string bytes = bytesIn(value);
  addresses[constant] = builder.program.gpu ? constantOnGpu(bytes) : e.constantBytes(bytes);
  return success();
}

LogicalResult RunFunction::emit(ParameterOp read) {
  if (read.getIsMutable()) {
    readState(read);
    return success();
  }
  if (builder.settables.contains(read.getSymbol())) {
    FailureOr<int64_t> slot = builder.settables.read(read.getSymbol());
    if (succeeded(slot))
      addresses[read] = e.callService("ingot_rt_settable", e.pointerType(), e.int32(*slot));
    return slot;
  }
  FailureOr<int64_t> position = builder.weightPosition(read.getSymbol());
  if (succeeded(position))
    addresses[read] = e.advance(e.argument(5), *position);
  return position;
}

LogicalResult RunFunction::emit(RequireOp check) {
  bool isPlanned = usesOnly(check.getZero(), entry.dimensions);
  if (!isPlanned)
    failIfWrapped(e, check.getZero(), check.getLoc());
  if (check->getParentOp() == entry.function && isPlanned)
    entry.earlyChecks.push_back(check);
  else
    e.require(check.getZero(), check.getLoc(), check.getMessage());
  return success();
}

LogicalResult RunFunction::emit(BindDimensionOp op) {
  Value size = e.load(onHost(op.getValue()), e.getI64Type());
  e.bind(op.getDimension(), size);
  e.failIf(arith::CmpIOp::create(e, IntegerTest::ugt, size, e.valueOf(maxDimension)),
           INGOT_INVALID_DATA, op.getLoc(), "a size is negative or too large",
           Extent::dimension(op.getDimension()));
  return success();
}

void RunFunction::reserveScratch(const Extent &bytes) {
  if (usesOnly(bytes, entry.dimensions)) {
    if (!llvm::is_contained(entry.scratchSizes, bytes))
      entry.scratchSizes.push_back(bytes);
    return;
  }
  e.tryService("ingot_rt_scratch", e.valueOf(bytes));
}

static Extent bytesTouchedBy(GroupOp group) {
  Extent bytes = bytesOf(group.epilogue().getType());
  for (Value input : group.getInputs())
    bytes += bytesOf(input.getType());
  return bytes;
}

/// Roughly the nanoseconds that a fast core takes.
static Value effortOf(HostEmitter &e, GroupOp group, const Launch &launch) {
  constexpr int64_t flopsPerNanosecond = 128;
  constexpr int64_t bytesPerNanosecond = 64;
  auto over = [&](const Extent &amount, int64_t rate) {
    return e.createOrFold<arith::DivUIOp>(e.valueOf(amount), e.valueOf(rate));
  };
  return e.createOrFold<arith::MaxUIOp>(over(launch.flops, flopsPerNanosecond),
                                        over(bytesTouchedBy(group), bytesPerNanosecond));
}

Value RunFunction::recordStep(GroupOp group, const Launch &launch) {
  builder.program.steps.push_back({entry.number, launch.kernel, launch.description,
                                   sourceNodes(group.getLoc()), entry.tuning.typical(launch.flops),
                                   entry.tuning.typical(bytesTouchedBy(group))});
  return e.int32(static_cast<int64_t>(builder.program.steps.size()) - 1);
}

LogicalResult RunFunction::emit(GroupOp group) {
  Value result =
      group.getInto() ? addresses.at(group.getInto()) : allocate(group, bytesOf(group.getType()));
  addresses[group] = result;
  if (product(shapeOf(group.epilogue().getType())) == 0)
    return success();
  FailureOr<Launch> launch = builder.kernelFor(group, entry.tuning);
  if (failed(launch))
    return failure();
  Values tensors;
  for (Value input : group.getInputs())
    tensors.push_back(addresses.at(input));
  tensors.push_back(result);
  if (launch->gpuKernel)
    launchOnGpu(group, *launch, tensors);
  else if (builder.program.gpu)
    launchWithCopies(group, *launch, tensors);
  else
    launchOnCpu(group, *launch, tensors);
  return success();
}

Value RunFunction::prepareLaunch(GroupOp group, const Launch &launch, Values tensors, Value flag) {
  Values arguments = std::move(tensors);
  arguments.back() = e.advance(arguments.back(), launch.resultOffset);
  arguments.push_back(flag);
  for (const std::string &name : launch.dimensions)
    arguments.push_back(e.valueOf(Extent::dimension(name)));
  for (auto [position, value] : llvm::enumerate(arguments))
    e.store(e.advance(launchArguments, position * 8), value);
  mostArguments = std::max(mostArguments, arguments.size());

  // A kernel may count on having at least one element to compute.
  Extent elements = product(shapeOf(group.epilogue().getType()));
  Value tasks = e.valueOf(launch.tasks);
  if (elements.isConstant())
    return tasks;
  return arith::SelectOp::create(e, e.isLess(0, elements), tasks, e.valueOf(0));
}

void RunFunction::launchOnCpu(GroupOp group, const Launch &launch, const Values &tensors) {
  reserveScratch(launch.scratchBytes);
  Value tasks = prepareLaunch(group, launch, tensors, badIndex);
  e.callService("ingot_rt_launch", {},
                {LLVM::AddressOfOp::create(e, e.pointerType(), launch.kernel), launchArguments,
                 tasks, recordStep(group, launch), effortOf(e, group, launch)});
  if (launch.checksIndices)
    e.failIf(
        arith::CmpIOp::create(e, IntegerTest::ne, e.load(badIndex, e.getI64Type()), e.valueOf(0)),
        INGOT_INVALID_DATA, group.getLoc(), "an index is out of range");
}

void RunFunction::emitOutput(Value tensor, unsigned number) {
  if (memory.writesOutput(number))
    return;
  Value slot = pointerIn(e.argument(3), number);
  if (!entry.info.outputs[number].ownedByInstance)
    return copy(slot, addresses.at(tensor), bytesOf(tensor.getType()));
  Value data = builder.program.gpu
                   ? download(number, addresses.at(tensor), bytesOf(tensor.getType()))
                   : copyToGrowable(e.int32(builder.program.growableBuffers++), tensor);
  e.store(e.advance(slot, offsetof(ingot_tensor, data)), data);
  Shape shape = shapeOf(tensor);
  shape.truncate(entry.info.outputs[number].axes.size());
  e.store(e.advance(slot, offsetof(ingot_tensor, rank)), e.valueOf(std::ssize(shape)));
  for (auto [axis, extent] : llvm::enumerate(shape))
    e.store(e.advance(slot, offsetof(ingot_tensor, shape) + (axis * 8)), e.valueOf(extent));
}

} // namespace ingot
