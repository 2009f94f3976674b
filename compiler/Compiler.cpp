#include "compiler/Compiler.h"

#include "compiler/CustomFiles.h"
#include "compiler/Depfile.h"
#include "compiler/Diagnostics.h"
#include "compiler/Versions.h"
#include "compiler/output/Codegen.h"
#include "compiler/output/Header.h"
#include "compiler/output/LibraryModule.h"
#include "compiler/output/Link.h"
#include "compiler/output/Names.h"
#include "compiler/output/Parts.h"
#include "compiler/output/Ptx.h"
#include "compiler/output/Weights.h"
#include "compiler/output/WeightsFile.h"
#include "compiler/transforms/Passes.h"
#include "runtime/weights_file.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/Support/Path.h"

using llvm::Error;
using llvm::Expected;
using llvm::StringRef;

namespace ingot {
namespace {

constexpr int64_t mebibyte = 1 << 20;
constexpr int64_t embeddedByDefault = 1536 * mebibyte;
/// Code reaches its data by 32-bit offsets. This leaves room for it, and for a program's own.
constexpr int64_t embeddedAtMost = 1920 * mebibyte;

/// Each phase returns early, with the output written, where `options.kind` asks for its text.
class Compilation {
public:
  Compilation(const Entries &entries, const CompileOptions &options, StagedFile output,
              StagedFile derivedBytes)
      : entries(entries), options(options), output(std::move(output)),
        derivedBytes(std::move(derivedBytes)), sideFile(this->derivedBytes.path()),
        context(entries.context()), diagnostics(context, entries.files()) {}

  Expected<Program> run() {
    if (Error error = importAndOptimize())
      return error;
    if (Error error = options.kind <= OutputKind::Optimized ? printGraph() : lower())
      return error;
    if (Error error = commit())
      return error;
    return std::move(program);
  }

private:
  Error checkNotSource(const std::string &written) const {
    for (const std::string &source : sources)
      if (llvm::sys::fs::equivalent(source, written))
        return llvm::make_error<UsageError>(written + " is part of the model; write elsewhere");
    return Error::success();
  }

  Error importAndOptimize() {
    options.onPhase("importing");
    bool isExternal = options.weights == WeightsPlace::External;
    if (Error error =
            entries.import(options.import, sideFile, isExternal, &sources).moveInto(module))
      return error;
    llvm::append_range(sources, options.otherSources);
    if (const CustomOperators *operators = options.import.customOperators)
      llvm::append_range(sources, operators->files);
    for (const std::string &written : {options.output, options.header, options.depfile})
      if (Error error = checkNotSource(written))
        return error;
    if (options.kind == OutputKind::Imported)
      return Error::success();

    options.onPhase("optimising and packing weights");
    mlir::PassManager passes(&context);
    buildOptimizationPipeline(passes, {&sideFile, options.preparation, options.jobs});
    return diagnostics.run([&] { return passes.run(*module); });
  }

  Error lower() {
    options.onPhase("building kernels");
    mlir::PassManager passes(&context);
    passes.addPass(createSplitStartupPass());
    passes.addPass(createFormGroupsPass());
    if (Error error = diagnostics.run([&] { return passes.run(*module); }))
      return error;
    Versions versions(*module, options.processors);
    mlir::FailureOr<Program> lowered;
    if (Error error = diagnostics.run([&]() -> mlir::LogicalResult {
          return lowered = versions.lowerToKernels(options.preparation.gpu);
        }))
      return error;
    program = std::move(*lowered);
    if (options.kind == OutputKind::Kernels)
      return printModule({});

    if (Error error = checkTensorNames(program))
      return llvm::createFileError(entries.files(), std::move(error));
    if (Error error = resolveCustomNodes(program, options.import.customOperators,
                                         options.kind == OutputKind::SharedLibrary)
                          .moveInto(customCode))
      return error;
    if (Error error = placeWeights())
      return error;
    options.onPhase("generating code");
    llvm::LLVMContext llvmContext;
    if (program.gpu) {
      std::unique_ptr<llvm::Module> kernels = lowerGpuKernelsToLLVM(*module, llvmContext);
      if (!kernels)
        return diagnostics.takeError();
      if (Error error = generatePtx(*kernels, program.gpu->target).moveInto(program.gpu->ptx))
        return error;
      if (options.kind == OutputKind::Ptx)
        return output.write(program.gpu->ptx);
    }
    std::unique_ptr<llvm::Module> library = versions.lowerToLLVM(llvmContext);
    if (!library)
      return diagnostics.takeError();
    if (Error error = completeLibraryModule(*library, program, options.processors, options.name,
                                            runtimeForm()))
      return llvm::createFileError(entries.files(), std::move(error));
    return generate(*library);
  }

