// Gives a kernel's names their rows and addresses.
#pragma once

#include "test/driver/machine/Access.h"
#include "test/driver/machine/Program.h"
#include "test/driver/ptx/Syntax.h"

#include <unordered_map>

namespace standin {

struct Variable {
  Space space;
  uint64_t size = 0;
  uint64_t alignment = 1;
  /// Declared `.extern .shared`, so sized by the launch.
  bool dynamic = false;
  /// Shared variables have none until a kernel uses them.
  std::optional<uint64_t> address;
};
using Variables = std::unordered_map<std::string_view, Variable>;

class Symbols {
public:
  Symbols(Kernel &kernel, Variables moduleVariables);

  void openScope() { scopes.emplace_back(); }
  void closeScope() { scopes.pop_back(); }
  /// With a `count`, declares `name<count>`.
  void declareRegister(std::string_view name, int bits, std::optional<uint64_t> count);
  void declareVariable(std::string_view name, Variable variable);

  std::optional<Register> findRegister(std::string_view name);
  std::optional<Register> findSpecial(std::string_view name);
  /// Holds the address of a variable within its space.
  std::optional<Register> findVariable(std::string_view name, uint64_t offset);
  Space spaceOf(std::string_view variable) const { return variables.at(variable).space; }
  Register literal(uint64_t value, int bits);
  Register temporary(int bits);
  /// The flag of `add.cc` and its kin.
  Register carry();
  /// Places dynamic shared memory, once all static variables are known.
  void finish();

private:
  struct Family {
    int bits;
    uint64_t count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Register> registers;
    std::unordered_map<std::string_view, Family> families;
  };

  Kernel &kernel;
  Variables variables;
  std::vector<Scope> scopes;
  std::unordered_map<std::string_view, Register> specials;
  std::unordered_map<uint64_t, Register> narrowLiterals, wideLiterals;
  std::optional<Register> carryFlag;
  std::vector<uint32_t> dynamicSharedRows;
  uint64_t sharedEnd = 0;
};

} // namespace standin
