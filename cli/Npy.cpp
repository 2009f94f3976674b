#include "cli/Npy.h"

#include "cli/Text.h"
#include "compiler/import/FileKinds.h"
#include "compiler/output/Elements.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace ingot::cli {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";

/// By element code. Packages that add bfloat16 to NumPy save it as two raw bytes.
constexpr StringLiteral typeCodes[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                       "u8", "f2", "V2", "f4", "f8", "c8", "c16"};
static_assert(std::size(typeCodes) == std::size(elementFacts));

struct Header {
  int64_t element = 0;
  bool bigEndian = false;
  bool columnMajor = false;
  std::vector<int64_t> shape;
};

std::optional<int64_t> countBytes(int64_t element, ArrayRef<int64_t> shape) {
  int64_t bytes = elementFacts[element].bytes;
  for (int64_t extent : shape)
    if (extent < 0 || MulOverflow(bytes, extent, bytes))
      return std::nullopt;
  return bytes;
}

/// The text that the one group in `pattern` matches in the dictionary's value for `key`.
std::optional<StringRef> findValue(StringRef dictionary, StringRef key, StringRef pattern) {
  SmallVector<StringRef> groups;
  if (!Regex(("['\"]" + key + "['\"] *: *" + pattern).str()).match(dictionary, &groups))
    return std::nullopt;
  return groups[1];
}

/// Leaves `contents` at the elements.
Expected<Header> consumeHeader(StringRef &contents) {
  if (!contents.consume_front(magic)) {
    std::optional<StringRef> kind = describeNearMiss(contents);
    return createStringError("not a .npy file" + (kind ? ", but " + kind->str() : ""));
  }
  size_t start = contents.starts_with("\x01") ? 4 : 6;
  size_t length = 0;
  if (contents.size() >= start)
    length = start == 4 ? support::endian::read16le(contents.data() + 2)
                        : support::endian::read32le(contents.data() + 2);
  if (contents.size() < start + length)
    return createStringError("truncated in its header");
  StringRef dictionary = contents.substr(start, length);
  contents = contents.drop_front(start + length);

  std::optional<StringRef> type = findValue(dictionary, "descr", "['\"]([^'\"]+)");
  std::optional<StringRef> order = findValue(dictionary, "fortran_order", "(True|False)");
  std::optional<StringRef> shape = findValue(dictionary, "shape", "\\(([0-9L, ]*)\\)");
  if (!type || !order || !shape)
    return createStringError("its header does not describe a plain array");
  const StringLiteral *code = find(typeCodes, type->ltrim("<>|="));
  if (code == std::end(typeCodes))
    return createStringError("the element type '" + *type + "' is not supported");

  Header header{code - typeCodes, type->starts_with(">"), *order == "True", {}};
  SmallVector<StringRef> extents;
  // Python 2 wrote `3L`.
  SplitString(*shape, extents, "L, ");
  for (StringRef extent : extents)
    if (extent.getAsInteger(10, header.shape.emplace_back()))
      return createStringError("the extent " + extent + " is too large");
  return header;
}

void copyFromColumnMajor(StringRef source, const Array &array) {
  int64_t size = elementFacts[array.element].bytes;
  SmallVector<int64_t> strides(array.shape.size(), size);
  for (size_t axis = strides.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * array.shape[axis];
  for (int64_t index = 0; index * size < std::ssize(array.bytes()); ++index) {
    int64_t rest = index;
    int64_t offset = 0;
    for (auto [extent, stride] : zip_equal(array.shape, strides)) {
      offset += rest % extent * stride;
      rest /= extent;
    }
    std::copy_n(source.begin() + (index * size), size, array.bytes().data() + offset);
  }
}

} // namespace

Expected<Array> Array::create(int64_t element, ArrayRef<int64_t> shape) {
  Array array{element, shape.vec(), nullptr};
  if (std::optional<int64_t> bytes = countBytes(element, shape))
    array.memory = WritableMemoryBuffer::getNewUninitMemBuffer(*bytes, "", Align(64));
  if (!array.memory)
    return createStringError("out of memory for " + array.type());
  std::ranges::fill(array.bytes(), 0);
  return array;
}

int64_t Array::size() const { return std::ssize(bytes()) / elementFacts[element].bytes; }

bool Array::canHold(int64_t wanted) const {
  return element == wanted || (element == INGOT_U16 && wanted == INGOT_BF16);
}

std::string Array::type() const { return elementFacts[element].name.str() + formatShape(shape); }

int64_t partOf(int64_t element) {
  if (element == INGOT_C64)
    return INGOT_F32;
  return element == INGOT_C128 ? int64_t{INGOT_F64} : element;
}

const fltSemantics *floatSemantics(int64_t element) {
  switch (partOf(element)) {
  case INGOT_F16:
    return &APFloat::IEEEhalf();
  case INGOT_BF16:
    return &APFloat::BFloat();
  case INGOT_F32:
    return &APFloat::IEEEsingle();
  case INGOT_F64:
    return &APFloat::IEEEdouble();
  default:
    return nullptr;
  }
}

Expected<Array> parseNpy(StringRef contents) {
  Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  std::optional<int64_t> bytes = countBytes(header->element, header->shape);
  if (!bytes || *bytes > std::ssize(contents))
    return createStringError("truncated: " + formatBytes(std::ssize(contents)) +
                             " cannot hold the shape " + formatShape(header->shape));
  Expected<Array> array = Array::create(header->element, header->shape);
  if (!array || *bytes == 0)
    return array;

  char *data = array->bytes().data();
  if (header->columnMajor)
    copyFromColumnMajor(contents, *array);
  else
    std::copy_n(contents.begin(), *bytes, data);
  int64_t size = elementFacts[partOf(header->element)].bytes;
  for (int64_t offset = 0; header->bigEndian && offset < *bytes; offset += size)
    std::reverse(data + offset, data + offset + size);
  return array;
}

Expected<Array> readNpy(StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  Expected<Array> array = file ? parseNpy((*file)->getBuffer()) : errorCodeToError(file.getError());
  if (!array)
    return createStringError(path + ": " + toString(array.takeError()));
  return array;
}

void writeNpy(const Array &array, raw_ostream &out) {
  std::string extents;
  for (int64_t extent : array.shape)
    extents += std::to_string(extent) + ",";
  std::string dictionary =
      formatv("{{'descr': '<{0}', 'fortran_order': False, 'shape': ({1})}",
              typeCodes[array.element == INGOT_BF16 ? INGOT_U16 : array.element], extents);
  size_t start = magic.size() + 4;
  dictionary.resize(alignTo(start + dictionary.size() + 1, 64) - start, ' ');
  dictionary.back() = '\n';

  out << magic << '\x01' << '\0';
  support::endian::write<uint16_t>(out, dictionary.size(), endianness::little);
  out << dictionary << StringRef(array.bytes().data(), array.bytes().size());
}

} // namespace ingot::cli
