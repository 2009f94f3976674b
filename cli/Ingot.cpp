// The grammar of the command line. Only this file includes CLI11, which is slow to compile.
#include "cli/Commands.h"
#include "cli/Grammar.h"
#include "cli/Signals.h"
#include "compiler/output/Version.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <CLI/CLI.hpp>

using namespace ingot::cli;

namespace {

constexpr llvm::StringLiteral examplesHeading = "Examples:";
constexpr llvm::StringLiteral exampleStart = "\n  ";

void addExamples(CLI::App &command, std::initializer_list<llvm::StringRef> lines) {
  command.footer((examplesHeading + exampleStart + llvm::join(lines, exampleStart)).str());
}

/// A check that stays out of the help, where it would crowd the value's form.
CLI::Validator unlisted(const CLI::Validator &check) { return check.description(""); }

void addRepeatable(CLI::App &command, const char *name, std::vector<std::string> &values,
                   const char *form, const char *help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void addModel(CLI::App &command, ModelArguments &model, const char *help) {
  command.add_option("model", model.paths, help)->required()->type_name("[ENTRY=]PATH");
  addRepeatable(command, "--shape", model.shapes, "INPUT=1,3,H,W",
                "Override an input's extents; a word names a dimension");
  addRepeatable(command, "--dim", model.dimensions, "NAME=N|MIN:OPT:MAX",
                "Fix a dimension, or give its range and the extent to tune for");
  addRepeatable(command, "--const", model.constants, "NAME=FILE.npy",
                "Bind an input at compile time");
  addRepeatable(command, "--fetch", model.fetches, "NAME", "Make these values the outputs");
  addRepeatable(command, "--feed", model.feeds, "NAME",
                "Cut the graph, and make this value an input");
  addRepeatable(command, "--state", model.states, "IN=OUT",
                "Keep output OUT as the next call's input IN; both may hold a *");
  addRepeatable(command, "--settable", model.settables, "GLOB",
                "Let these parameters be replaced at run time");
  addRepeatable(command, "--custom-op", model.customOperators, "FILE", "Link a user's operators");
}

void addWeights(CLI::App &command, WeightsArguments &weights) {
  command
      .add_option("--weights-file", weights.file, "External weights; by default LIBRARY.weights")
      ->type_name("FILE");
  command.add_flag("--verify-weights", weights.verify, "Check the checksum of external weights");
}

void addCode(CLI::App &command, CodeArguments &code) {
  command.add_option("--target", code.target, "Where the model runs; by default, on the CPU")
      ->type_name("cpu|cuda");
  command
      .add_option("--gpu-arch", code.gpuArchitecture, "The oldest GPU to run on; by default sm_80")
      ->type_name("sm_NN");
  command
      .add_option("--cpu", code.cpu,
                  "By default native; a name such as x86-64-v3; or, to choose at load, several "
                  "names or portable")
      ->type_name("native|portable|NAME[,NAME]");
  command
      .add_option("--precision", code.precision,
                  "What products round their operands to; by default, the model's own types")
      ->type_name("f32|bf16|f16|tf32");
  command.add_flag("--no-winograd", code.noWinograd,
                   "Keep the weights of 3x3 convolutions small, at some cost in speed");
}

void addCall(CLI::App &command, CallArguments &call) {
  addRepeatable(command, "--input", call.inputs, "NAME=FILE.npy",
                "An input's value, or a state's before the call");
  command.add_option("--entry", call.entry, "Which entry to call, if there are several")
      ->type_name("NAME");
  command.add_option("--threads", call.threads, "How many threads work; by default, all cores")
      ->type_name("N")
      ->check(unlisted(CLI::Range(0, 256)));
}

CLI::App &addCompile(CLI::App &app, CompileArguments &arguments) {
  CLI::App &command = *app.add_subcommand("compile", "Compile a model to a library and a header");
  addModel(command, arguments.model, "The model's file, path prefix or folder");
  command.add_option("-o,--output", arguments.output, "libNAME.so, libNAME.a or NAME.o")
      ->required()
      ->type_name("FILE");
  command.add_option("--name", arguments.name, "The C prefix; by default from the output's name")
      ->type_name("NAME");
  addCode(command, arguments.code);
  command.add_option("--triple", arguments.code.triple, "The target; by default, this machine")
      ->type_name("x86_64-linux-gnu|aarch64-linux-gnu");
  command
      .add_option("--weights", arguments.weights,
                  "In the output or beside it; by default, beside it past 1.5 GiB")
      ->type_name("embed|external");
  command.add_option("--emit", arguments.emit, "Stop after a phase and write its text to -o")
      ->type_name("imported|optimized|kernels|llvm|asm|ptx");
  command.add_option("--depfile", arguments.depfile, "Write a Make rule that lists the files read")
      ->type_name("FILE");
  command
      .add_option("-j,--jobs", arguments.jobs, "How many threads compile; by default, all cores")
      ->type_name("N")
      ->check(unlisted(CLI::Range(1, 256)));
  command.add_flag("-q,--quiet", arguments.quiet, "Print nothing but errors");
  addExamples(command, {"ingot compile resnet50.onnx -o libresnet.so --dim batch=1",
                        "ingot compile bert.onnx -o libbert.a --dim seq=1:128:512 --cpu portable",
                        "ingot compile ocr/ -o libocr.so --shape x=1,3,48,width",
                        "ingot compile gpt2.onnx -o libgpt2.so --state 'past.*=present.*'",
                        "ingot compile encode=enc.onnx decode=dec.onnx -o libcodec.so",
                        "ingot compile resnet50.onnx -o resnet.o --triple aarch64-linux-gnu"});
  return command;
}

CLI::App &addInspect(CLI::App &app, InspectArguments &arguments) {
  CLI::App &command = *app.add_subcommand("inspect", "Describe a model or a compiled library");
  addModel(command, arguments.model, "A model or a library");
  addWeights(command, arguments.weights);
  command.add_flag("--values", arguments.values, "List the values that can be fetched or fed");
  command.add_flag("--kernels", arguments.kernels, "List the nodes that share each kernel");
  CLI::Option *graph = command
                           .add_option("--graph", arguments.graph,
                                       "Draw the fusion groups, as .svg, .png, .pdf or .dot")
                           ->type_name("FILE");
  addRepeatable(command, "--profile", arguments.profiles, "FILE.json",
                "Draw each group's time, from the output of bench --profile --json");
  command.get_option("--profile")->needs(graph);
  addCode(command, arguments.code);
  command.add_flag("--json", arguments.json, "Print JSON");
  addExamples(command, {"ingot inspect resnet50.onnx --values", "ingot inspect libresnet.so --json",
                        "ingot inspect resnet50.onnx --graph resnet.svg --profile times.json"});
  return command;
}

CLI::App &addRun(CLI::App &app, RunArguments &arguments) {
  CLI::App &command = *app.add_subcommand("run", "Run a model or a library on .npy files");
  addModel(command, arguments.model, "A library, or a model to compile first");
  addCall(command, arguments.call);
  command.add_option("--output-dir", arguments.outputFolder, "Where to write each OUTPUT.npy")
      ->type_name("DIR");
  addCode(command, arguments.code);
  addWeights(command, arguments.call.weights);
  addExamples(command, {"ingot run libresnet.so --input image=cat.npy --output-dir out",
                        "ingot run resnet50.onnx --input image=cat.npy --fetch features"});
  return command;
}

CLI::App &addCheck(CLI::App &app, CheckArguments &arguments) {
  CLI::App &command = *app.add_subcommand("check", "Find the first value that is not as expected");
  addModel(command, arguments.model, "The model's file, path prefix or folder");
  command.get_option("--fetch")->description("Compare only these values");
  addCall(command, arguments.call);
  command.add_option("--expect", arguments.expected, "Arrays named as the model's values")
      ->required()
      ->type_name("FILE.npz");
  command
      .add_option("--tolerance", arguments.tolerance,
                  "The error allowed, as a share of a value's largest element; by default 1e-4")
      ->type_name("T")
      ->check(unlisted(CLI::Range(0.0, 1.0)));
  addCode(command, arguments.code);
  addExamples(command, {"ingot check resnet50.onnx --input image=cat.npy --expect values.npz"});
  return command;
}

void addBench(CLI::App &app, BenchArguments &arguments) {
  CLI::App &command = *app.add_subcommand("bench", "Time a compiled library");
  command.add_option("library", arguments.library.paths, "A .so file from `ingot compile`")
      ->required()
      ->expected(1)
      ->allow_extra_args(false)
      ->type_name("PATH");
  addRepeatable(command, "--dim", arguments.library.dimensions, "NAME=N",
                "A dimension's extent; by default, the one it was tuned for");
  addCall(command, arguments.call);
  addWeights(command, arguments.call.weights);
  CLI::Option *seconds =
      command.add_option("--seconds", arguments.seconds, "How long to measure; by default 2")
          ->type_name("SECONDS")
          ->check(unlisted(CLI::Range(0.0, 86400.0)));
  command.add_option("--runs", arguments.runs, "Measure exactly this many calls")
      ->type_name("N")
      ->check(unlisted(CLI::Range(1, 100000000)))
      ->excludes(seconds);
  command.add_flag("--profile", arguments.profile, "Time each step");
  command
      .add_option("--trace", arguments.trace, "Write the steps of a call as a trace for Perfetto")
      ->type_name("FILE.json");
  command.add_flag("--json", arguments.json, "Print JSON");
  addExamples(command, {"ingot bench libresnet.so --threads 1 --profile",
                        "ingot bench libbert.so --dim seq=384 --runs 100 --json"});
}

OptionGrammar describe(const CLI::Option &option) {
  OptionGrammar grammar;
  for (const std::string &name : option.get_snames())
    grammar.names.push_back("-" + name);
  for (const std::string &name : option.get_lnames())
    grammar.names.push_back("--" + name);
  if (option.get_items_expected_max() > 0)
    grammar.value = option.get_type_name();
  grammar.help = option.get_description();
  grammar.required = option.get_required();
  grammar.repeatable = option.get_expected_max() > 1;
  return grammar;
}

CommandGrammar describe(const CLI::App &command) {
  CommandGrammar grammar;
  grammar.name = command.get_name();
  grammar.help = command.get_description();
  const std::string footer = command.get_footer();
  for (llvm::StringRef line : llvm::split(footer, exampleStart))
    if (line != examplesHeading)
      grammar.examples.push_back(line.str());
  for (const CLI::Option *option : command.get_options())
    (option->get_positional() ? grammar.operands : grammar.options).push_back(describe(*option));
  for (const CLI::App *subcommand : command.get_subcommands({}))
    grammar.subcommands.push_back(describe(*subcommand));
  return grammar;
}

int parseAndRun(int argc, char **argv) {
  CLI::App app("Ingot compiles a saved ONNX, PaddlePaddle or MXNet model into a native library and "
               "a C header.",
               "ingot");
  addExamples(app, {"ingot inspect resnet50.onnx", "ingot compile resnet50.onnx -o libresnet.so",
                    "ingot run libresnet.so --input image=cat.npy --output-dir out",
                    "ingot compile --help"});
  app.set_version_flag("--version", "ingot " INGOT_VERSION);
  app.require_subcommand(0, 1);

  CompileArguments compileArguments;
  InspectArguments inspectArguments;
  RunArguments runArguments;
  CheckArguments checkArguments;
  BenchArguments benchArguments;
  CLI::App &compile = addCompile(app, compileArguments);
  CLI::App &inspect = addInspect(app, inspectArguments);
  CLI::App &run = addRun(app, runArguments);
  CLI::App &check = addCheck(app, checkArguments);
  addBench(app, benchArguments);
  CLI::App &operators = *app.add_subcommand("operators", "List the operators that compile");
  addExamples(operators, {"ingot operators | grep -i conv"});
  CLI::App &header = *app.add_subcommand("header", "Print ingot_op.h, for custom operators");
  header.add_option("which", "The header to print")
      ->required()
      ->type_name("op")
      ->check(unlisted(CLI::IsMember({"op"})));
  addExamples(header, {"ingot header op > ingot_op.h"});
  CLI::App &manual = *app.add_subcommand("manual", "Print the man page");
  addExamples(manual, {"ingot manual | man -l -"});
  std::string shell;
  CLI::App &completion = *app.add_subcommand("completion", "Print a shell's completion script");
  completion.add_option("shell", shell, "The shell that will read it")
      ->required()
      ->type_name("bash|zsh|fish")
      ->check(unlisted(CLI::IsMember({"bash", "zsh", "fish"})));
  addExamples(completion, {"source <(ingot completion bash)", "source <(ingot completion zsh)",
                           "ingot completion fish > ~/.config/fish/completions/ingot.fish"});

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  if (manual) {
    writeManPage(describe(app), llvm::outs());
    return 0;
  }
  if (completion) {
    writeCompletion(describe(app), shell, llvm::outs());
    return 0;
  }
  if (compile)
    return finish(compileCommand(compileArguments));
  if (operators)
    return finish(operatorsCommand());
  if (header)
    return finish(operatorHeaderCommand());
  if (inspect)
    return finish(inspectCommand(inspectArguments));
  if (run)
    return finish(runCommand(runArguments));
  if (check)
    return finish(checkCommand(checkArguments));
  return finish(benchCommand(benchArguments));
}

} // namespace

int main(int argc, char **argv) {
  std::vector<int> ignored = ignoredInterrupts();
  llvm::InitLLVM crashHandlers(argc, argv);
  handleSignals(ignored);
  llvm::setBugReportMsg("Ingot crashed. That is a bug in Ingot, whatever its input was.\n");
  try {
    return parseAndRun(argc, argv);
  } catch (const std::exception &exception) {
    return finish(llvm::createStringError(exception.what()));
  }
}
