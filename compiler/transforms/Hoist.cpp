// Moves what depends on parameters alone out of the entries, into the startup function.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"
#include "compiler/transforms/Startup.h"
#include "dialects/Limits.h"

using namespace mlir;

namespace ingot {
namespace {

/// A stored value may be this many times as large as what it is made from, as Winograd's filters
/// are, and `freeBytes` more.
constexpr double maxGrowth = 4;
constexpr double freeBytes = 64 << 10;

/// A double, since a broadcast can be larger than any integer.
double staticBytes(Value value) {
  auto bytes = static_cast<double>(bytesPerElement(elementOf(value)));
  for (int64_t size : cast<RankedTensorType>(value.getType()).getShape())
    bytes *= static_cast<double>(size);
  return bytes;
}

/// What computing `op` takes, as its result's bytes, or more where each element is a long sum.
double costOf(Operation *op) {
  constexpr double freeDepth = 256;
  double depth = 1;
  if (auto pool = dyn_cast<PoolOp>(op)) {
    for (int64_t taps : pool.getTaps())
      depth *= static_cast<double>(taps);
  } else if (isa<MatMulOp, PackedMatMulOp, ConvOp, ConvTransposeOp, WinogradConvOp, AttentionOp>(
                 op)) {
    auto result = cast<RankedTensorType>(op->getResult(0).getType());
    depth = staticBytes(op->getOperand(1)) /
            static_cast<double>(bytesPerElement(elementOf(op->getOperand(1))) *
                                std::max<int64_t>(result.getShape().back(), 1));
    // Leading axes that both have are a batch.
    if (isa<MatMulOp>(op))
      depth = static_cast<double>(
          cast<RankedTensorType>(op->getOperand(0).getType()).getShape().back());
  }
  return staticBytes(op->getResult(0)) * std::max(depth / freeDepth, 1.0);
}

/// Whether `op` only fills up a last panel. That is the price of packing, however thin the matrix.
bool roundsUpToPanels(Operation *op) {
  auto pad = dyn_cast<PadOp>(op);
  return pad && llvm::all_of(llvm::zip(pad.getLow(), pad.getHigh()), [](auto amounts) {
           return provablyLess(std::get<0>(amounts) + std::get<1>(amounts), panelWidth);
         });
}

bool holdsQuantizedValues(Value value) {
  return elementOf(value).isInteger(8) || elementOf(value).isInteger(16);
}

/// Whether a kernel reads `op` as weights in a form whose size preparation has already weighed.
bool isPreparedForKernel(Operation *op, bool isQuantized) {
  if (isa<ParameterOp, ConstantOp>(op) || staticBytes(op->getResult(0)) == 0)
    return false;
  return llvm::any_of(op->getUses(), [&](OpOperand &use) {
    Operation *kernel = use.getOwner();
    if (use.getOperandNumber() != 1)
      return false;
    if (!isQuantized)
      return isa<WinogradConvOp>(kernel);
    // The convolutions that remain are depthwise, and their filters are small.
    Type element = elementOf(use.get());
    return isa<ConvOp>(kernel) ||
           (isa<PackedMatMulOp, WinogradConvOp>(kernel) && element.isInteger() &&
            element != elementOf(kernel->getResult(0)));
  });
}

/// What is known of an op that depends on parameters alone.
struct Origin {
  /// The fewest bytes that its result can be computed from.
  double sourceBytes = 0;
  bool isSettable = false;
  /// The first parameter that it depends on, if any.
  StringAttr name;
  /// Whether it is made from quantised weights, which nothing larger is stored in place of.
  bool isQuantized = false;
  /// The bytes of the largest parameter that it depends on.
  double largestBytes = 0;
  /// Whether it, or a step on the way to it, is beyond what the compiler may compute.
  bool isTooCostly = false;
};

class Hoister {
public:
  explicit Hoister(ModuleOp module)
      : module(module), symbols(module), startup(findStartup(module)),
        builder(module.getContext()) {
    double weightBytes = 0;
    for (GlobalOp global : module.getOps<GlobalOp>())
      if (BytesAttr initial = global.getInitialAttr())
        weightBytes += static_cast<double>(initial.getLength());
    roomToCompute = roomToStore = limits::mostGrownFrom(weightBytes);
    if (startup)
      for (auto write : startup.getOps<SetParameterOp>())
        written[write.getSymbolAttr()] = write.getValue();
  }

