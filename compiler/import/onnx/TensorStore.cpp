#include "compiler/import/onnx/TensorStore.h"

#include "compiler/import/KnownValues.h"
#include "compiler/import/Reader.h"
#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/Support/Path.h"

#include <array>
#include <bit>

using namespace mlir;

namespace ingot::onnx {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

constexpr int externalLocation = 1;
constexpr int64_t mostStoredElements = int64_t{1} << 48;

// clang-format off
constexpr auto dataTypes = std::to_array<DataType>({
    {"undefined", 0},      {"float32", 32},       {"uint8", 8},          {"int8", 8},
    {"uint16", 16},        {"int16", 16},         {"int32", 32},         {"int64", 64},
    {"string", 0},         {"bool", 8},           {"float16", 16},       {"float64", 64},
    {"uint32", 32},        {"uint64", 64},        {"complex64", 64},     {"complex128", 128},
    {"bfloat16", 16},      {"float8e4m3fn", 8},   {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},          {"int4", 4},           {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},          {"int2", 2}});
// clang-format on

RankedTensorType typeOf(const proto::Tensor &tensor, MLIRContext *context) {
  auto type = tensorType(Shape(tensor.dims().begin(), tensor.dims().end()),
                         elementType(tensor.data_type(), context));
  if (!hasAtMost(type, mostStoredElements))
    throw ModelError("the shape {0} is too large", toString(shapeOf(type)));
  return type;
}

/// The low `width` bytes of each value.
template <typename Values>
std::string packed(const Values &values, int64_t width) {
  static_assert(std::endian::native == std::endian::little);
  std::string bytes;
  bytes.reserve(values.size() * width);
  for (const auto &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

/// The elements of a tensor that lists them as numbers.
std::string listedBytes(const proto::Tensor &tensor, Type element) {
  int64_t width = bytesPerElement(element);
  if (element.isF32())
    return packed(tensor.float_data(), width);
  if (element.isF64())
    return packed(tensor.double_data(), width);
  if (element.isSignlessInteger(64))
    return packed(tensor.int64_data(), width);
  if (element.isUnsignedInteger() && width >= 4)
    return packed(tensor.uint64_data(), width);
  return packed(tensor.int32_data(), width);
}

std::string realPathOf(const Twine &file) {
  SmallString<256> real;
  if (std::error_code error = fs::real_path(file, real))
    throw ModelError("cannot read {0}: {1}", file.str(), error.message());
  return real.str().str();
}

bool liesIn(StringRef file, StringRef folder) {
  return file.consume_front(folder.rtrim('/')) && file.starts_with("/");
}

} // namespace

DataType dataType(int64_t number) {
  return number >= 0 && number < std::ssize(dataTypes) ? dataTypes[number] : dataTypes[0];
}

Type elementType(int64_t number, MLIRContext *context) {
  Builder types(context);
  SmallVector<Type> supported{types.getI1Type(), types.getF16Type(), types.getBF16Type(),
                              types.getF32Type(), types.getF64Type()};
  for (unsigned bits : {8, 16, 32, 64})
    supported.append({types.getIntegerType(bits), types.getIntegerType(bits, /*isSigned=*/false)});
  for (Type type : supported)
    if (elementName(type) == dataType(number).name)
      return type;
  throw ModelError("element type {0} ({1}) is not supported; booleans, integers of 8 to 64 bits "
                   "and floats of 16 to 64 bits are",
                   number, dataType(number).name);
}

TensorStore::TensorStore(const llvm::MemoryBuffer &modelFile, func::FuncOp function,
                         SideFile &sideFile)
    : modelFile(modelFile), realPath(realPathOf(modelFile.getBufferIdentifier())),
      function(function), symbols(function->getParentOp()), sideFile(sideFile) {}

Value TensorStore::load(GraphBuilder &builder, const proto::Tensor &tensor, StringRef name) {
  try {
    return loadChecked(builder, tensor, name);
  } catch (const ShapeError &error) {
    throw ModelError("tensor '{0}': {1}", name, error.what());
  }
}

Value TensorStore::loadChecked(GraphBuilder &builder, const proto::Tensor &tensor, StringRef name) {
  MLIRContext *context = function.getContext();
  RankedTensorType type = typeOf(tensor, context);
  int64_t length = *bytesOf(type).constant();
  bool isSmall = hasAtMost(type, smallTensorLimit);
  if (length == 0)
    return builder.constant(decodeTensor(type, ""));

  if (tensor.data_location() == externalLocation) {
    BytesAttr place = findExternal(tensor, length);
    if (!isSmall)
      return declare(builder, name, type, place);
    auto bytes = llvm::MemoryBuffer::getFileSlice(place.getFile(), length, place.getOffset());
    if (!bytes)
      throw ModelError("cannot read {0}: {1}", place.getFile(), bytes.getError().message());
    return builder.constant(decodeTensor(type, (*bytes)->getBuffer()));
  }

  bool isRaw = tensor.raw_length() > 0;
  std::string listed = isRaw ? "" : listedBytes(tensor, type.getElementType());
  StringRef bytes = isRaw ? modelFile.getBuffer().substr(tensor.raw_offset(), tensor.raw_length())
                          : StringRef(listed);
  if (std::ssize(bytes) != length)
    throw ModelError("{0} {1} takes {2} bytes, but {3} are stored",
                     elementName(type.getElementType()), toString(shapeOf(type)), length,
                     bytes.size());
  if (isSmall)
    return builder.constant(decodeTensor(type, bytes));
  if (isRaw)
    return declare(
        builder, name, type,
        BytesAttr::get(context, realPath, bytes.data() - modelFile.getBufferStart(), length));
  llvm::Expected<BytesAttr> place = sideFile.append(context, {bytes.data(), bytes.size()});
  if (!place)
    throw ModelError("{0}", llvm::toString(place.takeError()));
  return declare(builder, name, type, *place);
}

BytesAttr TensorStore::findExternal(const proto::Tensor &tensor, int64_t length) {
  StringRef location;
  int64_t offset = 0;
  int64_t declaredLength = length;
  for (const proto::Entry &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length")
      continue;
    int64_t &number = entry.key() == "offset" ? offset : declaredLength;
    if (StringRef(entry.value()).getAsInteger(10, number) || number < 0)
      throw ModelError("its external data has the {0} '{1}'", entry.key(), entry.value());
  }
  if (declaredLength != length)
    throw ModelError("it takes {0} bytes, but its external data has the length {1}", length,
                     declaredLength);

  std::string file = resolveLocation(location);
  uint64_t size = 0;
  if (!fs::is_regular_file(file) || fs::file_size(file, size))
    throw ModelError("its external data '{0}' is not a regular file", location);
  if (static_cast<uint64_t>(offset) + length > size)
    throw ModelError("its external data file '{0}' is truncated: it has {1} bytes, but the tensor "
                     "takes {2} from byte {3} on",
                     location, size, length, offset);
  return BytesAttr::get(function.getContext(), file, offset, length);
}

/// A model must not be able to copy just any file into its library. Hugging Face's cache links
/// both the model and its data into one other folder, so the model's real folder counts too.
std::string TensorStore::resolveLocation(StringRef location) const {
  if (location.empty() || location.contains('\0'))
    throw ModelError("its external data names no file");
  SmallString<256> relative(location);
  path::remove_dots(relative, /*remove_dot_dot=*/true);
  if (path::is_absolute(relative) || (!relative.empty() && *path::begin(relative) == ".."))
    throw ModelError("its external data '{0}' lies outside the model's folder", location);

  StringRef named = path::parent_path(modelFile.getBufferIdentifier());
  std::array folders{realPathOf(named.empty() ? "." : named), path::parent_path(realPath).str()};
  for (const std::string &folder : folders) {
    if (!fs::exists(folder + "/" + relative))
      continue;
    std::string file = realPathOf(folder + "/" + relative);
    if (!liesIn(file, folders[0]) && !liesIn(file, folders[1]))
      throw ModelError("its external data '{0}' links to {1}, outside the model's folder", location,
                       file);
    return file;
  }
  throw ModelError("its external data file '{0}' is missing from {1}", location, folders[0]);
}

Value TensorStore::declare(GraphBuilder &builder, StringRef name, RankedTensorType type,
                           BytesAttr bytes) {
  OpBuilder before(function);
  Location loc = NameLoc::get(before.getStringAttr(name));
  auto global = GlobalOp::create(before, loc, name, ParameterKind::Frozen, type, bytes);
  symbols.insert(global);
  return builder.parameter(global);
}

} // namespace ingot::onnx
