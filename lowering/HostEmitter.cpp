#include "lowering/HostEmitter.h"

#include "lowering/Signature.h"
#include "runtime/ingot.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ingot {
namespace {

/// In a message for `ingot_rt_fail`.
constexpr char valueMark = '\1';

std::string withoutMarks(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == valueMark || c == '\0'; }, '?');
  return text;
}

} // namespace

HostEmitter::HostEmitter(ModuleOp module, const Twine &name, unsigned pointers,
                         ArrayRef<DimensionInfo> dimensions)
    : Emitter(UnknownLoc::get(module.getContext()), module.getBody()) {
  auto type = LLVM::LLVMFunctionType::get(getI32Type(), SmallVector<Type>(pointers, pointerType()));
  function = LLVM::LLVMFuncOp::create(*this, name.str(), type);
  setInsertionPointToStart(function.addEntryBlock(*this));
  for (auto [position, dimension] : llvm::enumerate(dimensions))
    bind(dimension.name, load(advance(argument(1), position * 8), getI64Type()));
}

Value HostEmitter::callService(StringRef name, Type result, ValueRange arguments) {
  Values all{argument(0)};
  llvm::append_range(all, arguments);
  return callRuntime(name, result, all);
}

void HostEmitter::tryService(StringRef name, ValueRange arguments) {
  Value status = callService(name, getI32Type(), arguments);
  returnIf(arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, status, int32(INGOT_OK)),
           [&] { return status; });
}

Value HostEmitter::int32(int64_t value) {
  return arith::ConstantOp::create(*this, getI32IntegerAttr(static_cast<int32_t>(value)));
}

Value HostEmitter::constantBytes(StringRef bytes) {
  LLVM::GlobalOp global;
  {
    InsertionGuard restore(*this);
    setInsertionPointToEnd(module().getBody());
    global = LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), bytes.size()),
                                    true, LLVM::Linkage::Private,
                                    (function.getName() + ".bytes" + Twine(constants++)).str(),
                                    getStringAttr(bytes), /*alignment=*/8);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value HostEmitter::allocateSlots(size_t count) {
  InsertionGuard restore(*this);
  setInsertionPointToStart(&function.front());
  return LLVM::AllocaOp::create(*this, pointerType(), getI64Type(),
                                int32(static_cast<int64_t>(count)), /*alignment=*/8);
}

Value HostEmitter::slots(ValueRange values) {
  if (!sharedSlots)
    sharedSlots = allocateSlots(0).getDefiningOp<LLVM::AllocaOp>();
  Value memory = advance(sharedSlots, slotsInUse * 8);
  slotsInUse += std::ssize(values);
  if (slotsInUse > mostSlots) {
    InsertionGuard restore(*this);
    setInsertionPoint(sharedSlots);
    mostSlots = slotsInUse;
    sharedSlots.getArraySizeMutable().assign(int32(mostSlots));
  }
  for (auto [position, value] : llvm::enumerate(values))
    store(advance(memory, position * 8), value);
  return memory;
}

void HostEmitter::copy(Value to, Value from, const Extent &bytes) {
  LLVM::MemcpyOp::create(*this, to, from, valueOf(bytes), /*isVolatile=*/false);
}

bool HostEmitter::isKnown(ArrayRef<Extent> extents) const {
  bool known = true;
  for (const Extent &extent : extents)
    extent.walk([&](const Atom &atom) { known &= !atom.isSymbol() || isBound(atom.name); });
  return known;
}

bool HostEmitter::bindIfNew(const Extent &extent, Value value) {
  std::optional<StringRef> name = extent.asDimension();
  if (!name || isBound(*name))
    return false;
  bind(*name, value);
  return true;
}

Block *HostEmitter::addBlock(TypeRange arguments) {
  InsertionGuard restore(*this);
  return createBlock(&function.getBody(), function.getBody().end(), arguments,
                     SmallVector<Location>(arguments.size(), getLoc()));
}

void HostEmitter::returnIf(Value condition, function_ref<Value()> status) {
  Block *leave = addBlock();
  Block *stay = addBlock();
  LLVM::CondBrOp::create(*this, condition, leave, stay);
  {
    Scope scope(*this);
    setInsertionPointToEnd(leave);
    LLVM::ReturnOp::create(*this, status());
  }
  setInsertionPointToEnd(stay);
}

void HostEmitter::failIf(Value condition, int status, Location loc, StringRef message,
                         ArrayRef<Extent> shown) {
  std::string nodes = describeNodes(loc);
  std::string text = withoutMarks((nodes.empty() ? "" : nodes + ": ") + message.str());
  llvm::SetVector<StringRef> names;
  for (const Extent &extent : shown)
    extent.walk([&](const Atom &atom) {
      if (atom.kind == Atom::Dimension)
        names.insert(atom.name);
    });
  for (StringRef name : names)
    text +=
        (name == names.front() ? ", with " : ", ") + withoutMarks(name.str()) + " = " + valueMark;
  text += '\0';
  returnIf(condition, [&] {
    // The function ends here, so no earlier slots are needed.
    llvm::SaveAndRestore fromTheStart(slotsInUse, int64_t{0});
    Values values;
    for (StringRef name : names)
      values.push_back(valueOf(Extent::dimension(name)));
    return callService("ingot_rt_fail", getI32Type(),
                       {int32(status), constantBytes(text), slots(values)});
  });
}

void HostEmitter::require(const Extent &zero, Location loc, StringRef message, Value unless) {
  if (zero == 0)
    return;
  Value value = valueOf(zero);
  if (unless)
    value = arith::SelectOp::create(*this, unless, valueOf(0), value);
  failIf(arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, value, valueOf(0)),
         INGOT_INVALID_SHAPE, loc, message, zero);
}

void HostEmitter::returnSuccess() { LLVM::ReturnOp::create(*this, int32(INGOT_OK)); }

Value HostEmitter::largestOf(ArrayRef<Extent> sizes) {
  // Starting from 0 covers tensors in a branch that these extents do not suit.
  Value largest = valueOf(0);
  for (const Extent &size : sizes)
    largest = createOrFold<arith::MaxSIOp>(largest, valueOf(roundUp(size, 64)));
  return largest;
}

Emitter::Values HostEmitter::layOutArena(ArrayRef<Shape> slots) {
  Values offsets{valueOf(0)};
  for (const Shape &sizes : slots)
    offsets.push_back(add(offsets.back(), largestOf(sizes)));
  return offsets;
}

void HostEmitter::watchForOverflow() {
  overflow = arith::ConstantOp::create(*this, getBoolAttr(false));
}

template <typename Op>
Value HostEmitter::checked(Value a, Value b) {
  auto type = LLVM::LLVMStructType::getLiteral(getContext(), {getI64Type(), getI1Type()});
  Value pair = Op::create(*this, type, a, b);
  overflow = arith::OrIOp::create(*this, overflow, LLVM::ExtractValueOp::create(*this, pair, 1));
  return LLVM::ExtractValueOp::create(*this, pair, 0);
}

Value HostEmitter::add(Value a, Value b) {
  return overflow ? checked<LLVM::SAddWithOverflowOp>(a, b) : Emitter::add(a, b);
}

Value HostEmitter::multiply(Value a, Value b) {
  return overflow ? checked<LLVM::SMulWithOverflowOp>(a, b) : Emitter::multiply(a, b);
}

} // namespace ingot
