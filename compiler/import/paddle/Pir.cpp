// Reads the JSON format of Paddle 3, and gives its ops the names that ProgramDesc has for them.
#include "compiler/import/FileKinds.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/paddle/Operators.h"
#include "compiler/import/paddle/PirJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

using namespace pir;

constexpr int64_t newestVersion = 4;

/// The slot of operand or result `number`. One that the spelling lacks goes by its number.
std::string slotAt(StringRef slots, size_t number) {
  SmallVector<StringRef> names;
  llvm::SplitString(slots, names);
  return number < names.size() ? names[number].str() : std::to_string(number);
}

/// The operand that an in-place op's first result replaces. The other in-place results are
/// statistics and an optimizer's moments, which inference leaves as they are stored.
std::optional<size_t> overwrittenOperand(StringRef type) {
  if (type == "assign_out_" || type == "where_")
    return 1;
  if (type == "array_pop")
    return 0;
  bool writesOnlyStatistics = type.ends_with("batch_norm_") || type == "rnn_" ||
                              type.contains("quantize") || type.starts_with("moving_average");
  return type.ends_with("_") && !writesOnlyStatistics ? std::optional<size_t>(0) : std::nullopt;
}

class PirParser {
public:
  Program parse(const json::Value &root) {
    const json::Value &header = field(root, "base_code");
    if (text(field(header, "magic")) != "pir")
      refuseDamaged("the magic word 'pir'");
    if (int64_t version = integer(field(header, "version")); version > newestVersion)
      throw ModelError("PIR version {0} is not supported; the newest that is, is {1}", version,
                       newestVersion);
    const json::Value &region = list(field(field(root, "program"), "regions"), 1)[0];
    addBlock(list(field(region, "blocks"), 1)[0], {}, {});
    for (const std::string &name : program.parameters)
      if (!program.variables.contains(name))
        refuseDamaged("one tensor for the parameter '" + name + "'");
    sortParameters(program);
    llvm::append_range(program.outputs, llvm::make_second_range(fetched));
    if (fetched.empty()) {
      program.isForTraining = true;
      program.outputs = named;
    }
    return std::move(program);
  }

private:
  using Names = std::vector<std::string>;
  using Ops = std::vector<Op>;

  /// The block finds its arguments in the variables `arguments`, and yields into `results`.
  size_t addBlock(const json::Value &block, ArrayRef<std::string> arguments,
                  ArrayRef<std::string> results) {
    llvm::SaveAndRestore outer(depth, depth + 1);
    checkNestingDepth(depth);
    checkNodeCount(nodes += std::ssize(optionalList(block, "ops")));
    size_t number = program.blocks.size();
    program.blocks.emplace_back();
    for (auto [position, argument] : llvm::enumerate(optionalList(block, "args"))) {
      int64_t id = integer(field(argument, "#"));
      values[id] = {position < arguments.size() ? arguments[position]
                                                : "argument." + std::to_string(-id)};
    }
    Ops ops;
    for (const json::Value &saved : optionalList(block, "ops")) {
      StringRef tag = tagOf(saved);
      if (tag == "2.yield")
        addCopies(ops, operandsOf(saved), results);
      else if (tag == "1.if" || tag == "1.while")
        addControlFlow(ops, saved);
      else if (!addStructure(saved) && !addNaming(ops, saved))
        ops.push_back(opOf(saved));
    }
    program.blocks[number].ops = std::move(ops);
    return number;
  }

  /// All are read before any is written. An empty name stands for a value that is left out.
  static void addCopies(Ops &ops, ArrayRef<std::string> from, ArrayRef<std::string> to) {
    if (!to.empty() && from.size() != to.size())
      refuseDamaged("as many values as the branch or loop has results");
    for (auto [source, target] : llvm::zip(from, to))
      ops.push_back(copyOp(source, target + "@NEXT", ""));
    for (const std::string &target : to)
      ops.push_back(copyOp(target + "@NEXT", target, ""));
  }