  [[nodiscard]] RuntimeForm runtimeForm() const {
    return options.kind == OutputKind::SharedLibrary ? RuntimeForm::Precompiled
                                                     : RuntimeForm::Bitcode;
  }

  Error placeWeights() {
    if (options.weights == WeightsPlace::Embedded && program.weightBytes > embeddedAtMost)
      return llvm::createStringError(llvm::formatv(
          "{0}: its weights take {1} MiB, and a library can be linked with {2} MiB at most; use "
          "--weights external",
          entries.files(), llvm::divideCeil(program.weightBytes, mebibyte),
          embeddedAtMost / mebibyte));
    if (options.weights == WeightsPlace::Embedded ||
        (options.weights == WeightsPlace::BySize && program.weightBytes <= embeddedByDefault))
      return Error::success();
    // The code of an object or an archive ends up in a file of another name.
    StringRef name = options.kind == OutputKind::SharedLibrary
                         ? ""
                         : llvm::sys::path::filename(options.weightsFile);
    program.externalWeights = {name.str(), fingerprintLayout(*module, program)};
    return checkNotSource(options.weightsFile);
  }

  Error generate(llvm::Module &library) {
    if (options.kind <= OutputKind::Assembly)
      return printCode(library);
    Expected<std::string> code = generateObject(library, runtimeForm(), options.jobs);
    if (code)
      code = absorbObjects(std::move(*code), customCode.objects);
    return code ? link(*code) : code.takeError();
  }

  Error printCode(llvm::Module &library) {
    optimizeKernels(library);
    if (options.kind == OutputKind::LLVM)
      return output.write([&](llvm::raw_ostream &out) {
        out << library;
        return Error::success();
      });
    Expected<std::string> text = generateCode(library, llvm::CodeGenFileType::AssemblyFile);
    return text ? output.write(*text) : text.takeError();
  }

  Error link(const std::string &code) {
    options.onPhase("linking");
    if (options.kind == OutputKind::SharedLibrary)
      return linkShared(code);
    auto writeObject = [&](llvm::raw_ostream &out) {
      return writeObjectWithWeights(code, program, out);
    };
    if (options.kind == OutputKind::Object)
      return output.write(writeObject);

    Expected<StagedFile> object = StagedFile::create(options.output);
    if (!object)
      return object.takeError();
    if (Error error = object->write(writeObject))
      return error;
    return writeStaticLibrary(object->path(), options.name + ".o", output);
  }

  Error linkShared(const std::string &code) {
    Expected<StagedFile> linked = StagedFile::createTemporary();
    if (!linked)
      return linked.takeError();
    if (Error error = linkSharedLibrary(code, llvm::Triple(options.processors.front().triple),
                                        llvm::sys::path::filename(options.output), *linked,
                                        customCode.sharedLibraries))
      return error;
    auto library = llvm::MemoryBuffer::getFile(linked->path());
    if (!library)
      return llvm::createFileError(linked->path(), library.getError());
    // As a linker does. Some file systems have no modes, and a library loads without.
    std::ignore = llvm::sys::fs::setPermissions(
        output.path(),
        static_cast<llvm::sys::fs::perms>(llvm::sys::fs::all_all & ~llvm::sys::fs::getUmask()));
    return output.write([&](llvm::raw_ostream &out) {
      return writeLibraryWithWeights((*library)->getBuffer(), program, out);
    });
  }

  Error printModule(const mlir::OpPrintingFlags &flags) {
    return output.write([&](llvm::raw_ostream &out) {
      module->print(out, flags);
      out << '\n';
      return Error::success();
    });
  }

