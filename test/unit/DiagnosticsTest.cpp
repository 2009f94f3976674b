#include "compiler/Diagnostics.h"
#include "dialects/Extent.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

TEST(DiagnosticLog, NamesTheModelWhenAPhaseOutgrowsALimit) {
  mlir::MLIRContext context;
  DiagnosticLog log(context, "m.onnx");
  std::string message = llvm::toString(log.run([] {
    Extent size = 1;
    for (int axis = 0; axis < 16; ++axis)
      size *= Extent::dimension("n" + std::to_string(axis)) + 1;
    return mlir::success();
  }));
  EXPECT_TRUE(message.starts_with("m.onnx: a product of extents has more than")) << message;
}

} // namespace
} // namespace ingot