  /// Results and carried values become variables that the blocks write, as in ProgramDesc.
  void addControlFlow(Ops &ops, const json::Value &saved) {
    StringRef type = tagOf(saved).drop_front(2);
    Names results;
    for (const json::Value &result : optionalList(saved, "O")) {
      results.push_back(llvm::formatv("{0}.{1}", type, idOf(result)));
      values[idOf(result)] = {results.back()};
      program.variables[results.back()] = variableOf(field(result, "TT"));
    }
    Names operands = operandsOf(saved);
    if (operands.empty())
      refuseDamaged("a condition");
    Op op{.savedType = type.str(), .name = results.empty() ? type.str() : results.front()};
    Names yielded = results;
    if (type == "while") {
      yielded.insert(yielded.begin(), "condition@" + std::to_string(program.blocks.size()));
      addCopies(ops, operands, yielded);
      op.type = "while";
      op.inputs["Condition"] = {yielded.front()};
    } else {
      op.type = "conditional_block";
      op.inputs["Cond"] = {operands.front()};
    }
    for (const json::Value &region : optionalList(saved, "regions"))
      for (const json::Value &block : optionalList(region, "blocks"))
        op.blocks.push_back(addBlock(block, results, yielded));
    ops.push_back(std::move(op));
  }

  /// One name for each operand.
  Names operandsOf(const json::Value &op) {
    Names all;
    for (const json::Value &operand : optionalList(op, "I")) {
      Names names = namesOf(operand);
      if (names.size() > 1)
        throw ModelError("op '{0}' takes a list of tensors, which is not supported", tagOf(op));
      all.push_back(names.empty() ? "" : names.front());
    }
    return all;
  }

  /// Handles the ops that only declare values, or pack them into lists and unpack them.
  bool addStructure(const json::Value &op) {
    StringRef tag = tagOf(op);
    if (tag == "p") {
      StringRef name = text(list(field(op, "A"), 4)[3]);
      define(field(op, "O"), name.str());
      // The first flag says whether it is stored. A recurrent layer's dropout state may not be.
      if (ArrayRef<json::Value> flags = optionalList(op, "OA");
          flags.empty() || integer(flags.front()) != 0)
        program.parameters.push_back(name.str());
    } else if (tag == "1.data" || tag == "1.feed") {
      StringRef name = text(attributeOf(op, "name"));
      define(list(field(op, "O"), 1)[0], name.str());
      (isPersistable(op) ? program.parameters : program.inputs).push_back(name.str());
    } else if (tag == "0.constant" && tagOf(savedAttribute(op, "value")) == "0.a_tensorname") {
      StringRef name = text(attributeOf(op, "value"));
      define(list(field(op, "O"), 1)[0], name.str());
      program.parameters.push_back(name.str());
    } else if (tag == "0.slice") {
      Names all = namesOf(list(field(op, "I"), 1)[0]);
      auto index = static_cast<size_t>(integer(attributeOf(op, "index")));
      if (index >= all.size())
        refuseDamaged("an 'index' within the list");
      values[idOf(list(field(op, "O"), 1)[0])] = {all[index]};
    } else if (tag == "0.combine") {
      Names all;
      for (const json::Value &operand : optionalList(op, "I")) {
        llvm::append_range(all, namesOf(operand));
        checkOperandCount(std::ssize(all));
      }
      values[idOf(list(field(op, "O"), 1)[0])] = all;
    } else if (tag == "0.split") {
      Names all = namesOf(list(field(op, "I"), 1)[0]);
      for (auto [result, name] : llvm::zip(optionalList(op, "O"), all))
        values[idOf(result)] = {name};
    } else {
      return false;
    }
    return true;
  }

  /// Handles the ops that give a value a name, by a copy to that variable.
  bool addNaming(Ops &ops, const json::Value &op) {
    StringRef tag = tagOf(op);
    StringRef key = llvm::StringSwitch<StringRef>(tag)
                        .Case("1.fetch", "name")
                        .Case("0.shadow_output", "output_name")
                        .Case("0.set_parameter", "parameter_name")
                        .Default("");
    if (key.empty())
      return false;
    std::string name = text(attributeOf(op, key)).str();
    Names source = operandsOf(op);
    if (source.size() != 1 ||
        (tag == "1.fetch" && !fetched.emplace(integer(attributeOf(op, "col")), name).second))
      refuseDamaged("one value to name, and a 'col' of its own for each fetch");
    if (tag == "0.shadow_output")
      named.push_back(name);
    program.variables.emplace(name, program.variables[source[0]]);
    ops.push_back(copyOp(source[0], name, tag.drop_front(2)));
    return true;
  }

