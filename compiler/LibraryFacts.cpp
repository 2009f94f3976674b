#include "compiler/LibraryFacts.h"

#include "compiler/Diagnostics.h"
#include "compiler/output/StagedFile.h"

using llvm::Error;
using llvm::Expected;

namespace ingot {
namespace {

void listParameters(mlir::ModuleOp module, LibraryFacts &facts) {
  for (GlobalOp global : module.getOps<GlobalOp>())
    if (global->hasAttr(publicNameAttribute))
      (global.getKind() == ParameterKind::Mutable ? facts.states : facts.settables)
          .push_back({sharedNameOf(global).str(), elementName(global.getType().getElementType()),
                      shapeOf(global.getType())});
}

} // namespace

Expected<LibraryFacts> inspect(const Entries &entries, const ImportOptions &options,
                               const PreparationOptions &preparation) {
  Expected<StagedFile> derivedBytes = StagedFile::createTemporary();
  if (!derivedBytes)
    return derivedBytes.takeError();
  SideFile sideFile(derivedBytes->path());
  Expected<std::vector<ImportOptions>> routed = entries.route(options, sideFile);
  if (!routed)
    return routed.takeError();

  LibraryFacts facts;
  mlir::OwningOpRef<mlir::ModuleOp> whole;
  bool needsWhole = routed->size() > 1 || !options.states.empty() || !options.settables.empty();
  if (needsWhole) {
    Error error = entries.import(options, sideFile, /*hasExternalWeights=*/false).moveInto(whole);
    if (error.isA<UsageError>())
      return error;
    facts.problem = llvm::toString(std::move(error));
  }
  if (whole)
    listParameters(*whole, facts);

  for (auto [entry, own] : llvm::zip_equal(entries.list(), *routed)) {
    Expected<Inspection> inspection = entry.model->inspect(own, sideFile);
    if (!inspection)
      return inspection.takeError();
    ModelFacts &model = facts.models.emplace_back(ModelFacts{entry.name, inspection->report});
    if (model.report.problem == facts.problem ||
        facts.problem.ends_with(": " + model.report.problem))
      facts.problem.clear();
    if (whole) {
      model.report.problem.clear();
      describeEntrySignature(*whole, entry.name, model.report);
    }
    if (!inspection->module)
      continue;
    if (!needsWhole)
      listParameters(*inspection->module, facts);
    DiagnosticLog diagnostics(entries.context(), model.report.file);
    std::string problem = llvm::toString(diagnostics.run([&] {
      model.savings = measureSavings(*inspection, preparation);
      return llvm::success(model.savings.has_value());
    }));
    if (model.report.problem.empty())
      model.report.problem = problem;
  }
  return facts;
}

} // namespace ingot
