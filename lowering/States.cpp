// The host code for mutable parameters. runtime/state.c holds them, and undoes a call that fails.
#include "lowering/States.h"

#include "lowering/Signature.h"
#include "runtime/ingot.h"

using namespace mlir;

namespace ingot {
namespace {

/// Stack memory that holds a tensor's extents.
Value extentsOf(HostEmitter &e, Type type) {
  return e.slots(llvm::map_to_vector(shapeOf(type), [&](const Extent &x) { return e.valueOf(x); }));
}

Value isNegative(HostEmitter &e, Value value) {
  return arith::CmpIOp::create(e, arith::CmpIPredicate::slt, value, e.valueOf(0));
}

/// What the states say of a dimension, or -1 while all of them are fresh.
Value heldExtent(HostEmitter &e, const Entry &entry, ProgramBuilder &builder, StringRef dimension) {
  Value largest = e.valueOf(-1);
  for (const HeldState &state : entry.states)
    for (auto [axis, extent] : llvm::enumerate(shapeOf(state.type)))
      if (extent.asDimension() == dimension)
        largest = arith::MaxSIOp::create(
            e, largest,
            e.callService("ingot_rt_state_extent", e.getI64Type(),
                          {e.int32(builder.mutableNumber(state.symbol.getValue())),
                           e.int32(static_cast<int64_t>(axis))}));
  return largest;
}

/// It is -1 if only another entry can tell.
Value freshExtent(HostEmitter &e, const Entry &entry, StringRef dimension) {
  auto all = entry.function->getAttrOfType<DictionaryAttr>(freshAttribute);
  auto fresh = all ? all.getAs<ExtentAttr>(dimension) : nullptr;
  return e.valueOf(
      fresh && usesOnly(fresh.getValue(), namesOf(entry.info.dimensions)) ? fresh.getValue() : -1);
}

std::string stateWith(const Entry &entry, ProgramBuilder &builder, StringRef dimension) {
  const HeldState &state = *llvm::find_if(entry.states, [&](const HeldState &x) {
    return llvm::is_contained(shapeOf(x.type), Extent::dimension(dimension));
  });
  int64_t number = builder.mutableNumber(state.symbol.getValue());
  return builder.program.mutableParameters[number].tensor.name;
}

void noteAccess(std::vector<unsigned> &entries, unsigned entry) {
  if (!llvm::is_contained(entries, entry))
    entries.push_back(entry);
}

} // namespace

void declareStates(ModuleOp module, ProgramBuilder &builder) {
  Program &program = builder.program;
  for (GlobalOp global : module.getOps<GlobalOp>()) {
    if (global.getKind() != ParameterKind::Mutable || !global->hasAttr(publicNameAttribute))
      continue;
    int64_t number = builder.mutableNumber(global.getSymName());
    TensorInfo tensor = program.mutableParameters[number].tensor;
    for (auto [axis, extent] : llvm::zip(tensor.axes, shapeOf(global.getType()))) {
      std::optional<StringRef> name = extent.asDimension();
      if (!name)
        continue;
      DimensionInfo dimension = describeDimension(global, *name, Tuning::defaultSize);
      auto found = llvm::find_if(program.stateDimensions, [&](const DimensionInfo &x) {
        return x.name == dimension.name && x.max == dimension.max;
      });
      axis.dimension = found - program.stateDimensions.begin();
      if (found == program.stateDimensions.end())
        program.stateDimensions.push_back(dimension);
    }
    program.states.push_back({{tensor}});
  }
}

void bindStateDimensions(HostEmitter &e, const Entry &entry, ProgramBuilder &builder) {
  for (const DimensionInfo &dimension : entry.stateDimensions) {
    Value held = heldExtent(e, entry, builder, dimension.name);
    e.bind(dimension.name, arith::SelectOp::create(e, isNegative(e, held),
                                                   freshExtent(e, entry, dimension.name), held));
  }
}

Value planStateDimensions(HostEmitter &e, const Entry &entry, ProgramBuilder &builder) {
  Value isReserving;
  if (!entry.stateDimensions.empty())
    isReserving = arith::CmpIOp::create(e, arith::CmpIPredicate::ne,
                                        e.callService("ingot_rt_is_reserving", e.getI32Type(), {}),
                                        e.int32(0));
  for (const DimensionInfo &dimension : entry.stateDimensions) {
    Value held = heldExtent(e, entry, builder, dimension.name);
    Value fresh = freshExtent(e, entry, dimension.name);
    Value most =
        dimension.max < maxDimension
            ? e.valueOf(dimension.max)
            : arith::MaxSIOp::create(e, arith::MaxSIOp::create(e, held, fresh), e.valueOf(0));
    Value value = arith::SelectOp::create(
        e, isReserving, most, arith::SelectOp::create(e, isNegative(e, held), fresh, held));
    std::string state = stateWith(entry, builder, dimension.name);
    e.failIf(isNegative(e, value), INGOT_INVALID_SHAPE, e.getLoc(),
             llvm::formatv("state '{0}' has no value yet, so its dimension '{1}' is unknown; run "
                           "an entry that writes it, or set it",
                           state, dimension.name)
                 .str());
    e.bind(dimension.name, value);
    e.failIf(arith::CmpIOp::create(e, arith::CmpIPredicate::sgt, value, e.valueOf(dimension.max)),
             INGOT_INVALID_SHAPE, e.getLoc(),
             llvm::formatv("state '{0}' is past the maximum of {1} for dimension '{2}'", state,
                           dimension.max, dimension.name)
                 .str(),
             Extent::dimension(dimension.name));
  }
  for (const HeldState &state : entry.states) {
    e.tryService("ingot_rt_check_state", {e.int32(builder.mutableNumber(state.symbol.getValue())),
                                          extentsOf(e, state.type)});
    e.releaseSlots();
  }
  return isReserving;
}

void reserveStates(HostEmitter &e, const Entry &entry) {
  for (const StateNeed &need : entry.stateNeeds)
    e.tryService("ingot_rt_reserve_state",
                 {e.int32(need.number), e.largestOf(need.bytes), e.int32(need.isReplaced ? 1 : 0)});
}

Value RunFunction::useState(StringRef symbol, StateUse use, const Extent &bytes) {
  int64_t number = builder.mutableNumber(symbol);
  if (usesOnly(bytes, entry.dimensions))
    entry.stateNeeds.push_back({number, bytes, use == StateUse::Replace});
  if (number < std::ssize(builder.program.states)) {
    StateInfo &state = builder.program.states[number];
    if (use != StateUse::Replace)
      noteAccess(state.readers, entry.number);
    if (use != StateUse::Read)
      noteAccess(state.writers, entry.number);
  }
  return e.int32(number);
}

void RunFunction::readState(ParameterOp read) {
  Extent bytes = bytesOf(read.getType());
  Values arguments{useState(read.getSymbol(), StateUse::Read, bytes), extentsOf(e, read.getType())};
  if (memory.isPlanned(read)) {
    arguments.push_back(allocate(read, bytes));
    e.tryService("ingot_rt_copy_state", arguments);
    addresses[read] = arguments.back();
    return;
  }
  arguments.push_back(e.slots(e.valueOf(0)));
  e.tryService("ingot_rt_read_state", arguments);
  addresses[read] = pointerIn(arguments.back(), 0);
}

LogicalResult RunFunction::emit(SetParameterOp write) {
  Type type = write.getValue().getType();
  e.tryService("ingot_rt_write_state",
               {useState(write.getSymbol(), StateUse::Replace, bytesOf(type)), extentsOf(e, type),
                addresses.at(write.getValue())});
  return success();
}

LogicalResult RunFunction::emit(AppendOp append) {
  auto axis = static_cast<int64_t>(append.getAxis());
  Shape grown = shapeOf(append.getValue());
  grown[axis] += append.getStart();
  // A later append that names the same room is given it, so that the layers share their kernels.
  Extent room = shapeOf(append)[axis];
  bool isGiven = e.isBound(*room.asDimension());
  Value result = e.slots({e.valueOf(0), e.valueOf(isGiven ? room : -1)});
  e.tryService("ingot_rt_append_state",
               {useState(append.getSymbol(), StateUse::Append,
                         product(grown) * bytesPerElement(elementOf(append))),
                extentsOf(e, append.getValue().getType()), addresses.at(append.getValue()),
                e.valueOf(axis), e.valueOf(append.getStart()), result});
  if (!isGiven)
    e.bind(*room.asDimension(), e.load(e.advance(result, 8), e.getI64Type()));
  Value address = pointerIn(result, 0);
  if (memory.isPlanned(append)) {
    Extent bytes = bytesOf(append.getType());
    Value held = std::exchange(address, allocate(append, bytes));
    copy(address, held, bytes);
  }
  addresses[append] = address;
  return success();
}

} // namespace ingot
