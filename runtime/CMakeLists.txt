set(sources call.c custom.c errors.c features.c half.c instance.c lane.c launch.c memory.c named.c
            ordering.c pool.c processors.c setters.c state.c weights.c
            cuda/call.c cuda/custom.c cuda/driver.c cuda/gpu.c cuda/memory.c cuda/queue.c)
set(flags -std=c17 -D_GNU_SOURCE -O2 -fPIC -fvisibility=hidden -fno-stack-protector
          -U_FORTIFY_SOURCE -ffp-contract=off -fno-vectorize -fno-unroll-loops)

# Libraries get the files below. This native build shows warnings and serves clang-tidy.
add_library(IngotRuntime OBJECT ${sources})
target_compile_options(IngotRuntime PRIVATE ${flags})

find_program(INGOT_CLANG clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED NO_DEFAULT_PATH)
find_program(INGOT_LLVM_LINK llvm-link HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED NO_DEFAULT_PATH)
find_program(INGOT_LLC llc HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED NO_DEFAULT_PATH)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/cuda)
set(architectures)
set(embedded)
foreach(architecture x86_64 aarch64)
  set(target_flags --target=${architecture}-unknown-linux-gnu)
  if(architecture STREQUAL aarch64)
    list(APPEND target_flags -mno-outline-atomics) # They live in libgcc.
  endif()
  if(NOT architecture STREQUAL CMAKE_SYSTEM_PROCESSOR)
    set(headers /usr/${architecture}-linux-gnu/include)
    if(NOT EXISTS ${headers}/pthread.h)
      message(STATUS "No C headers in ${headers}: this build will not compile for ${architecture}")
      continue()
    endif()
    list(APPEND target_flags -nostdlibinc -isystem ${headers})
  endif()

  set(parts)
  foreach(source IN LISTS sources)
    set(part ${CMAKE_CURRENT_BINARY_DIR}/${source}.${architecture}.bc)
    add_custom_command(
      OUTPUT ${part}
      COMMAND ${INGOT_CLANG} ${target_flags} ${flags} -I${PROJECT_SOURCE_DIR} -fno-ident
              -MD -MF ${part}.d -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${part}
      DEPENDS ${source}
      DEPFILE ${part}.d
      VERBATIM)
    list(APPEND parts ${part})
  endforeach()
  add_custom_command(
    OUTPUT ${architecture}.bc ${architecture}.code
    COMMAND ${INGOT_LLVM_LINK} ${parts} -o ${architecture}.bc
    COMMAND ${INGOT_LLC} -O2 --relocation-model=pic --function-sections --data-sections
            --filetype=obj ${architecture}.bc -o ${architecture}.code
    DEPENDS ${parts}
    VERBATIM)
  list(APPEND architectures ${architecture})
  list(APPEND embedded ${CMAKE_CURRENT_BINARY_DIR}/${architecture}.bc)
endforeach()

# NVIDIA's libdevice comes only with the CUDA toolkit, so GPU kernels take these from LLVM's libclc.
find_file(INGOT_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/share/clc REQUIRED)
find_program(INGOT_OPT opt HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED NO_DEFAULT_PATH)
set(functions _Z3powff,_Z3powdd,_Z4fmoddd,_Z3expd,_Z3logd,_Z3erfd,_Z4tanhd)
foreach(name sin cos tan asin acos atan sinh cosh asinh acosh atanh)
  string(LENGTH ${name} length)
  string(APPEND functions ,_Z${length}${name}f,_Z${length}${name}d)
endforeach()
add_custom_command(
  OUTPUT gpu_math.bc
  COMMAND ${INGOT_OPT} -passes=internalize,globaldce --internalize-public-api-list=${functions}
          --strip-named-metadata ${INGOT_LIBCLC} -o gpu_math.bc
  DEPENDS ${INGOT_LIBCLC}
  VERBATIM)

add_custom_command(
  OUTPUT Embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=Embedded.cpp -DHEADER=${CMAKE_CURRENT_SOURCE_DIR}/ingot.h
          -DFOLDER=${CMAKE_CURRENT_BINARY_DIR} "-DARCHITECTURES=${architectures}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
  DEPENDS Embed.cmake ingot.h ingot_op.h gpu_math.bc ${embedded}
  VERBATIM)
add_library(IngotEmbeddedRuntime STATIC ${CMAKE_CURRENT_BINARY_DIR}/Embedded.cpp)

configure_file(ingot_op.h ${PROJECT_BINARY_DIR}/include/ingot_op.h COPYONLY)
