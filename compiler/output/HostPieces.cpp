#include "compiler/output/HostPieces.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

namespace ingot {
namespace {

// In instructions.
constexpr size_t longestUncut = 3000;
constexpr size_t pieceLength = 600;
constexpr size_t blockLength = 100;

bool isAtFixedOffsetFromArgument(Value *address) {
  auto *step = dyn_cast<GetElementPtrInst>(address);
  return isa<Argument>(step && step->hasAllConstantIndices() ? step->getPointerOperand() : address);
}

void repeatAtEachUse(Instruction *instruction) {
  for (Use &use : make_early_inc_range(instruction->uses())) {
    auto *user = cast<Instruction>(use.getUser());
    if (auto *phi = dyn_cast<PHINode>(user))
      user = phi->getIncomingBlock(use)->getTerminator();
    Instruction *copy = instruction->clone();
    copy->insertBefore(user->getIterator());
    use.set(copy);
  }
  instruction->eraseFromParent();
}

/// The addresses of inputs and weights then need not be handed from piece to piece.
void findAddressesWhereUsed(Function &function) {
  SmallVector<Instruction *> loads;
  SmallVector<Instruction *> steps;
  for (Instruction &instruction : instructions(function))
    if (isAtFixedOffsetFromArgument(&instruction))
      steps.push_back(&instruction);
    else if (instruction.hasMetadata(LLVMContext::MD_invariant_load) &&
             isAtFixedOffsetFromArgument(getLoadStorePointerOperand(&instruction)))
      loads.push_back(&instruction);
  for_each(concat<Instruction *>(loads, steps), repeatAtEachUse);
}

/// Leaves the stack slots in a block of their own, and the only return in the block that it gives.
BasicBlock *isolateEntryAndExit(Function &function) {
  BasicBlock *body = &function.getEntryBlock();
  LLVMContext &context = function.getContext();
  IRBuilder<> builder(BasicBlock::Create(context, "", &function, body));
  Value *status = builder.CreateAlloca(function.getReturnType());
  Instruction *start = builder.CreateBr(body);
  for (Instruction &instruction : make_early_inc_range(*body))
    if (isa<AllocaInst>(instruction))
      instruction.moveBefore(start->getIterator());

  BasicBlock *exit = BasicBlock::Create(context, "", &function);
  for (BasicBlock &block : function)
    if (auto *leave = dyn_cast_or_null<ReturnInst>(block.getTerminator())) {
      builder.SetInsertPoint(leave);
      builder.CreateStore(leave->getReturnValue(), status);
      builder.CreateBr(exit);
      leave->eraseFromParent();
    }
  builder.SetInsertPoint(exit);
  builder.CreateRet(builder.CreateLoad(function.getReturnType(), status));
  return exit;
}

/// From the end, so that each instruction moves once.
void splitLongBlocks(Function &function) {
  SmallVector<Instruction *> cuts;
  for (BasicBlock &block : drop_begin(function))
    for (auto [position, instruction] : enumerate(block))
      if (position > 0 && position % blockLength == 0 && !isa<PHINode>(instruction))
        cuts.push_back(&instruction);
  for (Instruction *cut : reverse(cuts))
    cut->getParent()->splitBasicBlock(cut);
}

struct Piece {
  /// The first dominates the others.
  SmallVector<BasicBlock *> blocks;
  size_t length = 0;
};

/// Gathers blocks from the leaves of the dominator tree up, until there are enough for a piece.
std::vector<Piece> findPieces(Function &function, BasicBlock *exit) {
  DominatorTree tree(function);
  LoopInfo loops(tree);
  std::vector<Piece> pieces;
  DenseMap<DomTreeNode *, Piece> unfinished;
  for (DomTreeNode *node : post_order(tree.getRootNode())) {
    BasicBlock *block = node->getBlock();
    if (block == exit || block->isEntryBlock())
      continue;
    Piece piece{{block}, block->size()};
    for (DomTreeNode *child : node->children()) {
      Piece below = std::exchange(unfinished[child], {});
      piece.blocks.append(below.blocks);
      piece.length += below.length;
    }
    // A cut through a short loop would give the piece before it a second way in.
    size_t enough = loops.getLoopFor(block) ? 2 * pieceLength : pieceLength;
    (piece.length >= enough ? pieces.emplace_back() : unfinished[node]) = std::move(piece);
  }
  return pieces;
}

/// `CodeExtractor` goes through every use of each stack slot, and of each value that a piece takes
/// in. While this lives, it sees copies that have only the uses that concern it.
class StandIns {
public:
  explicit StandIns(Function &function) : entry(function.getEntryBlock()) {}
  StandIns(const StandIns &) = delete;
  StandIns &operator=(const StandIns &) = delete;

  ~StandIns() {
    for (Instruction *copy : make_second_range(copies)) {
      copy->replaceAllUsesWith(copy->getOperand(0));
      copy->eraseFromParent();
    }
  }

  void putIn(Use &use) {
    Instruction *&copy = copies[use.get()];
    auto *source = dyn_cast<Instruction>(use.get());
    if (!copy)
      copy = new FreezeInst(use.get(), "",
                            source ? *source->getInsertionPointAfterDef() : entry.begin());
    use.set(copy);
  }

private:
  BasicBlock &entry;
  MapVector<Value *, Instruction *> copies;
};

/// A piece with a second way in is not eligible, and stays where it is.
void extract(const Piece &piece, Function &function, const CodeExtractorAnalysisCache &analysis) {
  SmallPtrSet<BasicBlock *, 16> inside(from_range, piece.blocks);
  StandIns inputs(function);
  for (BasicBlock *block : piece.blocks)
    for (Instruction &instruction : *block)
      for (Use &use : instruction.operands())
        if (auto *source = dyn_cast<Instruction>(use.get());
            source ? !inside.contains(source->getParent()) : isa<Argument>(use.get()))
          inputs.putIn(use);
  if (Function *extracted = CodeExtractor(piece.blocks).extractCodeRegion(analysis))
    extracted->addFnAttr(Attribute::NoInline);
}

void cutIntoPieces(Function &function) {
  findAddressesWhereUsed(function);
  BasicBlock *exit = isolateEntryAndExit(function);
  splitLongBlocks(function);
  CodeExtractorAnalysisCache analysis(function);
  StandIns slots(function);
  for (AllocaInst *slot : analysis.getAllocas())
    for (Use *use : to_vector(make_pointer_range(slot->uses())))
      slots.putIn(*use);
  for (const Piece &piece : findPieces(function, exit))
    extract(piece, function, analysis);
}

} // namespace

void cutHostCodeIntoPieces(Module &module) {
  for (Function *function : to_vector(make_pointer_range(module)))
    if ((function->getName().starts_with("ingot_run_") ||
         function->getName().starts_with("ingot_plan_")) &&
        function->getInstructionCount() > longestUncut)
      cutIntoPieces(*function);
}

} // namespace ingot
