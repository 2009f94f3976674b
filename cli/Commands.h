// The subcommands of `ingot`, with their arguments as typed.
#pragma once

#include "llvm/Support/Error.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

struct ModelArguments {
  /// Whether an option is given that only an import can follow. `--dim` also suits a call.
  [[nodiscard]] bool changesModel() const {
    return !shapes.empty() || !constants.empty() || !fetches.empty() || !feeds.empty() ||
           !states.empty() || !settables.empty() || !customOperators.empty();
  }

  /// A model, several as ENTRY=MODEL, or for some commands a library.
  std::vector<std::string> paths;
  std::vector<std::string> shapes;
  std::vector<std::string> dimensions;
  /// Each is NAME=FILE.
  std::vector<std::string> constants;
  std::vector<std::string> fetches;
  std::vector<std::string> feeds;
  /// Each is IN=OUT.
  std::vector<std::string> states;
  std::vector<std::string> settables;
  std::vector<std::string> customOperators;
};

struct CodeArguments {
  [[nodiscard]] bool isGiven() const {
    return !target.empty() || !gpuArchitecture.empty() || !cpu.empty() || !precision.empty() ||
           noWinograd;
  }

  std::string target;
  std::string gpuArchitecture;
  std::string triple;
  std::string cpu;
  std::string precision;
  bool noWinograd = false;
};

/// For a library whose weights are external.
struct WeightsArguments {
  [[nodiscard]] bool isGiven() const { return !file.empty() || verify; }

  std::string file;
  bool verify = false;
};

struct CallArguments {
  std::string entry;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  int64_t threads = 0;
  WeightsArguments weights;
};

struct CompileArguments {
  ModelArguments model;
  CodeArguments code;
  std::string output;
  std::string name;
  std::string emit;
  std::string weights;
  std::string depfile;
  unsigned jobs = 0;
  bool quiet = false;
};

struct InspectArguments {
  ModelArguments model;
  CodeArguments code;
  WeightsArguments weights;
  std::string graph;
  std::vector<std::string> profiles;
  bool values = false;
  bool kernels = false;
  bool json = false;
};

struct RunArguments {
  ModelArguments model;
  CodeArguments code;
  CallArguments call;
  std::string outputFolder;
};

struct CheckArguments {
  ModelArguments model;
  CodeArguments code;
  CallArguments call;
  std::string expected;
  std::optional<double> tolerance;
};

struct BenchArguments {
  ModelArguments library;
  CallArguments call;
  double seconds = 2;
  int64_t runs = 0;
  bool profile = false;
  std::string trace;
  bool json = false;
};

llvm::Error compileCommand(const CompileArguments &arguments);
llvm::Error inspectCommand(const InspectArguments &arguments);
llvm::Error operatorsCommand();
llvm::Error operatorHeaderCommand();
llvm::Error runCommand(const RunArguments &arguments);
llvm::Error checkCommand(const CheckArguments &arguments);
llvm::Error benchCommand(const BenchArguments &arguments);

/// Prints the error, if there is one, and returns the process's exit status.
int finish(llvm::Error error);

} // namespace ingot::cli
