add_library(ingot-stand-in SHARED
  api/Contexts.cpp
  api/Driver.cpp
  api/Graphs.cpp
  api/Inspection.cpp
  api/Memory.cpp
  api/Modules.cpp
  api/Streams.cpp
  instructions/Bits.cpp
  instructions/Collectives.cpp
  instructions/Comparisons.cpp
  instructions/Conversions.cpp
  instructions/FloatArithmetic.cpp
  instructions/IntegerArithmetic.cpp
  instructions/Matrices.cpp
  instructions/Transfers.cpp
  machine/Access.cpp
  machine/DeviceMemory.cpp
  machine/Floats.cpp
  machine/Launch.cpp
  ptx/Decoder.cpp
  ptx/Parser.cpp
  ptx/Reconvergence.cpp
  ptx/Symbols.cpp
  ptx/Tokens.cpp)
set_target_properties(ingot-stand-in PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# A multiply and an add must round separately. Loops over lanes vectorize best left rolled.
target_compile_options(ingot-stand-in PRIVATE
  -O2 -ffp-contract=off -fno-math-errno -fno-unroll-loops -fno-semantic-interposition)
target_link_options(ingot-stand-in PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
target_precompile_headers(ingot-stand-in PRIVATE
  <algorithm> <array> <bit> <cmath> <functional> <list> <map> <memory> <mutex> <optional>
  <string> <thread> <unordered_map> <vector>)
