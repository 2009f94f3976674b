// Splits what is left of the startup function into one function for each derived parameter, so that
// setting a parameter runs only those that read it. What they share, each computes for itself.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"
#include "compiler/transforms/Startup.h"
#include "lowering/Settables.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace ingot {
namespace {

using Writes = llvm::MapVector<StringRef, SetParameterOp>;

/// Replaces each read of a derived parameter by its value, and returns the last write of each.
FailureOr<Writes> forwardWrites(func::FuncOp startup, SymbolTable &symbols) {
  llvm::StringSet<> derived;
  startup.walk([&](SetParameterOp write) { derived.insert(write.getSymbol()); });
  Writes writes;
  WalkResult walk = startup.walk([&](Operation *op) -> WalkResult {
    if (auto write = dyn_cast<SetParameterOp>(op)) {
      if (write->getParentOp() != startup ||
          symbols.lookup<GlobalOp>(write.getSymbol()).getKind() != ParameterKind::Settable)
        return write.emitError() << "the startup function can write " << write.getSymbolAttr()
                                 << " only outside branches and loops, and if it is not mutable";
      writes[write.getSymbol()] = write;
    } else if (auto read = dyn_cast<ParameterOp>(op); read && derived.contains(read.getSymbol())) {
      SetParameterOp write = writes.lookup(read.getSymbol());
      if (!write)
        return read.emitError() << "the startup function reads " << read.getSymbolAttr()
                                << " before it writes it, so it could not run again";
      read.replaceAllUsesWith(write.getValue());
      read.erase();
    }
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? FailureOr<Writes>() : writes;
}

func::FuncOp outline(SetParameterOp write) {
  OpBuilder builder(write.getContext());
  auto function = func::FuncOp::create(write.getLoc(), ("derive." + write.getSymbol()).str(),
                                       builder.getFunctionType({}, write.getValue().getType()));
  function.setPrivate();
  function->setAttr(derivesAttribute, write.getSymbolAttr());
  builder.setInsertionPointToStart(function.addEntryBlock());
  IRMapping copies;
  for (Operation *op : opsFeeding(write))
    if (op != write)
      builder.clone(*op, copies);
  func::ReturnOp::create(builder, write.getLoc(), copies.lookup(write.getValue()));
  return function;
}

struct SplitStartupPass final : ModulePass<SplitStartupPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SplitStartupPass)
  static constexpr StringLiteral argument = "ingot-split-startup";
  static constexpr StringLiteral description =
      "Give each parameter that is derived from settable ones a function of its own";

  void runOnOperation() override {
    func::FuncOp startup = findStartup(getOperation());
    if (!startup)
      return;
    SymbolTable symbols(getOperation());
    FailureOr<Writes> writes = forwardWrites(startup, symbols);
    if (failed(writes))
      return signalPassFailure();
    for (SetParameterOp write : llvm::make_second_range(*writes))
      symbols.insert(outline(write));
    symbols.erase(startup);
  }
};

} // namespace

std::unique_ptr<Pass> createSplitStartupPass() { return std::make_unique<SplitStartupPass>(); }

} // namespace ingot
