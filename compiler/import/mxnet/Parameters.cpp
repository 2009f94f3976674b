#include "compiler/import/mxnet/Parameters.h"

#include "compiler/import/FileKinds.h"
#include "compiler/import/LimitChecks.h"
#include "compiler/import/mxnet/Reader.h"

#include "llvm/Support/Endian.h"

using namespace mlir;

namespace ingot::mxnet {
namespace {

class ParameterParser {
public:
  ParameterParser(StringRef content, MLIRContext &context) : rest(content), context(context) {}

  StringRef take(uint64_t length) {
    if (length > rest.size())
      throw ModelError("the file is truncated: {0} more bytes are needed, but {1} are left", length,
                       rest.size());
    StringRef bytes = rest.take_front(length);
    rest = rest.drop_front(length);
    return bytes;
  }

  template <typename Integer>
  Integer next() {
    return llvm::support::endian::read<Integer>(take(sizeof(Integer)).data(),
                                                llvm::endianness::little);
  }

  /// Has no type if the record is of an array that was never given a value.
  StoredTensor tensor() {
    constexpr uint32_t version1 = 0xF993FAC8;
    constexpr uint32_t version2 = version1 + 1;
    constexpr uint32_t version3 = version1 + 2;
    auto magic = next<uint32_t>();
    uint32_t indexArrays = magic == version2 || magic == version3 ? next<uint32_t>() : 0;
    if (std::cmp_equal(indexArrays, std::numeric_limits<uint32_t>::max()))
      indexArrays = 0;
    if (indexArrays > 2)
      throw ModelError("the storage type {0} is unknown", indexArrays);
    StoredTensor stored{.storage = static_cast<StoredTensor::Storage>(indexArrays)};
    Dimensions storedShape = indexArrays ? shape() : Dimensions();
    Dimensions whole = magic >= version1 && magic <= version3 ? shape() : extents<uint32_t>(magic);
    if (magic == version3 ? llvm::is_contained(whole, -1) : whole.empty())
      return stored;
    take(2 * sizeof(int32_t)); // The device that it was on.
    Type element = typeOfFlag(next<int32_t>(), context);
    stored.type = typeOf(whole, element);
    SmallVector<RankedTensorType> indexTypes;
    while (indexTypes.size() < indexArrays) {
      Type index = typeOfFlag(next<int32_t>(), context);
      if (!index.isSignlessInteger(64))
        throw ModelError("its indices are {0}, but must be int64", elementName(index));
      indexTypes.push_back(typeOf(shape(), index));
    }
    RankedTensorType held = indexArrays ? typeOf(storedShape, element) : stored.type;
    stored.data = take(held.getNumElements() * bytesPerElement(element));
    for (RankedTensorType type : indexTypes) {
      std::vector<int64_t> &indices = stored.indices.emplace_back();
      while (std::ssize(indices) < type.getNumElements())
        indices.push_back(next<int64_t>());
    }
    return stored;
  }

private:
  using Dimensions = SmallVector<int64_t>;

  template <typename Integer>
  Dimensions extents(uint32_t rank) {
    constexpr uint32_t highestRank = 32;
    if (rank > highestRank)
      throw ModelError("the file is damaged: it gives a rank of {0}", rank);
    Dimensions result;
    while (result.size() < rank)
      result.push_back(next<Integer>());
    return result;
  }

  Dimensions shape() {
    auto rank = next<int32_t>();
    return rank == -1 ? Dimensions{-1} : extents<int64_t>(rank);
  }

  static RankedTensorType typeOf(ArrayRef<int64_t> shape, Type element) {
    for (int64_t extent : shape)
      if (extent < 0 || extent > maxDimension)
        throw ModelError("the file is damaged: it gives an extent of {0}", extent);
    auto type = RankedTensorType::get(shape, element);
    checkTensorSize(type);
    return type;
  }

  StringRef rest;
  MLIRContext &context;
};

} // namespace

bool startsLikeParameters(StringRef content) {
  return content.starts_with(StringRef("\x12\x01\0\0\0\0\0\0", sizeof(uint64_t)));
}

Type typeOfFlag(int64_t flag, MLIRContext &context) {
  Builder b(&context);
  auto natural = [&](unsigned bits) { return b.getIntegerType(bits, /*isSigned=*/false); };
  SmallVector<Type> types{b.getF32Type(), b.getF64Type(), b.getF16Type(), natural(8),
                          b.getI32Type(), b.getI8Type(),  b.getI64Type(), b.getI1Type(),
                          b.getI16Type(), natural(16),    natural(32),    natural(64),
                          b.getBF16Type()};
  if (flag < 0 || flag >= std::ssize(types))
    throw ModelError("the element type {0} is unknown", flag);
  return types[flag];
}

std::string StoredTensor::spread() const {
  auto check = [](bool holds) {
    if (!holds)
      throw ModelError("its sparse indices do not fit its shape and values");
  };
  int64_t width = bytesPerElement(type.getElementType());
  std::string bytes(type.getNumElements() * width, 0);
  if (data.empty())
    return bytes;
  check(!bytes.empty() && type.getRank() > 0);
  int64_t rows = type.getDimSize(0);
  int64_t rowLength = std::ssize(bytes) / rows;
  if (storage == Storage::RowSparse) {
    check(std::ssize(indices[0]) * rowLength == std::ssize(data));
    for (auto [number, row] : llvm::enumerate(indices[0])) {
      check(row >= 0 && row < rows);
      llvm::copy(data.substr(number * rowLength, rowLength), &bytes[row * rowLength]);
    }
    return bytes;
  }
  const std::vector<int64_t> &starts = indices[0];
  const std::vector<int64_t> &columns = indices[1];
  check(type.getRank() == 2 && std::ssize(starts) == rows + 1 && llvm::is_sorted(starts) &&
        starts.front() == 0 && starts.back() == std::ssize(columns) &&
        std::ssize(columns) * width == std::ssize(data));
  for (int64_t row : llvm::seq(rows))
    for (int64_t number : llvm::seq(starts[row], starts[row + 1])) {
      check(columns[number] >= 0 && columns[number] < type.getDimSize(1));
      llvm::copy(data.substr(number * width, width),
                 &bytes[(row * rowLength) + (columns[number] * width)]);
    }
  return bytes;
}

llvm::StringMap<StoredTensor> parseParameters(StringRef content, MLIRContext &context) {
  if (std::optional<StringRef> kind = describeNearMiss(content);
      kind && !startsLikeParameters(content))
    throw ModelError("this is {0}", *kind);
  ParameterParser parser(content, context);
  if (!startsLikeParameters(parser.take(2 * sizeof(uint64_t))))
    throw ModelError("this is not a file of MXNet parameters");
  std::vector<StoredTensor> tensors;
  for (auto count = parser.next<uint64_t>(); tensors.size() < count;)
    tensors.push_back(parser.tensor());
  if (parser.next<uint64_t>() != tensors.size())
    throw ModelError("its tensors have no names");
  llvm::StringMap<StoredTensor> named;
  for (StoredTensor &tensor : tensors) {
    StringRef name = parser.take(parser.next<uint64_t>());
    if (!name.consume_front("arg:"))
      name.consume_front("aux:");
    if (tensor.type)
      named[name] = std::move(tensor);
  }
  return named;
}

} // namespace ingot::mxnet
