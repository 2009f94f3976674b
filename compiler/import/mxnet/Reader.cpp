#include "compiler/import/mxnet/Reader.h"

#include "compiler/import/Custom.h"
#include "compiler/import/FileKinds.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/mxnet/Node.h"

#include "llvm/ADT/SetVector.h"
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
  // A name without an extension may still hold a dot, as `net_v1.5-symbol` does.
  if (!path::extension(file).contains('-'))
    file.consume_back(path::extension(file));
  auto [prefix, last] = file.rsplit('-');
  constexpr size_t epochDigits = 4;
  bool isEpoch = last.size() >= epochDigits && llvm::all_of(last, llvm::isDigit);
  return isEpoch || last.equals_insensitive("symbol") ? prefix : file;
}

std::unique_ptr<MemoryBuffer> symbolBeside(StringRef parameters) {
  std::string plain = findInAnyCase((prefixOf(parameters) + ".json").str());
  std::string usual = findInAnyCase((prefixOf(parameters) + symbolSuffix).str());
  return openFile(!fs::exists(usual) && fs::exists(plain) ? plain : usual);
}

/// Null if there is none.
std::unique_ptr<MemoryBuffer> parametersBeside(StringRef symbol) {
  std::vector<std::string> found;
  std::error_code error;
  StringRef folder = path::has_parent_path(symbol) ? path::parent_path(symbol) : ".";
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (path::extension(entry->path()).equals_insensitive(".params") &&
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
  if (op.ends_with("DeformableConvolution"))
    return number > (op.contains("Modulated") ? 2 : 1);
  return number > 0 && (op.contains("onvolution") || op.contains("Norm") ||
                        op == "FullyConnected" || op == "Embedding");
}

/// What MXNet puts after a node's name for each of its outputs that inference computes.
SmallVector<std::string> outputSuffixes(const SymbolNode &node) {
  if (node.isVariable())
    return {""};
  auto isSet = [&](std::string_view name) {
    return llvm::is_contained({"True", "true", "1"}, attribute(node, name));
  };
  if (isSet("output_mean_var"))
    return {"_output", "_mean", StringRef(node.op).contains("BatchNorm") ? "_var" : "_std"};
  if (isSet("output_score"))
    return {"_output", "_score"};
  if (isSet("state_outputs"))
    return attribute(node, "mode") == "lstm"
               ? SmallVector<std::string>{"_output", "_state_output", "_statecell_output"}
               : SmallVector<std::string>{"_output", "_state_output"};
  // MXNet numbers the values of a sort and the like, since it hides a second output.
  uint16_t count =
      node.op == "sort" || node.op == "_contrib_box_nms" || attribute(node, "ret_typ") == "value"
          ? 1
          : 0;
  if (attribute(node, "ret_typ") == "both")
    count = 2;
  std::ignore = attribute(node, "num_outputs").getAsInteger(10, count);
  std::ignore = attribute(node, "sections").getAsInteger(10, count);
  if (count == 0 && node.op == "_split_v2")
    count = parseTuple(attribute(node, "indices")).value_or(Bounds()).size();
  if (count == 0 || (count == 1 && !node.subgraphs.empty()))
    return {"_output"};
  return llvm::map_to_vector(llvm::seq<int>(count),
                             [](int number) { return "_output" + std::to_string(number); });
}

/// For each node, since the file does not say how many outputs a custom operator has.
std::vector<size_t> outputsInUse(const Symbol &symbol) {
  constexpr size_t most = std::numeric_limits<uint16_t>::max();
  std::vector<size_t> counts(symbol.nodes.size());
  auto note = [&](Entry x) {
    counts[x.node] = std::max(counts[x.node], std::min(x.output, most) + 1);
  };
  llvm::for_each(symbol.heads, note);
  for (const SymbolNode &node : symbol.nodes)
    llvm::for_each(node.inputs, note);
  return counts;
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
    if (std::optional<StringRef> kind = describeNearMiss(file->getBuffer());
        kind && !startsLikeSymbol(file->getBuffer()))
      throw ModelError("{0} is {1}", file->getBufferIdentifier(), *kind);
    symbol = parseSymbol(file->getBuffer());
    symbolName = file->getBufferIdentifier();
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
                                               SideFile &sideFile) const override {
    Cut cut = cutFor(options);
    if (cut.outputs.empty())
      throw ModelError("the graph has no outputs");
    refuseUnsupported(describe(options));
    refuseMissingWeights(cut, options);
    std::vector<TensorReport> inputs;
    if (llvm::Error error = findInputs(cut, options, inputs))
      return error;
    OpenExtents open;
    for (;;)
      if (auto module = build(inputs, cut, options, sideFile, open); !open.needsAnotherDraft())
        return module;
  }

  [[nodiscard]] std::vector<ValueReport> values() const override {
    std::vector<ValueReport> all;
    for (auto [node, own] : llvm::zip(symbol.nodes, names))
      for (const std::string &name : own)
        if (!node.isVariable())
          all.push_back({name, node.name, node.op});
        else if (RankedTensorType type = stored.lookup(name).type)
          all.push_back({name, "", "", elementName(type.getElementType()), shapeOf(type)});
        else
          all.push_back({name});
    return all;
  }

  [[nodiscard]] ModelReport describe(const ImportOptions &options) const override {
    ModelReport report{.format = "MXNet"};
    if (int64_t version = symbol.version)
      report.producer =
          llvm::formatv("MXNet {0}.{1}.{2}", version / 10000, version / 100 % 100, version % 100);
    Cut cut = cutFor(options);
    // Importing reports options that do not suit.
    llvm::consumeError(findInputs(cut, options, report.inputs));
    for (Entry output : cut.outputs)
      report.outputs.push_back({nameOf(output)});
    for (const auto &[name, tensor] : stored)
      countParameter(report, tensor.type.getShape(),
                     8 * bytesPerElement(tensor.type.getElementType()),
                     cut.variables.contains(name));
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      bool isKnown = OperatorTable::get().find(node.op) ||
                     findCustom(options.customOperators, operatorOf(node));
      NodeUse use = isKnown ? NodeUse::Supported : NodeUse::Unsupported;
      if (!node.isVariable())
        countNode(report, operatorOf(node), node.name,
                  llvm::binary_search(cut.nodes, number) ? use : NodeUse::Unused);
    }
    return report;
  }

