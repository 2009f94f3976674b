#include "compiler/import/mxnet/Reader.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/mxnet/Node.h"
#include "dialects/SmallTensor.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using llvm::MemoryBuffer;

namespace ingot::mxnet {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

std::unique_ptr<MemoryBuffer> openFile(const Twine &file) {
  auto buffer = MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw ModelError("cannot read {0}: {1}", file.str(), buffer.getError().message());
  return std::move(*buffer);
}

/// `PREFIX` for `PREFIX-symbol.json`, `PREFIX-0007.params`, `PREFIX.json` and `PREFIX.params`.
StringRef prefixOf(StringRef file) {
  file.consume_back(path::extension(file));
  auto [prefix, last] = file.rsplit('-');
  constexpr size_t epochDigits = 4;
  bool isEpoch = last.size() >= epochDigits && llvm::all_of(last, llvm::isDigit);
  return isEpoch || last == "symbol" ? prefix : file;
}

std::unique_ptr<MemoryBuffer> symbolBeside(StringRef parameters) {
  std::string plain = (prefixOf(parameters) + ".json").str();
  std::string usual = (prefixOf(parameters) + symbolSuffix).str();
  return openFile(!fs::exists(usual) && fs::exists(plain) ? plain : usual);
}

/// Null if there is none.
std::unique_ptr<MemoryBuffer> parametersBeside(StringRef symbol) {
  std::vector<std::string> found;
  std::error_code error;
  StringRef folder = path::has_parent_path(symbol) ? path::parent_path(symbol) : ".";
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (path::extension(entry->path()) == ".params" &&
        prefixOf(path::filename(entry->path())) == prefixOf(path::filename(symbol)))
      found.push_back(entry->path());
  llvm::sort(found);
  if (found.size() > 1)
    throw ModelError("there are {0} files of weights; name one of {1}", found.size(),
                     llvm::join(found, ", "));
  return found.empty() ? nullptr : openFile(found.front());
}

StringRef attribute(const SymbolNode &node, std::string_view name) {
  auto found = node.attributes.find(name);
  return found == node.attributes.end() ? StringRef() : StringRef(found->second);
}

bool isWeight(const SymbolNode &user, size_t number) {
  StringRef op = user.op;
  if (op == "RNN" || op == "LeakyReLU" || op == "UpSampling")
    return number == 1 && attribute(user, "sample_type") != "nearest";
  return number > 0 && (op.contains("onvolution") || op.contains("Norm") ||
                        op == "FullyConnected" || op == "Embedding");
}

/// What MXNet puts after a node's name for each of its outputs that inference computes.
SmallVector<std::string> outputSuffixes(const SymbolNode &node) {
  if (node.isVariable())
    return {""};
  if (node.op == "RNN" &&
      llvm::is_contained({"True", "true", "1"}, attribute(node, "state_outputs")))
    return attribute(node, "mode") == "lstm"
               ? SmallVector<std::string>{"_output", "_state_output", "_statecell_output"}
               : SmallVector<std::string>{"_output", "_state_output"};
  // MXNet numbers the values of a sort, since it hides their indices as a second output.
  uint16_t count = node.op == "sort" || attribute(node, "ret_typ") == "value" ? 1 : 0;
  if (attribute(node, "ret_typ") == "both")
    count = 2;
  std::ignore = attribute(node, "num_outputs").getAsInteger(10, count);
  if (count == 0)
    return {"_output"};
  return llvm::map_to_vector(llvm::seq<int>(count),
                             [](int number) { return "_output" + std::to_string(number); });
}

class MxnetReader final : public Reader {
public:
  MxnetReader(std::unique_ptr<MemoryBuffer> file, MLIRContext &context) : context(context) {
    if (startsLikeParameters(file->getBuffer())) {
      weights = std::move(file);
      file = symbolBeside(weights->getBufferIdentifier());
    } else {
      weights = parametersBeside(file->getBufferIdentifier());
    }
    symbol = parseSymbol(file->getBuffer());
    weightsName = weights ? weights->getBufferIdentifier().str()
                          : (prefixOf(file->getBufferIdentifier()) + "-NNNN.params").str();
    try {
      if (weights)
        stored = parseParameters(weights->getBuffer(), context);
    } catch (const ShapeError &error) {
      throw ModelError("{0}: {1}", weightsName, error.what());
    }
    nameValues();
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) override {
    if (llvm::Error error = checkFetches(options, values()))
      return error;
    std::vector<Entry> outputs = outputsFor(options);
    if (outputs.empty())
      throw ModelError("the graph has no outputs");
    refuseUnsupported(outputs);
    refuseMissingWeights(outputs, options);
    std::vector<TensorReport> inputs = inputsFor(outputs, options);
    if (llvm::Error error = overrideShapes(options, inputs))
      return error;
    return build(inputs, outputs, options, sideFile);
  }

