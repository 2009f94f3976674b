#include "compiler/Dataflow.h"

#include "compiler/Diagnostics.h"
#include "compiler/output/Elements.h"
#include "compiler/output/StagedFile.h"
#include "compiler/transforms/Passes.h"
#include "lowering/Signature.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ingot {
namespace {

using Role = Dataflow::Role;

struct NodeFacts {
  size_t position = std::numeric_limits<size_t>::max();
  std::string op;
};

std::string formatType(const TensorInfo &tensor) {
  return llvm::formatv(
      "{0}[{1}]", elementFacts[static_cast<size_t>(tensor.element)].name,
      llvm::join(llvm::map_range(tensor.axes, std::mem_fn(&AxisInfo::text)), ", "));
}

class Tracer {
public:
  Tracer(SymbolTable &symbols, ArrayRef<ValueReport> values) : symbols(symbols) {
    for (auto [position, value] : llvm::enumerate(values))
      nodeFacts.try_emplace(value.node, NodeFacts{position, value.op});
  }

  Dataflow run(func::FuncOp entry, const EntryInfo &info) {
    flow.entry = info.name;
    flow.scopes.push_back({info.name});
    for (auto [argument, input] : llvm::zip(entry.getArguments(), info.inputs))
      makers[argument] = {add({Role::Input, input.name, {}, formatType(input)}, {})};
    ValueRange results = trace(entry.front());
    for (auto [result, output] : llvm::zip(results, info.outputs))
      add({Role::Output, output.name, {}, formatType(output)}, result);
    return std::move(flow);
  }

private:
  /// Returns what the block yields.
  ValueRange trace(Block &block) {
    for (Operation &op : block.without_terminator())
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](GroupOp group) { traceGroup(group); })
          .Case([&](CustomOp custom) { addOp(Role::Launch, "custom", custom); })
          .Case([&](IfOp branch) { traceBranches(branch); })
          .Case([&](WhileOp loop) { traceLoop(loop); })
          .Case<SetParameterOp, AppendOp>([&](auto write) { addState(write.getSymbol(), write); })
          .Case([&](ParameterOp read) {
            if (read.getIsMutable())
              addState(read.getSymbol(), read);
          })
          .Default(
              [&](Operation *view) { define(view->getResults(), makersOf(view->getOperands())); });
    return block.getTerminator()->getOperands();
  }

  void traceGroup(GroupOp group) {
    Operation *anchor = group.anchor();
    unsigned vertex =
        add(describe(Role::Launch, anchor ? anchor->getName().stripDialect() : "map", group),
            group.getInputs());
    // Whoever reads a tensor that is written in parts depends on each of them.
    std::vector<unsigned> parts = std::exchange(makers[group.getInto()], {});
    parts.push_back(vertex);
    makers[group] = std::move(parts);
  }

  void traceBranches(IfOp op) {
    unsigned condition = addOp(Role::Control, "if", op);
    SmallVector<Value> yielded;
    for (auto [name, region] : llvm::zip_equal(std::array{"then", "else"}, op->getRegions())) {
      size_t first = flow.vertices.size();
      enter(name);
      llvm::append_range(yielded, trace(region.front()));
      leave();
      if (first < flow.vertices.size())
        flow.jumps.emplace_back(condition, first);
    }
    unsigned end = add({Role::Control, "end if"}, yielded);
    if (end == condition + 1)
      flow.jumps.emplace_back(condition, end);
    define(op.getResults(), {end});
  }

  void traceLoop(WhileOp op) {
    enter("each round");
    unsigned start = addOp(Role::Control, "loop", op);
    Block &body = op.getRegion().front();
    define(body.getArguments(), {start});
    unsigned end = add({Role::Control, "end of round"}, trace(body));
    leave();
    flow.jumps.emplace_back(end, start);
    define(op.getResults(), {end});
  }

  void enter(StringRef name) {
    flow.scopes.push_back({name.str(), scope});
    scope = flow.scopes.size() - 1;
  }

  void leave() { scope = flow.scopes[scope].parent; }

  void addState(StringRef symbol, Operation *op) {
    auto global = symbols.lookup<GlobalOp>(symbol);
    auto name = global->getAttrOfType<StringAttr>(publicNameAttribute);
    std::string type = formatType(describeTensor("", global.getType()));
    define(op->getResults(),
           {add({Role::State, name ? name.str() : symbol.str(), {}, type}, op->getOperands())});
  }

  unsigned addOp(Role role, StringRef name, Operation *op) {
    unsigned vertex = add(describe(role, name, op), op->getOperands());
    define(op->getResults(), {vertex});
    return vertex;
  }

  Dataflow::Vertex describe(Role role, StringRef name, Operation *op) const {
    Dataflow::Vertex vertex{role, name.str()};
    for (const std::string &node : sourceNodes(op->getLoc()))
      vertex.nodes.push_back({node, nodeFacts.lookup(node).op});
    std::ranges::sort(vertex.nodes, {}, [&](const Dataflow::Node &node) {
      return std::pair(nodeFacts.lookup(node.name).position, StringRef(node.name));
    });
    if (role == Role::Launch && op->getNumResults() == 1)
      vertex.type = formatType(describeTensor("", op->getResult(0).getType()));
    for (Value operand : op->getOperands())
      if (auto read = operand.getDefiningOp<ParameterOp>(); read && !read.getIsMutable())
        vertex.weightBytes += bytesOf(operand.getType()).constant().value_or(0);
    return vertex;
  }

  unsigned add(Dataflow::Vertex vertex, ValueRange operands) {
    vertex.scope = scope;
    vertex.sources = makersOf(operands);
    flow.vertices.push_back(std::move(vertex));
    return flow.vertices.size() - 1;
  }

  [[nodiscard]] std::vector<unsigned> makersOf(ValueRange values) const {
    llvm::SetVector<unsigned> all;
    for (Value value : values)
      all.insert_range(makers.lookup(value));
    return {all.begin(), all.end()};
  }

  void define(ValueRange values, const std::vector<unsigned> &vertices) {
    for (Value value : values)
      makers[value] = vertices;
  }

  SymbolTable &symbols;
  llvm::StringMap<NodeFacts> nodeFacts;
  DenseMap<Value, std::vector<unsigned>> makers;
  Dataflow flow;
  unsigned scope = 0;
};

