#include "compiler/import/mxnet/Reader.h"

#include "compiler/import/Counts.h"
#include "compiler/import/Custom.h"
#include "compiler/import/Options.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/TensorSource.h"
#include "compiler/import/mxnet/Declarations.h"
#include "compiler/import/mxnet/Node.h"
#include "compiler/import/mxnet/ValueNames.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using llvm::MemoryBuffer;

namespace ingot::mxnet {
namespace {

class MxnetReader final : public Reader {
public:
  MxnetReader(std::unique_ptr<MemoryBuffer> file, MLIRContext &context)
      : context(context), checkpoint(std::move(file), context), names(symbol),
        declarations(checkpoint, context) {}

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
    for (auto [number, node] : llvm::enumerate(symbol.nodes))
      for (const std::string &name : names.ofNode(number))
        if (!node.isVariable())
          all.push_back({name, node.name, node.op});
        else if (RankedTensorType type = checkpoint.typeOf(name))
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
      report.outputs.push_back({names.of(output)});
    for (const auto &[name, tensor] : checkpoint.stored)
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
      if (std::optional<Entry> entry = names.find(name))
        cut.outputs.push_back(*entry);
    if (cut.outputs.empty())
      cut.outputs = predictions(options);
    std::vector<bool> isNeeded(symbol.nodes.size());
    auto need = [&](Entry entry) {
      if (!options.isFed(names.of(entry)))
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
    return node.isVariable() && !checkpoint.stored.contains(node.name);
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
      Integers dims = declarations.of(number).dims;
      if (options.allowsMissingWeights && !dims.empty() && *llvm::min_element(dims) > 0)
        continue;
      if (!checkpoint.weights)
        throw ModelError("the weights are missing: there is no {0}", checkpoint.weightsName);
      throw ModelError("{0} has no weight '{1}'; it must be saved together with the symbol, by "
                       "export() or save_checkpoint()",
                       checkpoint.weightsName, symbol.nodes[number].name);
    }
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
      auto [dims, element] = declarations.of(number);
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
    if (!checkpoint.stored.contains(name)) {
      auto [dims, element] = declarations.of(variable);
      return source.parameter(builder, name, tensorType(declaredShape(name, dims), element), {});
    }
    const StoredTensor &weight = checkpoint.stored.at(name);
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
    return source.stored(builder, name, weight.type, weight.data,
                         placeIn(*checkpoint.weights, weight.data, &context));
  }

  /// `values` holds what has been built, by name.
  [[nodiscard]] Value valueAt(const llvm::StringMap<Value> &values, Entry entry) const {
    Value value =
        entry.output < names.ofNode(entry.node).size() ? values.lookup(names.of(entry)) : Value();
    if (!value)
      throw ModelError("output {0} of node '{1}' ('{2}') has no value in inference", entry.output,
                       symbol.nodes[entry.node].name, names.of(entry));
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
      define(input.name, source.input(builder, input));
    source.finishInputs();
    recordRanges(options, function);

    RuntimeSizes sizes(function);
    Scope scope{builder, source.symbols, sizes, open, options.customOperators};
    for (size_t number : cut.nodes) {
      const SymbolNode &node = symbol.nodes[number];
      if (!node.isVariable())
        for (auto [name, value] :
             llvm::zip(names.ofNode(number), spell(scope, node, operandsOf(node, values))))
          define(name, value);
      else if (!values.contains(node.name))
        define(node.name, load(builder, source, number));
    }
    finishMain(builder, function,
               llvm::map_to_vector(cut.outputs, [&](Entry x) { return valueAt(values, x); }),
               llvm::map_to_vector(cut.outputs, [&](Entry x) { return names.of(x); }));
    SmallVector<StringRef> files{checkpoint.symbolName};
    if (checkpoint.weights)
      files.push_back(checkpoint.weightsName);
    setSourceFiles(*module, files);
    return module;
  }

  MLIRContext &context;
  Checkpoint checkpoint;
  const Symbol &symbol = checkpoint.symbol;
  ValueNames names;
  Declarations declarations;
};

} // namespace

std::unique_ptr<Reader> readModel(std::unique_ptr<MemoryBuffer> file, MLIRContext &context) {
  return std::make_unique<MxnetReader>(std::move(file), context);
}

} // namespace ingot::mxnet
