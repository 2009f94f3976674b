#include "cli/Compile.h"

#include "cli/Text.h"
#include "compiler/output/Names.h"
#include "compiler/output/Targets.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

#include <chrono>

using namespace llvm;

namespace ingot::cli {
namespace {

Error blameCommandLine(Error error) { return make_error<UsageError>(toString(std::move(error))); }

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
                      .Default(std::nullopt))
    return *kind;
  return make_error<UsageError>("--emit takes imported, optimized, kernels, llvm or asm, not '" +
                                arguments.emit + "'");
}

void printSummary(const CompileOptions &options, const Program &program, double seconds) {
  int64_t arenaBytes = 0;
  bool isDynamic = false;
  for (const EntryInfo &entry : program.entries) {
    arenaBytes = std::max(arenaBytes, entry.arenaBytes);
    isDynamic |= !entry.dimensions.empty();
  }
  outs() << formatv("Wrote {0} and {1} for {2} in {3:f1} s\n", printable(options.output),
                    printable(options.header), options.target.cpu, seconds);
  outs() << formatv("{0}, {1} of weights, {2} of arena{3}\n",
                    formatCount(program.kernelCount, "kernel"), formatBytes(program.weightBytes),
                    formatBytes(arenaBytes), isDynamic ? " at the tuned extents" : "");
}

} // namespace

Expected<CompileOptions> readOptions(const ModelArguments &model, const CodeArguments &code) {
  CompileOptions options;
  options.model = model.path;
  options.preparation.winograd = !code.noWinograd;
  if (Error error = parseImportOptions(model.shapes, model.dimensions).moveInto(options.import))
    return error;
  if (Error error = resolveTarget(code.triple, code.cpu).moveInto(options.target))
    return blameCommandLine(std::move(error));
  return options;
}

Expected<Program> compileWithProgress(CompileOptions options) {
  if (!errs().is_displayed())
    return compile(options);
  constexpr StringLiteral clearLine = "\r\033[K";
  options.onPhase = [&](StringRef phase) {
    errs() << clearLine << printable(sys::path::filename(options.model)) << ": " << phase << "...";
  };
  Expected<Program> program = compile(options);
  errs() << clearLine;
  return program;
}

Error compileCommand(const CompileArguments &arguments) {
  auto start = std::chrono::steady_clock::now();
  Expected<CompileOptions> options = readOptions(arguments.model, arguments.code);
  if (!options)
    return options.takeError();
  if (Error error = readKind(arguments).moveInto(options->kind))
    return error;
  options->output = arguments.output;
  options->depfile = arguments.depfile;
  options->name = arguments.name.empty() ? defaultLibraryName(arguments.output) : arguments.name;
  if (options->kind >= OutputKind::LLVM)
    if (Error error = checkLibraryName(options->name))
      return blameCommandLine(std::move(error));
  if (arguments.emit.empty()) {
    SmallString<128> header = sys::path::parent_path(arguments.output);
    sys::path::append(header, options->name + ".h");
    options->header = header.str();
  }

  Expected<Program> program = arguments.quiet ? compile(*options) : compileWithProgress(*options);
  if (!program)
    return program.takeError();
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (!arguments.quiet && arguments.emit.empty())
    printSummary(*options, *program, elapsed.count());
  return Error::success();
}

} // namespace ingot::cli
