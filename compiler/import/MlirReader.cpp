// Reads back the text that `--emit` writes, or that someone wrote in the dialect.
#include "compiler/import/FileKinds.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/Options.h"
#include "compiler/import/Reader.h"
#include "compiler/import/Settables.h"
#include "compiler/import/Signature.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace ingot {
namespace {

/// Runs `work` and throws the first error that it reports.
void throwingDiagnostics(MLIRContext *context, function_ref<LogicalResult()> work) {
  std::string message;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (!message.empty() || diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
      message = llvm::formatv("line {0}, column {1}: ", place.getLine(), place.getColumn());
    message += diagnostic.str();
  });
  if (failed(work()))
    throw ModelError("{0}", message);
}

void checkSignature(func::FuncOp function) {
  for (Type type :
       llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !tensor.getElementType().isIntOrFloat() ||
        llvm::is_contained(shapeOf(tensor), ShapedType::kDynamic) ||
        tensorType(shapeOf(tensor), tensor.getElementType()) != tensor)
      throw ModelError("@{0} has {1} in its signature, but may only have tensors of numbers whose "
                       "dynamic axes are spelled out in #ingot.extents",
                       function.getName(), type);
  }
}

/// The module need not be valid, so that the verifier meets nothing beyond the limits.
void checkLimits(ModuleOp module, size_t fileBytes) {
  // Nothing may be thrown through a walk.
  SmallVector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  OperationChecker checker;
  GrowthBudget growth;
  growth.charge(0, static_cast<double>(fileBytes), "");
  for (Operation *op : ops) {
    try {
      checker.check(op);
      for (Region &region : op->getRegions())
        for (Block &block : region)
          llvm::for_each(block.getArgumentTypes(), checkTensorSize);
      if (auto global = dyn_cast<GlobalOp>(op); global && global.getTypeAttr())
        checkTensorSize(global.getTypeAttr().getValue());
      if (auto constant = dyn_cast<ConstantOp>(op); constant && constant.getValueAttr()) {
        ShapedType type = constant.getValueAttr().getShapedType();
        checkTensorSize(type);
        if (isa<RankedTensorType>(type) && type.getElementType().isIntOrFloat())
          growth.charge(static_cast<double>(bytesOf(type).constant().value_or(0)), 0,
                        "its elements, written out,");
      }
    } catch (const ShapeError &error) {
      auto place = op->getLoc()->findInstanceOf<FileLineColLoc>();
      throw ModelError("{0}{1}: {2}",
                       place ? llvm::formatv("line {0}: ", place.getLine()).str() : "",
                       op->getName().getStringRef(), error.what());
    }
  }
}

void checkInitialValue(GlobalOp global) {
  BytesAttr bytes = global.getInitialAttr();
  if (!bytes || bytes.getLength() == 0)
    return;
  uint64_t size = 0;
  if (std::error_code error = llvm::sys::fs::file_size(bytes.getFile(), size))
    throw ModelError("cannot read {0}, which holds @{1}: {2}", bytes.getFile(), global.getName(),
                     error.message());
  if (bytes.getOffset() < 0 || uint64_t(bytes.getOffset()) + bytes.getLength() > size)
    throw ModelError("{0} has {1} bytes, but @{2} takes {3} from byte {4} on", bytes.getFile(),
                     size, global.getName(), bytes.getLength(), bytes.getOffset());
}

