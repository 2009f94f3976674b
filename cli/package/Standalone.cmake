# The target `standalone`: the tools' own object files, linked with nothing shared but glibc.

# The imported MLIR and lld targets depend on the shared LLVM, so every archive goes by its path.
function(ingot_collect_archives target)
  get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    if(TARGET ${library} AND library MATCHES "^(Ingot|lld)")
      list(APPEND archives $<TARGET_FILE:${library}>)
      ingot_collect_archives(${library})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES archives)
  set(archives ${archives} PARENT_SCOPE)
endfunction()

set(archives)
ingot_collect_archives(ingot)
ingot_collect_archives(ingot-opt)
file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)

set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends X86 AArch64 NVPTX)
set(skipped)
foreach(back_end IN LISTS unused_back_ends)
  list(FILTER llvm_archives EXCLUDE REGEX "libLLVM${back_end}(CodeGen|Desc|Info|AsmParser)\\.a$")
  foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
    string(APPEND skipped "LLVMInitialize${back_end}${part} = ingotSkipBackEnd;\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT skipped.ld CONTENT "${skipped}")

add_executable(standalone EXCLUDE_FROM_ALL Standalone.cpp ../IngotOpt.cpp $<TARGET_OBJECTS:ingot>)
set_source_files_properties(../IngotOpt.cpp PROPERTIES COMPILE_DEFINITIONS main=ingotOptMain)
set_target_properties(standalone PROPERTIES
  OUTPUT_NAME ingot RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standalone)
target_precompile_headers(standalone REUSE_FROM IngotDialect)
add_dependencies(standalone ingot ingot-opt)
target_link_libraries(standalone PRIVATE ${archives} ${llvm_archives}
  ${CMAKE_CURRENT_BINARY_DIR}/skipped.ld -l:libprotobuf-lite.a -l:libz.a -l:libzstd.a)
target_link_options(standalone PRIVATE
  -static-libstdc++ -static-libgcc -s LINKER:--gc-sections,--wrap=main,-z,pack-relative-relocs)
