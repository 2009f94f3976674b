#include "compiler/import/paddle/Pruning.h"

#include "compiler/import/LimitChecks.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

std::vector<std::string> among(const NameSet &names, const NameSet &others) {
  std::vector<std::string> common;
  llvm::copy_if(names, std::back_inserter(common), [&](auto &x) { return others.contains(x); });
  return common;
}

/// This loss gives the probabilities too, and those need no label.
bool isUnusedLabel(const Step &step, StringRef slot) {
  auto loss = step.op->outputs.find("Loss");
  return slot == "Label" && step.op->type == "softmax_with_cross_entropy" &&
         loss != step.op->outputs.end() && !llvm::is_contained(step.needed, loss->second.front());
}

/// Each method takes the variables that are live after some ops, and leaves those live before them.
struct Pruner {
  std::vector<Step> block(size_t number, NameSet &live) {
    // A loop's body is gone over until nothing changes, which doubles with each loop around it.
    if (number != 0)
      checkNodeCount(innerOpsSeen += std::ssize(program.blocks[number].ops));
    std::vector<Step> steps;
    for (const Op &op : llvm::reverse(program.blocks[number].ops)) {
      NameSet written = writtenBy(program, op);
      Step step{&op, among(written, live)};
      if (step.needed.empty() && ((number == 0 && isCut) || !runsStateful(op)))
        continue;
      if (!isControlFlow(op))
        for (const std::string &name : written)
          live.erase(name);
      else if (op.type == "while")
        loop(step, written, live);
      else
        branch(step, live);
      for (const auto &[slot, names] : op.inputs)
        if (!isUnusedLabel(step, slot))
          live.insert(names.begin(), names.end());
      steps.push_back(std::move(step));
    }
    std::ranges::reverse(steps);
    return steps;
  }

  /// What neither side writes stays live, so the sides go over only what they write.
  void branch(Step &step, NameSet &live) {
    NameSet needed(step.needed.begin(), step.needed.end());
    for (const std::string &name : needed)
      live.erase(name);
    std::array<NameSet, 2> sides{needed, needed};
    for (auto [number, side] : llvm::zip(step.op->blocks, sides))
      step.bodies.push_back(block(number, side));
    for (NameSet &side : sides)
      live.merge(side);
  }

  void loop(Step &step, const NameSet &written, NameSet &live) {
    for (size_t before = SIZE_MAX; std::exchange(before, live.size()) != live.size();) {
      step.needed = among(written, live);
      step.readFirst = {step.needed.begin(), step.needed.end()};
      step.readFirst.insert(step.op->inputs.at("Condition").front());
      step.bodies = {block(step.op->blocks.front(), step.readFirst)};
      live.insert(step.readFirst.begin(), step.readFirst.end());
    }
  }

  [[nodiscard]] bool runsStateful(const Op &op) const {
    if (!operators || hasTrainingRole(op))
      return false;
    const CustomOperator *custom = customFor(op, operators);
    return custom ? custom->isStateful() : llvm::any_of(op.blocks, [&](size_t number) {
      return llvm::any_of(program.blocks[number].ops, [&](auto &x) { return runsStateful(x); });
    });
  }

  const Program &program;
  const CustomOperators *operators;
  bool isCut;
  int64_t innerOpsSeen = 0;
};

} // namespace

const CustomOperator *customFor(const Op &op, const CustomOperators *operators) {
  if (!op.blocks.empty())
    return nullptr;
  // PIR adds an underscore to an op that works in place.
  StringRef type = op.savedType;
  const CustomOperator *exact = findCustom(operators, type);
  return exact || !type.consume_back("_") ? exact : findCustom(operators, type);
}

Plan planFor(const Program &program, ArrayRef<std::string> outputs, const ImportOptions &options,
             const NameSet &keptWrites) {
  bool isCut = !options.fetches.empty() || !options.feeds.empty();
  NameSet written = writtenParameters(program);
  // What the next call reads is an output too, and may need further state.
  for (Plan plan;;) {
    plan.readFirst = {outputs.begin(), outputs.end()};
    plan.readFirst.insert(plan.state.begin(), plan.state.end());
    plan.steps = Pruner{program, options.customOperators, isCut}.block(0, plan.readFirst);
    NameSet lasting = plan.readFirst;
    lasting.insert(keptWrites.begin(), keptWrites.end());
    std::vector<std::string> state = among(written, lasting);
    if (state == plan.state)
      return plan;
    plan.state = std::move(state);
  }
}

} // namespace ingot::paddle
