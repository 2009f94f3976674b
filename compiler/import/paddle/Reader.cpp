#include "compiler/import/paddle/Reader.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/paddle/Node.h"
#include "compiler/import/paddle/Weights.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

bool isSupported(const Op &op) {
  return op.blocks.empty() && OperatorTable::get().contains(op.type);
}

/// The ops behind the last values of `outputs`, in order.
std::vector<const Op *> neededOps(const Block &block, ArrayRef<std::string> outputs) {
  llvm::StringSet<> live;
  live.insert_range(outputs);
  std::vector<const Op *> needed;
  for (const Op &op : llvm::reverse(block.ops)) {
    bool writesLive = false;
    for (const std::string &name : variablesIn(op.outputs))
      writesLive |= live.erase(name);
    if (!writesLive)
      continue;
    live.insert_range(variablesIn(op.inputs));
    needed.push_back(&op);
  }
  std::ranges::reverse(needed);
  return needed;
}

std::map<std::string, std::vector<const Op *>> unsupportedAmong(ArrayRef<const Op *> ops) {
  std::map<std::string, std::vector<const Op *>> unsupported;
  for (const Op *op : ops)
    if (!isSupported(*op))
      unsupported[op->savedType].push_back(op);
  return unsupported;
}

void refuseUnsupported(ArrayRef<const Op *> ops) {
  std::string list;
  for (const auto &[type, found] : unsupportedAmong(ops)) {
    list += llvm::formatv("\n  {0}: node '{1}'", type, found.front()->name);
    if (found.size() > 1)
      list += llvm::formatv(" and {0} more", found.size() - 1);
    if (!found.front()->blocks.empty())
      list += " (sub-blocks are not supported)";
  }
  if (!list.empty())
    throw ModelError("the model needs operators that are not supported:{0}", list);
}

/// Fills one function, and tracks what each variable holds so far.
class FunctionImporter {
public:
  FunctionImporter(const Program &program, StringRef file, func::FuncOp function)
      : program(program), function(function), builder(function.getBody()),
        symbols(function->getParentOp()), weights(program, file, *function.getContext()) {}

  void addInput(const TensorReport &input, const ImportOptions &options, SideFile &sideFile) {
    if (!input.shape || variables.contains(input.name))
      throw ModelError("it must be declared exactly once");
    RankedTensorType type =
        tensorType(*input.shape, elementNamed(input.element, builder.getContext()));
    checkElementCount(type);
    const ConstantOption *constant = constantFor(input.name, options);
    if (!constant) {
      variables[input.name] = ingot::addInput(function, input.name, type);
      return;
    }
    StringRef bytes = constant->bytes;
    llvm::Expected<BytesAttr> place =
        sideFile.append(builder.getContext(), {bytes.begin(), bytes.end()});
    if (!place)
      throw ModelError("{0}", llvm::toString(place.takeError()));
    variables[input.name] = load(input.name, {type, *place, bytes});
  }

  void addOps(ArrayRef<const Op *> ops, std::vector<std::string> needed) {
    for (const Op *op : ops)
      llvm::append_range(needed, variablesIn(op->inputs));
    RuntimeSizes sizes(function);
    auto lookup = [&](const std::string &name) { return valueOf(name); };
    for (const Op *op : ops) {
      try {
        Node node(builder, sizes, program, *op, lookup, needed);
        OperatorTable::get().at(op->type)(node);
        node.refuseUnread();
        for (const std::string &name : variablesIn(op->outputs))
          variables[name] = node.results().lookup(name);
        for (const auto &result : node.results())
          checkElementCount(result.second.getType());
      } catch (const ShapeError &error) {
        throw ModelError("node '{0}' ({1}): {2}", op->name, op->savedType, error.what());
      }
    }
  }

  void addOutputs(ArrayRef<std::string> outputs) {
    Values results = llvm::map_to_vector(outputs, [&](auto &name) { return valueOf(name); });
    finishMain(builder, function, results, outputs);
  }

private:
  Value valueOf(const std::string &name) {
    if (!variables.contains(name)) {
      if (!llvm::binary_search(program.parameters, name))
        throw ModelError("variable '{0}' is read, but nothing feeds, stores or writes it", name);
      variables[name] = load(name, weights.find(name));
    }
    if (!variables[name])
      throw ModelError("'{0}' is kept only for training, and has no value in inference", name);
    return variables[name];
  }

  Value load(StringRef name, const StoredTensor &tensor) {
    GraphBuilder graph(builder, NameLoc::get(builder.getStringAttr(name)));
    if (hasAtMost(tensor.type, smallTensorLimit))
      return graph.constant(decodeTensor(tensor.type, tensor.bytes));
    OpBuilder before(function);
    auto global =
        GlobalOp::create(before, graph.loc, name, ParameterKind::Frozen, tensor.type, tensor.place);
    symbols.insert(global);
    return graph.parameter(global);
  }

