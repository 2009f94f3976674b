#include "test/driver/ptx/Parser.h"

#include "test/driver/machine/Launch.h"
#include "test/driver/ptx/Decoder.h"
#include "test/driver/ptx/Reconvergence.h"
#include "test/driver/ptx/Tokens.h"

#include <cmath>

namespace standin {
namespace {

using Form = Operand::Form;

/// What a kernel's branches refer to.
struct Labels {
  std::unordered_map<std::string_view, uint32_t> positions;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables;
  /// The label or the table that the branch at each position names.
  std::map<uint32_t, std::string_view> uses;
};

struct Declaration {
  std::string_view name;
  Type type;
  Variable variable;
};

class Parser {
public:
  Parser(std::string_view text, Module &module) : tokens(text), module(module) {}

  void parse(Capability capability);
  int line() const { return blamedLine.value_or(tokens.line()); }

private:
  void parseHeader(Capability capability);
  Declaration parseDeclaration(Space space);
  void parseModuleVariable(Space space, bool external);
  void parseKernel();
  void parseLaunchBounds(Kernel &kernel);
  void parseBody(Kernel &kernel, Symbols &symbols);
  void parseRegisters(Symbols &symbols, std::string_view typeName);
  void parseInstruction(std::string_view first, Kernel &kernel, Symbols &symbols, Labels &labels);
  void linkBranches(Kernel &kernel, const Labels &labels);
  Operand parseOperand();
  Operand parseLiteral();
  void skipStatement();