  /// Prints IR that can be compiled again: with its nodes' names, and with the side file kept.
  Error printGraph() {
    bool usesSideFile = false;
    bool readsKeptFile = false;
    llvm::SmallString<128> keptPath("<not kept>");
    if (output.isReplaceable()) {
      keptPath = derivedBytes.destination();
      if (std::error_code code = llvm::sys::fs::make_absolute(keptPath))
        return llvm::createFileError(keptPath, code);
    }
    mlir::AttrTypeReplacer replacer;
    replacer.addReplacement([&](BytesAttr bytes) {
      if (bytes.getFile() != sideFile.path()) {
        readsKeptFile |= llvm::sys::fs::equivalent(bytes.getFile(), keptPath);
        return bytes;
      }
      usesSideFile = true;
      return BytesAttr::get(&context, keptPath, bytes.getOffset(), bytes.getLength());
    });
    replacer.recursivelyReplaceElementsIn(*module);

    if (usesSideFile && readsKeptFile)
      return llvm::make_error<UsageError>(keptPath + " is part of the model; write elsewhere");
    keepsSideFile = usesSideFile && output.isReplaceable();
    return printModule(mlir::OpPrintingFlags().enableDebugInfo());
  }

  Error commit() {
    std::vector<StagedFile> files;
    auto stage = [&](StringRef path, const auto &contents) -> Error {
      Expected<StagedFile> file = StagedFile::create(path);
      return file ? files.emplace_back(std::move(*file)).write(contents) : file.takeError();
    };
    std::vector<std::string> targets = {options.output};
    if (program.externalWeights && options.kind >= OutputKind::Object) {
      options.onPhase("writing weights");
      if (Error error = stage(options.weightsFile, [&](llvm::raw_ostream &out) {
            return writeWeightsFile(program, program.externalWeights->fingerprint, out);
          }))
        return error;
      targets.push_back(options.weightsFile);
    }
    if (!options.header.empty())
      if (Error error = stage(options.header, generateHeader(program, options.name)))
        return error;
    if (!options.depfile.empty()) {
      Expected<std::string> rule = formatDepfile(targets, sources);
      if (Error error = rule ? stage(options.depfile, *rule) : rule.takeError())
        return error;
    }
    if (keepsSideFile)
      files.push_back(std::move(derivedBytes));
    // The main output comes last: a build system takes it as proof of the others.
    files.push_back(std::move(output));
    return StagedFile::commitAll(files);
  }

  const Entries &entries;
  const CompileOptions &options;
  StagedFile output;
  StagedFile derivedBytes;
  SideFile sideFile;
  bool keepsSideFile = false;
  std::vector<std::string> sources;

  mlir::MLIRContext &context;
  DiagnosticLog diagnostics;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Program program;
  CustomCode customCode;
};

} // namespace

std::string defaultWeightsFile(StringRef output) {
  llvm::SmallString<128> resolved;
  if (llvm::sys::fs::is_symlink_file(output) && !llvm::sys::fs::real_path(output, resolved))
    output = resolved;
  return (output + INGOT_WEIGHTS_SUFFIX).str();
}

Expected<Entries> openModels(llvm::ArrayRef<std::string> arguments) {
  mlir::DialectRegistry dialects;
  registerDialects(dialects);
  Expected<Entries> entries = Entries::open(arguments, dialects);
  // Every pass takes the whole module, so MLIR's threads would bring only their locks.
  if (entries)
    entries->context().disableMultithreading();
  return entries;
}

Expected<Program> compile(const Entries &entries, const CompileOptions &options) {
  Expected<StagedFile> output = StagedFile::create(options.output);
  if (!output)
    return output.takeError();
  Expected<StagedFile> derivedBytes = output->isReplaceable()
                                          ? StagedFile::create(options.output + ".weights")
                                          : StagedFile::createTemporary();
  if (!derivedBytes)
    return derivedBytes.takeError();
  return Compilation(entries, options, std::move(*output), std::move(*derivedBytes)).run();
}

} // namespace ingot
