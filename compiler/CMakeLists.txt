add_subdirectory(import)
add_subdirectory(output)
add_subdirectory(transforms)

ingot_library(IngotCompiler
  SOURCES Compiler.cpp CustomFiles.cpp Dataflow.cpp Depfile.cpp Diagnostics.cpp LibraryFacts.cpp
          Savings.cpp Versions.cpp
  LINK IngotImport IngotOutput IngotTransforms)
