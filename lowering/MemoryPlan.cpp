#include "lowering/MemoryPlan.h"

#include "dialects/HeldStates.h"

#include <queue>

using namespace mlir;

namespace ingot {
namespace {

/// The tensor that `op`'s result shares its memory with, if any.
Value sharedWith(Operation *op) {
  if (auto view = dyn_cast<ViewOp>(op))
    return view.getInput();
  auto group = dyn_cast<GroupOp>(op);
  return group ? group.getInto() : Value();
}

bool isCarried(Value tensor) {
  auto loop = tensor.getDefiningOp<WhileOp>();
  return loop && llvm::is_contained(loop.carriedResults(), tensor);
}

/// What a loop makes is planned only if no round can outgrow the result.
bool needsMemory(OpResult result, const llvm::StringSet<> &dimensions) {
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<WhileOp>(op)) {
    Shape shape = shapeOf(result);
    return usesOnly(shape, dimensions) &&
           (isCarried(result)
                ? shapeOf(loop.getBody()->getArgument(result.getResultNumber())) == shape
                : loop.getLimit() == shape.front());
  }
  return isa<GroupOp, IfOp, CustomOp>(op);
}

/// Numbered places that tensors take in order of birth, and leave when they die.
class Pool {
public:
  [[nodiscard]] unsigned size() const { return places.size(); }

  /// The smallest free place that is large enough, or else the largest.
  unsigned take(const Lifetime &lifetime, int64_t bytes) {
    for (; !releases.empty() && releases.top().first < lifetime.first; releases.pop())
      if (auto [time, number] = releases.top(); places[number].busyUntil == time)
        free.emplace_hint(free.lower_bound(places[number].bytes), places[number].bytes, number);
    unsigned number = size();
    if (free.empty()) {
      places.emplace_back();
    } else {
      auto chosen = free.lower_bound(std::min(bytes, free.rbegin()->first));
      number = chosen->second;
      free.erase(chosen);
    }
    places[number].bytes = std::max(places[number].bytes, bytes);
    return keep(number, lifetime.last);
  }

  unsigned keep(unsigned number, unsigned until) {
    if (std::exchange(places[number].busyUntil, until) != until)
      releases.emplace(until, number);
    return number;
  }

private:
  struct Place {
    int64_t bytes = 0;
    unsigned busyUntil = 0;
  };
  using Release = std::pair<unsigned, unsigned>;

  SmallVector<Place> places;
  std::priority_queue<Release, std::vector<Release>, std::greater<>> releases;
  /// By size. Among equals the last one freed comes first, as it is likeliest to be in cache.
  std::multimap<int64_t, unsigned> free;
};

} // namespace

bool usesOnly(ArrayRef<Extent> extents, const llvm::StringSet<> &dimensions) {
  bool only = true;
  for (const Extent &extent : extents)
    extent.walk([&](const Atom &atom) {
      only &= atom.kind != Atom::Dimension || dimensions.contains(atom.name);
    });
  return only;
}

MemoryPlan::MemoryPlan(func::FuncOp entry, const llvm::StringSet<> &dimensions,
                       const Tuning &tuning, unsigned &growables, bool mayOverwrite) {
  findLifetimes(entry, dimensions);
  placeOutputs(entry, dimensions);
  placeStates(dimensions);
  auto kindOf = [&](Value tensor) {
    return usesOnly(shapeOf(tensor), dimensions) ? Storage::Slot : Storage::Growable;
  };
  Pool arena;
  Pool buffers;
  for (auto [tensor, lifetime] : lifetimes) {
    if (storage.contains(tensor))
      continue;
    Extent bytes = bytesOf(tensor.getType()) * (isCarried(tensor) ? 2 : 1);
    if (kindOf(tensor) == Storage::Growable) {
      storage[tensor] = {Storage::Growable,
                         growables + buffers.take(lifetime, tuning.typical(bytes))};
      continue;
    }
    Value overwritten = mayOverwrite ? findOverwritable(tensor) : Value();
    unsigned slot = overwritten ? arena.keep(storage.at(overwritten).number, lifetime.last)
                                : arena.take(lifetime, tuning.typical(bytes));
    slotSizes.resize(arena.size());
    if (!llvm::is_contained(slotSizes[slot], bytes))
      slotSizes[slot].push_back(bytes);
    storage[tensor] = {Storage::Slot, slot};
  }
  growables += buffers.size();
}

