#include "compiler/Diagnostics.h"

#include "compiler/LineBreak.h"
#include "lowering/Signature.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace ingot {
namespace {

std::string describePlace(Location location, StringRef model) {
  std::string place = model.str();
  // With several entries, each op's location tells its model's file.
  location->walk([&](Location part) {
    if (auto fused = dyn_cast<FusedLocWith<StringAttr>>(part))
      place = fused.getMetadata().str();
    return WalkResult::advance();
  });
  if (auto line = location->findInstanceOf<FileLineColLoc>())
    place = llvm::formatv("{0}:{1}:{2}", line.getFilename().getValue(), line.getLine(),
                          line.getColumn());
  std::string nodes = describeNodes(location);
  return nodes.empty() ? place : place + ": " + nodes;
}

} // namespace

DiagnosticLog::DiagnosticLog(MLIRContext &context, std::string model)
    : model(std::move(model)),
      handler(&context, [this](Diagnostic &diagnostic) { record(diagnostic); }) {
  context.printOpOnDiagnostic(false);
}

void DiagnosticLog::record(const Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return;
  std::string line = describePlace(diagnostic.getLocation(), model) + ": " + diagnostic.str();
  for (const Diagnostic &note : diagnostic.getNotes())
    line += "; " + note.str();
  lines.push_back(std::move(line));
}

llvm::Error DiagnosticLog::run(function_ref<LogicalResult()> phase) {
  try {
    if (succeeded(phase()))
      return llvm::Error::success();
  } catch (const ShapeError &error) {
    lines.push_back(model + ": " + error.what());
  }
  return takeError();
}

llvm::Error DiagnosticLog::takeError() {
  if (lines.empty())
    lines.push_back(model + ": internal error: a pass failed without saying why");
  return llvm::createStringError(llvm::join(std::exchange(lines, {}), lineBreak()));
}

} // namespace ingot
