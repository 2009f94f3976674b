// The MLIR pass driver, for lit tests.
#include "compiler/output/Version.h"
#include "compiler/transforms/Passes.h"
#include "lowering/Lowering.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"

namespace {

constexpr const char *overview = R"(runs single passes on a model in Ingot's dialect.

Examples:
  ingot compile model.onnx --emit imported -o model.mlir
  ingot-opt model.mlir --canonicalize --cse
)";

/// LLVM's back ends register hundreds of options, which do nothing here. MLIR's come later.
void hideBackEndOptions() {
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    if (option->getOptionHiddenFlag() == llvm::cl::NotHidden && name != "help" && name != "version")
      option->setHiddenFlag(llvm::cl::Hidden);
}

} // namespace

int main(int argc, char **argv) {
  hideBackEndOptions();
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &out) {
    out << "ingot-opt " INGOT_VERSION " (MLIR " LLVM_VERSION_STRING ")\n";
  });
  mlir::DialectRegistry registry;
  ingot::registerDialects(registry);
  ingot::registerLoweringPasses();
  ingot::registerTransformPasses();
  mlir::registerCanonicalizer();
  mlir::registerCSE();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, overview, registry));
}
