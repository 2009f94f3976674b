# Writes OUTPUT, a C++ file that defines what runtime/Embedded.h declares.
# HEADER is the public header, and FOLDER holds gpu_math.bc, and ARCHITECTURE.bc and
# ARCHITECTURE.code for each of ARCHITECTURES.

function(read_as_literal path result)
  file(READ ${path} hex HEX)
  file(SIZE ${path} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(${result} "{\"${escaped}\", ${size}}" PARENT_SCOPE)
endfunction()

read_as_literal(${HEADER} header)
set(text "#include \"runtime/Embedded.h\"\n")
string(APPEND text "std::string_view ingot::publicHeaderText() { return ${header}; }\n")
read_as_literal(${CMAKE_CURRENT_LIST_DIR}/ingot_op.h header)
string(APPEND text "std::string_view ingot::operatorHeaderText() { return ${header}; }\n")
read_as_literal(${FOLDER}/gpu_math.bc bitcode)
string(APPEND text "std::string_view ingot::gpuMathBitcode() { return ${bitcode}; }\n")
string(APPEND text "ingot::Runtime ingot::runtimeFor(std::string_view architecture) {\n")
foreach(architecture IN LISTS ARCHITECTURES)
  read_as_literal(${FOLDER}/${architecture}.bc bitcode)
  read_as_literal(${FOLDER}/${architecture}.code object)
  string(APPEND text "  if (architecture == \"${architecture}\") return {${bitcode}, ${object}};\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return {};\n}\n")