private:
  /// The part of the graph between the fed values and the outputs.
  struct Cut {
    std::vector<Entry> outputs;
    /// In order.
    std::vector<size_t> nodes;
    llvm::StringSet<> variables;
  };

  /// Variables of one name are one value. Other nodes may share a name, so later ones get a number.
  void nameValues() {
    for (auto [number, node] : llvm::enumerate(symbol.nodes))
      if (node.isVariable())
        entries.try_emplace(node.name, Entry{number});
    std::vector<size_t> outputCounts = outputsInUse(symbol);
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      std::vector<std::string> &own = names.emplace_back();
      SmallVector<std::string> suffixes = outputSuffixes(node);
      if (!node.isVariable() && !OperatorTable::get().find(node.op))
        while (suffixes.size() < outputCounts[number])
          suffixes.push_back("_output" + std::to_string(suffixes.size()));
      for (const std::string &suffix : suffixes) {
        std::string name = node.name + suffix;
        if (!node.isVariable() && !entries.try_emplace(name, Entry{number, own.size()}).second)
          entries.try_emplace(name += "_" + std::to_string(number), Entry{number, own.size()});
        own.push_back(name);
      }
    }
  }

  [[nodiscard]] std::string nameOf(Entry entry) const {
    return entry.output < names[entry.node].size()
               ? names[entry.node][entry.output]
               : symbol.nodes[entry.node].name + "_output" + std::to_string(entry.output);
  }

  /// Without the losses, which are the heads that need a label, unless all do.
  [[nodiscard]] std::vector<Entry> predictions(const ImportOptions &options) const {
    std::vector<bool> needsLabel;
    for (const SymbolNode &node : symbol.nodes) {
      bool needs = isInput(node) && StringRef(node.name).ends_with("label") &&
                   !isShaped(node.name, options) && !options.isFed(node.name);
      for (auto [place, input] : llvm::enumerate(node.inputs))
        needs = needs || (reads(node, place) && needsLabel[input.node]);
      needsLabel.push_back(needs);
    }
    std::vector<Entry> heads = symbol.heads;
    std::erase_if(heads, [&](Entry head) { return needsLabel[head.node]; });
    return heads.empty() ? symbol.heads : heads;
  }

  /// False for a label, and for a recurrent layer's state of zeros, whose batch size is left open.
  [[nodiscard]] bool reads(const SymbolNode &user, size_t number) const {
    if (user.op == "RNN")
      return number < 2 || symbol.nodes[user.inputs[number].node].op != "_zeros";
    return number == 0 || (!StringRef(user.op).ends_with("Output") && user.op != "Softmax");
  }

  [[nodiscard]] Cut cutFor(const ImportOptions &options) const {
    Cut cut;
    for (const std::string &name : options.fetches)
      if (entries.contains(name))
        cut.outputs.push_back(entries.lookup(name));
    if (cut.outputs.empty())
      cut.outputs = predictions(options);
    std::vector<bool> isNeeded(symbol.nodes.size());
    auto need = [&](Entry entry) {
      if (!options.isFed(nameOf(entry)))
        isNeeded[entry.node] = true;
    };
    llvm::for_each(cut.outputs, need);
    for (size_t number : llvm::reverse(llvm::seq(symbol.nodes.size()))) {
      const SymbolNode &node = symbol.nodes[number];
      if (!isNeeded[number])
        continue;
      cut.nodes.push_back(number);
      if (node.isVariable())
        cut.variables.insert(node.name);
      for (auto [place, input] : llvm::enumerate(node.inputs))
        if (reads(node, place))
          need(input);
    }
    std::ranges::reverse(cut.nodes);
    return cut;
  }

  [[nodiscard]] bool isInput(const SymbolNode &node) const {
    return node.isVariable() && !stored.contains(node.name);
  }

  static bool isShaped(StringRef input, const ImportOptions &options) {
    return constantFor(input, options) ||
           llvm::any_of(options.shapes, [&](const ShapeOption &x) { return x.input == input; });
  }

  /// A weight that no file holds would otherwise pass for an input. Gluon marks its own.
  [[nodiscard]] llvm::SetVector<size_t> missingWeights(const Cut &cut,
                                                       const ImportOptions &options) const {
    llvm::SetVector<size_t> missing;
    for (size_t number : cut.nodes)
      for (auto [place, input] : llvm::enumerate(symbol.nodes[number].inputs))
        if (const SymbolNode &node = symbol.nodes[input.node];
            isInput(node) && !isShaped(node.name, options) && !options.isFed(node.name) &&
            (isWeight(symbol.nodes[number], place) || node.attributes.contains("__lr_mult__")))
          missing.insert(input.node);
    return missing;
  }

  void refuseMissingWeights(const Cut &cut, const ImportOptions &options) const {
    for (size_t number : missingWeights(cut, options)) {
      Integers dims = declarationOf(number).first;
      if (options.allowsMissingWeights && !dims.empty() && *llvm::min_element(dims) > 0)
        continue;
      if (!weights)
        throw ModelError("the weights are missing: there is no {0}", weightsName);
      throw ModelError("{0} has no weight '{1}'; it must be saved together with the symbol, by "
                       "export() or save_checkpoint()",
                       weightsName, symbol.nodes[number].name);
    }
  }

  /// The shape and type that a convolution's or a dense layer's weight needs of `variable`, looking
  /// past operators that keep both. Open extents are -1.
  void settleByWeights(size_t variable, Integers &shape, Type &element) const {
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
        int64_t channels = attribute(node, "layout").ends_with("C") ? weight.getRank() - 1 : 1;
        shape.assign(weight.getRank(), -1);
        shape[channels] = weight.getDimSize(channels) * groups;
      }
      return;
    }
  }

  [[nodiscard]] std::pair<Integers, Type> declarationOf(size_t variable) const {
    const SymbolNode &node = symbol.nodes[variable];
    Integers shape;
    Type element = Float32Type::get(&context);
    settleByWeights(variable, shape, element);
    if (Bounds noted = parseTuple(attribute(node, "__shape__")).value_or(Bounds()); !noted.empty())
      shape = llvm::map_to_vector(noted, [](auto x) { return x > 0 ? x.value_or(0) : -1; });
    if (int flag = 0; !attribute(node, "__dtype__").getAsInteger(10, flag) && flag >= 0)
      element = typeOfFlag(flag, context);
    return {shape, element};
  }

  /// What the outputs depend on, and any other variable without a weight that an option names.
  llvm::Error findInputs(const Cut &cut, const ImportOptions &options,
                         std::vector<TensorReport> &inputs) const {
    llvm::StringSet<> seen;
    for (size_t number : missingWeights(cut, options))
      seen.insert(symbol.nodes[number].name);
    for (auto [number, node] : llvm::enumerate(symbol.nodes)) {
      bool hasOption = isShaped(node.name, options);
      // A dimension of an input that feeding removes may still be named in an option.
      bool counts = hasOption || cut.variables.contains(node.name) || !options.feeds.empty();
      if (!isInput(node) || !counts || !seen.insert(node.name).second)
        continue;
      auto [dims, element] = declarationOf(number);
      TensorReport &input = inputs.emplace_back(node.name, elementName(element));
      if (!hasOption && !dims.empty())
        input.shape = declaredShape(node.name, dims);
    }
    return settleInputs(options, inputs,
                        [&](StringRef name) { return cut.variables.contains(name); });
  }

  /// Bytes that lie in the file of weights stay there.
  Value load(OpBuilder &builder, TensorSource &source, size_t variable) const {
    const std::string &name = symbol.nodes[variable].name;
    if (!stored.contains(name)) {
      auto [dims, element] = declarationOf(variable);
      return source.parameter(builder, name, tensorType(declaredShape(name, dims), element), {});
    }
    const StoredTensor &weight = stored.at(name);
    try {
      if (weight.storage != StoredTensor::Storage::Dense) {
        size_t storedBytes = weight.data.size();
        for (const std::vector<int64_t> &indices : weight.indices)
          storedBytes += indices.size() * sizeof(int64_t);
        source.allowDense(weight.type, static_cast<int64_t>(storedBytes));
        return source.stored(builder, name, weight.type, weight.spread());
      }
    } catch (const ShapeError &error) {
      throw ModelError("weight '{0}': {1}", name, error.what());
    }
    SmallString<0> file;
    if (fs::real_path(weightsName, file))
      throw ModelError("cannot resolve the path {0}", weightsName);
    return source.stored(builder, name, weight.type, weight.data,
                         BytesAttr::get(&context, file,
                                        weight.data.begin() - weights->getBufferStart(),
                                        std::ssize(weight.data)));
  }

  /// `values` holds what has been built, by name.
  [[nodiscard]] Value valueAt(const llvm::StringMap<Value> &values, Entry entry) const {
    Value value = entry.output < names[entry.node].size() ? values.lookup(nameOf(entry)) : Value();
    if (!value)
      throw ModelError("output {0} of node '{1}' ('{2}') has no value in inference", entry.output,
                       symbol.nodes[entry.node].name, nameOf(entry));
    return value;
  }

  [[nodiscard]] Values operandsOf(const SymbolNode &node,
                                  const llvm::StringMap<Value> &values) const {
    Values operands;
    for (auto [place, input] : llvm::enumerate(node.inputs))
      operands.push_back(reads(node, place) ? valueAt(values, input) : Value());
    return operands;
  }

  OwningOpRef<ModuleOp> build(ArrayRef<TensorReport> inputs, const Cut &cut,
                              const ImportOptions &options, SideFile &sideFile,
                              OpenExtents &open) const {
    OperationChecker checker;
    OpBuilder builder(&context, &checker);
    OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
    func::FuncOp function = startMain(builder, *module);
    TensorSource source(function, sideFile, options);
    llvm::StringMap<Value> values;
    // A fed value stays, even where its node runs for another output.
    auto define = [&](StringRef name, Value value) {
      if (values.try_emplace(name, value).second)
        options.onValue(name, value);
    };
    for (const TensorReport &input : inputs)
      define(input.name, source.input(builder, input, options));
    source.finishInputs();
    recordRanges(options, function);

    RuntimeSizes sizes(function);
    for (size_t number : cut.nodes) {
      const SymbolNode &node = symbol.nodes[number];
      if (!node.isVariable())
        for (auto [name, value] :
             llvm::zip(names[number], spell(builder, sizes, open, options.customOperators, node,
                                            operandsOf(node, values))))
          define(name, value);
      else if (!values.contains(node.name))
        define(node.name, load(builder, source, number));
    }
    finishMain(builder, function,
               llvm::map_to_vector(cut.outputs, [&](Entry x) { return valueAt(values, x); }),
               llvm::map_to_vector(cut.outputs, [&](Entry x) { return nameOf(x); }));
    SmallVector<StringRef> files{symbolName};
    if (weights)
      files.push_back(weightsName);
    setSourceFiles(*module, files);
    return module;
  }

  MLIRContext &context;
  Symbol symbol;
  std::string symbolName;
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
