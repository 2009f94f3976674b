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
    Activations.cpp
    Idioms.cpp
    Import.cpp
    Interpolation.cpp
    KnownValues.cpp
    MlirReader.cpp
    Options.cpp
    Ordered.cpp
    Patches.cpp
    Recurrence.cpp
    PointSampling.cpp
    Resampling.cpp
    Regions.cpp
    RuntimeSizes.cpp
    Sequence.cpp
    Selection.cpp
    onnx/Activations.cpp
    onnx/Attention.cpp
    onnx/ControlFlow.cpp
    onnx/Elementwise.cpp
    onnx/Functions.cpp
    onnx/Generators.cpp
    onnx/GraphImporter.cpp
    onnx/GraphOrder.cpp
    onnx/Heads.cpp
    onnx/Indexing.cpp
    onnx/LinearAttention.cpp
    onnx/Losses.cpp
    onnx/Microsoft.cpp
    onnx/MicrosoftAttention.cpp
    onnx/MicrosoftQuantization.cpp
    onnx/Node.cpp
    onnx/Normalization.cpp
    onnx/Operands.cpp
    onnx/Operators.cpp
    onnx/Ordering.cpp
    onnx/Products.cpp
    onnx/Quantization.cpp
    onnx/Random.cpp
    onnx/Reader.cpp
    onnx/Recurrent.cpp
    onnx/Reductions.cpp
    onnx/Resize.cpp
    onnx/Sampling.cpp
    onnx/Scatters.cpp
    onnx/Sequences.cpp
    onnx/Shapes.cpp
    onnx/Signal.cpp
    onnx/TensorStore.cpp
    onnx/Windows.cpp
    onnx/Wire.cpp
    ${generated}.cc
  LINK IngotDialect protobuf::libprotobuf-lite)
