// The subcommands of `ingot`, with their arguments as typed.
#pragma once

#include "llvm/Support/Error.h"

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::cli {

struct ModelArguments {
  /// A model, or for some commands a library.
  std::string path;
  std::vector<std::string> shapes;
  std::vector<std::string> dimensions;
};

struct CodeArguments {
  std::string triple;
  std::string cpu;
  bool noWinograd = false;
};

struct CallArguments {
  std::string entry;
  /// Each is NAME=FILE.
  std::vector<std::string> inputs;
  int64_t threads = 0;
};

struct CompileArguments {
  ModelArguments model;
  CodeArguments code;
  std::string output;
  std::string name;
  std::string emit;
  std::string depfile;
  bool quiet = false;
};

struct InspectArguments {
  ModelArguments model;
  bool json = false;
};

struct RunArguments {
  ModelArguments model;
  CodeArguments code;
  CallArguments call;
  std::string outputFolder;
};

struct BenchArguments {
  ModelArguments library;
  CallArguments call;
  double seconds = 2;
  int64_t runs = 0;
  bool profile = false;
  bool json = false;
};

llvm::Error compileCommand(const CompileArguments &arguments);
llvm::Error inspectCommand(const InspectArguments &arguments);
llvm::Error runCommand(const RunArguments &arguments);
llvm::Error benchCommand(const BenchArguments &arguments);

/// Prints the error, if there is one, and returns the process's exit status.
int finish(llvm::Error error);

} // namespace ingot::cli
