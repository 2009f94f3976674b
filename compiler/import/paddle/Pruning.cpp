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

constexpr int64_t backward = 1;

bool hasTrainingRole(const Op &op) {
  constexpr int64_t optimizer = 2;
  constexpr int64_t learningRate = 16;
  auto found = op.attributes.find("op_role");
  if (found == op.attributes.end() || found->second.empty())
    return false;
  const auto *role = std::get_if<int64_t>(&found->second.front());
  return role && *role > 0 && (*role & (backward | optimizer | learningRate)) != 0;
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

  void branch(Step &step, NameSet &live) {
    std::array<NameSet, 2> sides{live, live};
    for (auto [number, side] : llvm::zip(step.op->blocks, sides))
      step.bodies.push_back(block(number, side));
    live = std::move(sides[0]);
    live.merge(sides[1]);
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

std::vector<std::string> variablesIn(const Slots &slots) {
  std::vector<std::string> all;
  for (const auto &names : llvm::make_second_range(slots))
    llvm::append_range(all, names);
  return all;
}

Op copyOp(const std::string &from, const std::string &to, StringRef savedType) {
  return {"assign", savedType.str(), {{"X", {from}}}, {{"Out", {to}}}, {}, {}, to};
}

bool isControlFlow(const Op &op) {
  auto hasOne = [&](StringRef slot) {
    auto found = op.inputs.find(slot);
    return found != op.inputs.end() && found->second.size() == 1;
  };
  if (op.type == "while")
    return op.blocks.size() == 1 && hasOne("Condition");
  return op.type == "conditional_block" && !op.blocks.empty() && op.blocks.size() <= 2 &&
         hasOne("Cond");
}

NameSet writtenBy(const Program &program, const Op &op) {
  NameSet written;
  for (std::string &name : variablesIn(op.outputs))
    written.insert(std::move(name));
  for (size_t number : op.blocks)
    for (const Op &inner : program.blocks[number].ops)
      written.merge(writtenBy(program, inner));
  return written;
}

/// An optimizer is known by the gradients that it reads, whatever it is called.
void dropTrainingWrites(Program &program) {
  static const NameSet statistics{"MeanOut", "VarianceOut", "OutScale", "OutState", "OutAccum"};
  auto isParameter = [&](auto &name) { return llvm::binary_search(program.parameters, name); };
  NameSet fromGradients;
  for (Block &block : program.blocks)
    for (Op &op : block.ops) {
      std::vector<std::string> read = variablesIn(op.inputs);
      bool trains = hasTrainingRole(op) || StringRef(op.savedType).rtrim('_').ends_with("_grad") ||
                    llvm::any_of(read, [&](auto &name) { return fromGradients.contains(name); });
      std::erase_if(op.outputs, [&](const auto &slot) {
        bool isRunningStatistic =
            statistics.contains(slot.first) && llvm::is_contained(read, slot.second.front());
        return (trains || isRunningStatistic) && llvm::any_of(slot.second, isParameter);
      });
      if (!trains)
        continue;
      program.isForTraining = true;
      op.attributes["op_role"] = {backward};
      for (std::string &name : variablesIn(op.outputs))
        fromGradients.insert(std::move(name));
    }
}

void replaceLastValue(Program &program, const std::string &variable, const std::string &source) {
  std::vector<Op> &ops = program.blocks.front().ops;
  auto last = std::find_if(ops.rbegin(), ops.rend(),
                           [&](const Op &op) { return writtenBy(program, op).contains(variable); });
  ops.insert(last.base(), copyOp(source, variable, ""));
}

NameSet writtenParameters(const Program &program) {
  NameSet written;
  for (const Op &op : program.blocks.front().ops)
    written.merge(writtenBy(program, op));
  std::erase_if(written, [&](auto &x) { return !llvm::binary_search(program.parameters, x); });
  for (const Op &op : program.blocks.front().ops)
    if (op.savedType == "set_parameter")
      written.insert(op.name);
  return written;
}

bool settleStartup(Program &program) {
  if (!program.inputs.empty() || !program.isForTraining)
    return false;
  if (!program.isPir)
    return program.outputs.empty();
  // One that reads parameters, and sets none, computes outputs from them.
  if (!program.parameters.empty() && llvm::none_of(program.blocks.front().ops, [](const Op &op) {
        return op.savedType == "set_parameter";
      }))
    return false;
  llvm::append_range(program.parameters, std::exchange(program.outputs, {}));
  llvm::sort(program.parameters);
  program.parameters.erase(llvm::unique(program.parameters), program.parameters.end());
  return true;
}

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
