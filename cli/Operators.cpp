// `ingot operators`: the importer's table, as Markdown.
#include "compiler/import/onnx/Operators.h"
#include "cli/Commands.h"

namespace ingot::cli {

llvm::Error operatorsCommand() {
  llvm::outs() << "# Operators\n\n"
                  "This is the importer's table, as `ingot operators` prints it. Each operator is "
                  "read from\n"
                  "the opset given to the newest. [ONNX models](onnx.md) has their limits.\n\n"
                  "| Operator | From opset |\n|---|---|\n";
  for (const auto &[name, opsets] : onnx::OperatorTable::get().list())
    llvm::outs() << "| " << name << " | " << opsets.front() << " |\n";
  return llvm::Error::success();
}

} // namespace ingot::cli
