cmake_minimum_required(VERSION 3.21)
project(Classify LANGUAGES C)

find_package(Ingot 0.1 REQUIRED)
ingot_add_model(classifier MODEL ../classifier.mlir SHARED DIM batch=1)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE classifier)

# The installed program finds the model's library relative to itself.
set_target_properties(classify PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS classify DESTINATION bin)
ingot_install_model(classifier DESTINATION lib)
