// Turns one instruction into an operation. A modifier or an operand that nothing asks for is an
// error, so that no part of an instruction is silently ignored.
#pragma once

#include "test/driver/Failure.h"
#include "test/driver/ptx/Symbols.h"

#include <initializer_list>

namespace standin {

/// Whether a register may be wider than the instruction's type, as for `ld`, `st` and `cvt`.
enum class Width { Exact, AtLeast };

class Decoder {
public:
  Decoder(std::string_view spelling, std::vector<Operand> operands, Symbols &symbols,
          Instruction &instruction);

  /// Completes `instruction`, except for the targets of a branch.
  void decode();

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// Takes the first modifier that is among `choices` and gives its index there.
  std::optional<int> takeOneOf(std::initializer_list<std::string_view> choices);
  int requireOneOf(std::initializer_list<std::string_view> choices);
  /// `.rn`, `.rz`, `.rm` or `.rp`.
  std::optional<Rounding> takeRounding();
  Space takeSpace();
  Type takeType();
  bool hasFloatType() const;
  /// Rejects the instruction unless `condition` holds.
  void require(bool condition) const;

  size_t operandCount() const { return operands.size(); }
  const Operand &operand(size_t index);
  Register source(const Operand &from, Type type, Width width = Width::Exact);
  Register source(size_t index, Type type, Width width = Width::Exact);
  Register destination(const Operand &to, Type type, Width width = Width::Exact);
  Register destination(size_t index, Type type, Width width = Width::Exact);
  /// The registers of `{a, b, ...}`. A single one needs no braces.
  std::vector<Register> sources(size_t index, size_t count, Type type, Width width = Width::Exact);
  std::vector<Register> destinations(size_t index, size_t count, Type type,
                                     Width width = Width::Exact);
  /// A predicate that may be written `!p`, and whether it is.
  std::pair<Register, bool> condition(size_t index);
  /// The two results of `d|p`. Without a `p`, the second is a spare register.
  std::pair<Register, Register> destinationPair(size_t index, Type type);
  Address address(size_t index, Space space);
  uint64_t integer(size_t index);
  /// Makes the instruction wait for the lanes that `members` names.
  void synchronize(Register members, Flow flow = Flow::Collective);
  void synchronizeWholeWarp() { synchronize(symbols.literal(allLanes, 32)); }

  std::string_view opcode;
  Symbols &symbols;
  Instruction &instruction;

private:
  bool decodeControlFlow();
  std::vector<Operand> list(size_t index, size_t count);

  std::string_view spelling;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
  size_t operandsUsed = 0;
};

// The families of instructions. Each returns null for an instruction of another.
OperationPtr decodeBits(Decoder &decoder);
OperationPtr decodeCollective(Decoder &decoder);
OperationPtr decodeComparison(Decoder &decoder);
OperationPtr decodeConversion(Decoder &decoder);
OperationPtr decodeFloatArithmetic(Decoder &decoder);
OperationPtr decodeIntegerArithmetic(Decoder &decoder);
OperationPtr decodeMatrix(Decoder &decoder);
OperationPtr decodeTransfer(Decoder &decoder);

} // namespace standin