  void hoistFrom(func::FuncOp entry) {
    ParameterAnalysis parameters;
    SmallVector<Operation *> early;
    DenseSet<Operation *> usedByEntry;
    entry.walk([&](Operation *op) {
      if (op->getNumResults() == 1 && parameters.isParameterOnly(op->getResult(0))) {
        early.push_back(op);
        origins[op] = originOf(op);
      } else {
        insertProducers(op, usedByEntry);
      }
    });

    // Each chain is cut as late as pays. What follows the cut stays in the entry.
    DenseSet<Operation *> ends;
    DenseSet<Operation *> usedByStartup;
    for (Operation *op : llvm::reverse(early)) {
      if (usedByEntry.contains(op) && !origins[op].isTooCostly && isWorthStoring(op) &&
          take(roomToStore, staticBytes(op->getResult(0))))
        ends.insert(op);
      else if (usedByEntry.contains(op))
        insertProducers(op, usedByEntry);
      if (ends.contains(op) || usedByStartup.contains(op)) {
        usedByStartup.insert(op);
        insertProducers(op, usedByStartup);
      }
    }

    IRMapping copies;
    for (Operation *op : early)
      if (usedByStartup.contains(op))
        copies.map(op->getResult(0), copyToStartup(op, copies));
    for (Operation *op : early)
      if (ends.contains(op)) {
        GlobalOp global = store(copies.lookup(op->getResult(0)), origins[op]);
        builder.setInsertionPoint(op);
        op->getResult(0).replaceAllUsesWith(GraphBuilder(builder, op->getLoc()).parameter(global));
      }
    for (Operation *op : llvm::reverse(early))
      if (op->use_empty())
        op->erase();
    origins.clear();
  }

private:
  static void insertProducers(Operation *op, DenseSet<Operation *> &ops) {
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        ops.insert(producer);
  }

  static bool take(double &room, double bytes) {
    if (bytes > room)
      return false;
    room -= bytes;
    return true;
  }

  Origin originOf(Operation *op) {
    double bytes = staticBytes(op->getResult(0));
    if (auto read = dyn_cast<ParameterOp>(op)) {
      auto global = symbols.lookup<GlobalOp>(read.getSymbol());
      return {bytes, global.getKind() == ParameterKind::Settable, global.getSymNameAttr(),
              holdsQuantizedValues(read), bytes};
    }
    if (isa<ConstantOp>(op))
      return {.sourceBytes = bytes};
    Origin origin{.isQuantized = holdsQuantizedValues(op->getResult(0))};
    for (Value operand : llvm::SmallSetVector<Value, 4>(op->operand_begin(), op->operand_end())) {
      Origin source = origins.lookup(operand.getDefiningOp());
      if (roundsUpToPanels(op) && operand == op->getOperand(0))
        source.sourceBytes *= bytes / std::max(staticBytes(operand), 1.0);
      origin.sourceBytes = std::min(origin.sourceBytes + source.sourceBytes, bytes);
      origin.isSettable |= source.isSettable;
      origin.isQuantized |= source.isQuantized;
      origin.name = origin.name ? origin.name : source.name;
      origin.largestBytes = std::max(origin.largestBytes, source.largestBytes);
      origin.isTooCostly |= source.isTooCostly;
    }
    // Steps in proportion to a weight are free, however many there are.
    if (double cost = costOf(op);
        !origin.isTooCostly && cost > (limits::growthFactor * origin.largestBytes) + freeBytes)
      origin.isTooCostly = !take(roomToCompute, cost);
    return origin;
  }

