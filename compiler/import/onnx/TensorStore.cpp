#include "compiler/import/onnx/TensorStore.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/KnownValues.h"
#include "compiler/import/Signature.h"
#include "compiler/import/SourceFiles.h"
#include "compiler/import/onnx/onnx.pb.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/Path.h"

#include <array>
#include <bit>

using namespace mlir;

namespace ingot::onnx {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

constexpr int externalLocation = 1;
constexpr int uint4Number = 21;
constexpr int int4Number = 22;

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

RankedTensorType storedType(ArrayRef<int64_t> dims, Type element) {
  auto type = tensorType(Shape(dims.begin(), dims.end()), element);
  checkTensorSize(type);
  return type;
}

template <typename Stored>
SmallVector<int64_t> dimsOf(const Stored &tensor) {
  return llvm::to_vector(tensor.dims());
}

RankedTensorType typeOf(const proto::Tensor &tensor, MLIRContext *context) {
  return storedType(dimsOf(tensor), elementType(tensor.data_type(), context));
}

void checkLength(RankedTensorType type, uint64_t stored) {
  if (std::cmp_not_equal(stored, *bytesOf(type).constant()))
    throw ModelError("{0} {1} takes {2} bytes, but {3} are stored",
                     elementName(type.getElementType()), toString(shapeOf(type)), bytesOf(type),
                     stored);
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

bool liesIn(StringRef file, StringRef folder) {
  return file.consume_front(folder.rtrim('/')) && file.starts_with("/");
}

} // namespace

DataType dataType(int64_t number) {
  return number >= 0 && number < std::ssize(dataTypes) ? dataTypes[number] : dataTypes[0];
}

Type elementType(int64_t number, MLIRContext *context) {
  if (Type type = elementCalled(dataType(number).name, context))
    return type;
  throw ModelError("element type {0} ({1}) is not supported; booleans, integers of 8 to 64 bits "
                   "and floats of 16 to 64 bits are",
                   number, dataType(number).name);
}

bool hasFourBits(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getElementType().isInteger(4);
}

Value widenFourBits(Value value) { return value.getDefiningOp()->getOperand(0); }

TensorStore::TensorStore(const llvm::MemoryBuffer &modelFile, TensorSource &source,
                         MLIRContext *context)
    : modelFile(modelFile), realPath(realPathOf(modelFile.getBufferIdentifier())), source(source),
      context(context) {}

Value TensorStore::load(IdiomBuilder &builder, const proto::Tensor &tensor, StringRef name) {
  try {
    if (tensor.data_type() == int4Number || tensor.data_type() == uint4Number)
      return loadFourBits(builder, tensor, name);
    return loadAs(builder, tensor, typeOf(tensor, context), name);
  } catch (const ShapeError &error) {
    throw ModelError("tensor '{0}': {1}", name, error.what());
  }
}

Value TensorStore::load(IdiomBuilder &builder, const proto::SparseTensor &tensor, StringRef name) {
  try {
    RankedTensorType type =
        storedType(dimsOf(tensor), elementType(tensor.values().data_type(), context));
    return source.stored(builder.builder, name, type, spread(tensor, type));
  } catch (const ShapeError &error) {
    throw ModelError("sparse tensor '{0}': {1}", name, error.what());
  }
}

Value TensorStore::loadSetting(IdiomBuilder &builder, const proto::Tensor &tensor, StringRef name) {
  try {
    RankedTensorType type = typeOf(tensor, context);
    if (hasAtMost(type, smallTensorLimit))
      return builder.constant(decodeTensor(type, read(tensor, type)));
  } catch (const ShapeError &error) {
    throw ModelError("tensor '{0}': {1}", name, error.what());
  }
  return load(builder, tensor, name);
}

DenseElementsAttr TensorStore::decode(const proto::Tensor &tensor) {
  RankedTensorType type = typeOf(tensor, context);
  return decodeTensor(type, read(tensor, type));
}

Value TensorStore::loadFourBits(IdiomBuilder &builder, const proto::Tensor &tensor,
                                StringRef name) {
  OpBuilder &ops = builder.builder;
  bool isSigned = tensor.data_type() == int4Number;
  RankedTensorType type = storedType(
      dimsOf(tensor), isSigned ? ops.getIntegerType(4) : ops.getIntegerType(4, /*isSigned=*/false));
  int64_t count = type.getNumElements();
  Value bytes =
      loadAs(builder, tensor,
             storedType({(count + 1) / 2}, ops.getIntegerType(8, /*isSigned=*/false)), name);
  Value wide =
      builder.reshape(builder.sliceAxis(builder.unpackBits(bytes, 4), 0, 0, count), shapeOf(type));
  if (isSigned) {
    wide = builder.cast(wide, ops.getI8Type());
    Value four = builder.like(wide, 4);
    wide = builder.binary(BinaryKind::Shr, builder.binary(BinaryKind::Shl, wide, four), four);
  }
  return UnrealizedConversionCastOp::create(ops, builder.loc, type, wide).getResult(0);
}

Value TensorStore::loadAs(GraphBuilder &builder, const proto::Tensor &tensor, RankedTensorType type,
                          StringRef name) {
  if (!hasAtMost(type, smallTensorLimit))
    if (BytesAttr place = findInFiles(tensor, type))
      return source.parameter(builder.builder, name, type, place);
  return source.stored(builder.builder, name, type, read(tensor, type));
}

std::string TensorStore::read(const proto::Tensor &tensor, RankedTensorType type) {
  if (type.getNumElements() == 0)
    return "";
  BytesAttr place = findInFiles(tensor, type);
  if (!place) {
    std::string listed = listedBytes(tensor, type.getElementType());
    checkLength(type, listed.size());
    return listed;
  }
  if (place.getFile() == realPath)
    return modelFile.getBuffer().substr(place.getOffset(), place.getLength()).str();
  return mapRange(place)->getBuffer().str();
}

/// Each value has either a row-major offset or an index on every axis.
std::string TensorStore::spread(const proto::SparseTensor &tensor, RankedTensorType dense) {
  RankedTensorType valueType = typeOf(tensor.values(), context);
  int64_t count = valueType.getNumElements();
  auto zeros = [&](size_t storedBytes) {
    source.allowDense(dense, static_cast<int64_t>(storedBytes));
    return std::string(*bytesOf(dense).constant(), 0);
  };
  if (count == 0)
    return zeros(0);
  RankedTensorType indexType = typeOf(tensor.indices(), context);
  SmallVector<int64_t> limits(dense.getShape());
  if (indexType.getRank() == 1)
    limits = {dense.getNumElements()};
  if (!indexType.getElementType().isSignlessInteger(64) ||
      indexType.getNumElements() != count * std::ssize(limits))
    throw ModelError("its indices are {0} {1}, but must be int64 [{2}] or [{2}, {3}]",
                     elementName(indexType.getElementType()), toString(shapeOf(indexType)), count,
                     dense.getRank());
  std::string values = read(tensor.values(), valueType);
  std::string indices = read(tensor.indices(), indexType);
  std::string bytes = zeros(values.size() + indices.size());
  const char *next = indices.data();
  int64_t width = bytesPerElement(dense.getElementType());
  for (int64_t number : llvm::seq(count)) {
    int64_t offset = 0;
    for (int64_t limit : limits) {
      auto index = llvm::support::endian::readNext<int64_t, llvm::endianness::little>(next);
      if (index < 0 || index >= limit)
        throw ModelError("the index {0} lies outside the shape {1}", index,
                         toString(shapeOf(dense)));
      offset = (offset * limit) + index;
    }
    bytes.replace(offset * width, width, values, number * width, width);
  }
  return bytes;
}

/// Null for a tensor that lists its elements as numbers.
BytesAttr TensorStore::findInFiles(const proto::Tensor &tensor, RankedTensorType type) {
  int64_t length = *bytesOf(type).constant();
  if (tensor.data_location() == externalLocation)
    return findExternal(tensor, length);
  if (tensor.raw_length() == 0)
    return {};
  checkLength(type, tensor.raw_length());
  return BytesAttr::get(context, realPath, static_cast<int64_t>(tensor.raw_offset()), length);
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

  std::string found = resolveLocation(location);
  std::string file = realPathOf(found);
  uint64_t size = 0;
  if (!fs::is_regular_file(file) || fs::file_size(file, size))
    throw ModelError("its external data '{0}' is not a regular file", location);
  if (external.insert(StringAttr::get(context, found).getValue()))
    if (auto start = llvm::MemoryBuffer::getFileSlice(file, std::min<uint64_t>(size, 512), 0))
      if (std::optional<StringRef> kind = describeFailedDownload((*start)->getBuffer()))
        throw ModelError("its external data '{0}' is {1}", location, *kind);
  if (static_cast<uint64_t>(offset) + length > size)
    throw ModelError("its external data file '{0}' is truncated: it has {1} bytes, but the tensor "
                     "takes {2} from byte {3} on",
                     location, size, length, offset);
  return BytesAttr::get(context, file, offset, length);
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
    SmallString<256> found(folder == folders[0] ? named : StringRef(folder));
    path::append(found, relative);
    return found.str().str();
  }
  throw ModelError("its external data file '{0}' is missing from {1}", location, folders[0]);
}

} // namespace ingot::onnx
