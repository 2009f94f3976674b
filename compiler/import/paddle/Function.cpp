#include "compiler/import/paddle/Function.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/Options.h"
#include "compiler/import/Regions.h"
#include "compiler/import/Settables.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/paddle/Complex.h"
#include "compiler/import/paddle/Node.h"
#include "compiler/import/paddle/Weights.h"
#include "lowering/Program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

/// Null for a result that inference does not compute.
using Variables = llvm::StringMap<Value>;

/// The variable at each position, or an empty name. A slot goes by the name that `declared` has
/// for it, or by its number where PIR gives no names.
std::vector<std::string> byPosition(const Slots &slots, const CustomSlots &declared) {
  std::vector<std::string> placed;
  for (const auto &[slot, variables] : slots) {
    StringRef name = slot;
    name.consume_back("@OPTIONAL");
    name.consume_back("@VECTOR");
    size_t position = llvm::find(declared.names, name) - declared.names.begin();
    if (position == declared.names.size())
      std::ignore = name.getAsInteger(10, position);
    if (position >= declared.names.size())
      throw ModelError("it has the slot '{0}', but the operator declares only '{1}'", slot,
                       llvm::join(declared.names, " "));
    if (variables.size() > 1 && (!declared.lastRepeats || position + 1 < declared.names.size()))
      throw ModelError("slot '{0}' holds {1} tensors, so it must be declared last, with a '*'",
                       slot, variables.size());
    placed.resize(std::max(placed.size(), position + variables.size()));
    llvm::copy(variables, placed.data() + position);
  }
  return placed;
}

/// Without what Paddle notes on every op.
DictionaryAttr settingsOf(const Op &op, Builder &builder) {
  static const NameSet notes{"",
                             "op_callstack",
                             "op_device",
                             "op_namescope",
                             "op_role",
                             "op_role_var",
                             "struct_name",
                             "stop_gradient",
                             "with_quant_attr"};
  NamedAttrList settings;
  for (const auto &[name, items] : op.attributes) {
    if (notes.contains(name))
      continue;
    SmallVector<Attribute> values;
    for (const Item &item : items) {
      if (const auto *whole = std::get_if<int64_t>(&item))
        values.push_back(builder.getI64IntegerAttr(*whole));
      else if (const auto *real = std::get_if<double>(&item))
        values.push_back(builder.getF64FloatAttr(*real));
      else if (const auto *text = std::get_if<std::string>(&item))
        values.push_back(builder.getStringAttr(*text));
      else
        throw ModelError("attribute '{0}' must hold numbers or strings", name);
    }
    settings.set(name, builder.getArrayAttr(values));
  }
  return settings.getDictionary(builder.getContext());
}

/// Builds steps, and tracks what each variable holds so far.
class StepImporter {
public:
  StepImporter(const Program &program, OpBuilder &builder, func::FuncOp function,
               TensorSource &source, Variables variables)
      : program(program), builder(builder), source(source), sizes(function),
        regions(builder, sizes), variables(std::move(variables)) {}

  const CustomOperators *customOperators = nullptr;

  void add(const Step &step) {
    const Op &op = *step.op;
    try {
      if (const CustomOperator *custom = customFor(op, customOperators))
        return addCustom(op, *custom);
      if (!isControlFlow(op))
        return addPlain(step);
      IdiomBuilder b(builder, NameLoc::get(builder.getStringAttr(op.name)),
                     GraphBuilder::Checks::Emit);
      bind(step.needed, op.type == "while" ? loop(b, step) : branch(b, step));
    } catch (const ShapeError &error) {
      if (op.savedType.empty())
        throw;
      throw ModelError("node '{0}' ({1}): {2}", op.name, op.savedType, error.what());
    }
  }

  /// The value of a variable that may be unwritten.
  Value contentOf(const std::string &name) {
    auto found = variables.find(name);
    if (found == variables.end())
      return undefinedValue(builder);
    if (!found->second)
      throw ModelError("'{0}' is kept only for training, and has no value in inference", name);
    return found->second;
  }

  Value valueOf(const std::string &name) {
    Value value = contentOf(name);
    if (isAbsent(value))
      throw ModelError("variable '{0}' is read, but nothing feeds, stores or writes it", name);
    return value;
  }

  [[nodiscard]] Value find(const std::string &name) const { return variables.lookup(name); }

private:
  void addPlain(const Step &step) {
    const Op &op = *step.op;
    bool onlyMoves = op.type == "assign" || StringRef(op.type).starts_with("select_");
    auto lookup = [&](auto &name) { return onlyMoves ? contentOf(name) : valueOf(name); };
    Node node(builder, sizes, source, program, op, lookup, step.needed);
    OperatorTable::get().at(op.type)(node);
    node.refuseUnread();
    for (const std::string &name : variablesIn(op.outputs))
      variables[name] = node.results().lookup(name);
  }

  void addCustom(const Op &op, const CustomOperator &custom) {
    Values operands = llvm::map_to_vector(byPosition(op.inputs, custom.inputs), [&](auto &name) {
      return name.empty() ? Value() : valueOf(name);
    });
    std::vector<std::string> outputs = byPosition(op.outputs, custom.outputs);
    Values results =
        custom.build(builder, sizes, op.name, operands, outputs.size(), settingsOf(op, builder));
    for (auto [name, result] : llvm::zip(outputs, results))
      if (!name.empty())
        variables[name] = result;
  }

  void bind(ArrayRef<std::string> names, ArrayRef<Value> values) {
    for (auto [name, value] : llvm::zip_equal(names, values))
      variables[name] = value;
  }