void MemoryPlan::findLifetimes(func::FuncOp entry, const llvm::StringSet<> &dimensions) {
  SmallVector<Operation *> ops;
  entry.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto now = static_cast<unsigned>(ops.size());
    ops.push_back(op);
    if (FlatSymbolRefAttr symbol = writtenBy(op))
      writes[symbol].push_back(op);
    spans[op].first = now;
    for (Operation *around = op; around != entry->getParentOp(); around = around->getParentOp())
      spans[around].last = now;
    return isa<GroupOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });

  for (Operation *op : ops) {
    // A use inside a loop or branch lasts as long as that does.
    for (Value operand : op->getOperands())
      if (auto *found = lifetimes.find(owners.lookup(operand)); found != lifetimes.end()) {
        Operation *user = found->first.getParentBlock()->findAncestorOpInBlock(*op);
        found->second.last = std::max(found->second.last, spans[user].last);
      }
    if (Value shared = sharedWith(op)) {
      Value owner = owners.lookup(shared);
      owners[op->getResult(0)] = owner;
      continue;
    }
    for (OpResult result : op->getResults())
      if (needsMemory(result, dimensions) || isDisturbed(op)) {
        owners[result] = result;
        lifetimes[result] = spans[op];
      }
  }
}

void MemoryPlan::placeOutputs(func::FuncOp entry, const llvm::StringSet<> &dimensions) {
  for (OpOperand &output : entry.front().getTerminator()->getOpOperands()) {
    Value owner = owners.lookup(output.get());
    if (owner && !storage.contains(owner) && !isCarried(owner) &&
        usesOnly(shapeOf(output.get()), dimensions) &&
        bytesOf(owner.getType()) == bytesOf(output.get().getType())) {
      storage[owner] = {Storage::Output, output.getOperandNumber()};
      direct.insert(output.getOperandNumber());
    }
  }
}

void MemoryPlan::placeStates(const llvm::StringSet<> &dimensions) {
  for (const auto &[symbol, ops] : writes) {
    auto write = dyn_cast<SetParameterOp>(ops.front());
    if (!write || ops.size() > 1 || !isa<func::FuncOp>(write->getParentOp()))
      continue;
    Value owner = owners.lookup(write.getValue());
    if (owner && !storage.contains(owner) &&
        (owner.getDefiningOp<GroupOp>() ||
         (owner.getDefiningOp<IfOp>() && usesOnly(shapeOf(owner), dimensions))) &&
        bytesOf(owner.getType()) == bytesOf(write.getValue().getType()))
      storage[owner] = {.kind = Storage::State, .state = write.getSymbol()};
  }
}

bool MemoryPlan::isDisturbed(Operation *op) const {
  if (!isa<ParameterOp, AppendOp>(op) || op->use_empty())
    return false;
  // All of a loop runs both before and after each op in it.
  Operation *around = op;
  for (auto loop = op->getParentOfType<WhileOp>(); loop; loop = loop->getParentOfType<WhileOp>())
    around = loop;
  Lifetime span = spans.lookup(around);
  bool isWrittenBefore = false;
  bool isWrittenAfter = false;
  bool isAppendedTo = false;
  for (Operation *write : writes.lookup(op->getAttr("symbol"))) {
    isWrittenBefore |= spans.lookup(write).first <= span.last;
    isWrittenAfter |= spans.lookup(write).first > span.first;
    isAppendedTo |= isa<AppendOp>(write);
  }
  // The first write goes to the second buffer. An append moves the elements apart.
  return (isWrittenBefore && isWrittenAfter) || (isAppendedTo && isa<ParameterOp>(op));
}

Value MemoryPlan::findOverwritable(Value tensor) const {
  auto group = tensor.getDefiningOp<GroupOp>();
  if (!group)
    return {};
  for (auto [input, argument] : llvm::zip(group.getInputs(), group.getBody()->getArguments())) {
    Value owner = owners.lookup(input);
    auto sharesOwner = [&](Value other) { return owners.lookup(other) == owner; };
    auto readsWhereItWrites = [&](Operation *user) {
      auto load = cast<LoadOp>(user);
      return load->getParentOp() == group.epilogue() && load.getOffset() == group.getStore() &&
             !load.getShift();
    };
    if (owner && storage.at(owner).kind == Storage::Slot &&
        owner.getParentBlock() == tensor.getParentBlock() &&
        lifetimes.lookup(owner).last == lifetimes.lookup(tensor).first &&
        bytesOf(owner.getType()) == bytesOf(input.getType()) &&
        bytesOf(input.getType()) == bytesOf(tensor.getType()) &&
        bytesPerElement(elementOf(input)) == bytesPerElement(elementOf(tensor)) &&
        llvm::count_if(group.getInputs(), sharesOwner) == 1 &&
        llvm::all_of(argument.getUsers(), readsWhereItWrites))
      return owner;
  }
  return {};
}

} // namespace ingot
