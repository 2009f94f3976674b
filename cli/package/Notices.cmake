# Gathers the notices of what is linked into Ingot, from the Debian packages that it is built with.
set(notices ${CMAKE_CURRENT_BINARY_DIR}/copyright)
set(text "Ingot's executables contain the works below. These notices do not cover Ingot's own code.\n")
set(missing_notices)
foreach(part
    "LLVM, MLIR and LLD=doc/llvm-22-dev/copyright"
    "libclc, parts of which also go into libraries for a GPU=doc/libclc-22/copyright"
    "Protocol Buffers=doc/libprotobuf-dev/copyright"
    "zlib=doc/zlib1g-dev/copyright"
    "Zstandard=doc/libzstd-dev/copyright"
    "CLI11=doc/libcli11-dev/copyright"
    "libstdc++ and libgcc, under the GCC Runtime Library Exception=doc/libstdc++6/copyright"
    "The Apache License 2.0, which some of the above refer to=common-licenses/Apache-2.0")
  string(REGEX MATCH "(.*)=(.*)" part "${part}")
  set(file /usr/share/${CMAKE_MATCH_2})
  if(EXISTS ${file})
    file(READ ${file} notice)
    string(APPEND text "\n\n======== ${CMAKE_MATCH_1} ========\n\n${notice}")
  else()
    list(APPEND missing_notices ${file})
  endif()
endforeach()
file(CONFIGURE OUTPUT ${notices} CONTENT "@text@" @ONLY)
