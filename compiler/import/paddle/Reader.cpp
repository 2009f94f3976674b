#include "compiler/import/paddle/Reader.h"

#include "compiler/import/Counts.h"
#include "compiler/import/Options.h"
#include "compiler/import/paddle/Function.h"
#include "compiler/import/paddle/Operators.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot::paddle {
namespace {

void collectOps(ArrayRef<Step> steps, DenseSet<const Op *> &ops) {
  for (const Step &step : steps) {
    ops.insert(step.op);
    for (const std::vector<Step> &body : step.bodies)
      collectOps(body, ops);
  }
}

int64_t bitsOf(StringRef element) {
  int64_t bits = 0;
  return element.drop_until(llvm::isDigit).getAsInteger(10, bits) || bits > 128 ? 8 : bits;
}

/// A copy of the program, cut to what the options ask for.
struct Cut {
  Cut(Program whole, const ImportOptions &options, const NameSet &keptWrites)
      : program(std::move(whole)),
        outputs(options.fetches.empty() ? program.outputs : options.fetches) {
    for (const TensorReport &feed : options.feeds)
      replaceLastValue(program, feed.name, fedVariable(feed.name));
    plan = planFor(program, outputs, options, keptWrites);
  }
  Cut(const Cut &) = delete;
  Cut &operator=(const Cut &) = delete;

  [[nodiscard]] TensorReport declaration(const std::string &name) const {
    auto found = program.variables.find(name);
    if (found == program.variables.end())
      return {name};
    return {name, found->second.element, declaredShape(name, found->second.dims)};
  }

  llvm::Error settle(const ImportOptions &options, std::vector<TensorReport> &inputs) const {
    auto isNeeded = [&](StringRef name) { return plan.readFirst.contains(name); };
    for (const std::string &name : program.inputs)
      inputs.push_back(declaration(name));
    llvm::Error error = settleInputs(options, inputs, isNeeded);
    if (program.isForTraining && !outputs.empty())
      std::erase_if(inputs, [&](auto &x) { return !isNeeded(x.name) && !options.isFed(x.name); });
    return error;
  }

  [[nodiscard]] ModelReport count(const ImportOptions &options) const {
    ModelReport report{.format = program.format, .producer = program.producer};
    for (const std::string &name : program.parameters) {
      const Variable &variable = program.variables.at(name);
      countParameter(report, variable.dims, bitsOf(variable.element),
                     plan.readFirst.contains(name));
    }
    DenseSet<const Op *> needed;
    collectOps(plan.steps, needed);
    for (const Block &block : program.blocks)
      for (const Op &op : block.ops) {
        bool isSupported =
            customFor(op, options.customOperators) ||
            (op.blocks.empty() ? OperatorTable::get().contains(op.type) : isControlFlow(op));
        NodeUse use = isSupported ? NodeUse::Supported : NodeUse::Unsupported;
        // Ops without a saved type only spell out what the format implies.
        if (!op.savedType.empty() || !isSupported)
          countNode(report, op.savedType, op.name, needed.contains(&op) ? use : NodeUse::Unused);
      }
    return report;
  }

  Program program;
  std::vector<std::string> outputs;
  Plan plan;
};

class PaddleReader final : public Reader {
public:
  PaddleReader(Program parsed, StringRef file, MLIRContext &context, bool keepsWrites)
      : program(std::move(parsed)), file(file), context(context) {
    dropTrainingWrites(program);
    if (settleStartup(program) || keepsWrites)
      keptWrites = writtenParameters(program);
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &sideFile) const override {
    Cut cut(program, options, keptWrites);
    std::vector<TensorReport> inputs;
    if (llvm::Error error = cut.settle(options, inputs))
      return error;
    if (cut.outputs.empty() && keptWrites.empty())
      throw ModelError("the program fetches nothing; --fetch can name its outputs");
    refuseUnsupported(cut.count(options));
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
    addMain(*module, {cut.program, file, cut.plan, inputs, cut.outputs, options}, sideFile);
    return module;
  }

  /// What a sub-block writes counts if an op outside it reads that.
  [[nodiscard]] std::vector<ValueReport> values() const override {
    std::vector<ValueReport> all;
    NameSet seen;
    auto add = [&](const std::string &name, const Op &op) {
      if (!seen.insert(name).second)
        return;
      ValueReport &value = all.emplace_back(ValueReport{name, op.name, op.savedType});
      if (auto found = program.variables.find(name); found != program.variables.end()) {
        value.element = found->second.element;
        value.shape = declaredShape(name, found->second.dims);
      }
    };
    for (const auto &name : llvm::concat<const std::string>(program.inputs, program.parameters))
      add(name, {});
    NameSet outer(program.outputs.begin(), program.outputs.end());
    for (const Op &op : program.blocks.front().ops)
      for (std::string &name : variablesIn(op.inputs))
        outer.insert(std::move(name));
    for (const Op &op : program.blocks.front().ops) {
      for (const std::string &name : variablesIn(op.outputs))
        add(name, op);
      for (const std::string &name : writtenBy(program, op))
        if (outer.contains(name))
          add(name, op);
    }
    return all;
  }

  [[nodiscard]] ModelReport describe(const ImportOptions &options) const override {
    Cut cut(program, options, keptWrites);
    ModelReport report = cut.count(options);
    // Importing reports options that do not suit.
    llvm::consumeError(cut.settle(options, report.inputs));
    for (const std::string &name : cut.outputs)
      report.outputs.push_back(cut.declaration(name));
    return report;
  }

private:
  Program program;
  NameSet keptWrites;
  std::string file;
  MLIRContext &context;
};

} // namespace

bool startsLikeModel(StringRef content) {
  return startsLikeProgramDesc(content) || startsLikePir(content);
}

std::unique_ptr<Reader> readModel(const llvm::MemoryBuffer &file, MLIRContext &context,
                                  bool keepsWrites) {
  StringRef content = file.getBuffer();
  return std::make_unique<PaddleReader>(startsLikePir(content) ? parsePir(content)
                                                               : parseProgramDesc(content),
                                        file.getBufferIdentifier(), context, keepsWrites);
}

} // namespace ingot::paddle
