#include "compiler/import/StatePorts.h"

#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"

using namespace mlir;

namespace ingot {
namespace {

/// What the `*` of `pattern` stands for in `name`.
std::optional<StringRef> match(StringRef pattern, StringRef name) {
  auto [before, after] = pattern.split('*');
  if (pattern == name && !pattern.contains('*'))
    return "";
  if (pattern.contains('*') && name.consume_front(before) && name.consume_back(after))
    return name;
  return std::nullopt;
}

struct Match {
  const Port *port = nullptr;
  std::string wildcard;
};

/// The ports that `pattern` names, by itself if it can, and otherwise as `ENTRY:NAME`.
std::vector<Match> findPorts(StringRef pattern, ArrayRef<Port> ports) {
  std::vector<Match> found;
  for (bool hasPrefix : {false, true}) {
    for (const Port &port : ports) {
      StringRef rest = pattern;
      if (hasPrefix && !rest.consume_front((func::FuncOp(port.entry).getName() + ":").str()))
        continue;
      if (std::optional<StringRef> wildcard = match(rest, port.name))
        found.push_back({&port, wildcard->str()});
    }
    if (!found.empty())
      break;
  }
  return found;
}

std::vector<Match> requirePorts(const StateOption &option, StringRef pattern, ArrayRef<Port> ports,
                                StringRef role) {
  std::vector<Match> found = findPorts(pattern, ports);
  if (!found.empty())
    return found;
  std::map<StringRef, ValueReport> named;
  for (const Port &port : ports)
    named[port.name] = {port.name};
  throw Misuse("--state {0}={1}: no {2} is named '{3}'; the nearest names are {4}", option.input,
               option.output, role, pattern,
               nearestNames(pattern, llvm::to_vector<0>(llvm::make_second_range(named))));
}

} // namespace

Value Port::value() const {
  Block &body = func::FuncOp(entry).front();
  return isInput ? body.getArgument(number) : body.getTerminator()->getOperand(number);
}

std::string Port::describe() const {
  return llvm::formatv("{0} '{1}' of entry '{2}' is {3} {4}", isInput ? "input" : "output", name,
                       func::FuncOp(entry).getName(), elementName(elementOf(value())),
                       toString(shapeOf(value())));
}

const Port *portIn(func::FuncOp entry, ArrayRef<const Port *> ports) {
  const auto *found = llvm::find_if(ports, [&](const Port *port) { return port->entry == entry; });
  return found == ports.end() ? nullptr : *found;
}

StatePorts::StatePorts(ModuleOp module, ArrayRef<StateOption> options) {
  for (func::FuncOp entry : entriesOf(module)) {
    for (unsigned i : llvm::seq(entry.getNumArguments()))
      if (auto name = entry.getArgAttrOfType<StringAttr>(i, nameAttribute))
        inputs.push_back({entry, i, true, name.str()});
    for (unsigned i : llvm::seq(entry.getNumResults()))
      if (auto name = entry.getResultAttrOfType<StringAttr>(i, nameAttribute))
        outputs.push_back({entry, i, false, name.str()});
  }
  for (const StateOption &option : options)
    pair(option);
}

const Port *StatePorts::findInput(StringRef pattern) const {
  std::vector<Match> found = findPorts(pattern, inputs);
  return found.empty() ? nullptr : found.front().port;
}

void StatePorts::pair(const StateOption &option) {
  size_t wildcards = StringRef(option.input).count('*');
  if (wildcards > 1 || wildcards != StringRef(option.output).count('*'))
    throw Misuse("--state {0}={1}: both sides need one '*', or none", option.input, option.output);
  std::vector<Match> reads = requirePorts(option, option.input, inputs, "input");
  std::vector<Match> writes = requirePorts(option, option.output, outputs, "output");
  llvm::StringMap<SmallVector<const Port *, 1>> writesByWildcard;
  for (const Match &write : writes)
    writesByWildcard[write.wildcard].push_back(write.port);
  bool hasPair = false;
  for (const Match &read : reads)
    for (const Port *write : writesByWildcard[read.wildcard]) {
      hasPair = true;
      Pairing &state = states[read.port->name];
      if (!portIn(read.port->entry, state.reads))
        state.reads.push_back(read.port);
      const Port *earlier = portIn(write->entry, state.writes);
      if (!earlier)
        state.writes.push_back(write);
      else if (earlier != write)
        throw Misuse("--state gives '{0}' both '{1}' and '{2}' as its next value", read.port->name,
                     earlier->name, write->name);
    }
  if (!hasPair)
    throw Misuse("--state {0}={1}: no input and output agree on what '*' stands for; it is '{2}' "
                 "in '{3}', but '{4}' in '{5}'",
                 option.input, option.output, reads.front().wildcard, reads.front().port->name,
                 writes.front().wildcard, writes.front().port->name);
}

bool startsState(const ConstantOption &constant, ArrayRef<StateOption> states) {
  // Either of them may name an entry, but only one prefix is dropped: names have colons too.
  auto bare = [](StringRef name) { return name.contains(':') ? name.split(':').second : name; };
  return llvm::any_of(states, [&](const StateOption &state) {
    return match(state.input, constant.input) || match(bare(state.input), constant.input) ||
           match(state.input, bare(constant.input));
  });
}

} // namespace ingot
