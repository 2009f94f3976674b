find_package(ZLIB REQUIRED)
ingot_library(IngotCommands
  SOURCES Bench.cpp BenchPeak.cpp BenchTrace.cpp Call.cpp Check.cpp Compare.cpp Compile.cpp
          Completion.cpp Graph.cpp GraphDot.cpp GraphProfile.cpp Inspect.cpp InspectLibrary.cpp
          Library.cpp ManPage.cpp Npy.cpp Npz.cpp Operators.cpp Options.cpp OutputFolder.cpp Run.cpp
          Signals.cpp Text.cpp
  LINK IngotCompiler ZLIB::ZLIB ${CMAKE_DL_LIBS})

find_package(CLI11 REQUIRED)
add_executable(ingot Ingot.cpp)
target_link_libraries(ingot PRIVATE IngotCommands CLI11::CLI11)
# CLI11 is slow to optimise and runs only once.
target_compile_options(ingot PRIVATE -O0)

add_executable(ingot-opt IngotOpt.cpp)
target_link_libraries(ingot-opt PRIVATE IngotLowering IngotTransforms)
target_precompile_headers(ingot-opt REUSE_FROM IngotDialect)