  std::vector<ValueReport> values() override {
    std::vector<ValueReport> all;
    for (auto [node, own] : llvm::zip(symbol.nodes, names))
      for (const std::string &name : own)
        all.push_back(node.isVariable() ? ValueReport{name}
                                        : ValueReport{name, node.name, node.op});
    return all;
  }

  ModelReport describe(const ImportOptions &options) override {
    ModelReport report{.format = "MXNet"};
    if (int64_t version = symbol.version)
      report.producer =
          llvm::formatv("MXNet {0}.{1}.{2}", version / 10000, version / 100 % 100, version % 100);
    std::vector<Entry> outputs = outputsFor(options);
    report.inputs = inputsFor(outputs, options);
    // Importing reports options that do not suit.
    llvm::consumeError(overrideShapes(options, report.inputs));
    for (Entry output : outputs)
      report.outputs.push_back({nameOf(output)});
    for (const auto &[name, tensor] : stored) {
      ++report.parameterTensors;
      report.parameterCount += tensor.type.getNumElements();
      report.parameterBytes +=
          tensor.type.getNumElements() * bytesPerElement(tensor.type.getElementType());
    }
    std::map<std::string, int64_t> counts;
    for (const SymbolNode &node : symbol.nodes)
      if (!node.isVariable())
        ++counts[node.op];
    auto unsupported = unsupportedNodes(outputs);
    for (const auto &[name, count] : counts)
      report.operators.push_back({name, count, !unsupported.contains(name)});
    return report;
  }

private:
  /// Variables of one name are one value. Other nodes may share a name, so later ones get a number.
  void nameValues() {
    for (auto [number, node] : llvm::enumerate(symbol.nodes))
      if (node.isVariable())
        entries.try_emplace(node.name, Entry{number});
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      std::vector<std::string> &own = names.emplace_back();
      for (const std::string &suffix : outputSuffixes(node)) {
        std::string name = node.name + suffix;
        if (!node.isVariable() && !entries.try_emplace(name, Entry{number, own.size()}).second)
          entries.try_emplace(name += "_" + std::to_string(number), Entry{number, own.size()});
        own.push_back(name);
      }
    }
  }

  [[nodiscard]] std::string nameOf(Entry entry) const {
    return entry.output < names[entry.node].size() ? names[entry.node][entry.output]
                                                   : symbol.nodes[entry.node].name;
  }

  [[nodiscard]] std::vector<Entry> outputsFor(const ImportOptions &options) const {
    std::vector<Entry> fetched;
    for (const std::string &name : options.fetches)
      if (entries.contains(name))
        fetched.push_back(entries.lookup(name));
    return fetched.empty() ? symbol.heads : fetched;
  }

  /// False for a label, and for a recurrent layer's state of zeros, whose batch size is left open.
  [[nodiscard]] bool reads(const SymbolNode &user, size_t number) const {
    if (user.op == "RNN")
      return number < 2 || symbol.nodes[user.inputs[number].node].op != "_zeros";
    return number == 0 || (!StringRef(user.op).ends_with("Output") && user.op != "Softmax");
  }

  /// The nodes that `outputs` depend on, in order.
  [[nodiscard]] std::vector<size_t> neededBy(ArrayRef<Entry> outputs) const {
    std::vector<bool> isNeeded(symbol.nodes.size());
    for (Entry output : outputs)
      isNeeded[output.node] = true;
    std::vector<size_t> needed;
    for (size_t number : llvm::reverse(llvm::seq(symbol.nodes.size()))) {
      if (!isNeeded[number])
        continue;
      needed.push_back(number);
      for (auto [place, input] : llvm::enumerate(symbol.nodes[number].inputs))
        if (reads(symbol.nodes[number], place))
          isNeeded[input.node] = true;
    }
    return {needed.rbegin(), needed.rend()};
  }

  [[nodiscard]] std::map<std::string, std::vector<StringRef>>
  unsupportedNodes(ArrayRef<Entry> outputs) const {
    std::map<std::string, std::vector<StringRef>> unsupported;
    for (size_t number : neededBy(outputs))
      if (const SymbolNode &node = symbol.nodes[number];
          !node.isVariable() && !OperatorTable::get().find(node.op))
        unsupported[node.op].emplace_back(node.name);
    return unsupported;
  }

