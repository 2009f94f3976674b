#include "compiler/import/paddle/Program.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

constexpr int64_t backward = 1;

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

bool hasTrainingRole(const Op &op) {
  constexpr int64_t optimizer = 2;
  constexpr int64_t learningRate = 16;
  auto found = op.attributes.find("op_role");
  if (found == op.attributes.end() || found->second.empty())
    return false;
  const auto *role = std::get_if<int64_t>(&found->second.front());
  return role && *role > 0 && (*role & (backward | optimizer | learningRate)) != 0;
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

void sortParameters(Program &program) {
  llvm::sort(program.parameters);
  program.parameters.erase(llvm::unique(program.parameters), program.parameters.end());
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
  sortParameters(program);
  return true;
}

} // namespace ingot::paddle
