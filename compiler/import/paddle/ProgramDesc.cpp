// Reads the protobuf format of Paddle 1 and 2.
#include "compiler/import/LimitChecks.h"
#include "compiler/import/paddle/Program.h"
#include "compiler/import/paddle/paddle.pb.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

constexpr int denseKind = 7;
constexpr int arrayKind = 13;
/// Feed lists, fetch lists, readers and raw data are persistable, but are never saved.
constexpr std::array unsavedKinds{9, 10, 15, 17};

template <typename Message>
Message parse(StringRef content, StringRef what) {
  Message message;
  if (std::cmp_greater(content.size(), std::numeric_limits<int>::max()) ||
      !message.ParseFromArray(content.data(), static_cast<int>(content.size())))
    throw ModelError("{0} is damaged or truncated", what);
  return message;
}

Variable variableOf(const proto::Tensor &tensor) {
  return {elementNumbered(tensor.element()), Integers(tensor.dims().begin(), tensor.dims().end())};
}

Variable variableOf(const proto::VariableType &type) {
  if (type.kind() == arrayKind)
    return {"tensor array"};
  if (type.kind() != denseKind)
    return {"variable kind " + std::to_string(type.kind())};
  return variableOf(type.dense().tensor());
}

Item itemOf(const proto::Scalar &scalar) {
  switch (scalar.kind()) {
  case 1:
    return int64_t{scalar.flag()};
  case 2:
    return int64_t{scalar.integer()};
  case 3:
    return scalar.real();
  default:
    return {};
  }
}

template <typename As, typename... Lists>
void append(std::vector<Item> &items, const Lists &...lists) {
  (llvm::for_each(lists, [&](const auto &x) { items.emplace_back(static_cast<As>(x)); }), ...);
}

void addAttribute(Op &op, const proto::Attribute &a) {
  if (!a.variable().empty() || !a.variables().empty()) {
    llvm::append_range(op.inputs[a.name()], a.variable());
    llvm::append_range(op.inputs[a.name()], a.variables());
    return;
  }
  llvm::append_range(op.blocks, a.block());
  llvm::append_range(op.blocks, a.blocks());
  std::vector<Item> &items = op.attributes[a.name()];
  append<int64_t>(items, a.int32_value(), a.int32_values(), a.int64_value(), a.int64_values(),
                  a.flag(), a.flags());
  append<double>(items, a.float_value(), a.float_values(), a.double_value(), a.double_values());
  append<std::string>(items, a.text(), a.texts());
  for (const auto *scalars : {&a.scalar(), &a.scalars()})
    for (const proto::Scalar &scalar : *scalars)
      items.push_back(itemOf(scalar));
}

Slots slotsOf(const google::protobuf::RepeatedPtrField<proto::Slot> &saved) {
  Slots slots;
  for (const proto::Slot &slot : saved)
    if (!slot.variables().empty())
      llvm::append_range(slots[slot.name()], slot.variables());
  return slots;
}

Op opOf(const proto::Op &saved) {
  Op op{saved.type(), saved.type(), slotsOf(saved.inputs()), slotsOf(saved.outputs())};
  for (const proto::Attribute &attribute : saved.attributes())
    addAttribute(op, attribute);
  for (const auto &[slot, variables] : op.outputs)
    if (op.name.empty() || slot == "Out" || slot == "Y")
      op.name = variables.front();
  if (op.type == "while" || op.type == "conditional_block") {
    // The block's own ops tell what it reads and writes; these lists are often out of date.
    std::erase_if(op.inputs, [](auto &slot) { return !slot.first.starts_with("Cond"); });
    op.outputs.clear();
  } else if ((op.type == "write_to_array" || op.type == "select_output") &&
             op.outputs.contains("Out")) {
    op.inputs[op.type == "select_output" ? "Previous" : "Array"] = op.outputs["Out"];
  }
  return op;
}

/// Blocks must form a tree, with each after its parent.
void checkNesting(const Program &program) {
  std::vector<int64_t> depths(program.blocks.size());
  for (auto [number, block] : llvm::enumerate(program.blocks))
    for (const Op &op : block.ops)
      for (size_t inner : op.blocks) {
        if (inner <= number || inner >= depths.size() || depths[inner] != 0)
          throw ModelError("node '{0}' ({1}) cannot have block {2}", op.name, op.type, inner);
        depths[inner] = depths[number] + 1;
        checkNestingDepth(depths[inner]);
      }
}

