# A project of its own: it compiles what reads untrusted files again, with the sanitizers, and takes
# the rest from the ordinary build.
cmake_minimum_required(VERSION 3.25)
project(IngotFuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(ordinary ${root}build)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_package(LLD REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/lld)
find_package(Protobuf REQUIRED)
find_package(ZLIB REQUIRED)

include_directories(${root})
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${ordinary})
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr,function)
# Unoptimised, since the time to build matters more than the time of a run.
set(observing -O0 ${sanitizers} -fno-sanitize-recover=all -fsanitize=fuzzer-no-link
    -fno-sanitize-coverage=trace-cmp -fsanitize-address-use-after-return=never
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/foreign.txt
    -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/foreign.txt -D_GLIBCXX_ASSERTIONS)

file(GLOB_RECURSE observed CONFIGURE_DEPENDS ${root}dialects/*.cpp ${root}compiler/import/*.cpp
     ${root}compiler/transforms/*.cpp ${root}compiler/Savings.cpp ${root}cli/Np?.cpp
     ${root}lowering/*Prepare*.cpp ${root}lowering/*Groups.cpp ${root}lowering/*Plan.cpp
     ${root}lowering/IndexMaps.cpp ${root}lowering/MapAxes.cpp ${root}lowering/MapBuilder.cpp)
list(FILTER observed EXCLUDE REGEX "/(Dialect|MlirReader)\\.cpp$")
add_library(Observed OBJECT ${observed})
target_precompile_headers(Observed PRIVATE ${root}dialects/Precompiled.h)
target_compile_options(Observed PRIVATE ${observing})
# Most of a run would go to these.
set_source_files_properties(${root}dialects/Extent.cpp ${root}dialects/ExtentSimplify.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB_RECURSE rest CONFIGURE_DEPENDS ${ordinary}/cli/libIngot*.a ${ordinary}/compiler/libIngot*.a
     ${ordinary}/dialects/libIngot*.a ${ordinary}/lowering/libIngot*.a ${ordinary}/runtime/libIngot*.a)
file(GLOB_RECURSE schemas ${root}compiler/import/*.proto)
add_custom_command(OUTPUT schemas.pb COMMAND protobuf::protoc -I${root} -oschemas.pb ${schemas}
                   DEPENDS ${schemas})
add_executable(ingot-fuzz Chance.cpp Main.cpp MutateJson.cpp MutateProtobuf.cpp Readers.cpp
                          schemas.pb)
target_compile_options(ingot-fuzz PRIVATE -O1 -Wall -Wextra -Wno-missing-field-initializers)
target_compile_definitions(ingot-fuzz PRIVATE INGOT_SCHEMAS="${PROJECT_BINARY_DIR}/schemas.pb")
target_link_options(ingot-fuzz PRIVATE -fuse-ld=lld ${sanitizers} -fsanitize=fuzzer)
target_link_libraries(ingot-fuzz PRIVATE Observed ${rest} lldELF lldCommon MLIR LLVM
                      protobuf::libprotobuf ZLIB::ZLIB)
