// A builder that does its index arithmetic in extents, so that all that is known folds away and a
// static shape is just the easy case of a dynamic one.
#pragma once

#include "dialects/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

#include <map>

namespace ingot {

/// The function of that name in `module`, which is declared there if it is new.
mlir::LLVM::LLVMFuncOp declareFunction(mlir::Operation *module, llvm::StringRef name,
                                       mlir::Type result, mlir::TypeRange arguments);

class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;

  Emitter(mlir::Location loc, mlir::Block *block);
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;
  virtual ~Emitter() = default;

  /// The extent as an `i64`.
  Value valueOf(const Extent &extent);
  /// A new index that stands for `value`, which is not negative.
  Extent indexFor(Value value, std::optional<Extent> limit = std::nullopt);
  /// `extent`, which is not negative, computed here once. Later arithmetic sees one plain index.
  Extent let(const Extent &extent, std::optional<Extent> limit = std::nullopt);
  /// An index that has no value, to be substituted or to find a stride with.
  Extent placeholder(const Extent &limit);
  /// Gives a dimension its value until the current scope ends.
  void bind(llvm::StringRef dimension, Value value);
  [[nodiscard]] bool isBound(llvm::StringRef dimension) const;
  Value isLess(const Extent &a, const Extent &b);
  /// Whether `0 <= index < extent`.
  Value isInside(const Extent &index, const Extent &extent);

  /// Values that are computed while a scope lives are not reused after it, where they may not
  /// dominate.
  class Scope {
  public:
    explicit Scope(Emitter &emitter) : emitter(emitter) { emitter.scopes.emplace_back(); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { emitter.scopes.pop_back(); }

  private:
    Emitter &emitter;
  };

  /// Runs `body` for 0 to `count` - 1, handing `carried` from each round to the next.
  Values loop(const Extent &count, mlir::ValueRange carried,
              llvm::function_ref<Values(const Extent &, mlir::ValueRange)> body);
  void loop(const Extent &count, llvm::function_ref<void(const Extent &)> body);
  /// One loop for each of `counts`, the last innermost.
  Values loops(llvm::ArrayRef<Extent> counts, mlir::ValueRange carried,
               llvm::function_ref<Values(const Shape &, mlir::ValueRange)> body);
  void when(Value condition, llvm::function_ref<void()> body);
  Value choose(Value condition, mlir::Type type, llvm::function_ref<Value()> onTrue,
               llvm::function_ref<Value()> onFalse);
  Values chooseAll(Value condition, mlir::TypeRange types, llvm::function_ref<Values()> onTrue,
                   llvm::function_ref<Values()> onFalse);

  /// Calls one of runtime/services.h. `result` is null if it returns nothing.
  Value callRuntime(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  mlir::ModuleOp module() {
    return getInsertionBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
  }

  mlir::Type pointerType() { return mlir::LLVM::LLVMPointerType::get(getContext()); }
  Value advance(Value pointer, const Extent &bytes);
  Value advance(Value pointer, Value bytes);
  /// Reads or writes a scalar or vector at any alignment, unless told of one.
  Value load(Value pointer, mlir::Type type, int64_t alignment = 1);
  void store(Value pointer, Value value, int64_t alignment = 1);

protected:
  /// Called for a dimension that has no value yet.
  virtual Value fetchDimension(llvm::StringRef name);
  virtual Value add(Value a, Value b);
  virtual Value multiply(Value a, Value b);
  /// For a dividend that is not negative. `isSmall` says that both fit in 32 bits.
  virtual Value divide(Value a, Value b, bool isSmall);

private:
  Value compute(const Extent &extent);
  Value compute(const Atom &atom);

  using Known = std::map<Extent, Value, Extent::Order>;
  std::vector<Known> scopes;
  /// By index number. Numbers rise inward, so they also tell which part of a sum varies fastest.
  std::vector<Value> indices;
};

} // namespace ingot
