set(LLVM_TARGET_DEFINITIONS Interfaces.td)
mlir_tablegen(Interfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Interfaces.cpp.inc -gen-op-interface-defs)
set(LLVM_TARGET_DEFINITIONS Ops.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=ingot)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=ingot)
mlir_tablegen(Enums.h.inc -gen-enum-decls)
mlir_tablegen(Enums.cpp.inc -gen-enum-defs)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=ingot)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=ingot)
mlir_tablegen(Ops.h.inc -gen-op-decls)
mlir_tablegen(Ops.cpp.inc -gen-op-defs)
add_public_tablegen_target(IngotGenerated)

# This library also builds the precompiled header that the others share.
add_library(IngotDialect STATIC
  AnchorOps.cpp
  Dialect.cpp
  ElementwiseOps.cpp
  Extent.cpp
  ExtentSimplify.cpp
  ExtentSyntax.cpp
  GraphBuilder.cpp
  IndexingOps.cpp
  LowerBounds.cpp
  OrderedOps.cpp
  ParameterAnalysis.cpp
  ProgramOps.cpp
  Scalar.cpp
  SideFile.cpp
  SmallTensor.cpp
  Tensors.cpp)
target_link_libraries(IngotDialect PUBLIC MLIR LLVM)
target_precompile_headers(IngotDialect PRIVATE Precompiled.h)
add_dependencies(IngotDialect IngotGenerated)
