add_library(IngotExtent STATIC Extent.cpp)
target_link_libraries(IngotExtent PUBLIC MLIR LLVM)
target_precompile_headers(IngotExtent PRIVATE Precompiled.h)
