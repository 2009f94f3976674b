cmake_minimum_required(VERSION 3.21)
project(Classify LANGUAGES CXX)

find_package(Ingot 0.1 REQUIRED)
ingot_add_model(classifier MODEL ../classifier.mlir STATIC DIM batch=1:8:1024)

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE classifier)