  Op opOf(const json::Value &saved) {
    StringRef type = tagOf(saved);
    const Spelling *known =
        type.consume_front("1.") ? OperatorTable::get().spellingOf(type) : nullptr;
    Spelling spelling = known ? *known : Spelling{.inputs = "", .outputs = ""};
    if (type == "0.constant")
      spelling = {.type = "fill_constant"};
    // A user's op says nothing of which operand it overwrites; its results have the new values.
    bool isCustom = type.consume_front("3.");
    // ProgramDesc may mean something else by the same name, so an unknown op has no type.
    Op op{spelling.type.str(), type.str()};
    for (auto [number, operand] : llvm::enumerate(optionalList(saved, "I")))
      if (Names names = namesOf(operand); !names.empty())
        op.inputs[slotAt(spelling.inputs, number)] = names;
    for (auto [number, result] : llvm::enumerate(optionalList(saved, "O")))
      if (Names names = define(result, llvm::formatv("{0}.{1}", type, idOf(result)));
          !names.empty()) {
        if (op.name.empty())
          op.name = names.front();
        if (std::optional<size_t> operand = overwrittenOperand(type);
            operand && number == 0 && !isCustom)
          names = values[idOf(result)] = namesOf(list(field(saved, "I"), *operand + 1)[*operand]);
        if (!names.empty())
          op.outputs[slotAt(spelling.outputs, number)] = names;
      }
    if (type == "assign_out_")
      op.inputs.erase("Target");
    if (type == "0.constant") {
      const Variable &declared = program.variables[op.name];
      op.attributes["dtype"] = {declared.element};
      op.attributes["shape"].assign(declared.dims.begin(), declared.dims.end());
    }
    SmallVector<StringRef> renamed;
    llvm::SplitString(spelling.renamed, renamed);
    for (const json::Value &attribute : optionalList(saved, "A")) {
      StringRef name = text(field(attribute, "N"));
      for (size_t i = 0; i < renamed.size(); i += 2)
        if (name == renamed[i])
          name = renamed[i + 1];
      op.attributes[name.str()] = itemsOf(field(attribute, "AT"));
    }
    for (const json::Value &region : optionalList(saved, "regions"))
      for (const json::Value &block : optionalList(region, "blocks"))
        op.blocks.push_back(addBlock(block, {}, {}));
    return op;
  }

  static int64_t idOf(const json::Value &value) { return integer(field(value, "%")); }

  /// Id 0 stands for an operand or a result that is left out.
  Names namesOf(const json::Value &operand) {
    int64_t id = idOf(operand);
    if (id != 0 && !values.contains(id))
      refuseDamaged(llvm::formatv("a definition of value {0} before its use", id).str());
    return id == 0 ? Names() : values[id];
  }

  /// A result that is a list becomes a variable for each entry.
  Names define(const json::Value &result, const std::string &name) {
    if (idOf(result) == 0)
      return {};
    const json::Value &type = field(result, "TT");
    bool isList = tagOf(type) == "0.t_vec";
    Names names;
    for (const json::Value &entry : isList ? optionalList(type, "D") : ArrayRef(type)) {
      names.push_back(isList ? name + "." + std::to_string(names.size()) : name);
      program.variables[names.back()] = variableOf(entry);
    }
    return values[idOf(result)] = names;
  }

  Program program{.format = "Paddle PIR", .isPir = true};
  std::map<int64_t, Names> values;
  std::map<int64_t, std::string> fetched;
  Names named;
  /// Of the block that is being read, the entry's being 0.
  int64_t depth = -1;
  int64_t nodes = 0;
};

} // namespace

bool startsLikePir(StringRef content) { return hasJsonMember(content, "base_code", '{'); }

Program parsePir(StringRef content) {
  checkJsonNesting(content);
  llvm::Expected<json::Value> root = json::parse(withoutByteOrderMark(content));
  if (!root)
    throw ModelError("the Paddle program is damaged or truncated: {0}",
                     llvm::toString(root.takeError()));
  return PirParser().parse(*root);
}

} // namespace ingot::paddle
