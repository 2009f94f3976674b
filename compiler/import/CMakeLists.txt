find_package(Protobuf REQUIRED)

set(schema ${CMAKE_CURRENT_SOURCE_DIR}/onnx/onnx.proto)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/onnx/onnx.pb)
add_custom_command(
  OUTPUT ${generated}.cc ${generated}.h
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}
          ${schema}
  DEPENDS ${schema})

ingot_library(IngotImport
  SOURCES
    Idioms.cpp
    Import.cpp
    KnownValues.cpp
    MlirReader.cpp
    Options.cpp
    onnx/Activations.cpp
    onnx/Attention.cpp
    onnx/Elementwise.cpp
    onnx/Generators.cpp
    onnx/GraphOrder.cpp
    onnx/Indexing.cpp
    onnx/Node.cpp
    onnx/Normalization.cpp
    onnx/Operators.cpp
    onnx/Products.cpp
    onnx/Reader.cpp
    onnx/Reductions.cpp
    onnx/Resize.cpp
    onnx/Shapes.cpp
    onnx/TensorStore.cpp
    onnx/Windows.cpp
    onnx/Wire.cpp
    ${generated}.cc
  LINK IngotDialect protobuf::libprotobuf-lite)