  const Program &program;
  func::FuncOp function;
  OpBuilder builder;
  SymbolTable symbols;
  Weights weights;
  /// Null for a result that inference does not compute.
  llvm::StringMap<Value> variables;
};

class PaddleReader final : public Reader {
public:
  PaddleReader(Program program, StringRef file, MLIRContext &context)
      : program(std::move(program)), file(file), context(context) {}

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) override {
    std::vector<TensorReport> inputs = declarations(program.inputs);
    if (llvm::Error error = overrideShapes(options, inputs))
      return error;
    if (llvm::Error error = checkFetches(options, values()))
      return error;
    ArrayRef<std::string> outputs = outputsFor(options);
    if (outputs.empty())
      throw ModelError("the program fetches nothing; --fetch can name its outputs");
    std::vector<const Op *> ops = neededOps(program.blocks.front(), outputs);
    refuseUnsupported(ops);

    OpBuilder builder(&context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    func::FuncOp function = startMain(builder, *module);
    FunctionImporter importer(program, file, function);
    for (const TensorReport &input : inputs) {
      try {
        importer.addInput(input, options, sideFile);
      } catch (const ShapeError &error) {
        throw ModelError("input '{0}': {1}", input.name, error.what());
      }
    }
    recordRanges(options, function);
    importer.addOps(ops, outputs);
    importer.addOutputs(outputs);
    return module;
  }

  std::vector<ValueReport> values() override {
    std::vector<ValueReport> all;
    llvm::StringSet<> seen;
    for (const std::string &name : llvm::concat<std::string>(program.inputs, program.parameters))
      if (seen.insert(name).second)
        all.push_back({name});
    for (const Op &op : program.blocks.front().ops)
      for (const std::string &name : variablesIn(op.outputs))
        if (seen.insert(name).second)
          all.push_back({name, op.name, op.savedType});
    return all;
  }

  ModelReport describe(const ImportOptions &options) override {
    ModelReport report{.format = program.format, .producer = program.producer};
    report.inputs = declarations(program.inputs);
    // Importing reports options that do not suit.
    llvm::consumeError(overrideShapes(options, report.inputs));
    report.outputs = declarations(outputsFor(options));
    for (const std::string &name : program.parameters)
      countParameter(program.variables.at(name), report);
    std::map<std::string, int64_t> counts;
    for (const Block &block : program.blocks)
      for (const Op &op : block.ops)
        ++counts[op.savedType];
    auto unsupported = unsupportedAmong(neededOps(program.blocks.front(), outputsFor(options)));
    for (const auto &[type, count] : counts)
      report.operators.push_back({type, count, !unsupported.contains(type)});
    return report;
  }

private:
  [[nodiscard]] ArrayRef<std::string> outputsFor(const ImportOptions &options) const {
    return options.fetches.empty() ? program.outputs : options.fetches;
  }

  /// An unknown extent is called `NAME_AXIS`.
  [[nodiscard]] std::vector<TensorReport> declarations(ArrayRef<std::string> names) const {
    std::vector<TensorReport> tensors;
    for (const std::string &name : names) {
      TensorReport &tensor = tensors.emplace_back(TensorReport{name});
      auto found = program.variables.find(name);
      if (found == program.variables.end())
        continue;
      tensor.element = found->second.element;
      Shape &shape = tensor.shape.emplace();
      for (auto [axis, extent] : llvm::enumerate(found->second.dims))
        shape.push_back(extent < 0 ? Extent::dimension(name + "_" + std::to_string(axis)) : extent);
    }
    return tensors;
  }

  static void countParameter(const Variable &variable, ModelReport &report) {
    double count = 1;
    for (int64_t extent : variable.dims)
      count = std::clamp(count * static_cast<double>(extent), 0.0, 0x1p40);
    int64_t bits = 0;
    if (StringRef(variable.element).drop_until(llvm::isDigit).getAsInteger(10, bits) || bits > 128)
      bits = 8;
    ++report.parameterTensors;
    report.parameterCount += static_cast<int64_t>(count);
    report.parameterBytes += static_cast<int64_t>(count) * bits / 8;
  }

  Program program;
  std::string file;
  MLIRContext &context;
};

} // namespace

std::vector<std::string> variablesIn(const Slots &slots) {
  std::vector<std::string> all;
  for (const auto &names : llvm::make_second_range(slots))
    llvm::append_range(all, names);
  return all;
}

bool startsLikeModel(StringRef content) {
  return startsLikeProgramDesc(content) || startsLikePir(content);
}

std::unique_ptr<Reader> readModel(const llvm::MemoryBuffer &file, MLIRContext &context) {
  StringRef content = file.getBuffer();
  return std::make_unique<PaddleReader>(startsLikePir(content) ? parsePir(content)
                                                               : parseProgramDesc(content),
                                        file.getBufferIdentifier(), context);
}

} // namespace ingot::paddle
