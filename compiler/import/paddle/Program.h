// A Paddle program from either file format, in ProgramDesc's names for ops, slots and attributes.
#pragma once

#include "compiler/import/Reader.h"

#include <map>
#include <set>

namespace ingot::paddle {

using Integers = llvm::SmallVector<int64_t>;
using NameSet = std::set<std::string, std::less<>>;

/// Files disagree on widths, so a flag is an integer. `monostate` is any other kind of value.
using Item = std::variant<std::monostate, int64_t, double, std::string>;

/// The variables in each slot. None is empty.
using Slots = std::map<std::string, std::vector<std::string>, std::less<>>;

struct Op {
  /// What the operator table knows it by.
  std::string type;
  /// What the file calls it.
  std::string savedType;
  /// An attribute that variables supply is a slot with the attribute's name.
  Slots inputs;
  Slots outputs;
  /// A single value is a list of one.
  std::map<std::string, std::vector<Item>, std::less<>> attributes;
  /// Positions in `Program::blocks`.
  std::vector<size_t> blocks;
  /// Paddle's ops have no names, so this is that of a variable that it writes.
  std::string name;
};

/// Ops run in order, and may write a variable more than once.
struct Block {
  std::vector<Op> ops;
};

struct Variable {
  /// As `float32`. For anything but a plain tensor, what it is instead.
  std::string element;
  /// -1 is an unknown extent.
  Integers dims;
};

struct Program {
  std::string format;
  std::string producer;
  bool isPir = false;
  /// Whether it holds gradients or an optimizer, or lacks feed ops. Only the inputs that the
  /// outputs need are then kept.
  bool isForTraining = false;
  /// The first is the entry.
  std::vector<Block> blocks;
  std::map<std::string, Variable> variables;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// The variables that have a stored value, sorted as a combined file holds them.
  std::vector<std::string> parameters;
};

bool startsLikeProgramDesc(llvm::StringRef content);
Program parseProgramDesc(llvm::StringRef content);
bool startsLikePir(llvm::StringRef content);
Program parsePir(llvm::StringRef content);

std::vector<std::string> variablesIn(const Slots &slots);
/// An op that gives `to` the value of `from`, of whatever kind that is.
Op copyOp(const std::string &from, const std::string &to, llvm::StringRef savedType);
/// Whether `op` is a branch or a loop, with the blocks that it needs.
bool isControlFlow(const Op &op);
/// Whether `op` computes gradients, a learning rate or an optimizer's step.
bool hasTrainingRole(const Op &op);
/// The variables that `op` or an op in its blocks writes.
NameSet writtenBy(const Program &program, const Op &op);
NameSet writtenParameters(const Program &program);

/// Also drops a name that is listed twice.
void sortParameters(Program &program);
/// Takes away the writes to parameters that only training makes.
void dropTrainingWrites(Program &program);
/// Makes `variable` take the value of `source` after the last op that writes it.
void replaceLastValue(Program &program, const std::string &variable, const std::string &source);
/// Whether the program takes and fetches nothing, and is only there to write parameters. The values
/// that such a PIR program names are parameters too, and stop being its outputs.
bool settleStartup(Program &program);

/// The name of an element type by its number in ProgramDesc.
std::string elementNumbered(int64_t number);
/// Parses the description that precedes a stored tensor.
Variable parseTensorDescription(llvm::StringRef content);

} // namespace ingot::paddle
