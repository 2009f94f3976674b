#include "cli/Npz.h"

#include "compiler/import/FileKinds.h"

#include "llvm/Support/DataExtractor.h"

#define ZLIB_CONST
#include <zlib.h>

using namespace llvm;

namespace ingot::cli {
namespace {

/// A little-endian field of a ZIP record; zero where the record is cut short.
uint64_t field(StringRef record, uint64_t offset, unsigned bytes) {
  return DataExtractor(record, /*IsLittleEndian=*/true, 8).getUnsigned(&offset, bytes);
}

Error damaged() { return createStringError("truncated or damaged"); }

/// The values that did not fit an entry's 32-bit fields.
StringRef findZip64Values(StringRef extras) {
  for (; !extras.empty(); extras = extras.substr(4 + field(extras, 2, 2)))
    if (field(extras, 0, 2) == 1)
      return extras.substr(4, field(extras, 2, 2));
  return {};
}

bool inflateInto(StringRef packed, MutableArrayRef<char> out) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return false;
  stream.next_in = packed.bytes_begin();
  stream.next_out = reinterpret_cast<Bytef *>(out.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(packed.size() - stream.total_in, UINT_MAX);
    stream.avail_out = std::min<uint64_t>(out.size() - stream.total_out, UINT_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bool isWhole = status == Z_STREAM_END && stream.total_out == out.size();
  inflateEnd(&stream);
  return isWhole;
}

} // namespace

Expected<Npz> Npz::open(StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return createStringError(path + ": " + file.getError().message());
  Npz archive;
  archive.file = std::move(*file);
  if (Error error = archive.readDirectory())
    return createStringError(path + ": " + toString(std::move(error)));
  return archive;
}

Error Npz::readDirectory() {
  StringRef contents = file->getBuffer();
  if (std::optional<StringRef> kind = describeNearMiss(contents);
      kind && (!contents.starts_with("PK") || kind->contains("PyTorch")))
    return createStringError("not a .npz file, as numpy.savez writes, but " + *kind);
  if (!contents.starts_with("PK"))
    return createStringError("not a .npz file; write one with numpy.savez");
  size_t end = contents.rfind("PK\x05\x06");
  constexpr size_t endSize = 22;
  if (end == StringRef::npos || contents.size() - end < endSize)
    return damaged();
  uint64_t count = field(contents, end + 10, 2);
  uint64_t start = field(contents, end + 16, 4);
  constexpr size_t locatorSize = 20;
  if (StringRef locator = contents.take_front(end).take_back(locatorSize);
      locator.starts_with("PK\x06\x07")) {
    StringRef end64 = contents.substr(field(locator, 8, 8));
    if (!end64.starts_with("PK\x06\x06"))
      return damaged();
    count = field(end64, 32, 8);
    start = field(end64, 48, 8);
  }
  for (StringRef directory = contents.substr(start); count > 0; --count)
    if (Error error = readEntry(directory))
      return error;
  return Error::success();
}

Error Npz::readEntry(StringRef &directory) {
  StringRef entry = directory;
  if (!entry.starts_with("PK\x01\x02"))
    return damaged();
  constexpr size_t entrySize = 46;
  StringRef name = entry.substr(entrySize, field(entry, 28, 2));
  StringRef extras = entry.substr(entrySize + name.size(), field(entry, 30, 2));
  directory = entry.substr(entrySize + name.size() + extras.size() + field(entry, 32, 2));

  StringRef zip64 = findZip64Values(extras);
  auto wideField = [&](uint64_t offset) {
    uint64_t value = field(entry, offset, 4);
    return value == UINT32_MAX ? field(std::exchange(zip64, zip64.substr(8)), 0, 8) : value;
  };
  Member member{static_cast<uint16_t>(field(entry, 10, 2)),
                static_cast<uint32_t>(field(entry, 16, 4)), wideField(24)};
  uint64_t packedSize = wideField(20);
  StringRef local = file->getBuffer().substr(wideField(42));
  constexpr size_t localSize = 30;
  member.packed = local.substr(localSize + field(local, 26, 2) + field(local, 28, 2), packedSize);
  if (!local.starts_with("PK\x03\x04") || member.packed.size() != packedSize)
    return damaged();

  name.consume_back(".npy");
  if (!members.try_emplace(name, member).second)
    return createStringError("it holds '" + name + "' twice");
  return Error::success();
}

std::vector<StringRef> Npz::names() const {
  auto keys = make_first_range(members);
  return {keys.begin(), keys.end()};
}

Expected<Array> Npz::unpack(const Member &member) {
  StringRef contents = member.packed;
  std::unique_ptr<WritableMemoryBuffer> inflated;
  if (member.method == Z_DEFLATED) {
    constexpr uint64_t greatestRatio = 1032;
    if (member.size / greatestRatio > member.packed.size())
      return damaged();
    inflated = WritableMemoryBuffer::getNewUninitMemBuffer(member.size);
    if (!inflated)
      return createStringError("out of memory");
    if (!inflateInto(member.packed, inflated->getBuffer()))
      return damaged();
    contents = StringRef(inflated->getBufferStart(), member.size);
  } else if (member.method != 0) {
    return createStringError("compressed by ZIP method " + Twine(member.method) +
                             "; only stored and deflated members can be read");
  }
  if (crc32_z(0, contents.bytes_begin(), contents.size()) != member.crc)
    return damaged();
  return parseNpy(contents);
}

Expected<Array> Npz::read(StringRef name) const {
  Expected<Array> array = unpack(members.lookup(name));
  if (!array)
    return createStringError(file->getBufferIdentifier() + ": '" + name +
                             "': " + toString(array.takeError()));
  return array;
}

} // namespace ingot::cli
