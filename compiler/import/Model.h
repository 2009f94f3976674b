// Reads a saved model, in whichever format, into the `ingot` dialect.
#pragma once

#include "compiler/import/Reader.h"

namespace ingot {

struct Inspection {
  ModelReport report;
  /// With a `report.problem`, this is null or has parameters without bytes.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The types of the nodes' results, other than outputs and what depends on parameters alone.
  std::vector<mlir::Type> intermediates;
};

/// A model that is parsed once, and serves any number of imports. An error's message names the file
/// and the cause. Modules point into the model's files and into `sideFile`, and live in
/// `context()`.
class Model {
public:
  /// `path` is a file, a path prefix or a folder that holds one model. MLIR text may use any of
  /// `dialects`.
  static llvm::Expected<Model> open(llvm::StringRef path, const mlir::DialectRegistry &dialects);
  /// A model that `hasCompany` keeps its writes to parameters that only other models may read.
  static llvm::Expected<Model> open(llvm::StringRef path,
                                    std::shared_ptr<mlir::MLIRContext> context, bool hasCompany);
  /// The file that `open` would read.
  static llvm::Expected<std::string> find(llvm::StringRef path);
  static bool exists(llvm::StringRef path);

  [[nodiscard]] mlir::MLIRContext &context() const { return *sharedContext; }
  [[nodiscard]] const std::string &path() const { return file; }

  /// `files`, if given, gets the path of every file that the module consists of.
  llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
  import(const ImportOptions &options, SideFile &sideFile,
         std::vector<std::string> *files = nullptr) const;
  /// What can be fetched or fed, in the order of computation.
  [[nodiscard]] llvm::Expected<std::vector<ValueReport>> values() const;
  /// What the model declares, cut and shaped as `options` ask.
  llvm::Expected<ModelReport> describe(const ImportOptions &options, SideFile &sideFile) const;
  /// Describes the model, whether or not it can be imported.
  llvm::Expected<Inspection> inspect(const ImportOptions &options, SideFile &sideFile) const;

private:
  Model() = default;

  std::string file;
  std::shared_ptr<mlir::MLIRContext> sharedContext;
  std::unique_ptr<const Reader> reader;
};

} // namespace ingot
