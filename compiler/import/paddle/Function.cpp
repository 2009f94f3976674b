#include "compiler/import/paddle/Function.h"

#include "compiler/import/Options.h"
#include "compiler/import/Regions.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/paddle/Complex.h"
#include "compiler/import/paddle/Steps.h"
#include "compiler/import/paddle/Weights.h"
#include "lowering/Program.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// Brings inputs and parameters in, and outputs and state out.
class FunctionImporter {
public:
  FunctionImporter(ModuleOp module, const FunctionRequest &request, SideFile &sideFile)
      : request(request), builder(module.getContext(), &checker),
        function(startMain(builder, module)), sideFile(sideFile),
        source(function, sideFile, request.options),
        weights(request.program, request.file, *module.getContext()) {}

  void run() {
    Variables variables;
    for (const TensorReport &input : request.inputs) {
      Value &variable =
          variables[request.options.isFed(input.name) ? fedVariable(input.name) : input.name];
      if (variable)
        throw ModelError("input '{0}' is declared twice", input.name);
      report(input.name, variable = addInput(input));
    }
    source.finishInputs();
    for (unsigned number : complexInputs)
      function.setArgAttr(number, complexAttribute, builder.getUnitAttr());
    recordRanges(request.options, function);
    for (const std::string &name : request.program.parameters)
      if (request.plan.readFirst.contains(name) && !variables.contains(name))
        report(name, variables[name] = load(name));
    for (const std::string &name : request.plan.state)
      if (!state.contains(name))
        loadState(name, weights.declared(name));

    StepImporter importer(request.program, builder, function, source,
                          request.options.customOperators, std::move(variables));
    for (const Step &step : request.plan.steps) {
      importer.add(step);
      for (const std::string &name : step.needed)
        report(name, importer.find(name));
    }
    for (const auto &[name, global] : state)
      store(name, global, importer.valueOf(name));
    finish(llvm::map_to_vector(request.outputs, [&](auto &x) { return importer.valueOf(x); }));
    setSourceFiles(function->getParentOfType<ModuleOp>(), weights.openedFiles());
  }

private:
  void report(StringRef name, Value value) const {
    if (value && isa<RankedTensorType>(value.getType()))
      request.options.onValue(name, value);
  }

  Value addInput(TensorReport input) {
    Type part = partOfComplex(input.element, builder.getContext());
    if (!part)
      return source.input(builder, input);
    if (input.shape)
      input.shape->push_back(2);
    Value pairs = source.input(builder, input, part);
    if (auto argument = dyn_cast<BlockArgument>(pairs))
      complexInputs.push_back(argument.getArgNumber());
    return complexOf(builder, pairs);
  }

  Value load(const std::string &name) {
    StoredTensor tensor = weights.find(name, request.options.allowsMissingWeights);
    Value value;
    if (llvm::binary_search(request.plan.state, name))
      value = loadState(name, tensor);
    else if (tensor.isMissing)
      value = source.parameter(builder, name, tensor.type, {});
    else
      value = source.stored(builder, name, tensor.type, tensor.bytes, tensor.place);
    bool isComplex = StringRef(request.program.variables.at(name).element).starts_with("complex");
    if (auto read = value.getDefiningOp<ParameterOp>(); read && isComplex)
      source.symbols.lookup(read.getSymbol())->setAttr(complexAttribute, builder.getUnitAttr());
    return isComplex ? complexOf(builder, value) : value;
  }

  Value loadState(const std::string &name, StoredTensor tensor) {
    if (!tensor.place && !tensor.isMissing)
      tensor.place = copyTo(sideFile, tensor.bytes, builder.getContext());
    IdiomBuilder b(builder, source.symbols, name);
    OpBuilder before(function);
    auto global =
        GlobalOp::create(before, b.loc, name, ParameterKind::Mutable, tensor.type, tensor.place);
    global->setAttr(publicNameAttribute, builder.getStringAttr(name));
    source.symbols.insert(global);
    return b.parameter(state[name] = global);
  }

  void store(StringRef name, GlobalOp global, Value value) {
    IdiomBuilder b(builder, source.symbols, name);
    Shape shape = shapeOf(global.getType());
    if (isComplex(value))
      value = pairsOf(value);
    if (Sequence::holds(value) || elementOf(value) != global.getType().getElementType() ||
        rankOf(value) != std::ssize(shape))
      throw ModelError("parameter '{0}' is {1} {2}, but is set to {3}", name,
                       elementName(global.getType().getElementType()), toString(shape),
                       formOf(value));
    for (auto [extent, stored] : llvm::zip(shapeOf(value), shape))
      b.requireEqual(extent, stored, "the extents of parameter '" + name + "' and its new value");
    SetParameterOp::create(builder, b.loc, global.getSymName(), b.reshape(value, shape));
  }

  void finish(Values results) {
    SmallVector<unsigned> complexResults;
    for (auto [number, name, result] : llvm::enumerate(request.outputs, results)) {
      if (Sequence::holds(result))
        throw ModelError("output '{0}' is a tensor array, but must be a tensor", name);
      if (!isComplex(result))
        continue;
      result = pairsOf(result);
      complexResults.push_back(number);
    }
    finishMain(builder, function, results, request.outputs);
    for (unsigned number : complexResults)
      function.setResultAttr(number, complexAttribute, builder.getUnitAttr());
  }

  const FunctionRequest &request;
  OperationChecker checker;
  OpBuilder builder;
  func::FuncOp function;
  SideFile &sideFile;
  TensorSource source;
  Weights weights;
  SmallVector<unsigned> complexInputs;
  std::map<std::string, GlobalOp> state;
};

} // namespace

void addMain(ModuleOp module, const FunctionRequest &request, SideFile &sideFile) {
  FunctionImporter(module, request, sideFile).run();
}

} // namespace ingot::paddle
