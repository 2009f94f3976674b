# `cmake --install` takes the components Files and Tools, and the packages Files and Standalone.
include(GNUInstallDirs)
include(Notices.cmake)
include(Standalone.cmake)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/Ingot)
set(doc_folder ${CMAKE_INSTALL_DATADIR}/doc/ingot)
configure_file(Install.cmake.in Install.cmake @ONLY)
set(steps "include(\"${CMAKE_CURRENT_BINARY_DIR}/Install.cmake\")\n")

set_target_properties(ingot ingot-opt PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
install(TARGETS ingot ingot-opt COMPONENT Tools)
install(CODE "${steps} ingot_install_identity(\"$<TARGET_FILE:ingot>\")" COMPONENT Tools)

set(standalone COMPONENT Standalone EXCLUDE_FROM_ALL)
file(CREATE_LINK ingot ${CMAKE_CURRENT_BINARY_DIR}/ingot-opt SYMBOLIC)
install(CODE "${steps} ingot_build_standalone()" ${standalone})
install(PROGRAMS $<TARGET_FILE:standalone> ${CMAKE_CURRENT_BINARY_DIR}/ingot-opt TYPE BIN
        ${standalone})
install(CODE "ingot_install_identity(\"$<TARGET_FILE:standalone>\")" ${standalone})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Files)
install(FILES ${PROJECT_SOURCE_DIR}/runtime/ingot_op.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${notices} DESTINATION ${doc_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${doc_folder} USE_SOURCE_PERMISSIONS
        REGEX "/docs/examples/.*/(__pycache__|build|target)$" EXCLUDE)

# Installs what `ingot ARGN` prints.
function(ingot_install_printed name folder)
  add_custom_command(OUTPUT ${name} COMMAND ingot ${ARGN} > ${name} DEPENDS ingot VERBATIM)
  target_sources(IngotPrinted PRIVATE ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${folder})
endfunction()
add_custom_target(IngotPrinted ALL)
add_dependencies(standalone IngotPrinted)
ingot_install_printed(ingot.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
ingot_install_printed(ingot ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
ingot_install_printed(_ingot ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions completion zsh)
ingot_install_printed(ingot.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)

# The CMake package: once for the build tree, and once to install.
include(CMakePackageConfigHelpers)
set(face ${PROJECT_SOURCE_DIR}/runtime/cmake)
set(tools bin)
set(headers include)
configure_package_config_file(${face}/IngotConfig.cmake.in ${PROJECT_BINARY_DIR}/IngotConfig.cmake
  INSTALL_PREFIX ${PROJECT_BINARY_DIR} INSTALL_DESTINATION . PATH_VARS tools headers)
configure_file(${face}/IngotModels.cmake ${PROJECT_BINARY_DIR} COPYONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
set(tools ${CMAKE_INSTALL_BINDIR})
set(headers ${CMAKE_INSTALL_INCLUDEDIR})
configure_package_config_file(${face}/IngotConfig.cmake.in IngotConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS tools headers)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/IngotConfig.cmake ${face}/IngotModels.cmake
              ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
        DESTINATION ${package_folder})

# A .deb has to name a maintainer, and that is whoever builds it.
if(NOT CPACK_PACKAGE_CONTACT)
  execute_process(COMMAND git var GIT_AUTHOR_IDENT WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  OUTPUT_VARIABLE author ERROR_QUIET)
  string(REGEX MATCH ".*>" CPACK_PACKAGE_CONTACT "${author}")
endif()
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT unknown)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Ingot;Standalone;/"
                                 "${PROJECT_BINARY_DIR};Ingot;Files;/")
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_FILE_NAME ingot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler from saved models to native libraries")
set(CPACK_PACKAGE_DESCRIPTION
    "Ingot compiles an ONNX, PaddlePaddle or MXNet model into a library and a C\nheader.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.21), graphviz")
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
