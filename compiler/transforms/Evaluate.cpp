// Runs the startup function with the compiler's own code generator, so that no op has a second
// implementation.
#include "compiler/output/Jit.h"
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/Rewriting.h"
#include "compiler/transforms/Startup.h"

using namespace mlir;

namespace ingot {
namespace {

constexpr int64_t outputAlignment = 64;

int64_t lengthOf(GlobalOp global) { return *bytesOf(global.getType()).constant(); }

/// A part of the startup function, as a module of its own with one entry.
struct Evaluation {
  OwningOpRef<ModuleOp> module;
  /// The parameters that the entry's arguments and results stand for.
  SmallVector<GlobalOp> inputs;
  SmallVector<GlobalOp> outputs;
};

FailureOr<Evaluation> extract(func::FuncOp startup, ArrayRef<SetParameterOp> writes,
                              ParameterKind kind, SymbolTable &symbols) {
  Location loc = startup.getLoc();
  Evaluation evaluation{.module = ModuleOp::create(loc)};
  auto builder = OpBuilder::atBlockEnd(evaluation.module->getBody());
  auto entry = func::FuncOp::create(builder, loc, "evaluate", builder.getFunctionType({}, {}));
  Block *body = entry.addEntryBlock();
  builder.setInsertionPointToEnd(body);

  DenseSet<GlobalOp> listed;
  IRMapping copies;
  DenseMap<GlobalOp, Value> contents;
  for (Operation *op : opsFeeding(writes)) {
    if (auto write = dyn_cast<SetParameterOp>(op)) {
      auto global = symbols.lookup<GlobalOp>(write.getSymbol());
      if (listed.insert(global).second)
        evaluation.outputs.push_back(global);
      contents[global] = copies.lookup(write.getValue());
    } else if (auto read = dyn_cast<ParameterOp>(op)) {
      auto global = symbols.lookup<GlobalOp>(read.getSymbol());
      if (!contents.contains(global)) {
        if (!llvm::is_contained({ParameterKind::Frozen, kind}, global.getKind()) ||
            !global.getInitialAttr())
          return read.emitError() << "a " << stringifyParameterKind(kind)
                                  << " parameter is computed from " << read.getSymbolAttr()
                                  << ", which has no fixed value";
        contents[global] = body->addArgument(read.getType(), read.getLoc());
        evaluation.inputs.push_back(global);
      }
      copies.map(read.getResult(), contents[global]);
    } else {
      builder.clone(*op, copies);
    }
  }

  auto results =
      llvm::map_to_vector(evaluation.outputs, [&](GlobalOp global) { return contents[global]; });
  func::ReturnOp::create(builder, loc, results);
  entry.setType(builder.getFunctionType(body->getArgumentTypes(), ValueRange(results).getTypes()));
  auto namesOf = [&](ArrayRef<GlobalOp> globals) {
    return llvm::map_to_vector(globals, [&](GlobalOp global) {
      return builder.getDictionaryAttr(NamedAttribute(nameAttribute, global.getSymNameAttr()));
    });
  };
  entry.setAllArgAttrs(namesOf(evaluation.inputs));
  entry.setAllResultAttrs(namesOf(evaluation.outputs));
  return evaluation;
}

/// The initial values of parameters, mapped for as long as this lives.
class MappedFiles {
public:
  FailureOr<const void *> initialValueOf(GlobalOp global) {
    BytesAttr place = global.getInitialAttr();
    if (place.getLength() == 0)
      return static_cast<const void *>(&nothing);
    auto complain = [&] {
      return emitError(global.getLoc()) << "cannot read the parameter '" << global.getSymName()
                                        << "' from " << place.getFile() << ": ";
    };
    std::unique_ptr<llvm::MemoryBuffer> &file = files[place.getFile()];
    if (!file) {
      auto opened = llvm::MemoryBuffer::getFile(place.getFile(), /*IsText=*/false,
                                                /*RequiresNullTerminator=*/false);
      if (!opened)
        return complain() << opened.getError().message();
      file = std::move(*opened);
    }
    auto size = static_cast<int64_t>(file->getBufferSize());
    if (place.getOffset() < 0 || place.getOffset() > size - place.getLength())
      return complain() << "it needs " << place.getLength() << " bytes at offset "
                        << place.getOffset() << ", but the file has " << size;
    return static_cast<const void *>(file->getBufferStart() + place.getOffset());
  }

private:
  static constexpr int64_t nothing = 0;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> files;
};

LogicalResult report(Location loc, llvm::Error error) {
  if (!error)
    return success();
  return emitError(loc) << "cannot compute the model's constants: "
                        << llvm::toString(std::move(error));
}

LogicalResult compileAndRun(ModuleOp module, ArrayRef<const void *> inputs,
                            ArrayRef<void *> outputs, unsigned jobs) {
  llvm::Expected<cpu::Target> host = resolveTarget();
  if (!host)
    return report(module.getLoc(), host.takeError());
  cpu::Target target = host->reproducible();

  PassManager passes(module.getContext());
  // Preparation for a GPU leaves products in a form that the CPU has no kernel for.
  if (module.walk([](MatMulOp) { return WalkResult::interrupt(); }).wasInterrupted())
    passes.addPass(createPrepareForCpuPass({.winograd = false}));
  passes.addPass(createFormGroupsPass());
  if (failed(passes.run(module)))
    return failure();
  FailureOr<Program> program = lowerToKernels(module, target);
  if (failed(program))
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = lowerToLLVM(module, target, context);
  if (!code)
    return failure();
  return report(module.getLoc(), runOnce(std::move(code), *program, target, inputs, outputs, jobs));
}

/// Gives every output its initial value.
LogicalResult evaluate(Evaluation &evaluation, SideFile &sideFile, unsigned jobs) {
  MappedFiles files;
  SmallVector<const void *> inputs;
  for (GlobalOp global : evaluation.inputs) {
    FailureOr<const void *> input = files.initialValueOf(global);
    if (failed(input))
      return failure();
    inputs.push_back(*input);
  }

  SmallVector<int64_t> offsets;
  int64_t end = 0;
  for (GlobalOp global : evaluation.outputs) {
    offsets.push_back(llvm::alignTo(end, outputAlignment));
    end = offsets.back() + lengthOf(global);
  }
  MLIRContext *context = evaluation.module->getContext();
  llvm::Expected<SideFile::Space> space = sideFile.reserve(context, std::max<int64_t>(end, 1));
  if (!space)
    return report(evaluation.module->getLoc(), space.takeError());
  auto outputs = llvm::map_to_vector(
      offsets, [&](int64_t offset) -> void * { return space->memory.data() + offset; });
  if (failed(compileAndRun(*evaluation.module, inputs, outputs, jobs)))
    return failure();

  for (auto [global, offset] : llvm::zip(evaluation.outputs, offsets))
    global.setInitialAttr(BytesAttr::get(context, sideFile.path(),
                                         space->place.getOffset() + offset, lengthOf(global)));
  return success();
}

struct EvaluatePass final : ModulePass<EvaluatePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EvaluatePass)
  static constexpr StringLiteral argument = "ingot-evaluate";
  static constexpr StringLiteral description = "Run the startup function";