const Model &modelOf(const Entries &entries, StringRef name) {
  for (const Entries::Entry &entry : entries.list())
    if (entry.name == name)
      return *entry.model;
  return *entries.list().front().model;
}

} // namespace

llvm::Expected<std::vector<Dataflow>> traceDataflow(const Entries &entries, ImportOptions options,
                                                    const PreparationOptions &preparation) {
  llvm::Expected<StagedFile> derivedBytes = StagedFile::createTemporary();
  if (!derivedBytes)
    return derivedBytes.takeError();
  SideFile sideFile(derivedBytes->path());
  options.allowsMissingWeights = true;
  OwningOpRef<ModuleOp> module;
  if (llvm::Error error =
          entries.import(options, sideFile, /*hasExternalWeights=*/false).moveInto(module))
    return error;

  DiagnosticLog diagnostics(entries.context(), entries.files());
  PassManager passes(&entries.context());
  buildOptimizationPipeline(passes, {.sideFile = nullptr, .preparation = preparation});
  passes.addPass(createFormGroupsPass());
  if (llvm::Error error = diagnostics.run([&] { return passes.run(*module); }))
    return error;

  SymbolTable symbols(*module);
  std::vector<Dataflow> flows;
  for (auto entry : module->getOps<func::FuncOp>()) {
    if (!entry.isPublic())
      continue;
    FailureOr<EntryInfo> info = describeEntry(entry);
    if (failed(info))
      return diagnostics.takeError();
    llvm::Expected<std::vector<ValueReport>> values = modelOf(entries, info->name).values();
    if (!values)
      return values.takeError();
    flows.push_back(Tracer(symbols, *values).run(entry, *info));
  }
  return flows;
}

} // namespace ingot