  void refuseUnsupported(ArrayRef<Entry> outputs) const {
    std::string list;
    for (const auto &[op, nodes] : unsupportedNodes(outputs)) {
      list += llvm::formatv("\n  {0}: node '{1}'", op, nodes.front());
      if (nodes.size() > 1)
        list += llvm::formatv(" and {0} more", nodes.size() - 1);
    }
    if (!list.empty())
      throw ModelError("the model needs operators that are not supported:{0}", list);
  }

  [[nodiscard]] bool isInput(const SymbolNode &node) const {
    return node.isVariable() && !stored.contains(node.name);
  }

  static bool isShaped(StringRef input, const ImportOptions &options) {
    return constantFor(input, options) ||
           llvm::any_of(options.shapes, [&](const ShapeOption &x) { return x.input == input; });
  }

  /// A weight that no file holds would otherwise pass for an input. Gluon marks its own.
  void refuseMissingWeights(ArrayRef<Entry> outputs, const ImportOptions &options) const {
    for (size_t number : neededBy(outputs))
      for (auto [place, input] : llvm::enumerate(symbol.nodes[number].inputs)) {
        const SymbolNode &node = symbol.nodes[input.node];
        if (!isInput(node) || isShaped(node.name, options) ||
            !(isWeight(symbol.nodes[number], place) || node.attributes.contains("__lr_mult__")))
          continue;
        if (!weights)
          throw ModelError("the weights are missing: there is no {0}", weightsName);
        throw ModelError("{0} has no weight '{1}'; it must be saved together with the symbol, by "
                         "export() or save_checkpoint()",
                         weightsName, node.name);
      }
  }

