// The models that make up one library, each as an entry.
#pragma once

#include "compiler/import/Merge.h"
#include "compiler/import/Model.h"
#include "compiler/import/Signature.h"

namespace ingot {

class Entries {
public:
  struct Entry {
    /// Adds the entry and its file to an error about options. Any other names the file already.
    [[nodiscard]] llvm::Error blame(llvm::Error error) const;

    /// Empty for a lone model that keeps the names of its functions.
    std::string name;
    std::shared_ptr<const Model> model;
  };

  /// Each argument is `ENTRY=MODEL`, or the only one is a model. One that is the path of a model is
  /// never split. A model that is named twice is parsed once.
  static llvm::Expected<Entries> open(llvm::ArrayRef<std::string> arguments,
                                      const mlir::DialectRegistry &dialects);

  [[nodiscard]] llvm::ArrayRef<Entry> list() const { return entries; }
  [[nodiscard]] mlir::MLIRContext &context() const { return entries.front().model->context(); }
  /// What messages call all of the models together.
  [[nodiscard]] std::string files() const;

  /// The options that concern each entry's import, without their `ENTRY:` prefixes.
  llvm::Expected<std::vector<ImportOptions>> route(const ImportOptions &options,
                                                   SideFile &sideFile) const;
  /// One module with all entries, and with the states that `options` ask for. `sources`, if given,
  /// gets the path of every file that it consists of.
  llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
  import(const ImportOptions &options, SideFile &sideFile, bool hasExternalWeights,
         std::vector<std::string> *sources = nullptr) const;

private:
  Entries() = default;

  llvm::Error checkSettables(const ImportOptions &options, mlir::ModuleOp module) const;

  std::vector<Entry> entries;
};

} // namespace ingot