  bool isWorthStoring(Operation *op) {
    Value result = op->getResult(0);
    const Origin &origin = origins[op];
    if (isPreparedForKernel(op, origin.isQuantized))
      return true;
    // A reshape is free, so it goes along only with what would be stored just for it.
    if (auto reshape = dyn_cast<ReshapeOp>(op))
      return reshape.getInput().hasOneUse() && isWorthStoring(reshape.getInput().getDefiningOp());
    if (isa<ParameterOp, ConstantOp, ExtentsOp, IotaOp, BroadcastOp>(op) || splatOf(result))
      return false;
    double bytes = staticBytes(result);
    if (isa<CastOp>(op) && bytes > staticBytes(op->getOperand(0)))
      return false;
    if (origin.isQuantized)
      return bytes > 0 && bytes <= origin.sourceBytes;
    return bytes > 0 && bytes <= (maxGrowth * origin.sourceBytes) + freeBytes;
  }

  void moveToEndOfStartup() {
    if (!startup) {
      startup = func::FuncOp::create(module.getLoc(), startupName, builder.getFunctionType({}, {}));
      startup.setPrivate();
      symbols.insert(startup);
      builder.setInsertionPointToStart(startup.addEntryBlock());
      func::ReturnOp::create(builder, module.getLoc());
    }
    builder.setInsertionPoint(startup.front().getTerminator());
  }

  /// Equal ops from different entries or branches share one copy, and so one parameter.
  Value copyToStartup(Operation *op, IRMapping &copies) {
    // Reads are pure, so nothing would keep one behind the write that it needs.
    if (auto read = dyn_cast<ParameterOp>(op); read && written.contains(read.getSymbolAttr()))
      return written[read.getSymbolAttr()];
    std::vector<const void *> identity{op->getName().getAsOpaquePointer(),
                                       op->getAttrDictionary().getAsOpaquePointer(),
                                       op->getResult(0).getType().getAsOpaquePointer()};
    for (Value operand : op->getOperands())
      identity.push_back(copies.lookup(operand).getAsOpaquePointer());
    Value &copy = copiesByIdentity[identity];
    if (!copy) {
      moveToEndOfStartup();
      copy = builder.clone(*op, copies)->getResult(0);
    }
    return copy;
  }

  GlobalOp store(Value value, const Origin &origin) {
    GlobalOp &global = stored[value];
    if (global)
      return global;
    std::string name = (origin.name ? origin.name.str() : "constant") + ".derived";
    builder.clearInsertionPoint();
    global = GlobalOp::create(builder, value.getLoc(), name,
                              origin.isSettable ? ParameterKind::Settable : ParameterKind::Frozen,
                              cast<RankedTensorType>(value.getType()), BytesAttr());
    symbols.insert(global, firstFunction);
    moveToEndOfStartup();
    SetParameterOp::create(builder, value.getLoc(), global.getSymName(), value);
    return global;
  }

  ModuleOp module;
  SymbolTable symbols;
  func::FuncOp startup;
  Block::iterator firstFunction = llvm::find_if(*module.getBody(), llvm::IsaPred<func::FuncOp>);
  OpBuilder builder;
  /// What is left of the limit on growth. What does not fit is computed in each call.
  double roomToCompute;
  double roomToStore;
  DenseMap<Operation *, Origin> origins;
  /// What the startup function wrote before this pass.
  DenseMap<Attribute, Value> written;
  std::map<std::vector<const void *>, Value> copiesByIdentity;
  DenseMap<Value, GlobalOp> stored;
};

struct HoistPass final : ModulePass<HoistPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HoistPass)
  static constexpr StringLiteral argument = "ingot-hoist";
  static constexpr StringLiteral description =
      "Move what depends on parameters alone to the startup function";

  void runOnOperation() override {
    Hoister hoister(getOperation());
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic())
        hoister.hoistFrom(function);
  }
};

} // namespace

std::unique_ptr<Pass> createHoistPass() { return std::make_unique<HoistPass>(); }

} // namespace ingot