/// Without feed ops, the inputs are the tensors that ops read but none writes.
std::vector<std::string> dataVariables(const Program &program, const proto::Block &entry) {
  NameSet declared;
  for (const proto::Variable &variable : entry.variables())
    if (!variable.persistable() && variable.type().kind() == denseKind)
      declared.insert(variable.name());
  for (const Block &block : program.blocks)
    for (const Op &op : block.ops)
      for (const std::string &name : variablesIn(op.outputs))
        declared.erase(name);
  std::vector<std::string> inputs;
  for (const Block &block : program.blocks)
    for (const Op &op : block.ops)
      for (const std::string &name : variablesIn(op.inputs))
        if (declared.erase(name) != 0)
          inputs.push_back(name);
  return inputs;
}

using Columns = std::map<int64_t, std::string>;

void addColumn(Columns &columns, Op &op, const std::vector<std::string> &variables) {
  const std::vector<Item> &column = op.attributes["col"];
  if (variables.size() != 1 || column.size() != 1 || !std::holds_alternative<int64_t>(column[0]) ||
      !columns.emplace(std::get<int64_t>(column[0]), variables[0]).second)
    throw ModelError("a {0} op needs one variable and a 'col' of its own", op.type);
}

} // namespace

std::string elementNumbered(int64_t number) {
  static const std::map<int64_t, std::string> names{
      {0, "bool"},    {1, "int16"},     {2, "int32"},      {3, "int64"},
      {4, "float16"}, {5, "float32"},   {6, "float64"},    {20, "uint8"},
      {21, "int8"},   {22, "bfloat16"}, {23, "complex64"}, {24, "complex128"}};
  auto found = names.find(number);
  return found == names.end() ? "number " + std::to_string(number) : found->second;
}

Variable parseTensorDescription(StringRef content) {
  return variableOf(parse<proto::Tensor>(content, "its description"));
}

/// The format has no magic number, but opens with a block's length, its number 0 and its parent.
bool startsLikeProgramDesc(StringRef content) {
  if (!content.consume_front("\n"))
    return false;
  content = content.drop_while([](char c) { return static_cast<uint8_t>(c) >= 0x80; });
  return content.substr(1).starts_with(StringRef("\x08\x00\x10", 3));
}

Program parseProgramDesc(StringRef content) {
  auto saved = parse<proto::Program>(content, "the Paddle program");
  Program program{.format = "Paddle ProgramDesc"};
  if (int64_t version = saved.version().number(); version > 0)
    program.producer = llvm::formatv("PaddlePaddle {0}.{1}.{2}", version / 1000000,
                                     version / 1000 % 1000, version % 1000);
  NameSet parameters;
  Columns inputs;
  Columns outputs;
  int64_t nodes = 0;
  for (const proto::Block &block : saved.blocks()) {
    checkNodeCount(nodes += block.ops_size());
    std::vector<Op> &ops = program.blocks.emplace_back().ops;
    for (const proto::Variable &variable : block.variables()) {
      bool isNew = program.variables.emplace(variable.name(), variableOf(variable.type())).second;
      // An array is empty each time that its block begins.
      if (isNew && variable.type().kind() == arrayKind)
        ops.push_back({.type = "create_array", .outputs = {{"Out", {variable.name()}}}});
      if (variable.persistable() && !llvm::is_contained(unsavedKinds, variable.type().kind()))
        parameters.insert(variable.name());
    }
    for (const proto::Op &savedOp : block.ops()) {
      Op op = opOf(savedOp);
      if (op.type == "feed")
        addColumn(inputs, op, op.outputs["Out"]);
      else if (op.type == "fetch")
        addColumn(outputs, op, op.inputs["X"]);
      else
        ops.push_back(std::move(op));
    }
  }
  llvm::append_range(program.parameters, parameters);
  llvm::append_range(program.inputs, llvm::make_second_range(inputs));
  llvm::append_range(program.outputs, llvm::make_second_range(outputs));
  checkNesting(program);
  const proto::Block &entry = saved.blocks(0);
  if (inputs.empty()) {
    program.isForTraining = true;
    program.inputs = dataVariables(program, entry);
  }
  for (const proto::Variable &variable : entry.variables())
    if (variable.type().dense().lod_level() > 0 &&
        llvm::is_contained(program.inputs, variable.name()))
      program.variables[variable.name()].element = "ragged (LoD) tensor";
  return program;
}

} // namespace ingot::paddle
