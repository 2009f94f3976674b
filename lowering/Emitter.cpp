#include "lowering/Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace ingot {
namespace {

using IntegerTest = arith::CmpIPredicate;

constexpr size_t longSum = 16;

/// Splits off the terms that vary fastest, or else the constant, as `{rest, part}`. The rest is
/// then shared between neighbouring addresses, and can leave the inner loop.
std::pair<Extent, Extent> splitInnermost(const Extent &extent) {
  using Terms = std::vector<Extent::Term>;
  Terms constant;
  std::map<int64_t, Terms> byDepth;
  for (const Extent::Term &term : extent.terms()) {
    Extent part(Terms{term});
    int64_t depth = -1;
    part.walk([&](const Atom &atom) {
      if (atom.kind == Atom::Index)
        depth = std::max<int64_t>(depth, atom.number);
    });
    (part.isConstant() ? constant : byDepth[depth]).push_back(term);
  }
  Extent part(!constant.empty() || byDepth.empty() ? constant : byDepth.rbegin()->second);
  return {extent - part, part};
}

} // namespace

LLVM::LLVMFuncOp declareFunction(Operation *module, StringRef name, Type result,
                                 TypeRange arguments) {
  // At the start, it is found again at once.
  if (auto known = dyn_cast_if_present<LLVM::LLVMFuncOp>(SymbolTable::lookupSymbolIn(module, name)))
    return known;
  auto top = OpBuilder::atBlockBegin(&module->getRegion(0).front());
  return LLVM::LLVMFuncOp::create(top, module->getLoc(), name,
                                  LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments)));
}

Emitter::Emitter(Location loc, Block *block)
    : ImplicitLocOpBuilder(loc, loc.getContext()), scopes(1) {
  setInsertionPointToEnd(block);
}

Value Emitter::fetchDimension(StringRef name) {
  llvm::report_fatal_error("the dimension '" + name + "' has no value");
}

Value Emitter::add(Value a, Value b) { return arith::AddIOp::create(*this, a, b); }
Value Emitter::multiply(Value a, Value b) { return arith::MulIOp::create(*this, a, b); }

Value Emitter::divide(Value a, Value b, bool isSmall) {
  return arith::DivUIOp::create(*this, a, b);
}

Value Emitter::valueOf(const Extent &extent) {
  for (const Known &known : llvm::reverse(scopes))
    if (auto found = known.find(extent); found != known.end())
      return found->second;
  Value value = compute(extent);
  scopes.back()[extent] = value;
  return value;
}

Value Emitter::compute(const Extent &extent) {
  if (std::optional<int64_t> fixed = extent.constant())
    return arith::ConstantOp::create(*this, getI64IntegerAttr(*fixed));
  if (const Atom *atom = extent.asAtom())
    return compute(*atom);

  if (extent.terms().size() > 1) {
    auto [rest, part] = splitInnermost(extent);
    if (rest == 0) {
      // Halving a long sum keeps the recursion shallow.
      size_t count = extent.terms().size();
      part = Extent(extent.terms().take_back(count > longSum ? count / 2 : 1).vec());
      rest = extent - part;
    }
    Value first = valueOf(rest);
    return add(first, valueOf(part));
  }
  Extent::Term rest = extent.terms().front();
  Extent last(*rest.factors.pop_back_val());
  Value first = valueOf(last);
  return multiply(first, valueOf(Extent(std::vector{rest})));
}

Value Emitter::compute(const Atom &atom) {
  if (atom.kind == Atom::Dimension)
    return fetchDimension(atom.name);
  if (atom.kind == Atom::Index) {
    assert(indices.at(atom.number) && "a placeholder has no value");
    return indices[atom.number];
  }
  const Extent &left = atom.operands[0];
  const Extent &right = atom.operands[1];
  Value a = valueOf(left);
  Value b = valueOf(atom.kind == Atom::FloorDiv ? maxOf(right, 1) : right);
  switch (atom.kind) {
  case Atom::FloorDiv: {
    if (provablyAtMost(0, left))
      return divide(a, b,
                    provablyAtMost(left, maxDimension) && provablyAtMost(right, maxDimension));
    // Complementing a negative dividend before and after makes truncation round down.
    Value sign = arith::ShRSIOp::create(*this, a, valueOf(63));
    Value quotient = arith::DivUIOp::create(*this, arith::XOrIOp::create(*this, a, sign), b);
    return arith::XOrIOp::create(*this, quotient, sign);
  }
  case Atom::Min:
    return arith::MinSIOp::create(*this, a, b);
  case Atom::Max:
    return arith::MaxSIOp::create(*this, a, b);
  default:
    return arith::SelectOp::create(
        *this, arith::CmpIOp::create(*this, IntegerTest::eq, a, valueOf(1)), b, a);
  }
}

