#include "cli/Compile.h"

#include "cli/Library.h"
#include "cli/Options.h"
#include "cli/Text.h"
#include "compiler/output/Names.h"
#include "compiler/output/Targets.h"
#include "lowering/cpu/NarrowInstructions.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

#include <chrono>

using namespace llvm;

namespace ingot::cli {
namespace {

Expected<OutputKind> readKind(const CompileArguments &arguments) {
  using Choice = StringSwitch<std::optional<OutputKind>>;
  if (arguments.emit.empty()) {
    if (auto kind = Choice(sys::path::extension(arguments.output))
                        .Case(".so", OutputKind::SharedLibrary)
                        .Case(".a", OutputKind::StaticLibrary)
                        .Case(".o", OutputKind::Object)
                        .Default(std::nullopt))
      return *kind;
    return make_error<UsageError>("the output '" + arguments.output +
                                  "' must end in .so, .a or .o, unless --emit asks for text");
  }
  if (auto kind = Choice(arguments.emit)
                      .Case("imported", OutputKind::Imported)
                      .Case("optimized", OutputKind::Optimized)
                      .Case("kernels", OutputKind::Kernels)
                      .Case("llvm", OutputKind::LLVM)
                      .Case("asm", OutputKind::Assembly)
                      .Case("ptx", OutputKind::Ptx)
                      .Default(std::nullopt))
    return *kind;
  return make_error<UsageError>(
      "--emit takes imported, optimized, kernels, llvm, asm or ptx, not '" + arguments.emit + "'");
}

Expected<WeightsPlace> readWeightsPlace(StringRef word) {
  if (word.empty())
    return WeightsPlace::BySize;
  if (word == "embed")
    return WeightsPlace::Embedded;
  if (word == "external")
    return WeightsPlace::External;
  return make_error<UsageError>("--weights takes embed or external, not '" + word + "'");
}

/// Shows each phase if standard error is a terminal.
Expected<Program> compileWithProgress(const Entries &model, CompileOptions options) {
  if (!errs().is_displayed())
    return compile(model, options);
  constexpr StringLiteral clearLine = "\r\033[K";
  options.onPhase = [&](StringRef phase) {
    errs() << clearLine << printable(sys::path::filename(model.files())) << ": " << phase << "...";
  };
  Expected<Program> program = compile(model, options);
  errs() << clearLine;
  return program;
}

std::string describeArena(const Program &program) {
  int64_t tuned = 0;
  int64_t greatest = 0;
  bool isDynamic = false;
  bool isBounded = true;
  for (const EntryInfo &entry : program.entries) {
    tuned = std::max(tuned, entry.arenaBytes);
    greatest = std::max(greatest, entry.maxArenaBytes);
    isDynamic |= !entry.dimensions.empty();
    isBounded &= entry.maxArenaBytes >= 0;
  }
  std::string text = formatBytes(tuned) + " of arena";
  if (isDynamic)
    text +=
        " at the tuned extents" + (isBounded ? " and " + formatBytes(greatest) + " at most" : "");
  return text;
}

void printHostSteps(const Program &program) {
  for (const StepInfo &step : program.steps)
    if (step.hostCopyBytes)
      outs() << formatv("On the host, with {0} copied: {1}{2}\n", formatBytes(*step.hostCopyBytes),
                        printable(step.description),
                        step.nodes.empty() ? ""
                                           : printable(" ('" + join(step.nodes, "', '") + "')"));
}

void printSummary(const CompileOptions &options, StringRef precision, const Program &program,
                  double seconds) {
  std::string files = options.output;
  if (program.externalWeights)
    files += ", " + options.weightsFile;
  outs() << formatv(
      "Wrote {0} and {1} for {2} in {3:f1} s\n", printable(files), printable(options.header),
      program.gpu ? program.gpu->target.name() : namesOf(options.processors), seconds);
  outs() << formatv("{0}, {1} of {2}weights, {3}\n", formatCount(program.kernelCount, "kernel"),
                    formatBytes(program.weightBytes), program.externalWeights ? "external " : "",
                    describeArena(program));
  printHostSteps(program);
  if (options.preparation.precision == Precision::Model)
    return;
  outs() << formatv(
      "Products round to {0}; `ingot run {1}--precision {0}` on the model shows the error\n",
      precision, program.gpu ? "--target cuda " : "");
  if (!program.gpu && cpu::NarrowInstructions::of(options.preparation.target).bf16Dot == 0)
    outs() << options.preparation.target.cpu
           << " has no bf16 instructions: the weights are smaller, but it multiplies in float32\n";
}

} // namespace

Expected<TemporaryLibrary> TemporaryLibrary::compile(const Entries &source,
                                                     const ModelArguments &model,
                                                     const CodeArguments &code) {
  CustomOperators custom;
  Expected<CompileOptions> options = readOptions(model, code, custom);
  if (!options)
    return options.takeError();
  Expected<StagedFile> library = StagedFile::createTemporary();
  if (!library)
    return library.takeError();
  Expected<StagedFile> weights = StagedFile::createTemporary();
  if (!weights)
    return weights.takeError();
  options->output = library->path();
  options->weightsFile = weights->path();
  options->name = "model";
  if (Error error = compileWithProgress(source, *options).takeError())
    return error;
  Expected<const ingot_model &> loaded = loadLibrary(library->path());
  if (!loaded)
    return loaded.takeError();
  return TemporaryLibrary{*loaded, std::move(*weights)};
}

Expected<Call> TemporaryLibrary::prepare(CallArguments call) const {
  if (hasExternalWeights(model))
    call.weights.file = weights.path();
  return Call::prepare(model, call, {}, Call::MissingInputs::Refuse);
}

Error compileCommand(const CompileArguments &arguments) {
  auto start = std::chrono::steady_clock::now();
  CustomOperators custom;
  Expected<CompileOptions> options = readOptions(arguments.model, arguments.code, custom);
  if (!options)
    return options.takeError();
  if (Error error = readKind(arguments).moveInto(options->kind))
    return error;
  if (options->kind == OutputKind::Ptx && !options->preparation.gpu)
    return make_error<UsageError>("--emit ptx needs --target cuda");
  if (Error error = readWeightsPlace(arguments.weights).moveInto(options->weights))
    return error;
  options->output = arguments.output;
  options->weightsFile = defaultWeightsFile(arguments.output);
  options->depfile = arguments.depfile;
  options->jobs = arguments.jobs;
  options->name = arguments.name.empty() ? defaultLibraryName(arguments.output) : arguments.name;
  if (options->kind >= OutputKind::LLVM)
    if (Error error = checkLibraryName(options->name))
      return blameCommandLine(std::move(error));
  if (arguments.emit.empty()) {
    SmallString<128> header = sys::path::parent_path(arguments.output);
    sys::path::append(header, options->name + ".h");
    options->header = header.str();
  }

  Expected<Entries> model = openModels(arguments.model.paths);
  if (!model)
    return model.takeError();
  Expected<Program> program =
      arguments.quiet ? compile(*model, *options) : compileWithProgress(*model, *options);
  if (!program)
    return program.takeError();
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (!arguments.quiet && arguments.emit.empty())
    printSummary(*options, arguments.code.precision, *program, elapsed.count());
  return Error::success();
}

} // namespace ingot::cli
