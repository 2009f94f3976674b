cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "Ingot builds with Clang: configure with CC=clang-22 CXX=clang++-22")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  # The compiler's time goes to LLVM, so its own code builds quickly and keeps its assertions.
  add_compile_options(-O1)
endif()

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(LLD REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/lld)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

find_program(CCACHE ccache)
if(CCACHE)
  # Without the sloppiness, ccache keeps nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    "SHELL:-Xclang -fno-pch-timestamp")
add_link_options(-fuse-ld=lld)

# A static library that shares the precompiled MLIR headers.
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINK")
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} MLIR LLVM)
  target_precompile_headers(${name} REUSE_FROM IngotDialect)
endfunction()

add_subdirectory(dialects)
add_subdirectory(lowering)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(cli)

# What find_package(Ingot) gives, for a project that adds this one as a subdirectory.
add_executable(Ingot::ingot ALIAS ingot)
add_executable(Ingot::ingot-opt ALIAS ingot-opt)
add_library(IngotOperatorHeader INTERFACE)
target_include_directories(IngotOperatorHeader INTERFACE ${PROJECT_BINARY_DIR}/include)
add_library(Ingot::op ALIAS IngotOperatorHeader)
include(runtime/cmake/IngotModels.cmake)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli/package)
  add_subdirectory(test)
endif()