void fixDimensions(const ImportOptions &options, ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto fixAll = [&](ArrayRef<Extent> extents) {
    return llvm::map_to_vector<4>(extents,
                                  [&](const Extent &x) { return fixDimensions(options, x); });
  };
  // Nothing may be thrown through the replacer.
  std::string problem;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](ExtentAttr extent) {
    return ExtentAttr::get(context, fixDimensions(options, extent.getValue()));
  });
  replacer.addReplacement(
      [&](ExtentsAttr extents) { return ExtentsAttr::get(context, fixAll(extents.getValues())); });
  replacer.addReplacement([&](RankedTensorType type) {
    try {
      return tensorType(fixAll(shapeOf(type)), type.getElementType());
    } catch (const ShapeError &error) {
      problem = error.what();
      return type;
    }
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  if (!problem.empty())
    throw ModelError("with the sizes from --dim, {0}", problem);
  throwingDiagnostics(context, [&] { return verify(module); });
}

class MlirReader final : public Reader {
public:
  MlirReader(const llvm::MemoryBuffer &file, MLIRContext &context) {
    checkMlirNesting(file.getBuffer());
    // The parser needs a terminating zero, which a mapped file lacks.
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(
        llvm::MemoryBuffer::getMemBufferCopy(withoutByteOrderMark(file.getBuffer()),
                                             file.getBufferIdentifier()),
        {});
    throwingDiagnostics(&context, [&] {
      parsed = parseSourceFile<ModuleOp>(sources, {&context, /*verifyAfterParse=*/false});
      return success(static_cast<bool>(parsed));
    });
    checkLimits(*parsed, file.getBufferSize());
    throwingDiagnostics(&context, [&] { return verify(*parsed); });
    if (entriesOf(*parsed).empty())
      throw ModelError("the MLIR text has no public function");
    llvm::for_each(parsed->getOps<func::FuncOp>(), checkSignature);
  }

  llvm::Expected<OwningOpRef<ModuleOp>> import(const ImportOptions &options,
                                               SideFile &) const override {
    if (!options.shapes.empty())
      return llvm::make_error<UsageError>(
          "--shape does not apply to MLIR text, whose types are written out; --dim does");
    if (!options.constants.empty() || !options.fetches.empty() || !options.feeds.empty())
      return llvm::make_error<UsageError>("--const, --fetch and --feed do not apply to MLIR text");
    SmallVector<Shape> shapes;
    for (func::FuncOp entry : entriesOf(*parsed))
      for (Type type : entry.getArgumentTypes())
        shapes.push_back(shapeOf(type));
    if (llvm::Error error = checkDimensionNames(options, shapes))
      return error;
    llvm::for_each(parsed.get().getOps<GlobalOp>(), checkInitialValue);

    OwningOpRef<ModuleOp> module = parsed.get().clone();
    makeGlobalsSettable(options, *module);
    if (!options.dimensions.empty())
      fixDimensions(options, *module);
    for (func::FuncOp entry : entriesOf(*module))
      recordRanges(options, entry);
    return module;
  }

  ModelReport describe(const ImportOptions &) const override {
    ModelReport report{.format = "MLIR"};
    describeSignature(*parsed, report);
    for (GlobalOp global : parsed.get().getOps<GlobalOp>()) {
      if (!global.getType().hasStaticShape())
        continue;
      ++report.parameterTensors;
      report.parameterCount += global.getType().getNumElements();
      report.parameterBytes += *bytesOf(global.getType()).constant();
    }
    std::map<StringRef, int64_t> counts;
    for (auto function : parsed.get().getOps<func::FuncOp>())
      function.getBody().walk([&](Operation *op) {
        if (!op->hasTrait<OpTrait::IsTerminator>())
          ++counts[op->getName().getStringRef()];
      });
    for (auto [name, count] : counts)
      report.operators.push_back({name.str(), count});
    return report;
  }

  std::vector<ValueReport> values() const override {
    std::vector<ValueReport> outputs;
    for (const TensorReport &output : describe({}).outputs)
      outputs.push_back({output.name});
    return outputs;
  }

private:
  OwningOpRef<ModuleOp> parsed;
};

} // namespace

bool startsLikeMlir(StringRef content) {
  content = withoutByteOrderMark(content).ltrim();
  while (content.starts_with("//"))
    content = content.split('\n').second.ltrim();
  // An alias, as in `#loc1 = ...`, may come first.
  StringRef word =
      content.take_until([](char c) { return llvm::isSpace(c) || c == '(' || c == '{'; });
  if (word.size() > 1 && (word[0] == '#' || word[0] == '!'))
    return content.drop_front(word.size()).ltrim().starts_with("=");
  return llvm::is_contained({"module", "builtin.module", "func.func", "ingot.global"},
                            word.trim('"'));
}

std::unique_ptr<Reader> readMlir(const llvm::MemoryBuffer &file, MLIRContext &context) {
  return std::make_unique<MlirReader>(file, context);
}

} // namespace ingot
