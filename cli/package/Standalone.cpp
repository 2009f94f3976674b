// The packages' one executable, which is ingot or ingot-opt by the name that it is called by. Most
// of either is LLVM, so two would be twice the size.
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/Path.h"

// The linker's --wrap=main gives these two their names.
int ingotMain(int argc, char **argv) asm("__real_main");
int start(int argc, char **argv) asm("__wrap_main");
int ingotOptMain(int argc, char **argv);

int start(int argc, char **argv) {
  bool isOpt = argc > 0 && llvm::sys::path::filename(argv[0]).contains("ingot-opt");
  return isOpt ? ingotOptMain(argc, argv) : ingotMain(argc, argv);
}

/// Stands for the initialisers of the back ends that are left out, which lld calls.
extern "C" void ingotSkipBackEnd() {}

/// Debian's LLVM names Polly, which nothing here runs.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
