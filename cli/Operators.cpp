// `ingot operators`: the importers' tables, as Markdown.
#include "compiler/import/onnx/Operators.h"
#include "cli/Commands.h"
#include "compiler/import/mxnet/Node.h"
#include "compiler/import/paddle/Operators.h"
#include "runtime/Embedded.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

using namespace llvm;

namespace ingot::cli {
namespace {

void printOnnx() {
  outs() << "\n## ONNX\n\n"
            "Each operator is read from the opset given to the newest. [ONNX models](onnx.md) has "
            "their limits.\n\n"
            "| Operator | From opset |\n|---|---|\n";
  for (const auto &[name, opsets] : onnx::OperatorTable::get().list())
    outs() << "| " << name << " | " << opsets.front() << " |\n";
}

void printPaddle() {
  const paddle::OperatorTable &table = paddle::OperatorTable::get();
  std::map<StringRef, std::set<std::string>> pirNames;
  for (StringRef type : table.keys())
    pirNames[type];
  for (const auto &[name, spelling] : table.allSpellings())
    if (table.contains(spelling.type))
      pirNames[spelling.type].insert("`" + name.str() + "`");
  outs() << "\n## PaddlePaddle\n\n"
            "PIR's names begin with `pd_op.`, and their in-place forms end in `_`.\n"
            "[PaddlePaddle models](paddle.md) has their limits, and control flow.\n\n"
            "| ProgramDesc | PIR |\n|---|---|\n";
  for (const auto &[type, names] : pirNames)
    outs() << "| `" << type << "` | " << join(names, ", ") << " |\n";
}

void printMxnet() {
  outs() << "\n## MXNet\n\n"
            "An alias has a row of its own. [MXNet models](mxnet.md) has their limits.\n\n"
            "| Operator |\n|---|\n";
  auto names = mxnet::OperatorTable::get().names();
  for (StringRef name : std::set<StringRef>(names.begin(), names.end()))
    outs() << "| `" << name << "` |\n";
}

} // namespace

Error operatorsCommand() {
  outs() << "# Operators\n\nThese are the importers' tables, as `ingot operators` prints them.\n";
  printOnnx();
  printPaddle();
  printMxnet();
  return Error::success();
}

Error operatorHeaderCommand() {
  outs() << operatorHeaderText();
  return Error::success();
}

} // namespace ingot::cli
