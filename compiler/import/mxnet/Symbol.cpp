#include "compiler/import/mxnet/Symbol.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/mxnet/Reader.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace ingot::mxnet {
namespace {

std::vector<Entry> parseEntries(const json::Array *list, size_t nodes, const Twine &owner) {
  if (!list)
    throw ModelError("{0} are missing", owner.str());
  std::vector<Entry> entries;
  for (const json::Value &item : *list) {
    const json::Array *numbers = item.getAsArray();
    if (!numbers || numbers->size() < 2)
      throw ModelError("{0} must be lists of a node's and an output's number", owner.str());
    std::optional<uint64_t> node = (*numbers)[0].getAsUINT64();
    std::optional<uint64_t> output = (*numbers)[1].getAsUINT64();
    if (!node || !output || *node >= nodes)
      throw ModelError("{0} hold {1}, which is of no earlier node", owner.str(), item);
    entries.push_back({*node, *output});
  }
  return entries;
}

SymbolNode parseNode(const json::Value &value, size_t number) {
  const json::Object *object = value.getAsObject();
  std::optional<StringRef> op = object ? object->getString("op") : std::nullopt;
  std::optional<StringRef> name = object ? object->getString("name") : std::nullopt;
  if (!op || !name)
    throw ModelError("node {0} needs an 'op' and a 'name'", number);
  SymbolNode node{op->str(), name->str()};
  node.inputs = parseEntries(object->getArray("inputs"), number, "the inputs of '" + *name + "'");
  for (StringRef key : {"param", "attr", "attrs"})
    if (const json::Object *attributes = object->getObject(key))
      for (const auto &[attribute, content] : *attributes) {
        std::optional<StringRef> text = content.getAsString();
        if (!text)
          throw ModelError("node '{0}': attribute '{1}' is no string", *name, attribute.str());
        node.attributes[attribute.str()] = *text;
      }
  return node;
}

/// Before 0.9, a file left out the moving statistics.
void addStatistics(SymbolNode &node, Symbol &symbol) {
  if (node.inputs.size() != 3 || !StringRef(node.op).contains("BatchNorm"))
    return;
  for (const char *suffix : {"_moving_mean", "_moving_var"}) {
    node.inputs.push_back({symbol.nodes.size()});
    symbol.nodes.push_back({"null", node.name + suffix});
  }
}

/// `count` is of the whole file's nodes.
Symbol parseGraph(const json::Value &root, int64_t depth, int64_t &count) {
  checkNestingDepth(depth);
  const json::Object *object = root.getAsObject();
  const json::Array *nodes = object ? object->getArray("nodes") : nullptr;
  if (!nodes)
    throw ModelError("the JSON has no list of 'nodes', so it is no MXNet symbol");
  checkNodeCount(count += std::ssize(*nodes));

  Symbol symbol;
  std::vector<size_t> places;
  auto renumber = [&](std::vector<Entry> &entries) {
    for (Entry &entry : entries)
      entry.node = places[entry.node];
  };
  for (const json::Value &value : *nodes) {
    SymbolNode node = parseNode(value, places.size());
    if (const json::Array *subgraphs = value.getAsObject()->getArray("subgraphs"))
      for (const json::Value &subgraph : *subgraphs)
        node.subgraphs.push_back(parseGraph(subgraph, depth + 1, count));
    renumber(node.inputs);
    addStatistics(node, symbol);
    places.push_back(symbol.nodes.size());
    symbol.nodes.push_back(std::move(node));
  }
  symbol.heads = parseEntries(object->getArray("heads"), places.size(), "the 'heads'");
  renumber(symbol.heads);
  if (const json::Object *attributes = object->getObject("attrs"))
    if (const json::Array *version = attributes->getArray("mxnet_version");
        version && !version->empty())
      symbol.version = version->back().getAsInteger().value_or(0);
  return symbol;
}

} // namespace

StringRef SymbolNode::attribute(std::string_view key) const {
  auto found = attributes.find(key);
  return found == attributes.end() ? StringRef() : StringRef(found->second);
}

bool startsLikeSymbol(StringRef content) { return hasJsonMember(content, "nodes", '['); }

Symbol parseSymbol(StringRef text) {
  text = withoutByteOrderMark(text);
  checkJsonNesting(text);
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    throw ModelError("the JSON is damaged or truncated: {0}", llvm::toString(root.takeError()));
  int64_t nodes = 0;
  Symbol symbol = parseGraph(*root, 0, nodes);
  // Before 0.9.5, -1 stood for all axes here.
  constexpr int64_t firstWithNegativeAxis = 905;
  for (SymbolNode &node : symbol.nodes)
    if (symbol.version < firstWithNegativeAxis && (node.op == "argmax" || node.op == "argmin") &&
        node.attribute("axis") == "-1")
      node.attributes.erase("axis");
  return symbol;
}

std::optional<Bounds> parseTuple(StringRef text) {
  Bounds elements;
  for (StringRef item : llvm::split(text.trim("()[] "), ',')) {
    item = item.trim();
    int64_t value = 0;
    if (item == "None")
      elements.emplace_back();
    else if (!item.rtrim('L').getAsInteger(10, value))
      elements.emplace_back(std::clamp(value, -maxDimension, maxDimension));
    else if (!item.empty())
      return std::nullopt;
  }
  return elements;
}

} // namespace ingot::mxnet
