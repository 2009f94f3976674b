#include "compiler/import/FileKinds.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace ingot {
namespace {

bool isPickle(StringRef content) {
  return content.size() > 2 && content[0] == '\x80' && content[1] >= 2 && content[1] <= 5;
}

std::optional<StringRef> describeCheckpoint(StringRef content) {
  // The start of the number that opens PyTorch's older format.
  constexpr StringLiteral torchMagic = "\x6c\xfc\x9c\x46\xf9\x20";
  StringRef start = content.take_front(512);
  if ((start.starts_with("PK\3\4") && start.contains("/data.pkl")) ||
      (isPickle(start) && start.contains(torchMagic)))
    return "a PyTorch checkpoint; export the model with torch.onnx.export";
  if (isPickle(start))
    return "a Python pickle, such as a .pdparams checkpoint, which holds no graph; export the "
           "model with paddle.jit.save, or to ONNX";
  if (start.substr(4).starts_with(StringLiteral::withInnerNUL("\0\0\0\0{\"")))
    return "a safetensors file, which holds no graph; export the model to ONNX";
  if (start.starts_with("GGUF"))
    return "a GGUF file; export the original model to ONNX";
  if (start.starts_with("\x89HDF"))
    return "an HDF5 file, such as Keras saves; convert the model to ONNX";
  if (start.substr(4).starts_with("TFL3"))
    return "a TensorFlow Lite model; convert it to ONNX";
  if (start.substr(4).starts_with("ORTM"))
    return "an .ort file of ONNX Runtime; use the .onnx file that it was made from";
  return std::nullopt;
}

std::optional<StringRef> describeArchive(StringRef content) {
  if (content.starts_with("PK\3\4"))
    return content.take_front(512).contains(".npy")
               ? "a .npz archive of NumPy arrays; numpy.save writes one array alone"
               : "a zip archive; unpack it first";
  constexpr size_t tarMagicOffset = 257;
  if (content.substr(tarMagicOffset).starts_with("ustar"))
    return "a tar archive; unpack it first";
  for (StringRef magic : {"\x1f\x8b", "BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf"})
    if (content.starts_with(magic))
      return "a compressed archive; unpack it first";
  return std::nullopt;
}

} // namespace

std::optional<StringRef> describeFailedDownload(StringRef content) {
  StringRef start = withoutByteOrderMark(content).take_front(512).ltrim();
  if (start.starts_with("version https://git-lfs"))
    return "a Git LFS pointer; `git lfs pull` fetches the file itself";
  if (start.starts_with_insensitive("<!doctype html") || start.starts_with_insensitive("<html"))
    return "an HTML page; download the raw file, not the page that shows it";
  if (start.starts_with("<?xml"))
    return "an XML document, such as a server sends when it refuses a download";
  return std::nullopt;
}

std::optional<StringRef> describeNearMiss(StringRef content) {
  for (auto describe : {describeFailedDownload, describeCheckpoint, describeArchive})
    if (std::optional<StringRef> description = describe(content))
      return description;
  if (content.starts_with("\x93NUMPY"))
    return "one NumPy array";
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff"))
    return "UTF-16 text; save it as UTF-8";
  return std::nullopt;
}

StringRef withoutByteOrderMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

bool hasJsonMember(StringRef content, StringRef key, char bracket) {
  StringRef rest = withoutByteOrderMark(content).ltrim();
  if (!rest.starts_with("{"))
    return false;
  std::string quoted = ("\"" + key + "\"").str();
  while (!rest.empty()) {
    rest = rest.split(quoted).second.ltrim();
    if (rest.consume_front(":") && rest.ltrim().starts_with(bracket))
      return true;
  }
  return false;
}

std::string findInAnyCase(StringRef file) {
  if (sys::fs::exists(file))
    return file.str();
  StringRef name = sys::path::filename(file);
  StringRef folder = file.drop_back(name.size());
  std::string found;
  std::error_code error;
  for (sys::fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error))
    if (StringRef other = sys::path::filename(entry->path()); other.equals_insensitive(name)) {
      // To choose between two would be a guess.
      if (!found.empty())
        return file.str();
      found = (folder + other).str();
    }
  return found.empty() ? file.str() : found;
}

} // namespace ingot