  Values contentsOf(ArrayRef<std::string> names) {
    return llvm::map_to_vector(names, [&](auto &name) { return contentOf(name); });
  }

  void addBody(const Step &step, size_t number) {
    if (number < step.bodies.size())
      for (const Step &inner : step.bodies[number])
        add(inner);
  }

  Values branch(IdiomBuilder &b, const Step &step) {
    const Op &op = *step.op;
    auto isScalar = op.attributes.find("is_scalar_condition");
    if (!program.isPir &&
        (isScalar == op.attributes.end() || isScalar->second != std::vector<Item>{int64_t{1}}))
      throw ModelError("attribute 'is_scalar_condition' is supported only as true");
    return regions.choose(b, valueOf(op.inputs.at("Cond").front()), false, [&](bool holds) {
      llvm::SaveAndRestore outer(variables);
      addBody(step, holds ? 0 : 1);
      return contentsOf(step.needed);
    });
  }

  /// For a variable that a Python loop is the first to write, Paddle makes up one number, of any
  /// type and rank. Where the loop would change those, that number cannot be its result.
  Values loop(IdiomBuilder &b, const Step &step) {
    const std::string &condition = step.op->inputs.at("Condition").front();
    Value first = valueOf(condition);
    Values initial = contentsOf(step.needed);
    for (auto [name, start] : llvm::zip(step.needed, initial))
      if (step.readFirst.contains(name) && isUnassigned(b, start))
        start = undefinedValue(builder);
    struct MadeUp {
      size_t number;
    };
    auto round = [&](const Extent &, const Values &carried) {
      llvm::SaveAndRestore outer(variables);
      bind(step.needed, carried);
      addBody(step, 0);
      Values next = contentsOf(step.needed);
      for (auto [number, name, start, later] : llvm::enumerate(step.needed, initial, next))
        if (!step.readFirst.contains(name) && formOf(start) != formOf(later) && !isAbsent(start) &&
            !Sequence::holds(start))
          throw MadeUp{number};
      return RegionBuilder::Round{valueOf(condition), next};
    };
    for (;;) {
      try {
        return regions.repeat(b, first, std::nullopt, initial, round);
      } catch (const MadeUp &madeUp) {
        initial[madeUp.number] = undefinedValue(builder);
        b.requireEqual(sizes.bind(b, first, 0, Signs::NeverNegative), 1,
                       "the loop has to run, since it alone writes '" + step.needed[madeUp.number] +
                           "'");
      }
    }
  }

  const Program &program;
  OpBuilder &builder;
  TensorSource &source;
  RuntimeSizes sizes;
  RegionBuilder regions;
  Variables variables;
};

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

    StepImporter importer(request.program, builder, function, source, std::move(variables));
    importer.customOperators = request.options.customOperators;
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
  IdiomBuilder builderAt(StringRef name) {
    return {builder, NameLoc::get(builder.getStringAttr(name)), GraphBuilder::Checks::Emit};
  }

  void report(StringRef name, Value value) const {
    if (value && isa<RankedTensorType>(value.getType()))
      request.options.onValue(name, value);
  }

  Value addInput(TensorReport input) {
    Type part = partOfComplex(input.element, builder.getContext());
    if (!part)
      return source.input(builder, input, request.options);
    if (input.shape)
      input.shape->push_back(2);
    Value pairs = source.input(builder, input, request.options, part);
    if (auto argument = dyn_cast<BlockArgument>(pairs))
      complexInputs.push_back(argument.getArgNumber());
    return complexOf(builder, pairs);
  }

  Value load(const std::string &name) {
    StoredTensor tensor = weights.find(name, request.options.allowsMissingWeights);
    Value value;
    if (llvm::is_contained(request.plan.state, name))
      value = loadState(name, tensor);
    else if (tensor.isMissing)
      value = source.parameter(builder, name, tensor.type, {});
    else
      value = source.stored(builder, name, tensor.type, tensor.bytes, tensor.place);
    bool isComplex = StringRef(request.program.variables.at(name).element).starts_with("complex");
    if (auto read = value.getDefiningOp<ParameterOp>(); read && isComplex)
      SymbolTable::lookupNearestSymbolFrom(read, read.getSymbolAttr())
          ->setAttr(complexAttribute, builder.getUnitAttr());
    return isComplex ? complexOf(builder, value) : value;
  }

  Value loadState(const std::string &name, StoredTensor tensor) {
    if (!tensor.place && !tensor.isMissing)
      if (llvm::Error error =
              sideFile.append(builder.getContext(), {tensor.bytes.data(), tensor.bytes.size()})
                  .moveInto(tensor.place))
        throw ModelError("{0}", llvm::toString(std::move(error)));
    IdiomBuilder b = builderAt(name);
    OpBuilder before(function);
    auto global =
        GlobalOp::create(before, b.loc, name, ParameterKind::Mutable, tensor.type, tensor.place);
    global->setAttr(publicNameAttribute, builder.getStringAttr(name));
    SymbolTable(function->getParentOp()).insert(global);
    return b.parameter(state[name] = global);
  }

  void store(StringRef name, GlobalOp global, Value value) {
    IdiomBuilder b = builderAt(name);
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

bool isUnassigned(GraphBuilder &builder, Value value) {
  constexpr double marker = 1.77113e27;
  if (!isa<RankedTensorType>(value.getType()))
    return isAbsent(value);
  std::optional<double> number = frozenNumber(builder, value);
  return number && std::abs((*number / marker) - 1) < 1e-6;
}

void addMain(ModuleOp module, const FunctionRequest &request, SideFile &sideFile) {
  FunctionImporter(module, request, sideFile).run();
}

} // namespace ingot::paddle