  /// The shape and type that a convolution's or a dense layer's weight needs of `variable`, looking
  /// past operators that keep both. Open extents are 0.
  void settleByWeights(size_t variable, Bounds &shape, Type &element) const {
    llvm::DenseSet<size_t> alike{variable};
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      StringRef op = node.op;
      if (node.inputs.empty() || !alike.contains(node.inputs[0].node))
        continue;
      if (op.ends_with_insensitive("scalar") || op == "_copy" || op == "BatchNorm")
        alike.insert(number);
      if (node.inputs.size() < 2 || (op != "Convolution" && op != "FullyConnected"))
        continue;
      RankedTensorType weight = stored.lookup(symbol.nodes[node.inputs[1].node].name).type;
      int32_t groups = 1;
      std::ignore = attribute(node, "num_group").getAsInteger(10, groups);
      if (!weight || weight.getRank() < 2)
        continue;
      element = weight.getElementType();
      if (!llvm::is_contained({"False", "false", "0"}, attribute(node, "flatten"))) {
        shape.assign(weight.getRank(), 0);
        shape[1] = weight.getDimSize(1) * groups;
      }
      return;
    }
  }

  [[nodiscard]] std::pair<Bounds, Type> declarationOf(size_t variable) const {
    const SymbolNode &node = symbol.nodes[variable];
    Bounds shape;
    Type element = Float32Type::get(&context);
    settleByWeights(variable, shape, element);
    if (Bounds noted = parseTuple(attribute(node, "__shape__")).value_or(Bounds()); !noted.empty())
      shape = noted;
    if (int flag = 0; !attribute(node, "__dtype__").getAsInteger(10, flag) && flag >= 0)
      element = typeOfFlag(flag, context);
    return {shape, element};
  }

  /// What `outputs` depend on, and any other variable without a weight that an option names.
  [[nodiscard]] std::vector<TensorReport> inputsFor(ArrayRef<Entry> outputs,
                                                    const ImportOptions &options) const {
    std::vector<size_t> needed = neededBy(outputs);
    std::vector<TensorReport> inputs;
    llvm::StringSet<> seen;
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      bool hasOption = isShaped(node.name, options);
      if (!isInput(node) || !(hasOption || llvm::binary_search(needed, number)) ||
          !seen.insert(node.name).second)
        continue;
      auto [extents, element] = declarationOf(number);
      TensorReport &input = inputs.emplace_back(node.name, elementName(element));
      if (hasOption || extents.empty())
        continue;
      Shape &shape = input.shape.emplace();
      for (auto [axis, extent] : llvm::enumerate(extents))
        shape.push_back(extent > 0 ? Extent(extent.value_or(0))
                                   : Extent::dimension(node.name + "_" + std::to_string(axis)));
    }
    return inputs;
  }

  struct Target {
    OpBuilder &builder;
    func::FuncOp function;
    SymbolTable symbols;
    SideFile &sideFile;
  };

  /// Bytes that lie in the file of weights stay there.
  Value tensor(Target &target, StringRef name, RankedTensorType type, StringRef bytes,
               bool liesInFile) const {
    GraphBuilder builder(target.builder, NameLoc::get(target.builder.getStringAttr(name)));
    if (hasAtMost(type, smallTensorLimit))
      return builder.constant(decodeTensor(type, bytes));
    SmallString<0> file;
    if (liesInFile && fs::real_path(weightsName, file))
      throw ModelError("cannot resolve the path {0}", weightsName);
    llvm::Expected<BytesAttr> place =
        liesInFile ? BytesAttr::get(&context, file, bytes.begin() - weights->getBufferStart(),
                                    std::ssize(bytes))
                   : target.sideFile.append(&context, {bytes.data(), bytes.size()});
    if (!place)
      throw ModelError("{0}", llvm::toString(place.takeError()));
    OpBuilder before(target.function);
    auto global = GlobalOp::create(before, builder.loc, name, ParameterKind::Frozen, type, *place);
    target.symbols.insert(global);
    return builder.parameter(global);
  }

  Value load(Target &target, const SymbolNode &node) const {
    const StoredTensor &weight = stored.at(node.name);
    if (weight.storage == StoredTensor::Storage::Dense)
      return tensor(target, node.name, weight.type, weight.data, /*liesInFile=*/true);
    try {
      return tensor(target, node.name, weight.type, weight.spread(), /*liesInFile=*/false);
    } catch (const ShapeError &error) {
      throw ModelError("weight '{0}': {1}", node.name, error.what());
    }
  }

  Value argument(Target &target, const TensorReport &input, const ImportOptions &options) const {
    if (!input.shape)
      throw ModelError(
          "input '{0}': the files do not tell its shape; give one with --shape {0}=...",
          input.name);
    RankedTensorType type =
        tensorType(*input.shape, declarationOf(entries.lookup(input.name).node).second);
    checkElementCount(type);
    if (const ConstantOption *constant = constantFor(input.name, options))
      return tensor(target, input.name, type, constant->bytes, /*liesInFile=*/false);
    return addInput(target.function, input.name, type);
  }

  [[nodiscard]] Value valueAt(ArrayRef<Values> results, Entry entry) const {
    if (entry.output >= results[entry.node].size())
      throw ModelError("output {0} of node '{1}' has no value in inference", entry.output,
                       symbol.nodes[entry.node].name);
    return results[entry.node][entry.output];
  }

  Values spell(OpBuilder &builder, RuntimeSizes &sizes, const SymbolNode &source,
               ArrayRef<Values> results) const {
    Values operands;
    for (auto [place, input] : llvm::enumerate(source.inputs))
      operands.push_back(reads(source, place) ? valueAt(results, input) : Value());
    try {
      Node node(builder, sizes, source, operands);
      Values outputs = node.finish((*OperatorTable::get().find(source.op))(node));
      for (Value output : outputs)
        checkElementCount(output.getType());
      return outputs;
    } catch (const ShapeError &error) {
      throw ModelError("node '{0}' ({1}{2}): {3}", source.name, source.op,
                       describeOperands(operands), error.what());
    }
  }

  OwningOpRef<ModuleOp> build(ArrayRef<TensorReport> inputs, ArrayRef<Entry> outputs,
                              const ImportOptions &options, SideFile &sideFile) const {
    OpBuilder builder(&context);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    func::FuncOp function = startMain(builder, *module);
    Target target{builder, function, SymbolTable(*module), sideFile};
    llvm::StringMap<Value> variables;
    for (const TensorReport &input : inputs)
      variables[input.name] = argument(target, input, options);
    recordRanges(options, function);

    RuntimeSizes sizes(function);
    std::vector<Values> results(symbol.nodes.size());
    for (size_t number : neededBy(outputs)) {
      const SymbolNode &node = symbol.nodes[number];
      if (node.isVariable() && !variables.contains(node.name))
        variables[node.name] = load(target, node);
      results[number] =
          node.isVariable() ? Values{variables[node.name]} : spell(builder, sizes, node, results);
    }
    finishMain(builder, function,
               llvm::map_to_vector(outputs, [&](Entry x) { return valueAt(results, x); }),
               llvm::map_to_vector(outputs, [&](Entry x) { return nameOf(x); }));
    return module;
  }

  MLIRContext &context;
  Symbol symbol;
  /// Null if there is no such file.
  std::unique_ptr<MemoryBuffer> weights;
  std::string weightsName;
  llvm::StringMap<StoredTensor> stored;
  /// For each node, those of its outputs.
  std::vector<std::vector<std::string>> names;
  llvm::StringMap<Entry> entries;
};

} // namespace

std::unique_ptr<Reader> readModel(std::unique_ptr<MemoryBuffer> file, MLIRContext &context) {
  return std::make_unique<MxnetReader>(std::move(file), context);
}

} // namespace ingot::mxnet
