find_package(Protobuf REQUIRED)

foreach(format onnx paddle)
  set(schema ${CMAKE_CURRENT_SOURCE_DIR}/${format}/${format}.proto)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${format}/${format}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR}
            ${schema}
    DEPENDS ${schema})
  list(APPEND generated_sources ${generated}.cc)
endforeach()

ingot_library(IngotImport
  SOURCES
    Activations.cpp
    Boxes.cpp
    Entries.cpp
    Custom.cpp
    Formulas.cpp
    Idioms.cpp
    Indexing.cpp
    Interpolation.cpp
    KnownValues.cpp
    Layers.cpp
    Merge.cpp
    MlirReader.cpp
    Model.cpp
    Noise.cpp
    Options.cpp
    Ordered.cpp
    Patches.cpp
    Products.cpp
    Recurrence.cpp
    PointSampling.cpp
    Resampling.cpp
    Regions.cpp
    RuntimeSizes.cpp
    Sequence.cpp
    Selection.cpp
    Settables.cpp
    Signature.cpp
    StateGraph.cpp
    States.cpp
    mxnet/Arithmetic.cpp
    mxnet/ControlFlow.cpp
    mxnet/Detection.cpp
    mxnet/Files.cpp
    mxnet/Indexing.cpp
    mxnet/Layers.cpp
    mxnet/Node.cpp
    mxnet/Reader.cpp
    mxnet/Sequences.cpp
    mxnet/Shapes.cpp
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
    paddle/Activations.cpp
    paddle/Arithmetic.cpp
    paddle/Creation.cpp
    paddle/Reductions.cpp
    paddle/Checkpoint.cpp
    paddle/Complex.cpp
    paddle/Control.cpp
    paddle/Detection.cpp
    paddle/Function.cpp
    paddle/Gathers.cpp
    paddle/Layers.cpp
    paddle/Node.cpp
    paddle/Operators.cpp
    paddle/Ordering.cpp
    paddle/Pir.cpp
    paddle/ProgramDesc.cpp
    paddle/Pruning.cpp
    paddle/Quantization.cpp
    paddle/Reader.cpp
    paddle/Resizing.cpp
    paddle/Sequences.cpp
    paddle/Shapes.cpp
    paddle/Shuffles.cpp
    paddle/Slices.cpp
    paddle/Suppression.cpp
    paddle/Weights.cpp
    paddle/Windows.cpp
    ${generated_sources}
  LINK IngotDialect IngotLowering protobuf::libprotobuf-lite)