  EvaluatePass(SideFile *sideFile, unsigned jobs) : sideFile(sideFile), jobs(jobs) {}
  EvaluatePass(const EvaluatePass &other)
      : ModulePass(other), sideFile(other.sideFile), jobs(other.jobs) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp startup = findStartup(getOperation());
    if (!startup)
      return;
    SideFile named(sideFilePath);
    for (ParameterKind kind : {ParameterKind::Frozen, ParameterKind::Settable})
      if (failed(evaluateWrites(startup, kind, sideFile ? *sideFile : named)))
        return signalPassFailure();
  }

  LogicalResult evaluateWrites(func::FuncOp startup, ParameterKind kind, SideFile &file) {
    SymbolTable symbols(getOperation());
    auto writes = llvm::filter_to_vector(startup.getOps<SetParameterOp>(), [&](SetParameterOp op) {
      return symbols.lookup<GlobalOp>(op.getSymbol()).getKind() == kind;
    });
    if (!writes.empty() && (sideFile || !sideFilePath.empty())) {
      FailureOr<Evaluation> evaluation = extract(startup, writes, kind, symbols);
      if (failed(evaluation) || failed(evaluate(*evaluation, file, jobs)))
        return failure();
    }
    if (kind == ParameterKind::Frozen)
      for (SetParameterOp write : writes) {
        noteRewrite(write.getLoc(), "constants evaluated");
        write.erase();
      }
    return success();
  }

  SideFile *sideFile;
  unsigned jobs;
  Option<std::string> sideFilePath{*this, "side-file",
                                   llvm::cl::desc("The file to create for the computed bytes")};
};

} // namespace

std::unique_ptr<Pass> createEvaluatePass(SideFile *sideFile, unsigned jobs) {
  return std::make_unique<EvaluatePass>(sideFile, jobs);
}

} // namespace ingot