  Tokens tokens;
  Module &module;
  Variables variables;
  uint64_t constantBytes = 0;
  std::optional<int> blamedLine;
};

void Parser::parse(Capability capability) {
  parseHeader(capability);
  while (!tokens.peek().empty()) {
    bool external = tokens.accept(".extern");
    if (!tokens.accept(".visible"))
      tokens.accept(".weak");
    std::string_view directive = tokens.take();
    if (directive == ".entry")
      parseKernel();
    else if (directive == ".global")
      parseModuleVariable(Space::Global, external);
    else if (directive == ".const")
      parseModuleVariable(Space::Constant, external);
    else if (directive == ".shared")
      parseModuleVariable(Space::Shared, external);
    else if (directive == ".file")
      tokens.skipLine();
    else if (directive == ".pragma")
      skipStatement();
    else
      reject("unknown directive ", directive);
  }
}

void Parser::parseHeader(Capability capability) {
  if (!tokens.accept(".version"))
    fail(Status::InvalidImage, "the image is not PTX text");
  std::string_view version = tokens.take();
  size_t dot = version.find('.');
  int number =
      parseDigits(version.substr(0, dot), 10) * 10 + parseDigits(version.substr(dot + 1), 10);
  if (number > capability.ptxVersion)
    fail(Status::UnsupportedPtxVersion, ".version ", version, " is newer than the driver's ",
         capability.ptxVersion / 10, ".", capability.ptxVersion % 10);

  tokens.expect(".target");
  std::string_view target = tokens.take();
  if (!target.starts_with("sm_"))
    reject("unknown target ", target);
  bool exact = target.ends_with('a');
  int architecture = parseDigits(target.substr(3, target.size() - 3 - exact), 10);
  if (exact ? architecture != capability.architecture : architecture > capability.architecture)
    reject(".target ", target, " does not run on sm_", capability.architecture);
  tokens.expect(".address_size");
  tokens.expect("64");
}

void Parser::skipStatement() {
  while (tokens.take() != ";") {
  }
}

Type parseType(std::string_view name) {
  std::optional<Type> type = typeNamed(name.substr(1));
  if (!type || name[0] != '.')
    reject("unknown type ", name);
  return *type;
}

Declaration Parser::parseDeclaration(Space space) {
  uint64_t alignment = tokens.accept(".align") ? tokens.takeInteger() : 0;
  Type type = parseType(tokens.take());
  if (space == Space::Parameter && tokens.accept(".ptr")) {
    tokens.accept(".global");
    if (tokens.accept(".align"))
      tokens.takeInteger();
  }
  uint64_t size = (type.bits + 7) / 8;
  Declaration declaration{tokens.take(), type, {space, size, alignment ? alignment : size}};
  while (tokens.accept("[")) {
    declaration.variable.size *= tokens.atNumber() ? tokens.takeInteger() : 0;
    tokens.expect("]");
  }
  return declaration;
}

void Parser::parseModuleVariable(Space space, bool external) {
  auto [name, type, variable] = parseDeclaration(space);
  if (external && space != Space::Shared)
    reject("nothing defines ", name);
  variable.dynamic = external;
  if (space != Space::Shared) {
    std::vector<uint8_t> contents;
    if (tokens.accept("=")) {
      bool braced = tokens.accept("{");
      do {
        uint64_t value = parseLiteral().literalBits(type);
        for (int shift = 0; shift < type.bits; shift += 8)
          contents.push_back(value >> shift);
      } while (braced && tokens.accept(","));
      if (braced)
        tokens.expect("}");
    }
    if (variable.size && contents.size() > variable.size)
      reject(name, " has too many initial values");
    contents.resize(variable.size ? variable.size : contents.size());
    if (space == Space::Constant && (constantBytes += contents.size()) > maximumConstantBytes)
      reject("the module has more than ", maximumConstantBytes, " bytes of constant memory");
    Allocation &allocation = module.memory.allocate(contents.size(), module.device);
    module.variables.push_back(allocation.address);
    std::copy(contents.begin(), contents.end(), allocation.bytes.get());
    variable.address = allocation.address;
  }
  tokens.expect(";");
  if (!variables.emplace(name, variable).second)
    reject(name, " is declared twice");
}

void Parser::parseKernel() {
  std::string name(tokens.take());
  if (module.kernels.contains(name))
    reject(name, " is declared twice");
  Kernel &kernel = module.kernels[name];
  kernel.name = name;
  Symbols symbols(kernel, variables);
  if (tokens.accept("(") && !tokens.accept(")")) {
    do {
      tokens.expect(".param");
      Declaration parameter = parseDeclaration(Space::Parameter);
      symbols.declareVariable(parameter.name, parameter.variable);
    } while (tokens.accept(","));
    tokens.expect(")");
  }
  parseLaunchBounds(kernel);
  parseBody(kernel, symbols);
  symbols.finish();
  rankForReconvergence(kernel.code);
}

void Parser::parseLaunchBounds(Kernel &kernel) {
  while (!tokens.accept("{")) {
    std::string_view directive = tokens.take();
    if (directive == ".maxntid" || directive == ".reqntid") {
      Extent extent{1, 1, 1};
      int axis = 0;
      do
        extent[axis++] = tokens.takeInteger();
      while (axis < 3 && tokens.accept(","));
      (directive == ".maxntid" ? kernel.maximumThreads : kernel.requiredThreads) = extent;
    } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
      tokens.takeInteger();
    } else if (directive == ".pragma") {
      skipStatement();
    } else {
      reject("unknown directive ", directive);
    }
  }
}

void Parser::parseBody(Kernel &kernel, Symbols &symbols) {
  Labels labels;
  symbols.openScope();
  for (int depth = 1; depth;) {
    std::string_view first = tokens.take();
    if (first == "{") {
      symbols.openScope();
      ++depth;
    } else if (first == "}") {
      symbols.closeScope();
      --depth;
    } else if (first == ".reg") {
      parseRegisters(symbols, tokens.take());
    } else if (first.starts_with(".reg.")) {
      parseRegisters(symbols, first.substr(4));
    } else if (first == ".shared" || first == ".local") {
      Declaration declared = parseDeclaration(first == ".shared" ? Space::Shared : Space::Local);
      symbols.declareVariable(declared.name, declared.variable);
      tokens.expect(";");
    } else if (first == ".pragma") {
      skipStatement();
    } else if (first == ".loc") {
      tokens.skipLine();
    } else if (!tokens.accept(":")) {
      parseInstruction(first, kernel, symbols, labels);
    } else if (tokens.accept(".branchtargets")) {
      do
        labels.tables[first].push_back(tokens.take());
      while (tokens.accept(","));
      tokens.expect(";");
    } else if (!labels.positions.emplace(first, kernel.code.size()).second) {
      reject(first, " is declared twice");
    }
  }
  kernel.code.push_back({.flow = Flow::Exit, .line = tokens.line()});
  linkBranches(kernel, labels);
}

void Parser::parseRegisters(Symbols &symbols, std::string_view typeName) {
  int bits = parseType(typeName).bits;
  do {
    std::string_view name = tokens.take();
    std::optional<uint64_t> count;
    if (tokens.accept("<")) {
      count = tokens.takeInteger();
      tokens.expect(">");
    }
    symbols.declareRegister(name, bits, count);
  } while (tokens.accept(","));
  tokens.expect(";");
}

void Parser::parseInstruction(std::string_view first, Kernel &kernel, Symbols &symbols,
                              Labels &labels) {
  Instruction instruction{.guarded = first == "@", .line = tokens.line()};
  if (instruction.guarded) {
    instruction.guardNegated = tokens.accept("!");
    std::string_view name = tokens.take();
    instruction.guard = symbols.findRegister(name).value_or(Register{});
    if (instruction.guard.bits != 1)
      reject(name, " is not a predicate");
    first = tokens.take();
  }
  if (first[0] == '.')
    reject("unknown directive ", first);
  std::vector<Operand> operands;
  if (tokens.peek() != ";") {
    do
      operands.push_back(parseOperand());
    while (tokens.accept(","));
  }
  tokens.expect(";");
  std::string_view lastName = operands.empty() ? "" : operands.back().name;
  Decoder(first, std::move(operands), symbols, instruction).decode();
  if (instruction.flow == Flow::Branch || instruction.flow == Flow::IndexedBranch)
    labels.uses[kernel.code.size()] = lastName;
  kernel.code.push_back(std::move(instruction));
}

void Parser::linkBranches(Kernel &kernel, const Labels &labels) {
  for (auto [position, name] : labels.uses) {
    Instruction &branch = kernel.code[position];
    blamedLine = branch.line;
    bool indexed = branch.flow == Flow::IndexedBranch;
    if (indexed && !labels.tables.contains(name))
      reject("unknown branch table ", name);
    for (std::string_view label : indexed ? labels.tables.at(name) : std::vector{name}) {
      if (!labels.positions.contains(label))
        reject("unknown label ", label);
      branch.targets.push_back(labels.positions.at(label));
    }
  }
  blamedLine.reset();
}

Operand Parser::parseOperand() {
  if (tokens.atNumber() || tokens.peek() == "-")
    return parseLiteral();
  Operand operand;
  if (tokens.accept("{")) {
    operand.form = Form::List;
    do
      operand.parts.push_back(parseOperand());
    while (tokens.accept(","));
    tokens.expect("}");
    return operand;
  }
  if (tokens.accept("[")) {
    operand = {.form = Form::Address, .parts = {parseOperand()}};
    tokens.expect("]");
    return operand;
  }
  operand.negated = tokens.accept("!");
  operand.name = tokens.take();
  if (tokens.accept("+"))
    operand.value = parseLiteral().literalBits({Kind::Bits, 64});
  if (tokens.accept("|"))
    return {.form = Form::Pair, .parts = {operand, parseOperand()}};
  return operand;
}

Operand Parser::parseLiteral() {
  bool negative = tokens.accept("-");
  std::string_view text = tokens.peek();
  Operand literal;
  if (text.starts_with("0f") || text.starts_with("0F")) {
    literal = {.form = Form::Single, .value = parseDigits(tokens.take().substr(2), 16)};
    literal.value ^= negative ? singleFormat.signBit() : 0;
  } else if (text.starts_with("0d") || text.starts_with("0D")) {
    literal = {.form = Form::Double, .value = parseDigits(tokens.take().substr(2), 16)};
    literal.value ^= negative ? doubleFormat.signBit() : 0;
  } else if (size_t dot = text.find('.'); dot != std::string_view::npos) {
    std::string_view fraction = tokens.take().substr(dot + 1);
    double value =
        parseDigits(concat(text.substr(0, dot), fraction), 10) / std::pow(10.0, fraction.size());
    literal = {.form = Form::Double, .value = std::bit_cast<uint64_t>(negative ? -value : value)};
  } else {
    uint64_t value = tokens.takeInteger();
    literal = {.form = Form::Integer, .value = negative ? -value : value};
  }
  return literal;
}

} // namespace

void parseModule(std::string_view text, Capability capability, Module &module) {
  Parser parser(text, module);
  try {
    parser.parse(capability);
  } catch (const Failure &failure) {
    fail(failure.status, "line ", parser.line(), ": ", failure.text);
  }
}

} // namespace standin