Extent Emitter::indexFor(Value value, std::optional<Extent> limit) {
  indices.push_back(value);
  return Extent::index(indices.size() - 1, std::move(limit));
}

Extent Emitter::let(const Extent &extent, std::optional<Extent> limit) {
  const Atom *atom = extent.asAtom();
  if (extent.isConstant() || (atom && atom->isSymbol()))
    return extent;
  return indexFor(valueOf(extent), std::move(limit));
}

Extent Emitter::placeholder(const Extent &limit) { return indexFor({}, limit); }

void Emitter::bind(StringRef dimension, Value value) {
  scopes.back()[Extent::dimension(dimension)] = value;
}

bool Emitter::isBound(StringRef dimension) const {
  Extent key = Extent::dimension(dimension);
  return llvm::any_of(scopes, [&](const Known &known) { return known.contains(key); });
}

Value Emitter::isLess(const Extent &a, const Extent &b) {
  Value left = valueOf(a);
  return arith::CmpIOp::create(*this, IntegerTest::slt, left, valueOf(b));
}

Value Emitter::isInside(const Extent &index, const Extent &extent) {
  Value left = valueOf(index);
  return arith::CmpIOp::create(*this, IntegerTest::ult, left, valueOf(extent));
}

Emitter::Values Emitter::loop(const Extent &count, ValueRange carried,
                              function_ref<Values(const Extent &, ValueRange)> body) {
  if (provablyAtMost(count, 0))
    return carried;
  if (count == 1)
    return body(0, carried);
  Values bounds{valueOf(0), valueOf(count), valueOf(1)};
  auto loop = scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], carried,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard restore(*this);
  Scope scope(*this);
  setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(*this,
                       body(indexFor(loop.getInductionVar(), count), loop.getRegionIterArgs()));
  return loop.getResults();
}

void Emitter::loop(const Extent &count, function_ref<void(const Extent &)> body) {
  loop(count, {}, [&](const Extent &index, ValueRange) {
    body(index);
    return Values();
  });
}

Emitter::Values Emitter::loops(ArrayRef<Extent> counts, ValueRange carried,
                               function_ref<Values(const Shape &, ValueRange)> body) {
  if (counts.empty())
    return body({}, carried);
  return loops(counts.drop_back(), carried, [&](const Shape &outer, ValueRange values) {
    return loop(counts.back(), values, [&](const Extent &index, ValueRange inner) {
      Shape all = outer;
      all.push_back(index);
      return body(all, inner);
    });
  });
}

void Emitter::when(Value condition, function_ref<void()> body) {
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard restore(*this);
  Scope scope(*this);
  setInsertionPoint(branch.thenYield());
  body();
}

Value Emitter::choose(Value condition, Type type, function_ref<Value()> onTrue,
                      function_ref<Value()> onFalse) {
  return chooseAll(
      condition, type, [&] { return Values{onTrue()}; }, [&] { return Values{onFalse()}; })[0];
}

Emitter::Values Emitter::chooseAll(Value condition, TypeRange types, function_ref<Values()> onTrue,
                                   function_ref<Values()> onFalse) {
  auto branch = scf::IfOp::create(*this, types, condition, /*withElseRegion=*/true);
  InsertionGuard restore(*this);
  for (auto [block, body] :
       {std::pair(branch.thenBlock(), onTrue), std::pair(branch.elseBlock(), onFalse)}) {
    Scope scope(*this);
    setInsertionPointToEnd(block);
    scf::YieldOp::create(*this, body());
  }
  return branch.getResults();
}

Value Emitter::callRuntime(StringRef name, Type result, ValueRange arguments) {
  auto service =
      declareFunction(module(), name, result ? result : LLVM::LLVMVoidType::get(getContext()),
                      arguments.getTypes());
  return LLVM::CallOp::create(*this, service, arguments).getResult();
}

Value Emitter::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(), pointer, ValueRange(bytes));
}

Value Emitter::advance(Value pointer, const Extent &bytes) {
  if (bytes == 0)
    return pointer;
  auto [rest, part] = splitInnermost(bytes);
  Value base = advance(pointer, rest);
  return advance(base, valueOf(part));
}

Value Emitter::load(Value pointer, Type type, int64_t alignment) {
  return LLVM::LoadOp::create(*this, type, pointer, alignment);
}

void Emitter::store(Value pointer, Value value, int64_t alignment) {
  LLVM::StoreOp::create(*this, value, pointer, alignment);
}

} // namespace ingot
