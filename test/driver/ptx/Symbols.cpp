#include "test/driver/ptx/Symbols.h"

#include "test/driver/Failure.h"
#include "test/driver/machine/Launch.h"
#include "test/driver/ptx/Tokens.h"

namespace standin {

/// Unused bytes before each shared variable, so that an overrun does not land in a neighbour.
constexpr uint64_t sharedGap = 256;

static uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

std::optional<Type> typeNamed(std::string_view name) {
  static const auto *const named = [] {
    auto *table = new std::map<std::string, Type, std::less<>>{
        {"pred", types::pred},
        {"f16", types::f16},
        {"bf16", types::bf16},
        {"tf32", types::tf32},
        {"f32", types::f32},
        {"f64", types::f64},
        {"f16x2", {Kind::Float, 32, halfFormat, 2}},
        {"bf16x2", {Kind::Float, 32, bfloatFormat, 2}}};
    for (int bits : {8, 16, 32, 64}) {
      table->emplace(concat("b", bits), Type{Kind::Bits, bits});
      table->emplace(concat("u", bits), Type{Kind::Unsigned, bits});
      table->emplace(concat("s", bits), Type{Kind::Signed, bits});
    }
    return table;
  }();
  auto found = named->find(name);
  return found == named->end() ? std::nullopt : std::optional(found->second);
}

uint64_t Operand::literalBits(Type type) const {
  if (form == Form::Integer && !type.isFloat())
    return type.kind == Kind::Predicate ? value != 0 : value & type.mask();
  if (form == Form::Single || form == Form::Double) {
    FloatFormat written = form == Form::Single ? singleFormat : doubleFormat;
    if (type.format == written || (type.kind == Kind::Bits && type.bits == written.bits()))
      return value;
    if (type == types::f32 || type == types::f64)
      return type.format.encode(written.decode(value));
  }
  reject("an operand does not suit its type");
}

Symbols::Symbols(Kernel &kernel, Variables moduleVariables)
    : kernel(kernel), variables(std::move(moduleVariables)) {}

void Symbols::declareRegister(std::string_view name, int bits, std::optional<uint64_t> count) {
  Scope &scope = scopes.back();
  if (!(count ? scope.families.emplace(name, Family{bits, *count}).second
              : scope.registers.emplace(name, temporary(bits)).second))
    reject(name, " is declared twice");
}

void Symbols::declareVariable(std::string_view name, Variable variable) {
  auto append = [&](uint32_t &end, uint32_t limit, const char *what) {
    variable.address = alignUp(end, variable.alignment);
    if (*variable.address + variable.size > limit)
      reject("kernel ", kernel.name, " has more than ", limit, " bytes of ", what);
    end = *variable.address + variable.size;
  };
  if (variable.space == Space::Parameter) {
    append(kernel.parameterBytes, maximumParameterBytes, "parameters");
    kernel.parameters.push_back(
        {static_cast<uint32_t>(*variable.address), static_cast<uint32_t>(variable.size)});
  } else if (variable.space == Space::Local) {
    append(kernel.localBytes, maximumLocalBytes, "local memory");
  }
  variables.insert_or_assign(name, variable);
}

std::optional<Register> Symbols::findRegister(std::string_view name) {
  size_t digits = name.find_last_not_of("0123456789") + 1;
  for (size_t depth = scopes.size(); depth--;) {
    Scope &scope = scopes[depth];
    if (auto found = scope.registers.find(name); found != scope.registers.end())
      return found->second;
    auto family = scope.families.find(name.substr(0, digits));
    if (digits < name.size() && family != scope.families.end() &&
        parseDigits(name.substr(digits), 10) < family->second.count)
      return scope.registers[name] = temporary(family->second.bits);
  }
  return std::nullopt;
}

std::optional<Register> Symbols::findSpecial(std::string_view name) {
  if (auto found = specials.find(name); found != specials.end())
    return found->second;
  if (name == "WARP_SZ")
    return literal(warpSize, 32);
  auto define = [&](Special value, int axis) {
    Register row = specials[name] = temporary(32);
    kernel.specialRows.push_back({row.row, value, axis});
    return row;
  };
  if (name == "%laneid" || name == "%warpid")
    return define(name == "%laneid" ? Special::Lane : Special::Warp, 0);
  constexpr std::pair<std::string_view, Special> vectors[] = {{"%tid.", Special::ThreadIndex},
                                                              {"%ntid.", Special::BlockSize},
                                                              {"%ctaid.", Special::BlockIndex},
                                                              {"%nctaid.", Special::GridSize}};
  for (auto [prefix, value] : vectors)
    if (name.substr(0, name.size() - 1) == prefix && name.back() >= 'x' && name.back() <= 'z')
      return define(value, name.back() - 'x');
  return std::nullopt;
}

std::optional<Register> Symbols::findVariable(std::string_view name, uint64_t offset) {
  auto found = variables.find(name);
  if (found == variables.end())
    return std::nullopt;
  Variable &variable = found->second;
  if (variable.dynamic) {
    Register address = temporary(64);
    kernel.literalRows[address.row] = offset;
    kernel.literalRows[address.row + 1] = 0;
    dynamicSharedRows.push_back(address.row);
    return address;
  }
  if (!variable.address) {
    uint64_t used = alignUp(kernel.staticSharedBytes, variable.alignment) + variable.size;
    if (used > maximumSharedBytes)
      reject("kernel ", kernel.name, " has more than ", maximumSharedBytes,
             " bytes of shared memory");
    kernel.staticSharedBytes = used;
    // An odd multiple of the alignment, so that an access which counts on more is caught.
    variable.address = alignUp(sharedEnd + sharedGap, 2 * variable.alignment) + variable.alignment;
    sharedEnd = *variable.address + variable.size;
    kernel.sharedVariables.push_back(
        {static_cast<uint32_t>(*variable.address), static_cast<uint32_t>(variable.size)});
  }
  return literal(*variable.address + offset, 64);
}

Register Symbols::literal(uint64_t value, int bits) {
  auto [entry, added] = (bits == 64 ? wideLiterals : narrowLiterals).try_emplace(value);
  if (added) {
    entry->second = temporary(bits);
    kernel.literalRows[entry->second.row] = value;
    if (bits == 64)
      kernel.literalRows[entry->second.row + 1] = value >> 32;
  }
  return {entry->second.row, bits};
}

Register Symbols::temporary(int bits) {
  Register fresh{kernel.rowCount, bits};
  kernel.rowCount += bits == 64 ? 2 : 1;
  return fresh;
}

Register Symbols::carry() {
  if (!carryFlag)
    carryFlag = temporary(1);
  return *carryFlag;
}

void Symbols::finish() {
  kernel.dynamicSharedOffset = alignUp(sharedEnd + sharedGap, sharedGap);
  for (uint32_t row : dynamicSharedRows)
    kernel.literalRows[row] += kernel.dynamicSharedOffset;
}

} // namespace standin
