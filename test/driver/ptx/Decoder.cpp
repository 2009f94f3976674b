#include "test/driver/ptx/Decoder.h"

#include <algorithm>
#include <utility>

namespace standin {

using Form = Operand::Form;

Decoder::Decoder(std::string_view spelling, std::vector<Operand> operands, Symbols &symbols,
                 Instruction &instruction)
    : symbols(symbols), instruction(instruction), spelling(spelling),
      operands(std::move(operands)) {
  size_t dot = spelling.find('.');
  opcode = spelling.substr(0, dot);
  while (dot != std::string_view::npos) {
    size_t start = dot + 1;
    dot = spelling.find('.', start);
    modifiers.push_back(spelling.substr(start, dot - start));
  }
}

void Decoder::decode() {
  if (!decodeControlFlow()) {
    for (auto family :
         {decodeTransfer, decodeConversion, decodeComparison, decodeBits, decodeCollective,
          decodeMatrix, hasFloatType() ? decodeFloatArithmetic : decodeIntegerArithmetic})
      if ((instruction.operation = family(*this)))
        break;
    require(instruction.operation != nullptr);
  }
  if (!modifiers.empty())
    reject("unknown modifier .", modifiers.front(), " in ", spelling);
  if (operandsUsed != operands.size())
    reject(spelling, " has too many operands");
}

bool Decoder::decodeControlFlow() {
  if (opcode == "bra") {
    take("uni");
    require(operand(0).form == Form::Name);
    instruction.flow = Flow::Branch;
  } else if (opcode == "brx") {
    take("uni");
    require(take("idx") && operand(1).form == Form::Name);
    instruction.control = source(0, types::u32);
    instruction.flow = Flow::IndexedBranch;
  } else if (opcode == "ret" || opcode == "exit") {
    take("uni");
    instruction.flow = Flow::Exit;
  } else if ((opcode == "bar" || opcode == "barrier") && !has("warp")) {
    take("cta");
    require(take("sync"));
    instruction.control = source(0, types::u32);
    instruction.flow = opcode == "bar" || take("aligned") ? Flow::AlignedBarrier : Flow::Barrier;
  } else {
    return false;
  }
  return true;
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

bool Decoder::take(std::string_view modifier) { return takeOneOf({modifier}).has_value(); }

std::optional<int> Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  auto found = std::ranges::find_first_of(modifiers, choices);
  if (found == modifiers.end())
    return std::nullopt;
  int index = std::ranges::find(choices, *found) - choices.begin();
  modifiers.erase(found);
  return index;
}

int Decoder::requireOneOf(std::initializer_list<std::string_view> choices) {
  std::optional<int> index = takeOneOf(choices);
  require(index.has_value());
  return *index;
}

std::optional<Rounding> Decoder::takeRounding() {
  std::optional<int> index = takeOneOf({"rn", "rz", "rm", "rp"});
  return index ? std::optional(static_cast<Rounding>(*index)) : std::nullopt;
}

Space Decoder::takeSpace() {
  if (take("shared::cta"))
    return Space::Shared;
  return static_cast<Space>(
      takeOneOf({"global", "const", "shared", "local", "param"}).value_or(-1) + 1);
}

Type Decoder::takeType() {
  auto found = std::ranges::find_if(modifiers, [](auto name) { return !!typeNamed(name); });
  require(found != modifiers.end());
  Type type = *typeNamed(*found);
  modifiers.erase(found);
  return type;
}

bool Decoder::hasFloatType() const {
  return std::ranges::any_of(
      modifiers, [](auto name) { return typeNamed(name).value_or(types::b32).isFloat(); });
}

void Decoder::require(bool condition) const {
  if (!condition)
    reject("unknown instruction ", spelling);
}

const Operand &Decoder::operand(size_t index) {
  if (index >= operands.size())
    reject(spelling, " has too few operands");
  operandsUsed = std::max(operandsUsed, index + 1);
  return operands[index];
}

Register Decoder::source(const Operand &from, Type type, Width width) {
  if (from.form != Form::Name)
    return symbols.literal(from.literalBits(type), type.bits);
  if (symbols.findRegister(from.name))
    return destination(from, type, width);
  if (auto special = symbols.findSpecial(from.name); special && type.bits <= 32)
    return {special->row, type.bits};
  if (auto variable = symbols.findVariable(from.name, from.value))
    return {variable->row, type.bits};
  reject("unknown name ", from.name, " in ", spelling);
}

Register Decoder::source(size_t index, Type type, Width width) {
  return source(operand(index), type, width);
}

Register Decoder::destination(const Operand &to, Type type, Width width) {
  require(to.form == Form::Name && !to.negated && to.value == 0);
  if (to.name == "_")
    return symbols.temporary(type.bits);
  std::optional<Register> found = symbols.findRegister(to.name);
  if (!found)
    reject("unknown register ", to.name, " in ", spelling);
  if (found->bits < type.bits || (width == Width::Exact && found->bits != type.bits))
    reject(to.name, " has ", found->bits, " bits where ", spelling, " needs ", type.bits);
  return *found;
}

Register Decoder::destination(size_t index, Type type, Width width) {
  return destination(operand(index), type, width);
}

std::vector<Operand> Decoder::list(size_t index, size_t count) {
  const Operand &whole = operand(index);
  std::vector<Operand> parts = whole.form == Form::List ? whole.parts : std::vector{whole};
  if (parts.size() != count)
    reject(spelling, " needs ", count, " registers where it has ", parts.size());
  return parts;
}

std::vector<Register> Decoder::sources(size_t index, size_t count, Type type, Width width) {
  std::vector<Register> registers;
  for (const Operand &part : list(index, count))
    registers.push_back(source(part, type, width));
  return registers;
}

std::vector<Register> Decoder::destinations(size_t index, size_t count, Type type, Width width) {
  std::vector<Register> registers;
  for (const Operand &part : list(index, count))
    registers.push_back(destination(part, type, width));
  return registers;
}

std::pair<Register, bool> Decoder::condition(size_t index) {
  Operand plain = operand(index);
  bool negated = std::exchange(plain.negated, false);
  return {source(plain, types::pred), negated};
}

std::pair<Register, Register> Decoder::destinationPair(size_t index, Type type) {
  const Operand &to = operand(index);
  if (to.form == Form::Pair)
    return {destination(to.parts[0], type), destination(to.parts[1], types::pred)};
  return {destination(to, type), symbols.temporary(1)};
}

Address Decoder::address(size_t index, Space space) {
  const Operand &brackets = operand(index);
  require(brackets.form == Form::Address);
  const Operand &inside = brackets.parts[0];
  if (inside.form != Form::Name)
    return {source(inside, {Kind::Bits, 64})};
  auto offset = static_cast<int64_t>(inside.value);
  if (auto base = symbols.findRegister(inside.name)) {
    require(base->bits == 64 || (base->bits == 32 && space >= Space::Shared));
    return {*base, offset};
  }
  std::optional<Register> base = symbols.findVariable(inside.name, 0);
  if (!base)
    reject("unknown name ", inside.name, " in ", spelling);
  Space home = symbols.spaceOf(inside.name);
  require(space == home || space == Space::Generic);
  return {*base, offset + static_cast<int64_t>(space == home ? 0 : windowOf(home))};
}

uint64_t Decoder::integer(size_t index) {
  require(operand(index).form == Form::Integer);
  return operand(index).value;
}

void Decoder::synchronize(Register members, Flow flow) {
  instruction.flow = flow;
  instruction.control = members;
}

} // namespace standin
