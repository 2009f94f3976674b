// Builds the steps of a plan, and tracks what each variable holds so far.
#pragma once

#include "compiler/import/Regions.h"
#include "compiler/import/TensorSource.h"
#include "compiler/import/paddle/Pruning.h"

namespace ingot::paddle {

/// Null for a result that inference does not compute.
using Variables = llvm::StringMap<mlir::Value>;

/// Whether `value` is unwritten, or the number that Paddle 2 gives to a Python variable that is.
bool isUnassigned(IdiomBuilder &builder, mlir::Value value);

/// Its methods throw `ModelError`.
class StepImporter {
public:
  using Value = mlir::Value;

  StepImporter(const Program &program, mlir::OpBuilder &builder, mlir::func::FuncOp function,
               TensorSource &source, const CustomOperators *customOperators, Variables variables)
      : program(program), builder(builder), source(source), customOperators(customOperators),
        sizes(function), regions(builder, sizes), variables(std::move(variables)) {}

  void add(const Step &step);
  Value valueOf(const std::string &name);
  /// Null for a variable that has no value.
  [[nodiscard]] Value find(const std::string &name) const { return variables.lookup(name); }

private:
  struct Write {
    std::string name;
    /// Absent if the variable was unwritten.
    std::optional<Value> before;
  };

  /// The value of a variable that may be unwritten.
  Value contentOf(const std::string &name);
  Values contentsOf(llvm::ArrayRef<std::string> names);
  void assign(const std::string &name, Value value);
  void bind(llvm::ArrayRef<std::string> names, llvm::ArrayRef<Value> values);
  /// Undoes all but the first `writes`, as the end of a body does.
  void rewind(size_t writes);

  void addPlain(const Step &step);
  void addCustom(const Op &op, const CustomOperator &custom);
  void addBody(const Step &step, size_t number);
  Values branch(IdiomBuilder &b, const Step &step);
  Values loop(IdiomBuilder &b, const Step &step);

  const Program &program;
  mlir::OpBuilder &builder;
  TensorSource &source;
  const CustomOperators *customOperators;
  RuntimeSizes sizes;
  RegionBuilder regions;
  Variables variables;
  std::vector<Write> history;
};

} // namespace ingot::paddle
