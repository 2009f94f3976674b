#include "compiler/import/onnx/Wire.h"

#include "compiler/import/LimitChecks.h"
#include "compiler/import/Reader.h"

#include "llvm/Support/LEB128.h"

using llvm::StringRef;

namespace ingot::onnx {
namespace {

enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

constexpr uint64_t irVersionField = 1;
constexpr uint64_t rawDataField = 9;

struct Field {
  uint64_t number = 0;
  uint64_t type = Varint;
  /// With its tag and length.
  StringRef whole;
  StringRef payload;
};

/// Steps through the fields of one message, which lies inside `file`.
class FieldReader {
public:
  FieldReader(StringRef file, StringRef message) : file(file), rest(message) {}

  [[nodiscard]] bool atEnd() const { return rest.empty(); }

  Field next() {
    StringRef start = rest;
    uint64_t tag = varint();
    Field field{.number = tag >> 3, .type = tag & 7};
    if (field.number == 0)
      damaged();
    if (field.type == Varint)
      varint();
    else if (field.type == Delimited)
      field.payload = take(varint());
    else if (field.type == Fixed32 || field.type == Fixed64)
      take(field.type == Fixed32 ? 4 : 8);
    else
      damaged();
    field.whole = start.drop_back(rest.size());
    return field;
  }

private:
  [[nodiscard]] uint64_t position() const { return rest.data() - file.data(); }

  [[noreturn]] void damaged() const {
    throw ModelError("the file is damaged or is not an ONNX model: what precedes byte {0} is not "
                     "valid protobuf",
                     position());
  }

  StringRef take(uint64_t length) {
    if (length > rest.size() && rest.end() == file.end())
      throw ModelError(
          "the file is truncated: it has {0} bytes, but the field at byte {1} takes {2}",
          file.size(), position(), length);
    if (length > rest.size())
      damaged();
    StringRef taken = rest.take_front(length);
    rest = rest.drop_front(length);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
    damaged();
  }

  StringRef file;
  StringRef rest;
};

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, SparseTensor, Tensor };

/// The message in a field, if it is one on the way to a tensor.
std::optional<Message> nestedMessage(Message parent, uint64_t number) {
  using enum Message;
  if ((parent == Model && number == proto::Model::kGraphFieldNumber) ||
      (parent == Attribute && number == proto::Attribute::kGFieldNumber))
    return Graph;
  if ((parent == Graph && number == proto::Graph::kInitializerFieldNumber) ||
      (parent == Attribute && number == proto::Attribute::kTFieldNumber))
    return Tensor;
  if (parent == SparseTensor && (number == proto::SparseTensor::kValuesFieldNumber ||
                                 number == proto::SparseTensor::kIndicesFieldNumber))
    return Tensor;
  if ((parent == Graph && number == proto::Graph::kSparseInitializerFieldNumber) ||
      (parent == Attribute && number == proto::Attribute::kSparseTensorFieldNumber))
    return SparseTensor;
  if (parent == Model && number == proto::Model::kFunctionsFieldNumber)
    return Function;
  if ((parent == Graph && number == proto::Graph::kNodeFieldNumber) ||
      (parent == Function && number == proto::Function::kNodeFieldNumber))
    return Node;
  if ((parent == Node && number == proto::Node::kAttributeFieldNumber) ||
      (parent == Function && number == proto::Function::kAttributeProtoFieldNumber))
    return Attribute;
  return std::nullopt;
}

/// `depth` is how many nodes the message lies in. `nodes` counts those of the whole file.
std::string withoutRawData(StringRef file, StringRef message, Message kind, int depth,
                           int64_t &nodes) {
  if (kind == Message::Graph && depth > limits::onnxGraphNesting)
    throw ModelError("the graphs in the file are nested too deeply: the limit is {0} levels",
                     limits::onnxGraphNesting);
  if (kind == Message::Node) {
    checkNodeCount(++nodes);
    ++depth;
  }
  std::string stripped;
  llvm::raw_string_ostream out(stripped);
  auto write = [&](uint64_t number, WireType type, uint64_t value) {
    llvm::encodeULEB128((number << 3) | type, out);
    llvm::encodeULEB128(value, out);
  };
  for (FieldReader reader(file, message); !reader.atEnd();) {
    Field field = reader.next();
    std::optional<Message> nested = nestedMessage(kind, field.number);
    if (nested && field.type == Delimited) {
      std::string inner = withoutRawData(file, field.payload, *nested, depth, nodes);
      write(field.number, Delimited, inner.size());
      out << inner;
    } else if (kind == Message::Tensor && field.number == rawDataField && field.type == Delimited) {
      write(proto::Tensor::kRawOffsetFieldNumber, Varint, field.payload.data() - file.data());
      write(proto::Tensor::kRawLengthFieldNumber, Varint, field.payload.size());
    } else if (field.number < proto::Tensor::kRawOffsetFieldNumber) {
      out << field.whole;
    }
  }
  return stripped;
}

} // namespace

bool startsLikeModel(StringRef content) {
  return (!content.empty() && content[0] == ((irVersionField << 3) | Varint)) ||
         isWholeModel(content);
}

bool isWholeModel(StringRef content) {
  bool hasGraph = false;
  try {
    for (FieldReader reader(content, content); !reader.atEnd();) {
      Field field = reader.next();
      // A saved tensor has a number here, and is otherwise much alike.
      if (field.number == proto::Model::kProducerNameFieldNumber && field.type != Delimited)
        return false;
      hasGraph |= field.number == proto::Model::kGraphFieldNumber && field.type == Delimited;
    }
  } catch (const ModelError &) {
    return false;
  }
  return hasGraph;
}

proto::Model parseModel(StringRef content) {
  proto::Model model;
  int64_t nodes = 0;
  if (!model.ParseFromString(withoutRawData(content, content, Message::Model, 0, nodes)))
    throw ModelError("the file is damaged or is not an ONNX model: it is not valid protobuf");
  if (!isWholeModel(content))
    throw ModelError("the file holds no graph: it is truncated or is not an ONNX model");
  if (model.opset_import().empty())
    throw ModelError("the file names no opset: it is truncated or is not an ONNX model");
  return model;
}

} // namespace ingot::onnx
