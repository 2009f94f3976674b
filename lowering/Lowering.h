// The phases that turn an optimised graph into LLVM IR. Failures are reported as diagnostics.
#pragma once

#include "lowering/Program.h"
#include "lowering/cpu/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "llvm/IR/Module.h"

#include <memory>

namespace ingot {

/// What the operands of float products are rounded to. The last two are only for a GPU.
enum class Precision : uint8_t { Model, BF16, F16, TF32 };

struct PreparationOptions {
  /// Trades larger weights for fewer multiplications in 3x3 convolutions.
  bool winograd = true;
  Precision precision = Precision::Model;
  /// Says which forms of a product are the fastest. Any CPU can run all of them.
  cpu::Target target;
  /// With one, the CPU only hosts it.
  std::optional<cuda::Target> gpu;
};

/// Spells convolutions and products in the ops that CPU kernels exist for.
std::unique_ptr<mlir::Pass> createPrepareForCpuPass(PreparationOptions options = {});

/// Spells them in those that GPU kernels exist for.
std::unique_ptr<mlir::Pass> createPrepareForCudaPass(Precision precision = Precision::Model);
/// Gathers all tensor arithmetic into `ingot.group` ops, one for each kernel launch.
std::unique_ptr<mlir::Pass> createFormGroupsPass();

/// Replaces the grouped functions and the parameters by kernels and host code, in the `scf`,
/// `vector`, `arith`, `math` and `llvm` dialects. Every public function becomes an entry. With
/// `gpu`, the kernels that it runs are in a `gpu.module`.
mlir::FailureOr<Program> lowerToKernels(mlir::ModuleOp module, const cpu::Target &target,
                                        const std::optional<cuda::Target> &gpu = std::nullopt);
/// Takes that `gpu.module` out of `module`, to unoptimised LLVM IR, or returns null. It calls
/// libclc's functions of mathematics.
std::unique_ptr<llvm::Module> lowerGpuKernelsToLLVM(mlir::ModuleOp module,
                                                    llvm::LLVMContext &context);

/// Takes the result of `lowerToKernels` to unoptimised LLVM IR, or returns null. Kernels have
/// internal linkage and carry no target attributes yet.
std::unique_ptr<llvm::Module> lowerToLLVM(mlir::ModuleOp module, const cpu::Target &target,
                                          llvm::LLVMContext &context);

/// Adds every dialect and translation that the compiler uses.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the lowering passes available to `ingot-opt`.
void registerLoweringPasses();

} // namespace ingot
